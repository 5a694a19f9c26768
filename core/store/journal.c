#include "store/journal.h"

#include <utlist.h>
#include <utstring.h>

#include "base/clock.h"
#include "base/memory.h"
#include "net/worker.h"
#include "store/audit_file.h"

enum {
    RETRY_MS = 500,
    STALL_SECONDS = 10,
    MAX_UNWRITTEN_AUDIT = 16 * 1024 * 1024,
};

struct batch {
    int64_t number;
    struct entry *changes;
    UT_string audit;
};

struct journal {
    struct store *store;
    char *audit_path;
    struct worker *worker;
    void (*notify)(void *context);
    void *context;

    struct batch open;
    struct entry *puts; /* of the open batch, by key: only a key's last value needs writing */
    int64_t last_batch, stored_batch;
    bool busy;
    int64_t attempted_at;
    struct error failure; /* empty while all is well */

    /* The worker's while `busy`. */
    struct batch closed;
    struct error outcome;
};

struct journal *journal_create(struct store *store, const char *audit_path)
{
    struct journal *journal = NEW(struct journal);

    journal->store = store;
    journal->audit_path = text_copy(audit_path);
    journal->worker = worker_create();
    journal->open.number = 1;
    utstring_init(&journal->open.audit);
    utstring_init(&journal->closed.audit);
    return journal;
}

void journal_close(struct journal *journal)
{
    if (!journal->busy)
        journal->store->close(journal->store);
}

void journal_listen(struct journal *journal, void (*notify)(void *context), void *context)
{
    journal->notify = notify;
    journal->context = context;
}

/* Takes a change that has just been added to the open batch. */
static void supersede_earlier_put(struct journal *journal, struct entry *change)
{
    struct entry *earlier;

    HASH_FIND_STR(journal->puts, change->key, earlier);
    if (earlier) {
        HASH_DEL(journal->puts, earlier);
        entry_remove(&journal->open.changes, earlier);
    }
    if (change->value)
        HASH_ADD_KEYPTR(hh, journal->puts, change->key, strlen(change->key), change);
}

void journal_put(struct journal *journal, const char *key, const void *value, size_t size)
{
    supersede_earlier_put(journal, entry_append(&journal->open.changes, key, value, size));
    journal->last_batch = journal->open.number;
}

void journal_audit(struct journal *journal, const char *line)
{
    if (utstring_len(&journal->open.audit) < MAX_UNWRITTEN_AUDIT)
        utstring_printf(&journal->open.audit, "%s\n", line);
    journal->last_batch = journal->open.number;
}

static void write_batch(void *context)
{
    struct journal *journal = context;
    struct batch *batch = &journal->closed;
    size_t audit_size = utstring_len(&batch->audit);

    journal->outcome.text[0] = '\0';
    if (audit_size > 0 && audit_file_append(journal->audit_path, utstring_body(&batch->audit),
                                            audit_size, &journal->outcome) < 0)
        return;
    utstring_clear(&batch->audit);
    if (batch->changes &&
        journal->store->commit(journal->store, batch->changes, &journal->outcome) < 0)
        return;
    entries_free(batch->changes);
    batch->changes = NULL;
}

static void on_written(void *context)
{
    struct journal *journal = context;

    journal->busy = false;
    journal->failure = journal->outcome;
    if (!journal_failure(journal))
        journal->stored_batch = journal->closed.number;
    if (journal->notify)
        journal->notify(journal->context);
}

static void start_writing(struct journal *journal)
{
    journal->busy = true;
    journal->attempted_at = clock_now();
    worker_run(journal->worker, write_batch, on_written, journal);
}

static void close_batch(struct journal *journal)
{
    struct batch spare = journal->closed;

    HASH_CLEAR(hh, journal->puts);
    journal->closed = journal->open;
    journal->open = spare;
    journal->open.number = journal->closed.number + 1;
}

/* A failed batch is not tried again alone: what came after it may withdraw a submission of its
 * own, which somebody has been told is refused. */
static void reopen_failed_batch(struct journal *journal)
{
    struct batch *open = &journal->open, *failed = &journal->closed;

    HASH_CLEAR(hh, journal->puts);
    DL_CONCAT(failed->changes, open->changes);
    open->changes = failed->changes;
    failed->changes = NULL;
    for (struct entry *change = open->changes; change; change = change->next)
        supersede_earlier_put(journal, change);

    UT_string later_lines = open->audit;

    open->audit = failed->audit;
    failed->audit = later_lines;
    if (utstring_len(&open->audit) < MAX_UNWRITTEN_AUDIT)
        utstring_concat(&open->audit, &later_lines);
    utstring_clear(&failed->audit);
}

/* A disk that hangs reports no error, and whoever waits for it deserves one. */
static void notice_stall(struct journal *journal)
{
    if (journal_failure(journal) || clock_now() - journal->attempted_at < STALL_SECONDS * 1000L)
        return;
    error_set(&journal->failure, "the store has not answered for %d seconds", STALL_SECONDS);
    journal->notify(journal->context);
}

void journal_flush(struct journal *journal)
{
    if (journal->busy) {
        notice_stall(journal);
    } else if (journal_failure(journal)) {
        if (clock_now() - journal->attempted_at < RETRY_MS)
            return;
        reopen_failed_batch(journal);
        close_batch(journal);
        start_writing(journal);
    } else if (journal->last_batch == journal->open.number) {
        close_batch(journal);
        start_writing(journal);
    } else {
        journal->stored_batch = journal->open.number++;
    }
}

int journal_store_now(struct journal *journal, struct error *err)
{
    close_batch(journal);
    write_batch(journal);
    on_written(journal);
    return journal_failure(journal) ? error_set(err, "%s", journal->failure.text) : 0;
}

int64_t journal_open_batch(const struct journal *journal)
{
    return journal->open.number;
}

int64_t journal_last_batch(const struct journal *journal)
{
    return journal->last_batch;
}

bool journal_has_stored(const struct journal *journal, int64_t batch)
{
    return batch <= journal->stored_batch;
}

const char *journal_failure(const struct journal *journal)
{
    return journal->failure.text[0] ? journal->failure.text : NULL;
}
