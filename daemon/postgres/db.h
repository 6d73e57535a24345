/* A PostgreSQL connection on which no call can hang.
 *
 * Statements are queued, then sent together by db_sync(), in one round trip. All work happens in
 * transactions, with local settings, so a pooler may stand in between. Where none does, statements
 * that recur are prepared.
 * One thread at a time. */
#pragma once

#include "daemon/bell.h"
#include "daemon/fault.h"
#include "daemon/postgres/params.h"
#include "daemon/settings/settings.h"

/* In SQL, the schema of the daemon's own tables: "TABLE " OURS "checkpoints". */
#define OUR_SCHEMA "\001"
#define OURS OUR_SCHEMA "."

#define INVALID_URL_HINT                                                                         \
    "is not a valid URI (postgresql://user@host/name) or keyword string (host=... dbname=...); " \
    "in a URI, special characters must be percent-encoded"

typedef struct Db Db;

/* A queued statement, by which to ask for its result. */
typedef guint Ticket;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* libpq's own verdict would repeat the text, and so a password. */
bool db_is_valid_url(const char *url);

/* Does not connect yet. `label` shows in pg_stat_activity. Calls fail at once if `cancel`, which
 * may be NULL, rings. */
Db *db_new(const DatabaseSettings *settings, const char *label, const Bell *cancel);
void db_free(Db *db);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_free)

/* Ends any transaction. The next db_begin() connects again. */
void db_disconnect(Db *db);

/* Rolls back what was open, connects if need be, and queues the start of a transaction in which
 * locks are waited for as long as `database.timeout`. A failure shows at the next sync. */
void db_begin(Db *db);

/* Queues a shorter wait for locks, or with 0 the usual one. */
void db_limit_lock_wait(Db *db, int milliseconds);

/* Queues a wait for a lock of our own on `name`, held to the end of the transaction. */
void db_lock_name(Db *db, const char *name);

/* `params` may be NULL. The result is in binary. */
Ticket db_send(Db *db, const char *sql, const Params *params);

/* The same, but never prepared, which would freeze a literal such as 'now' in a user's statement.
 */
Ticket db_send_afresh(Db *db, const char *sql, const Params *params);

/* db_send() of a statement that has the relation of the arrays in `params` in its middle. */
Ticket db_send_over(Db *db, const char *before, const Params *params, const char *after);

/* The arguments are text parameters, up to a NULL. The result is in text. */
Ticket db_send_text(Db *db, const char *sql, ...) G_GNUC_NULL_TERMINATED;

/* Has the statement checked, not run. */
void db_send_for_parsing(Db *db, const char *sql, const Params *params);

/* After that call: the result tells the statement's parameters. */
Ticket db_send_for_description(Db *db);

/* Runs all that is queued. A failure is a FAULT_OUTAGE, and spoils the transaction. */
bool db_sync(Db *db, GError **error);

/* Runs all that is queued, and then a COPY FROM STDIN of `lines`. It fails like db_sync(). */
bool db_copy(Db *db, const char *sql, const GString *lines, GError **error);

/* After a sync, until the next statement is queued. */
const PGresult *db_result(const Db *db, Ticket ticket);

/* After a failed sync, whether a query had given its rows by then. */
bool db_has_result(const Db *db, Ticket ticket);

/* db_result(), for the caller to keep and free. */
PGresult *db_take_result(Db *db, Ticket ticket);

/* The server's error in the last sync, rollbacks aside. NULL if it was the connection that failed.
 */
const PGresult *db_failure(const Db *db);

/* db_send_text() and db_sync(). The caller frees the result. */
PGresult *db_query(Db *db, GError **error, const char *sql, ...) G_GNUC_NULL_TERMINATED;

/* Runs what is queued, and commits. On failure it may still have committed. */
bool db_commit(Db *db, GError **error);
void db_roll_back(Db *db);

/* How long the server has kept us waiting since the last call, counting only long silences. */
int64_t db_take_silence_us(Db *db);

/* Once connected: whether the server can store any character, and its major version. */
bool db_speaks_unicode(const Db *db);
int db_server_release(const Db *db);

/* Fields of a result in text. NULL gives NULL, or 0, or false. */
const char *db_text(const PGresult *result, int row, int column);
int64_t db_integer(const PGresult *result, int row, int column);
bool db_flag(const PGresult *result, int row, int column);

/* A signed integer field of any width, of a result in binary. */
int64_t db_binary_integer(const PGresult *result, int row, int column);

size_t db_affected_rows(const PGresult *result);

/* An integer as a text parameter. Lives until the end of the full expression. */
typedef struct {
    char text[24];
} Digits;

Digits db_digits(int64_t integer);

/* Text to put into SQL, quoted. The caller frees it. */
char *sql_identifier(const char *name);
char *sql_literal(const char *text);

/* `sql` with our schema's name in place of OUR_SCHEMA. */
char *sql_in_schema(const char *sql, const DatabaseSettings *settings);
