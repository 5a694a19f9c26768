#include "bindings/json.h"

#include <alloca.h>
#include <jansson.h>
#include <lauxlib.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    ESCAPE = 0x7f,
    ESCAPED_SIZE = 3,
    PLACEHOLDER = 1,
    DIGITS = 14, /* as in Lua's tostring */
    SHORT_LIST = 10,
    STACK_FOR_LIBC = 32 * 1024,
    STACK_PER_LEVEL = 512,
};

/* Set only while Lua's collector cannot run, since a finalizer might use jansson too. */
static _Thread_local struct {
    lua_Alloc resize;
    void *context;
} vm;

static void *allocate(size_t size)
{
    if (!vm.resize)
        return malloc(size);

    size_t *header = vm.resize(vm.context, NULL, 0, sizeof *header + size);

    if (!header)
        abort();
    *header = sizeof *header + size;
    return header + 1;
}

static void release(void *block)
{
    if (!vm.resize)
        free(block);
    else if (block)
        vm.resize(vm.context, (size_t *)block - 1, ((size_t *)block)[-1], 0);
}

__attribute__((constructor)) static void install_allocator(void)
{
    json_set_alloc_funcs(allocate, release);
}

static void allocate_from(lua_State *L)
{
    vm.resize = lua_getallocf(L, &vm.context);
}

void json_bridge_reset(void)
{
    vm.resize = NULL;
}

/* Lua's strings are any bytes, but jansson takes only UTF-8, and no NUL in a name. So it is given
 * such a byte as ESCAPE and two letters, which sort as the byte does. */
static char *put_escaped(char *out, unsigned char byte)
{
    *out++ = ESCAPE;
    *out++ = (char)('a' + byte / 16);
    *out++ = (char)('a' + byte % 16);
    return out;
}

static char *put_byte(char *out, unsigned char byte)
{
    if (byte >= ESCAPE)
        return put_escaped(out, byte);
    *out = (char)byte;
    return out + 1;
}

/* Not inlined, since the buffer is too large for the frames of a recursion. */
__attribute__((noinline)) static void push_unescaped(lua_State *L, const char *text, size_t size)
{
    luaL_Buffer buffer;

    if (!memchr(text, ESCAPE, size)) {
        lua_pushlstring(L, text, size);
        return;
    }
    luaL_buffinit(L, &buffer);
    for (const char *end = text + size; text < end;) {
        bool is_escaped = *text == ESCAPE && end - text >= ESCAPED_SIZE;

        luaL_addchar(&buffer, is_escaped ? (text[1] - 'a') * 16 + text[2] - 'a' : *text);
        text += is_escaped ? ESCAPED_SIZE : 1;
    }
    luaL_pushresult(&buffer);
}

/* Comments count as space, and so do byte order marks, which joined files have in the middle. */
static const char *skip_space(const char *at)
{
    for (const char *close;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            at++;
        else if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\r\n");
        else if (at[0] == '/' && at[1] == '*' && (close = strstr(at + 2, "*/")))
            at = close + 2;
        else if (at[0] == '\xef' && at[1] == '\xbb' && at[2] == '\xbf')
            at += 3;
        else
            return at;
    }
}

/* Feeds jansson one value, without its comments and trailing commas but with all its lines. */
struct filter {
    const char *at, *end, *space_end;
    int depth;
    bool in_string, after_opening;
};

static char *filter_string(struct filter *filter, char *out)
{
    const char *at = filter->at++;

    if (*at == '"') {
        filter->in_string = false;
        if (filter->depth == 0)
            filter->end = filter->at;
    } else if (*at == '\\' && (at[1] == '"' || at[1] == '\\')) {
        *out++ = *at++;
        filter->at++;
    } else if (*at == '\\' && at[1] == 'u' &&
               (strncmp(at + 2, "0000", 4) == 0 || strncasecmp(at + 2, "007f", 4) == 0)) {
        filter->at = at + 6;
        return put_escaped(out, at[4] == '0' ? 0 : ESCAPE);
    } else if (*at > '\0' && *at < ' ' && *at != '\n') {
        /* People type tabs. A line break more likely follows a missing quote. */
        return put_escaped(out, (unsigned char)*at);
    }
    return put_byte(out, (unsigned char)*at);
}

static char filter_markup(struct filter *filter)
{
    const char *at = filter->at++;

    if (at >= filter->space_end)
        filter->space_end = skip_space(at);
    if (at < filter->space_end) {
        if (filter->depth == 0)
            filter->end = filter->at = at;
        return *at == '\n' ? '\n' : ' ';
    }
    if (*at == ',' && !filter->after_opening) {
        char next = *skip_space(at + 1);

        return next == ']' || next == '}' ? ' ' : ',';
    }
    filter->in_string = *at == '"';
    filter->after_opening = *at == '[' || *at == '{';
    filter->depth += filter->after_opening;
    if (*at == '/' || ((*at == ']' || *at == '}') && --filter->depth == 0))
        filter->end = filter->at;
    if (*at == '\0')
        return '?'; /* jansson would overlook a NUL that follows a number or a word */
    return *at;
}

static size_t feed(void *buffer, size_t size, void *context)
{
    struct filter *filter = context;
    char *start = buffer, *out = start;

    while (filter->at < filter->end && out + ESCAPED_SIZE <= start + size) {
        if (filter->in_string)
            out = filter_string(filter, out);
        else
            *out++ = filter_markup(filter);
    }
    return (size_t)(out - start);
}

static void push_value(lua_State *L, json_t *value)
{
    const char *name;
    size_t size, index;
    json_t *item;

    lua_checkstack(L, 2 * LUA_MINSTACK);
    if (json_is_object(value)) {
        lua_createtable(L, 0, (int)json_object_size(value));
        json_object_keylen_foreach(value, name, size, item)
        {
            push_unescaped(L, name, size);
            push_value(L, item);
            lua_rawset(L, -3);
        }
    } else if (json_is_array(value)) {
        lua_newtable(L); /* sized in advance, it would have another length if there are nulls */
        json_array_foreach(value, index, item)
        {
            push_value(L, item);
            lua_rawseti(L, -2, (int)index + 1);
        }
    } else if (json_is_string(value)) {
        push_unescaped(L, json_string_value(value), json_string_length(value));
    } else if (json_is_real(value)) {
        lua_pushnumber(L, json_real_value(value));
    } else if (json_is_boolean(value)) {
        lua_pushboolean(L, json_is_true(value));
    } else {
        lua_pushnil(L);
    }
}

/* Takes a text and a position. Returns the first position from there that is not space. */
static int find_value(lua_State *L)
{
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    size_t offset = (size_t)luaL_checkinteger(L, 2) - 1;

    luaL_argcheck(L, offset <= size, 2, "outside the text");
    lua_pushinteger(L, skip_space(text + offset) - text + 1);
    return 1;
}

/* Takes a text and a position. Returns the value there and the position of the next; or nil, the
 * cause, and how many lines below the position that is. */
static int decode(lua_State *L)
{
    find_value(L);

    size_t size;
    const char *text = lua_tolstring(L, 1, &size), *start = text + lua_tointeger(L, -1) - 1;
    struct filter filter = {.at = start, .space_end = start, .end = text + size};
    json_error_t error;

    allocate_from(L);
    json_t *value =
        json_load_callback(feed, &filter, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error);
    json_bridge_reset();
    if (!value) {
        lua_pushnil(L);
        push_unescaped(L, error.text, strlen(error.text));
        lua_pushinteger(L, error.line - 1);
        return 3;
    }
    push_value(L, value);
    allocate_from(L);
    json_decref(value);
    json_bridge_reset();
    lua_pushinteger(L, skip_space(filter.at) - text + 1);
    return 2;
}

enum {
    CUSTOM_AT = 3 /* on Lua's stack, the list of tables that have __tojson */
};

struct writer {
    lua_State *L;
    int depth, deepest, custom_count;
    const char *problem, *culprit; /* a format and its argument */
};

struct ancestor {
    const void *table;
    const struct ancestor *parent;
};

static json_t *refuse(struct writer *writer, const char *problem, const char *culprit)
{
    writer->problem = problem;
    writer->culprit = culprit;
    return NULL;
}

static json_t *make_string(const char *text, size_t size)
{
    size_t escapes = 0;

    for (size_t i = 0; i < size; i++)
        escapes += (unsigned char)text[i] >= ESCAPE;
    if (escapes == 0)
        return json_stringn_nocheck(text, size);

    char *escaped = allocate(size + escapes * (ESCAPED_SIZE - 1)), *end = escaped;

    for (size_t i = 0; i < size; i++)
        end = put_byte(end, (unsigned char)text[i]);

    json_t *string = json_stringn_nocheck(escaped, (size_t)(end - escaped));

    release(escaped);
    return string;
}

static json_t *make_number(double number)
{
    char digits[32];

    if (!isfinite(number))
        return json_null();
    if (number != floor(number)) { /* or else 2.9999999999999996 would be written as 3.0 */
        snprintf(digits, sizeof digits, "%.*g", DIGITS, number);
        number = strtod(digits, NULL);
    }
    return number == floor(number) && fabs(number) <= 0x1p53 ? json_integer((json_int_t)number)
                                                             : json_real(number);
}

/* Nothing else puts a bare control character into the output. */
static json_t *make_placeholder(struct writer *writer)
{
    char text[32];

    lua_pushvalue(writer->L, -1);
    lua_rawseti(writer->L, CUSTOM_AT, ++writer->custom_count);
    snprintf(put_escaped(text, PLACEHOLDER), sizeof text - ESCAPED_SIZE, "%d",
             writer->custom_count);
    return json_string_nocheck(text);
}

static bool has_metafield(lua_State *L, const char *name)
{
    bool found = luaL_getmetafield(L, -1, name);

    lua_pop(L, found);
    return found;
}

/* Returns -1 for an object: a table with other keys than positions, or with mostly holes. */
static int list_length(lua_State *L)
{
    double count = 0, last = 0;

    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), count++) {
        double key = lua_type(L, -2) == LUA_TNUMBER ? lua_tonumber(L, -2) : 0;

        if (key < 1 || key != floor(key)) {
            lua_pop(L, 2);
            return -1;
        }
        last = fmax(last, key);
    }
    if (count == 0)
        return has_metafield(L, "__jsonobject") ? -1 : 0;
    return last > SHORT_LIST && last > 2 * count ? -1 : (int)last;
}

static json_t *make_value(struct writer *writer, const struct ancestor *parent);

/* Takes the key and the value at the top of the stack. */
static void add_member(struct writer *writer, json_t *object, const struct ancestor *self)
{
    lua_State *L = writer->L;
    char digits[32];
    const char *key = digits;
    size_t size, count = json_object_size(object);

    if (lua_type(L, -2) == LUA_TSTRING) {
        key = lua_tolstring(L, -2, &size);
    } else if (lua_type(L, -2) == LUA_TNUMBER) {
        size = (size_t)snprintf(digits, sizeof digits, "%.16g", lua_tonumber(L, -2));
    } else {
        refuse(writer, "type '%s' is not supported as a key by JSON", luaL_typename(L, -2));
        return;
    }

    json_t *name = make_string(key, size);

    json_object_setn_new_nocheck(object, json_string_value(name), json_string_length(name),
                                 make_value(writer, self));
    json_decref(name);
    if (!writer->problem && json_object_size(object) == count)
        refuse(writer, "two keys of a table have the same name in JSON", NULL);
}

static json_t *make_table(struct writer *writer, const struct ancestor *parent)
{
    lua_State *L = writer->L;
    struct ancestor self = {lua_topointer(L, -1), parent};

    for (; parent; parent = parent->parent) {
        if (parent->table == self.table)
            return refuse(writer, "a table that contains itself is not supported by JSON", NULL);
    }

    int length = list_length(L), top = lua_gettop(L);
    json_t *table = length < 0 ? json_object() : json_array();

    if (++writer->depth > writer->deepest)
        writer->deepest = writer->depth;
    for (int i = 1; i <= length && !writer->problem; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, top, i);
        json_array_append_new(table, make_value(writer, &self));
    }
    for (lua_pushnil(L); length < 0 && !writer->problem && lua_next(L, top); lua_pop(L, 1))
        add_member(writer, table, &self);
    writer->depth--;
    lua_settop(L, top);
    return table;
}

/* Converts what is at the top of the stack. If it sets writer->problem, the result is partial. */
static json_t *make_value(struct writer *writer, const struct ancestor *parent)
{
    lua_State *L = writer->L;
    size_t size;

    if (writer->depth == JSON_PARSER_MAX_DEPTH || !lua_checkstack(L, LUA_MINSTACK))
        return refuse(writer, "a table is nested too deeply for JSON", NULL);
    switch (lua_type(L, -1)) {
    case LUA_TNIL:
        return json_null();
    case LUA_TBOOLEAN:
        return json_boolean(lua_toboolean(L, -1));
    case LUA_TNUMBER:
        return make_number(lua_tonumber(L, -1));
    case LUA_TSTRING: {
        const char *text = lua_tolstring(L, -1, &size);

        return make_string(text, size);
    }
    case LUA_TTABLE:
        return has_metafield(L, "__tojson") ? make_placeholder(writer) : make_table(writer, parent);
    default:
        return refuse(writer, "type '%s' is not supported by JSON", luaL_typename(L, -1));
    }
}

/* Sorting many keys calls malloc, which a sandbox must not be jumped out of. So a stack that is
 * about to overflow is made to do it here. */
__attribute__((noinline)) static void probe_stack(int depth)
{
    *(volatile char *)alloca(STACK_FOR_LIBC + (size_t)depth * STACK_PER_LEVEL) = 0;
}

/* Takes a value, and whether to indent. Returns the text, and a list of the tables that have
 * __tojson. For each of those the text has a string of PLACEHOLDER and the index. */
static int encode(lua_State *L)
{
    struct writer writer = {.L = L};
    size_t flags = JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(DIGITS) |
                   JSON_INDENT(lua_toboolean(L, 2) ? 2 : 0);

    lua_settop(L, CUSTOM_AT - 1);
    lua_newtable(L);
    lua_pushvalue(L, 1);

    allocate_from(L);
    json_t *value = make_value(&writer, NULL);
    probe_stack(writer.deepest);
    char *text = writer.problem ? NULL : json_dumps(value, flags);
    json_decref(value);
    json_bridge_reset();
    if (!text)
        return luaL_error(L, writer.problem, writer.culprit);

    push_unescaped(L, text, strlen(text));
    allocate_from(L);
    release(text);
    json_bridge_reset();
    lua_pushvalue(L, CUSTOM_AT);
    return 2;
}

int json_bridge_open(lua_State *L)
{
    static const luaL_Reg FUNCTIONS[] = {
        {"skip_space", find_value}, {"decode", decode}, {"encode", encode}, {NULL, NULL}};

    luaL_newlib(L, FUNCTIONS);
    return 1;
}
