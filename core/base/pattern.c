#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"

enum {
    MAX_RESULT = 4096
};

struct pattern *pattern_create(const char *expression, bool is_whole, struct error *err)
{
    PCRE2_UCHAR why[256];
    PCRE2_SIZE offset;
    int failure;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED,
                      is_whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0, &failure, &offset, NULL);

    if (!code) {
        pcre2_get_error_message(failure, why, sizeof why);
        error_set(err, "the pattern %.200s is malformed: %s", expression, (char *)why);
    }
    return (struct pattern *)code;
}

void pattern_destroy(struct pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int result = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                             0, 0, match, NULL);

    pcre2_match_data_free(match);
    return result >= 0;
}

char *pattern_replace(const struct pattern *pattern, const char *text, const char *replacement,
                      bool all)
{
    uint32_t options = PCRE2_SUBSTITUTE_EXTENDED | PCRE2_SUBSTITUTE_UNSET_EMPTY |
                       (all ? PCRE2_SUBSTITUTE_GLOBAL : 0);
    PCRE2_UCHAR result[MAX_RESULT];
    PCRE2_SIZE size = sizeof result;
    int count = pcre2_substitute((const pcre2_code *)pattern, (PCRE2_SPTR)text,
                                 PCRE2_ZERO_TERMINATED, 0, options, NULL, NULL,
                                 (PCRE2_SPTR)replacement, PCRE2_ZERO_TERMINATED, result, &size);

    return count < 0 ? NULL : memory_copy(result, size);
}
