/* webhdfs.h - reads a file of HDFS through the NameNode's web interface. It blocks. */
#pragma once
#include <stdio.h>

#include "base/error.h"
#include "supervisor.pb-c.h"

/* As the container's user. Returns 0, or -1 with err set. */
int webhdfs_download(const Wire__LocalResource *resource, const Wire__Orders *orders, FILE *into,
                     struct error *err);
