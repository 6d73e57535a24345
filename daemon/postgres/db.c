#include "daemon/postgres/db.h"

#include "daemon/postgres/prepared.h"
#include "daemon/pulse.h"

#include <poll.h>
#include <string.h>

/* The server's own timeout should come first, since it says more. */
#define SILENCE_MARGIN_US (2 * G_TIME_SPAN_SECOND)
/* How long a frozen process of ours can keep its locks. */
#define LONGEST_IDLE_US (10 * G_TIME_SPAN_SECOND)

/* Longer than any wait for a row's lock. */
#define LONG_SILENCE_US G_TIME_SPAN_SECOND

/* Whatever the server, the database or the role says. With row security off, a policy that hides
 * rows is an error instead of a missing row. The rest decide how values are read and printed. */
#define FIX(name, value) ", set_config('" name "', '" value "', true)"
#define FIXED_SETTINGS                  \
    FIX("lock_timeout", "0")            \
    FIX("jit", "off")                   \
    FIX("row_security", "off")          \
    FIX("array_nulls", "on")            \
    FIX("bytea_output", "hex")          \
    FIX("DateStyle", "ISO")             \
    FIX("extra_float_digits", "1")      \
    FIX("IntervalStyle", "postgres")    \
    FIX("quote_all_identifiers", "off") \
    FIX("xmloption", "content")

struct Db {
    const DatabaseSettings *settings;
    char *label;
    const Bell *cancel;
    PGconn *connection;
    Prepared *prepared; /* NULL behind a pooler */
    char *trouble;      /* why there is no connection */
    bool in_transaction;
    guint queued;
    GPtrArray *results; /* of the last sync */
    PGresult *failure;
    int64_t silence_us;
};

bool db_is_valid_url(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool is_valid = options != NULL;
    /* A password with a bare "@" or "/" spills into these, and from there into messages. */
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        const char *value = option->val ? option->val : "";
        if (g_str_equal(option->keyword, "host"))
            is_valid &= !*value || *value == '/' || !strchr(value + 1, '@');
        if (g_str_equal(option->keyword, "port"))
            is_valid &= !value[strspn(value, G_CSET_DIGITS ",")];
    }
    PQconninfoFree(options);
    return is_valid;
}

Db *db_new(const DatabaseSettings *settings, const char *label, const Bell *cancel)
{
    Db *db = g_new0(Db, 1);
    db->settings = settings;
    db->label = g_strdup(label);
    db->cancel = cancel;
    db->results = g_ptr_array_new_with_free_func((GDestroyNotify)PQclear);
    return db;
}

void db_disconnect(Db *db)
{
    g_clear_pointer(&db->connection, PQfinish);
    g_clear_pointer(&db->prepared, prepared_free);
    db->in_transaction = false;
}

void db_free(Db *db)
{
    if (!db)
        return;
    db_disconnect(db);
    g_ptr_array_unref(db->results);
    PQclear(db->failure);
    g_free(db->trouble);
    g_free(db->label);
    g_free(db);
}

/* Drops the connection. Only db_begin() makes a new one, so no statement can run outside the
 * transaction that it was meant for. */
static void give_up(Db *db, const char *why)
{
    g_auto(GStrv) words = g_regex_split_simple("\\s+", why, G_REGEX_RAW, 0);
    g_free(db->trouble);
    db->trouble = g_strstrip(g_strjoinv(" ", words));
    db_disconnect(db);
}

static void ignore_notice(void *context G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

static void connect_now(Db *db)
{
    /* The URL overrides what stands before it. */
    const char *const options[][2] = {
        {"connect_timeout", "5"},
        {"keepalives_idle", "15"},
        {"keepalives_interval", "5"},
        {"keepalives_count", "3"},
        {"target_session_attrs", "read-write"},
        {"fallback_application_name", "coalesced"},
        {"dbname", db->settings->url},
        {"password", db->settings->password},
        {"client_encoding", "UTF8"},
    };
    const char *names[G_N_ELEMENTS(options) + 1] = {0};
    const char *values[G_N_ELEMENTS(options) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        names[i] = options[i][0];
        values[i] = options[i][1];
    }
    pulse_pause();
    db->connection = PQconnectdbParams(names, values, true);
    pulse_resume();
    if (PQstatus(db->connection) != CONNECTION_OK || PQsetnonblocking(db->connection, true) != 0 ||
        !PQenterPipelineMode(db->connection))
        give_up(db, PQerrorMessage(db->connection));
    else
        PQsetNoticeProcessor(db->connection, ignore_notice, NULL);
}

static Ticket enqueue(Db *db, const char *sql, const Params *params, bool binary)
{
    g_autofree char *text = sql_in_schema(sql, db->settings);
    bool is_sent =
        db->prepared
            ? prepared_send(db->prepared, db->connection, text, params, binary, &db->queued)
            : !db->connection || params_send(params, db->connection, text, binary);
    if (!is_sent)
        give_up(db, PQerrorMessage(db->connection));
    return db->queued++;
}

static Ticket enqueue_text(Db *db, const char *sql, va_list arguments)
{
    g_autoptr(Params) params = params_new();
    for (const char *text = NULL; (text = va_arg(arguments, const char *));)
        params_add_text(params, 0, text);
    return enqueue(db, sql, params, false);
}

Ticket db_send(Db *db, const char *sql, const Params *params)
{
    return enqueue(db, sql, params, true);
}

Ticket db_send_afresh(Db *db, const char *sql, const Params *params)
{
    g_autofree char *text = sql_in_schema(sql, db->settings);
    if (db->connection && !params_send(params, db->connection, text, true))
        give_up(db, PQerrorMessage(db->connection));
    return db->queued++;
}

Ticket db_send_over(Db *db, const char *before, const Params *params, const char *after)
{
    g_autofree char *relation = params_relation(params);
    g_autofree char *sql = g_strconcat(before, relation, after, NULL);
    return db_send(db, sql, params);
}

Ticket db_send_text(Db *db, const char *sql, ...)
{
    va_list arguments;
    va_start(arguments, sql);
    Ticket ticket = enqueue_text(db, sql, arguments);
    va_end(arguments);
    return ticket;
}

void db_send_for_parsing(Db *db, const char *sql, const Params *params)
{
    g_autofree char *text = sql_in_schema(sql, db->settings);
    if (db->connection && !params_prepare(params, db->connection, "", text))
        give_up(db, PQerrorMessage(db->connection));
    db->queued++;
}

Ticket db_send_for_description(Db *db)
{
    if (db->connection && !PQsendDescribePrepared(db->connection, ""))
        give_up(db, PQerrorMessage(db->connection));
    return db->queued++;
}

/* Sends and receives until a result can be taken, or gives up. */
static void await_result(Db *db)
{
    int64_t limit_us = db->settings->timeout_us + SILENCE_MARGIN_US;
    int64_t deadline_us = g_get_monotonic_time() + limit_us;
    while (db->connection && PQisBusy(db->connection)) {
        int unsent = PQflush(db->connection);
        if (unsent >= 0 && !PQisBusy(db->connection))
            return;
        bell_wait(db->cancel, PQsocket(db->connection), unsent ? POLLIN | POLLOUT : POLLIN,
                  unsent < 0 ? 0 : deadline_us);
        if (unsent < 0 || !PQconsumeInput(db->connection)) {
            give_up(db, PQerrorMessage(db->connection));
        } else if (bell_is_rung(db->cancel)) {
            give_up(db, "stopping");
        } else if (PQisBusy(db->connection) && g_get_monotonic_time() >= deadline_us) {
            g_autofree char *why =
                g_strdup_printf("no answer for %d s", (int)(limit_us / G_TIME_SPAN_SECOND));
            give_up(db, why);
        }
    }
}

/* Takes results up to the pipeline's sync point or, for a COPY, to its end. */
static void collect(Db *db, const GString *copied)
{
    for (await_result(db); db->connection; await_result(db)) {
        PGresult *result = PQgetResult(db->connection);
        ExecStatusType status = PQresultStatus(result);
        bool wants_data = status == PGRES_COPY_IN && copied;
        if (PQstatus(db->connection) != CONNECTION_OK ||
            (wants_data && (PQputCopyData(db->connection, copied->str, (int)copied->len) != 1 ||
                            PQputCopyEnd(db->connection, NULL) != 1)))
            give_up(db, PQerrorMessage(db->connection));
        else if (!wants_data && (status == PGRES_COPY_IN || status == PGRES_COPY_OUT))
            give_up(db, "COPY cannot be used here");

        if (status == PGRES_FATAL_ERROR && !db->failure &&
            PQresultErrorField(result, PG_DIAG_SQLSTATE))
            db->failure = result;
        else if (result)
            g_ptr_array_add(db->results, result);
        if (copied ? !result : status == PGRES_PIPELINE_SYNC)
            return;
    }
}

/* Waits for the replies to what has been sent, and judges them. */
static bool receive(Db *db, guint expected, const GString *copied, GError **error)
{
    g_ptr_array_set_size(db->results, 0);
    g_clear_pointer(&db->failure, PQclear);
    int64_t start_us = g_get_monotonic_time();
    collect(db, copied);
    if (db->prepared)
        prepared_settle(db->prepared, db->results);
    int64_t waited_us = g_get_monotonic_time() - start_us;
    /* A server that ends a statement for taking too long has not been silent. */
    bool has_timed_out =
        g_strcmp0(PQresultErrorField(db->failure, PG_DIAG_SQLSTATE), SQLSTATE_TIMED_OUT) == 0;
    db->silence_us += waited_us >= LONG_SILENCE_US && !has_timed_out ? waited_us : 0;

    if (db->failure) {
        const char *detail = PQresultErrorField(db->failure, PG_DIAG_MESSAGE_DETAIL);
        g_set_error(error, FAULT, FAULT_OUTAGE, "PostgreSQL: %s%s%s",
                    PQresultErrorField(db->failure, PG_DIAG_MESSAGE_PRIMARY), detail ? ": " : "",
                    detail ? detail : "");
        if (!db->connection)
            g_clear_pointer(&db->failure, PQclear);
        return false;
    }
    for (guint i = 0; db->connection && i < expected; i++)
        if (i >= db->results->len || PQresultStatus(db->results->pdata[i]) == PGRES_FATAL_ERROR)
            give_up(db, PQerrorMessage(db->connection));
    return db->connection || FAIL(error, FAULT_OUTAGE, "PostgreSQL: %s", db->trouble);
}

bool db_sync(Db *db, GError **error)
{
    guint statements = db->queued;
    db->queued = 0;
    if (db->connection && !PQpipelineSync(db->connection))
        give_up(db, PQerrorMessage(db->connection));
    return receive(db, statements + 1, NULL, error);
}

/* A pipeline cannot carry a COPY. */
bool db_copy(Db *db, const char *sql, const GString *lines, GError **error)
{
    if (!db_sync(db, error))
        return false;
    if (!PQexitPipelineMode(db->connection) || !PQsendQuery(db->connection, sql))
        give_up(db, PQerrorMessage(db->connection));
    bool is_copied = receive(db, 2, lines, error);
    if (db->connection && !PQenterPipelineMode(db->connection))
        give_up(db, PQerrorMessage(db->connection));
    return is_copied;
}

const PGresult *db_result(const Db *db, Ticket ticket)
{
    return db->results->pdata[ticket];
}

bool db_has_result(const Db *db, Ticket ticket)
{
    return ticket < db->results->len &&
           PQresultStatus(db->results->pdata[ticket]) == PGRES_TUPLES_OK;
}

PGresult *db_take_result(Db *db, Ticket ticket)
{
    return g_steal_pointer(&db->results->pdata[ticket]);
}

const PGresult *db_failure(const Db *db)
{
    return db->failure;
}

PGresult *db_query(Db *db, GError **error, const char *sql, ...)
{
    va_list arguments;
    va_start(arguments, sql);
    Ticket ticket = enqueue_text(db, sql, arguments);
    va_end(arguments);
    return db_sync(db, error) ? db_take_result(db, ticket) : NULL;
}

/* A pooler tells its client a process id of its own making. */
static void prepare_if_direct(Db *db)
{
    g_autoptr(PGresult) session = db_query(db, NULL, "SELECT pg_backend_pid()", NULL);
    if (session && db_integer(session, 0, 0) == PQbackendPID(db->connection))
        db->prepared = prepared_new();
}

void db_begin(Db *db)
{
    db_roll_back(db);
    db->queued = 0;
    if (bell_is_rung(db->cancel)) {
        give_up(db, "stopping");
    } else if (!db->connection) {
        connect_now(db);
        prepare_if_direct(db);
    }
    db->in_transaction = db->connection != NULL;

    /* A commit that a crash could undo would go unnoticed behind a pooler. */
    int64_t timeout_us = db->settings->timeout_us;
    const char *upkeep = db->prepared ? prepared_take_upkeep(db->prepared) : NULL;
    db_send_text(db, "BEGIN ISOLATION LEVEL READ COMMITTED", NULL);
    if (upkeep)
        db_send_text(db, upkeep, NULL);
    db_send_text(
        db,
        "SELECT set_config('statement_timeout', $1, true), "
        "set_config('idle_in_transaction_session_timeout', $2, true), "
        "set_config('application_name', $3, true), set_config('synchronous_commit', "
        "replace(current_setting('synchronous_commit'), 'off', 'local'), true)" FIXED_SETTINGS,
        db_digits(timeout_us / 1000).text, db_digits(MIN(timeout_us, LONGEST_IDLE_US) / 1000).text,
        db->label, NULL);
}

void db_limit_lock_wait(Db *db, int milliseconds)
{
    g_autofree char *sql = g_strdup_printf("SET LOCAL lock_timeout = %d", milliseconds);
    db_send(db, sql, NULL);
}

void db_lock_name(Db *db, const char *name)
{
    db_send_text(db, "SELECT pg_advisory_xact_lock(hashtextextended($1 || ' ' || $2, 0))",
                 db->settings->schema, name, NULL);
}

bool db_commit(Db *db, GError **error)
{
    Ticket ticket = db_send(db, "COMMIT", NULL);
    if (!db_sync(db, error))
        return false;
    db->in_transaction = false;
    /* COMMIT of a transaction that has failed succeeds too, with another tag. */
    return g_str_equal(PQcmdStatus(db->results->pdata[ticket]), "COMMIT") ||
           FAIL(error, FAULT_OUTAGE, "PostgreSQL: the transaction was rolled back");
}

void db_roll_back(Db *db)
{
    if (!db->in_transaction)
        return;
    db->in_transaction = false;
    PGresult *cause = g_steal_pointer(&db->failure);
    db_send(db, "ROLLBACK", NULL);
    if (!db_sync(db, NULL))
        give_up(db, "a rollback failed");
    PQclear(db->failure);
    db->failure = cause;
}

int64_t db_take_silence_us(Db *db)
{
    int64_t silence_us = db->silence_us;
    db->silence_us = 0;
    return silence_us;
}

bool db_speaks_unicode(const Db *db)
{
    return g_strcmp0(PQparameterStatus(db->connection, "server_encoding"), "UTF8") == 0;
}

int db_server_release(const Db *db)
{
    return PQserverVersion(db->connection) / 10000;
}
