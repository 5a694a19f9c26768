/* file_system.h - where services keep their documents: HDFS, or a directory that stands in for it.
 */
#pragma once
#include <stddef.h>

enum {
    MAX_DOCUMENT_MB = 8
};

enum file_operation {
    OPERATION_READ,
    OPERATION_WRITE,    /* all or nothing, for the user alone to read; makes any missing parents */
    OPERATION_LIST,     /* each name is followed by a slash */
    OPERATION_MAKE_OWN, /* a directory that the user's containers may write in */
    OPERATION_REMOVE,   /* with all that is in it; it may be absent */
};

enum file_outcome {
    OUTCOME_DONE,
    OUTCOME_ABSENT,
    OUTCOME_REFUSED,     /* trying again would not help */
    OUTCOME_UNAVAILABLE, /* it may have been done nonetheless */
};

struct file_request {
    enum file_operation operation;
    const char *namenodes; /* web addresses, between commas; NULL for the directory */
    const char *directory;
    const char *user, *path;
    const char *content;
    size_t size;
    int patience_ms; /* for a NameNode that is starting, or failing over */
};
