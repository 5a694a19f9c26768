/* file_backends.h - the two file systems. They block, so they are for worker threads. */
#pragma once
#include <stdio.h>

#include "base/error.h"
#include "store/file_system.h"

/* Each writes what was read or listed to `output`, and sets err unless it is done. */
enum file_outcome directory_perform(const struct file_request *request, FILE *output,
                                    struct error *err);
enum file_outcome hdfs_perform(const struct file_request *request, FILE *output, struct error *err);
