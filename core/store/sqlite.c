/* A store in one directory: a SQLite table, and a file that is locked and counts its commits.
 * SQLite notices damage to its own structure, but not to a value, and takes a damaged write-ahead
 * log for one that ends early. So each row has a checksum, and the count is kept twice. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "store/store.h"

enum {
    VERSION = 1,
    COUNT_SIZE = 21, /* twenty digits and a newline, so that writing it never needs more room */
    BUSY_MS = 5000,  /* a backup may be reading */
};

static const char CREATE[] =
    "PRAGMA auto_vacuum = FULL;"
    "BEGIN;"
    "CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL);"
    "CREATE TABLE commits (count INTEGER NOT NULL);"
    "INSERT INTO commits VALUES (0);"
    "PRAGMA user_version = 1;"
    "COMMIT";

static const char CONFIGURE[] = "PRAGMA journal_mode = WAL;"
                                "PRAGMA synchronous = FULL;"
                                "PRAGMA journal_size_limit = 8388608;"
                                "PRAGMA secure_delete = FAST";

static const char PUT[] = "REPLACE INTO entries VALUES (?1, ?2, ?3)";

/* A zero is the character after a slash. */
static const char ERASE[] =
    "DELETE FROM entries WHERE key = ?1 OR (key > ?1 || '/' AND key < ?1 || '0')";

struct sqlite_store {
    struct store store;
    char *directory;
    int count_file;
    int64_t commits;
    sqlite3 *database;
    sqlite3_stmt *put, *erase;
};

static int damaged(const struct sqlite_store *self, const char *how, struct error *err)
{
    return error_set(err,
                     "the store in %s is damaged: %s. Put back a copy of the whole directory, or "
                     "move it away to start with no applications",
                     self->directory, how);
}

/* SQLite does not pass on the errno of a failed COMMIT, but the log's file remembers it. */
static int system_cause(const struct sqlite_store *self)
{
    int cause = sqlite3_system_errno(self->database);
    sqlite3_file *log = NULL;

    if (cause == 0 && sqlite3_errcode(self->database) == SQLITE_IOERR)
        sqlite3_file_control(self->database, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    if (log && log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static int failed(const struct sqlite_store *self, struct error *err)
{
    int code = sqlite3_errcode(self->database);
    int cause = code == SQLITE_FULL ? 0 : system_cause(self);
    const char *message = sqlite3_errmsg(self->database);

    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return damaged(self, message, err);
    return error_set(err, "the store in %s cannot be written: %s%s%s", self->directory, message,
                     cause ? ": " : "", cause ? strerror(cause) : "");
}

static bool execute(const struct sqlite_store *self, const char *sql)
{
    return sqlite3_exec(self->database, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool prepare(const struct sqlite_store *self, const char *sql, sqlite3_stmt **statement)
{
    return sqlite3_prepare_v2(self->database, sql, -1, statement, NULL) == SQLITE_OK;
}

/* Returns -1 with err set. */
static int64_t query_number(const struct sqlite_store *self, const char *sql, struct error *err)
{
    sqlite3_stmt *query = NULL;
    bool found = prepare(self, sql, &query) && sqlite3_step(query) == SQLITE_ROW;
    int64_t number = found ? sqlite3_column_int64(query, 0) : failed(self, err);

    sqlite3_finalize(query);
    return number;
}

static int64_t checksum(const struct entry *entry)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    uint8_t digest[EVP_MAX_MD_SIZE];
    int64_t sum = 0;

    if (!context || !EVP_DigestInit(context, EVP_sha256()) ||
        !EVP_DigestUpdate(context, entry->key, strlen(entry->key) + 1) ||
        !EVP_DigestUpdate(context, entry->value, entry->size) ||
        !EVP_DigestFinal(context, digest, NULL))
        abort();
    EVP_MD_CTX_free(context);
    for (size_t i = 0; i < sizeof sum - 1; i++)
        sum = sum << 8 | digest[i];
    return sum;
}

static int read_entries(struct store *store, struct entry **entries, struct error *err)
{
    const struct sqlite_store *self = (struct sqlite_store *)store;
    sqlite3_stmt *rows = NULL;
    int status, result = 0;

    *entries = NULL;
    if (!prepare(self, "SELECT key, value, checksum FROM entries", &rows))
        return failed(self, err);
    while (result == 0 && (status = sqlite3_step(rows)) == SQLITE_ROW) {
        const char *key = (const char *)sqlite3_column_text(rows, 0);
        const char *value = sqlite3_column_blob(rows, 1);
        const struct entry *entry = entry_append(entries, key ? key : "", value ? value : "",
                                                 (size_t)sqlite3_column_bytes(rows, 1));

        if (checksum(entry) != sqlite3_column_int64(rows, 2))
            result = damaged(self, "an entry does not match its checksum", err);
    }
    if (result == 0 && status != SQLITE_DONE)
        result = failed(self, err);
    sqlite3_finalize(rows);
    if (result < 0)
        entries_free(*entries);
    return result;
}

static bool apply(const struct sqlite_store *self, const struct entry *change)
{
    sqlite3_stmt *statement = change->value ? self->put : self->erase;

    sqlite3_bind_text(statement, 1, change->key, -1, SQLITE_STATIC);
    if (change->value) {
        sqlite3_bind_blob64(statement, 2, change->value, change->size, SQLITE_STATIC);
        sqlite3_bind_int64(statement, 3, checksum(change));
    }
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

/* It is written after the commit and never synced, so it may lag but cannot lead. */
static bool write_count(const struct sqlite_store *self)
{
    char text[COUNT_SIZE + 1];

    snprintf(text, sizeof text, "%020" PRId64 "\n", self->commits);
    return pwrite(self->count_file, text, COUNT_SIZE, 0) == COUNT_SIZE;
}

static int commit(struct store *store, const struct entry *batch, struct error *err)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    bool good = execute(self, "BEGIN IMMEDIATE; UPDATE commits SET count = count + 1");

    for (const struct entry *change = batch; good && change; change = change->next)
        good = apply(self, change);
    if (!good || !execute(self, "COMMIT")) {
        failed(self, err);
        execute(self, "ROLLBACK");
        return -1;
    }
    self->commits++;
    write_count(self);
    return 0;
}

static void close_store(struct store *store)
{
    struct sqlite_store *self = (struct sqlite_store *)store;

    sqlite3_finalize(self->put);
    sqlite3_finalize(self->erase);
    sqlite3_close(self->database);
    if (self->count_file >= 0)
        close(self->count_file);
    free(self->directory);
    free(self);
}

/* Returns how many commits the store is known to have had, or -1 with err set. */
static int64_t lock_count(struct sqlite_store *self, struct error *err)
{
    char *path = text_format("%s/commits", self->directory);
    char text[COUNT_SIZE + 1] = "";

    /* It holds the cluster's keys, and a copy that was put back may be open to all. */
    if (mkdir(self->directory, 0700) == 0 || (errno == EEXIST && chmod(self->directory, 0700) == 0))
        self->count_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    if (self->count_file < 0 || pread(self->count_file, text, COUNT_SIZE, 0) < 0)
        return error_set(err, "the store in %s cannot be opened: %s", self->directory,
                         strerror(errno));
    if (lockf(self->count_file, F_TLOCK, 0) < 0)
        return error_set(err, "another manager is using %s; give each its own heddle.state-dir",
                         self->directory);
    return (int64_t)(strtoull(text, NULL, 10) & INT64_MAX);
}

static int check_structure(const struct sqlite_store *self, struct error *err)
{
    int64_t faults = query_number(
        self, "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'", err);

    return faults > 0 ? damaged(self, "it fails SQLite's integrity check", err) : (int)faults;
}

/* Closing moves the write-ahead log into the database and deletes it. A store that is refused has
 * to stay as it was found, for whoever tries to mend it. */
static void spare_files_on_close(const struct sqlite_store *self, bool spare)
{
    sqlite3_db_config(self->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, spare, NULL);
}

static int open_database(struct sqlite_store *self, int64_t known_commits, struct error *err)
{
    char *path = text_format("%s/heddle.db", self->directory);

    /* SQLite would delete the log beside an empty database, and the log may be all that is left. */
    if (known_commits > 0 && file_status(path).size <= 0) {
        free(path);
        return damaged(self, "heddle.db is missing or empty", err);
    }

    int status = sqlite3_open(path, &self->database);

    free(path);
    sqlite3_busy_timeout(self->database, BUSY_MS);
    spare_files_on_close(self, true);

    int64_t version =
        status == SQLITE_OK ? query_number(self, "PRAGMA user_version", err) : failed(self, err);

    if (version < 0)
        return -1;
    if (version > VERSION)
        return error_set(err, "the store in %s is of version %" PRId64 ", from a later Heddle",
                         self->directory, version);
    if (version == 0 && known_commits > 0)
        return damaged(self, "heddle.db is not a store of Heddle's", err);
    if ((version == 0 && !execute(self, CREATE)) || !execute(self, CONFIGURE) ||
        !prepare(self, PUT, &self->put) || !prepare(self, ERASE, &self->erase))
        return failed(self, err);
    if (check_structure(self, err) < 0 ||
        (self->commits = query_number(self, "SELECT count FROM commits", err)) < 0)
        return -1;
    if (self->commits < known_commits)
        return damaged(self, "its latest commits are missing", err);
    if (!write_count(self))
        return error_set(err, "the store in %s cannot be written: %s", self->directory,
                         strerror(errno));
    spare_files_on_close(self, false);
    return 0;
}

struct store *sqlite_store_open(const char *directory, struct error *err)
{
    struct sqlite_store *self = NEW(struct sqlite_store);

    signal(SIGXFSZ,
           SIG_IGN); /* a limit on the size of files is a full disk, and no reason to die */
    self->store = (struct store){read_entries, commit, close_store};
    self->directory = text_copy(directory);
    self->count_file = -1;

    int64_t known_commits = lock_count(self, err);

    if (known_commits < 0 || open_database(self, known_commits, err) < 0) {
        close_store(&self->store);
        return NULL;
    }
    return &self->store;
}
