#include "daemon/postgres/prepared.h"

/* A table may grow by what others write in that time, and by what we send. */
#define PLAN_LIFE_US (5 * G_TIME_SPAN_SECOND)

enum {
    PLAN_LIFE_BYTES = 128 << 10,
    USES_BEFORE_PREPARING = 3,
    /* Rows that write different columns make different statements, without end. */
    MOST_STATEMENTS = 64,
};

typedef struct {
    guint uses;
    char name[16]; /* empty until it is sent to be prepared */
    guint ticket;  /* of that request */
} Statement;

struct Prepared {
    GHashTable *statements; /* SQL and its parameters' types -> Statement */
    GPtrArray *unconfirmed; /* those that are being prepared */
    guint named;
    size_t sent_bytes; /* since the plans were dropped */
    int64_t dropped_us;
};

Prepared *prepared_new(void)
{
    Prepared *prepared = g_new0(Prepared, 1);
    prepared->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    prepared->unconfirmed = g_ptr_array_new();
    prepared->dropped_us = g_get_monotonic_time();
    return prepared;
}

void prepared_free(Prepared *prepared)
{
    g_hash_table_unref(prepared->statements);
    g_ptr_array_unref(prepared->unconfirmed);
    g_free(prepared);
}

static Statement *find_statement(Prepared *prepared, const char *sql, const Params *params)
{
    g_autoptr(GString) key = g_string_new(sql);
    params_append_types(params, key);
    Statement *statement = g_hash_table_lookup(prepared->statements, key->str);
    if (!statement)
        g_hash_table_insert(prepared->statements, g_strdup(key->str),
                            statement = g_new0(Statement, 1));
    return statement;
}

bool prepared_send(Prepared *prepared, PGconn *connection, const char *sql, const Params *params,
                   bool binary, guint *queued)
{
    Statement *statement = find_statement(prepared, sql, params);
    prepared->sent_bytes += params_bytes(params);
    if (!*statement->name && ++statement->uses < USES_BEFORE_PREPARING)
        return params_send(params, connection, sql, binary);
    if (!*statement->name) {
        g_snprintf(statement->name, sizeof statement->name, "s%u", prepared->named++);
        statement->ticket = (*queued)++;
        g_ptr_array_add(prepared->unconfirmed, statement);
        if (!params_prepare(params, connection, statement->name, sql))
            return false;
    }
    return params_send_prepared(params, connection, statement->name, binary);
}

void prepared_settle(Prepared *prepared, const GPtrArray *results)
{
    for (guint i = 0; i < prepared->unconfirmed->len; i++) {
        Statement *statement = prepared->unconfirmed->pdata[i];
        if (statement->ticket >= results->len ||
            PQresultStatus(results->pdata[statement->ticket]) != PGRES_COMMAND_OK)
            *statement = (Statement){0};
    }
    g_ptr_array_set_size(prepared->unconfirmed, 0);
}

const char *prepared_take_upkeep(Prepared *prepared)
{
    int64_t now_us = g_get_monotonic_time();
    bool has_too_many = g_hash_table_size(prepared->statements) > MOST_STATEMENTS;
    if (!has_too_many && prepared->sent_bytes < PLAN_LIFE_BYTES &&
        now_us - prepared->dropped_us < PLAN_LIFE_US)
        return NULL;
    prepared->sent_bytes = 0;
    prepared->dropped_us = now_us;
    if (!has_too_many)
        return "DISCARD PLANS";
    g_ptr_array_set_size(prepared->unconfirmed, 0);
    g_hash_table_remove_all(prepared->statements);
    return "DEALLOCATE ALL";
}
