/* The limits that a queue puts on asks. The scheduler's script says what they are; they are kept
 * here so that `allocate` can check each ask without calling it. */
#include <inttypes.h>

#include "engine/internal.h"

void engine_set_terms(struct app *app, const struct terms *terms)
{
    if (app->terms) {
        free(app->terms->label);
        free(app->terms->labels);
        free(app->terms);
    }
    app->terms = terms ? NEW(struct terms) : NULL;
    if (terms) {
        *app->terms = (struct terms){terms->largest, text_copy(terms->label),
                                     terms->labels ? text_copy(terms->labels) : NULL};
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
