/* webhdfs.h - reads a file of HDFS through the NameNode's web interface. It blocks. */
#pragma once
#include <stdio.h>

#include "base/error.h"
#include "supervisor.pb-c.h"

/* As the container's user, or with its token if it has one. The file must be as it was when it was
 * submitted, and open to all if it is said to be. Returns 0, or -1 with err set. */
int webhdfs_download(const Wire__LocalResource *resource, const Wire__Orders *orders, FILE *into,
                     struct error *err);
