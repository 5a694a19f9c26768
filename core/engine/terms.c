/* The limits that a queue puts on asks. The scheduler's script says what they are; they are kept
 * here so that `allocate` can check each ask without calling it. */
#include <inttypes.h>

#include "engine/internal.h"

/* Applications whose terms are alike share them, as those of one queue do. */
struct shared_terms {
    struct terms terms;
    uint32_t references;
    UT_hash_handle hh;
    char key[]; /* the largest size, the label and the labels, into which `terms` points */
};

static struct terms *acquire(struct engine *engine, const struct terms *terms)
{
    const char *labels = terms->labels ? terms->labels : "";
    size_t size = sizeof terms->largest + strlen(terms->label) + strlen(labels) + 2;
    struct shared_terms *made = memory_zeroed(1, sizeof *made + size), *shared;
    char *own_label = mempcpy(made->key, &terms->largest, sizeof terms->largest);
    char *own_labels = stpcpy(own_label, terms->label) + 1;

    stpcpy(own_labels, labels);
    HASH_FIND(hh, engine->terms, made->key, size, shared);
    if (shared) {
        free(made);
    } else {
        shared = made;
        shared->terms = (struct terms){terms->largest, own_label, labels[0] ? own_labels : NULL};
        HASH_ADD_KEYPTR(hh, engine->terms, shared->key, size, shared);
    }
    shared->references++;
    return &shared->terms;
}

void engine_set_terms(struct engine *engine, struct app *app, const struct terms *terms)
{
    struct shared_terms *former = (struct shared_terms *)app->terms;

    app->terms = terms ? acquire(engine, terms) : NULL;
    if (former && --former->references == 0) {
        HASH_DEL(engine->terms, former);
        free(former);
    }
}

static bool lists(const char *labels, const char *label)
{
    char *wanted = text_format(",%s,", label);
    bool found = strstr(labels, wanted) != NULL;

    free(wanted);
    return found;
}

int engine_apply_terms(const struct app *app, struct request *request, struct error *err)
{
    const struct terms *terms = app->terms;

    if (!terms || request->count <= 0)
        return 0;
    if (!request->label[0])
        request->label = terms->label;
    if (request->label[0] && terms->labels && !lists(terms->labels, request->label))
        return error_set(err,
                         "Invalid resource request, queue=%s doesn't have permission to access all "
                         "labels in resource request. labelExpression of resource request=%s",
                         app->queue, request->label);
    for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
        if (terms->largest.of[kind] > 0 && request->size.of[kind] > terms->largest.of[kind])
            return error_set(err,
                             "Invalid resource request! Cannot allocate containers as requested "
                             "resource is greater than maximum allowed allocation. %" PRId64
                             " is asked for, and %s allows %" PRId64,
                             request->size.of[kind], app->queue, terms->largest.of[kind]);
    }
    return 0;
}
