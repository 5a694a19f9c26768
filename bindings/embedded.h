/* embedded.h - the Lua sources that the build puts inside the executable, so that it runs from
 * anywhere: lua/heddle/ and policies/. */
#pragma once
#include <stddef.h>

struct embedded_file {
    const char *path; /* from the top of the project */
    const char *text;
    size_t size;
};

/* Ends with a NULL path. */
extern const struct embedded_file embedded_files[];

struct lua_State;

/* Opens Lua's libraries. `require` then finds embedded modules and the system's, and never looks
 * in the working directory or where the environment points. */
void embedded_open_libraries(struct lua_State *L);
