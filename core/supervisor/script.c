#include "supervisor/script.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/memory.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* Java 8 would refuse the others without the first. */
#define JAVA_OPENINGS                                                                              \
    "-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL-UNNAMED "                \
    "--add-exports=java.base/sun.net.dns=ALL-UNNAMED "                                             \
    "--add-exports=java.base/sun.net.util=ALL-UNNAMED"

/* The agent says what these are, whatever a master would like. */
static const char *const AGENTS_OWN[] = {"CONTAINER_ID",
                                         "NM_HOST",
                                         "NM_PORT",
                                         "NM_HTTP_PORT",
                                         "USER",
                                         "LOGNAME",
                                         "HOME",
                                         "PWD",
                                         "LOCAL_DIRS",
                                         "LOG_DIRS",
                                         "LOCAL_USER_DIRS",
                                         "JVM_PID",
                                         "HADOOP_TOKEN_FILE_LOCATION"};

struct variable {
    const char *name;
    char *value;
    const char *unread; /* of the value, while those that it mentions are being written */
    struct variable *wanted_by;
    UT_hash_handle hh;
};

/* Fills in the placeholders that YARN's clients leave. The caller frees it. */
static char *expanded(const char *text, const Wire__Orders *orders)
{
    const char *const placeholders[][2] = {
        {"<LOG_DIR>", orders->log_directory},
        {"<CPS>", ":"},
        {"<ADD_OPENS>", JAVA_OPENINGS},
        {"{{", "$"},
        {"}}", ""},
    };
    char *result = NULL;
    size_t size;
    FILE *stream = open_memstream(&result, &size);

    while (*text) {
        size_t i = 0;

        while (i < COUNT_OF(placeholders) &&
               strncmp(text, placeholders[i][0], strlen(placeholders[i][0])) != 0)
            i++;
        if (i < COUNT_OF(placeholders)) {
            fputs(placeholders[i][1], stream);
            text += strlen(placeholders[i][0]);
        } else {
            fputc(*text++, stream);
        }
    }
    fclose(stream);
    return result;
}

static bool is_agents_own(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(AGENTS_OWN); i++) {
        if (strcmp(name, AGENTS_OWN[i]) == 0)
            return true;
    }
    return false;
}

/* The next variable that this one mentions, and that has not been reached yet; or NULL. */
static struct variable *next_mentioned(struct variable *all, struct variable *variable)
{
    const char *dollar;

    while ((dollar = strchr(variable->unread, '$'))) {
        const char *name = dollar + 1 + (dollar[1] == '{');
        size_t length = strspn(name, NAME_CHARACTERS);
        struct variable *mentioned;

        variable->unread = name + length;
        HASH_FIND(hh, all, name, length, mentioned);
        if (mentioned && !mentioned->unread)
            return mentioned;
    }
    return NULL;
}

/* A master's variables come in no order, so each goes after those that it mentions. */
static void write_in_order(FILE *script, struct variable *all, struct variable *variable)
{
    while (variable) {
        variable->unread = variable->unread ? variable->unread : variable->value;

        struct variable *mentioned = next_mentioned(all, variable);

        if (mentioned)
            mentioned->wanted_by = variable;
        else if (!is_agents_own(variable->name))
            fprintf(script, "export %s=\"%s\"\n", variable->name, variable->value);
        variable = mentioned ? mentioned : variable->wanted_by;
    }
}

static void write_variables(FILE *script, const Wire__Orders *orders)
{
    size_t count = orders->hadoop->n_environment;
    struct variable *variables = NEW_ARRAY(struct variable, count), *all = NULL;

    for (size_t i = 0; i < count; i++) {
        struct variable *variable = &variables[i];

        variable->name = orders->hadoop->environment[i]->name;
        variable->value = expanded(orders->hadoop->environment[i]->value, orders);
        HASH_ADD_KEYPTR(hh, all, variable->name, strlen(variable->name), variable);
    }
    for (size_t i = 0; i < count; i++) {
        if (!variables[i].unread)
            write_in_order(script, all, &variables[i]);
    }
    HASH_CLEAR(hh, all);
    for (size_t i = 0; i < count; i++)
        free(variables[i].value);
    free(variables);
}

void script_write(FILE *script, const Wire__Orders *orders)
{
    const Wire__HadoopLaunch *launch = orders->hadoop;

    fputs("mkdir -p tmp\nexport JVM_PID=$$\n", script);
    for (size_t i = 0; i < launch->n_defaults; i++)
        fprintf(script, "export \"%s\"\n", launch->defaults[i]);
    write_variables(script, orders);
    fputs("exec /bin/bash -c \"", script);
    for (size_t i = 0; i < launch->n_command; i++) {
        char *words = expanded(launch->command[i], orders);

        fprintf(script, "%s ", words);
        free(words);
    }
    fputs("\"\n", script);
}
