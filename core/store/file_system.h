/* file_system.h - HDFS, or a directory that stands in for it where services keep their documents.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum {
    MAX_DOCUMENT_MB = 8
};

enum file_operation {
    OPERATION_READ,
    OPERATION_WRITE,    /* all or nothing, for the user alone to read; makes any missing parents */
    OPERATION_LIST,     /* each name is followed by a slash */
    OPERATION_MAKE_OWN, /* a directory that the user's containers may write in */
    OPERATION_REMOVE,   /* with all that is in it; it may be absent */

    /* These are for HDFS alone. The last four give WebHDFS's own JSON. */
    OPERATION_DOWNLOAD, /* reads a file of any size */
    OPERATION_UPLOAD,   /* as WRITE, from `source`, and for the group to read too */
    OPERATION_MAKE_FOR_GROUP,
    OPERATION_DESCRIBE,
    OPERATION_GET_TOKEN,   /* the content names its renewer */
    OPERATION_RENEW_TOKEN, /* the content is the token, like the next's */
    OPERATION_CANCEL_TOKEN,
};

enum file_outcome {
    OUTCOME_DONE,
    OUTCOME_ABSENT,
    OUTCOME_REFUSED,     /* trying again would not help */
    OUTCOME_UNAVAILABLE, /* it may have been done nonetheless */
};

struct file_request {
    enum file_operation operation;
    const char *namenodes; /* URLs, between commas; NULL for the directory */
    const char *directory;
    const char *user, *path;
    const char *content;
    void *source; /* a FILE */
    size_t size;
    int patience_ms; /* for a NameNode that is starting, or failing over */

    /* With neither of the first two, HDFS believes the user's name. */
    const char *token;
    bool negotiates; /* with Kerberos; and then acts for the user, if there is one */
    const char *authorities;
};

/* Blocks. Puts what HDFS gives in a file on this machine, and sets err unless it is done. */
enum file_outcome hdfs_save(const struct file_request *request, const char *path,
                            struct error *err);

/* Blocks. Returns what HDFS gives, which the caller frees; or NULL with err set. */
char *hdfs_ask(const struct file_request *request, struct error *err);
