#include "daemon/postgres/letters.h"

#include "lib/write/store.h"

#include <string.h>

/* 9999-12-31. A producer may put any number in a record's timestamp. */
#define LATEST_TIMESTAMP_MS INT64_C(253402300799999)

static const Message *message_at(const GArray *letters, guint index)
{
    return g_array_index(letters, Letter, index).message;
}

void letters_add_reasons(const Db *db, const GArray *letters, Params *params)
{
    params_add_array(params, WIRE_TEXT, letters->len);
    for (guint i = 0; i < letters->len; i++) {
        /* The reason may quote the very character that the server's encoding lacks. */
        const char *reason = g_array_index(letters, Letter, i).refusal.reason;
        g_autofree char *plain = db_speaks_unicode(db) ? NULL : g_str_to_ascii(reason, "C");
        params_put_bytes(params, plain ? plain : reason, strlen(plain ? plain : reason));
    }
    params_add_array(params, WIRE_TEXT, letters->len);
    for (guint i = 0; i < letters->len; i++) {
        const char *sqlstate = g_array_index(letters, Letter, i).refusal.sqlstate;
        params_put_bytes(params, sqlstate, strlen(sqlstate));
    }
}

static void add_positions(const GArray *letters, Params *params)
{
    params_add_array(params, WIRE_INT4, letters->len);
    for (guint i = 0; i < letters->len; i++)
        params_put_integer(params, message_at(letters, i)->partition, sizeof(int32_t));
    params_add_array(params, WIRE_INT8, letters->len);
    for (guint i = 0; i < letters->len; i++)
        params_put_integer(params, message_at(letters, i)->offset, sizeof(int64_t));
    params_add_array(params, WIRE_INT8, letters->len);
    for (guint i = 0; i < letters->len; i++) {
        int64_t timestamp_ms = message_at(letters, i)->timestamp_ms;
        if (timestamp_ms < 0 || timestamp_ms > LATEST_TIMESTAMP_MS)
            params_put_bytes(params, NULL, 0);
        else
            params_put_integer(params, timestamp_ms, sizeof(int64_t));
    }
}

void letters_send(Db *db, const PipelineSettings *pipeline, const GArray *letters,
                  bool have_positions)
{
    if (letters->len == 0)
        return;
    g_autoptr(Params) params = params_new();
    params_add_text(params, WIRE_TEXT.oid, pipeline->name);
    params_add_text(params, WIRE_TEXT.oid, have_positions ? pipeline->topic : NULL);
    params_add_array(params, WIRE_BYTEA, letters->len);
    for (guint i = 0; i < letters->len; i++)
        params_put_bytes(params, message_at(letters, i)->key, message_at(letters, i)->key_length);
    params_add_array(params, WIRE_BYTEA, letters->len);
    for (guint i = 0; i < letters->len; i++)
        params_put_bytes(params, message_at(letters, i)->value,
                         message_at(letters, i)->value_length);
    letters_add_reasons(db, letters, params);
    if (have_positions)
        add_positions(letters, params);

    g_autofree char *relation = params_relation(params);
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO " OURS "dead_letters (pipeline, topic, message_key, message_value, reason, "
        "sqlstate%s) SELECT $1, $2, u.c3, u.c4, u.c5, u.c6%s FROM %s",
        have_positions ? ", kafka_partition, kafka_offset, kafka_timestamp" : "",
        have_positions ? ", u.c7, u.c8, to_timestamp(0) + u.c9 * interval '1 millisecond'" : "",
        relation);
    db_send(db, sql, params);
}
