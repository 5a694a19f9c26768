/* rpc_caller.h - the calling side of one connection to a server in this process. It turns the
 * loop after each write, so that the server reads exactly the pieces that were written. */
#pragma once
#include "rpc/server.h"

/* Returns the socket. */
int caller_connect(const struct endpoint *server);

/* Drops whatever the server answers. */
void caller_write(int fd, const uint8_t *bytes, size_t size);

/* Goes through SASL with a token. Returns whether the server accepted it. */
bool caller_sign_in(int fd, const Wire__Token *token);

/* Answers SASL's challenge with its nonce, which no fuzzer could guess, and then these fields. */
void caller_send_digest(int fd, ProtobufCBinaryData fields);

void caller_hang_up(int fd);
