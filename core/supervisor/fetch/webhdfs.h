/* webhdfs.h - reads a file or a directory of HDFS through the NameNode's web interface. It blocks.
 */
#pragma once
#include "base/error.h"
#include "supervisor.pb-c.h"

/* Makes a copy at `path`, as the container's user, or with its token if it has one. The original
 * must be as it was when it was submitted, and open to all if it is said to be. Returns 0, or -1
 * with err set. */
int webhdfs_download(const Wire__LocalResource *resource, const Wire__Orders *orders,
                     const char *path, struct error *err);

/* Of a container's tokens for HDFS, the one whose service has that host, or else the first: a
 * service is often an address where a URL has a name. The host may be NULL. The caller frees it. */
char *webhdfs_token(ProtobufCBinaryData credentials, const char *host);
