/* The user's `refresh` statement, which gets the keys that are due. */
#include "daemon/postgres/sink.h"
#include "daemon/postgres/verdict.h"
#include "lib/value/array.h"

/* One array per key column, of the rows that are due. */
static void add_keys(const Transaction *transaction, Params *params)
{
    for (size_t i = 0; i < transaction->plan->key_count; i++) {
        const Type *type = transaction->plan->columns[i].type;
        g_autoptr(GString) literal = g_string_new("{");
        for (size_t j = 0; j < transaction->row_count; j++) {
            if (!transaction->rows[j].is_due)
                continue;
            if (literal->len > 1)
                g_string_append_c(literal, type->delimiter);
            array_append_element(literal, type, &transaction->rows[j].values[i]);
        }
        params_add_text(params, type->array_oid, g_string_append_c(literal, '}')->str);
    }
}

static bool load(Db *db, Target *target, GPtrArray *problems, GError **error)
{
    g_autoptr(Params) params = params_new();
    int arrays = target->plan ? (int)target->plan->key_count : 0;
    if (arrays)
        add_keys(&(Transaction){.plan = target->plan}, params);
    db_send_for_parsing(db, target->pipeline->refresh, params);
    Ticket description = db_send_for_description(db);
    guint known = problems->len;
    if (!verdict_judge_sql(db, "refresh", problems, error))
        return false;
    if (problems->len == known && PQnparams(db_result(db, description)) > arrays)
        problems_add(problems, "refresh",
                     "there is no $%d: the statement gets one array per key column, "
                     "or nothing if there is no topic",
                     PQnparams(db_result(db, description)));
    return true;
}

/* Side by side, the refresh with the older snapshot could write last. All others queue behind this
 * lock, so it is not held through a long wait. */
static LockMode begin(SqlSink *sink, const Transaction *transaction)
{
    if (transaction->row_count == 0)
        return transaction->lock;
    db_lock_name(sink->db, sink->target->pipeline->name);
    return MIN(transaction->lock, LOCK_BRIEFLY);
}

static StoreResult send_write(SqlSink *sink, Transaction *transaction)
{
    bool has_keys = false;
    for (size_t i = 0; i < transaction->row_count; i++)
        has_keys |= transaction->rows[i].is_due;
    if (has_keys) {
        g_autoptr(Params) params = params_new();
        add_keys(transaction, params);
        db_send_afresh(sink->db, sink->target->pipeline->refresh, params);
    }
    return STORE_OK;
}

const SqlSinkType statement_sink = {sizeof(SqlSink), .load = load, .begin = begin,
                                    .send_write = send_write};
