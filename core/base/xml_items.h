/* xml_items.h - an XML document as a flat list, for Lua to make a tree of. */
#pragma once
#include <stdbool.h>

#include "base/error.h"

/* An element, or an attribute of the last element before it. */
struct xml_item {
    char *name;
    char *text; /* NULL in an element that has elements */
    int line, depth;
    bool is_attribute;
    struct xml_item *prev, *next;
};

/* Reads `text`, or without one the file. Sets *items, in the document's order. Returns 0, or -1
 * with "file:line: cause". */
int xml_items_read(const char *path, const char *text, struct xml_item **items, struct error *err);
void xml_items_free(struct xml_item *items);
