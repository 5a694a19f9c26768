/* journal.h - writes to a store without blocking. Changes gather in a batch while the one before is
 * being committed, so a busy manager pays for one sync however much it writes. Batches are numbered
 * and stored in order; one that fails is tried again, with all that has come since, until that
 * succeeds. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "store/store.h"

struct journal;

/* Takes over the store. */
struct journal *journal_create(struct store *store, const char *audit_path);

/* Gives up on whatever is not stored yet. */
void journal_close(struct journal *journal);

/* `notify` is called whenever a batch has been stored, or the failure has changed. */
void journal_listen(struct journal *journal, void (*notify)(void *context), void *context);

/* These copy their arguments. A NULL value erases, as struct entry says. */
void journal_put(struct journal *journal, const char *key, const void *value, size_t size);

/* The line reaches the audit log before its batch reaches the store. */
void journal_audit(struct journal *journal, const char *line);

/* Closes the open batch, unless the last is still being written. A crash keeps all of a batch or
 * none of it, so call this only when what has been put makes sense together. Call it every second
 * at least. */
void journal_flush(struct journal *journal);

/* Stores what has been put, and blocks: it is for the start, before anything has been flushed.
 * Returns 0, or -1 with err set. */
int journal_store_now(struct journal *journal, struct error *err);

/* The batch that the next change will be in. */
int64_t journal_open_batch(const struct journal *journal);

/* The last batch that has anything in it. */
int64_t journal_last_batch(const struct journal *journal);
bool journal_has_stored(const struct journal *journal, int64_t batch);

/* Why batches are not being stored, or NULL while they are. */
const char *journal_failure(const struct journal *journal);
