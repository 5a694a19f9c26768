/* What each user's applications make the engine keep, so that no user can fill it. */
#include "engine/internal.h"

struct user *user_acquire(struct engine *engine, const char *name)
{
    struct user *user;

    HASH_FIND_STR(engine->users, name, user);
    if (!user) {
        user = NEW(struct user);
        user->name = text_copy(name);
        HASH_ADD_KEYPTR(hh, engine->users, user->name, strlen(name), user);
    }
    user->references++;
    return user;
}

void user_release(struct engine *engine, struct user *user)
{
    if (--user->references > 0)
        return;
    HASH_DEL(engine->users, user);
    free(user->name);
    free(user);
}

/* A manager has no policy while it restores what was accepted before, which is never refused. */
int user_check_requests(const struct engine *engine, const struct user *user, struct error *err)
{
    if (user->requests < MAX_REQUESTS_PER_USER || !engine->policy)
        return 0;
    return error_set(err, "a user's applications may have at most %d asks and named places in all",
                     MAX_REQUESTS_PER_USER);
}

int user_check_sizes(const struct engine *engine, const struct user *user, struct error *err)
{
    if (user->shapes < MAX_SHAPES_PER_USER || !engine->policy)
        return 0;
    return error_set(err, "a user's applications may use at most %d container sizes at once",
                     MAX_SHAPES_PER_USER);
}
