#include "daemon/postgres/rows.h"

#include <string.h>

enum {
    READ_NUMBER,
    READ_ADDRESS, /* NULL if the row is held */
    READ_TRANSACTION,
    READ_VERSION,
    READ_FIRST_VALUE,
};

/* Selects all the rows, and adds their numbers as u.c1. */
static GPtrArray *number_rows(const Transaction *transaction, Params *params)
{
    GPtrArray *rows = g_ptr_array_sized_new((guint)transaction->row_count);
    params_add_numbering(params, transaction->row_count);
    for (size_t i = 0; i < transaction->row_count; i++)
        g_ptr_array_add(rows, &transaction->rows[i]);
    return rows;
}

char *rows_advisory_lock_sql(const Target *target, const Transaction *transaction, Params *params)
{
    g_autoptr(GPtrArray) rows = number_rows(transaction, params);
    const Selection selection = {target, transaction->plan, rows};
    g_autoptr(GString) keys = g_string_new("u.c1 AS \"row number\"");
    for (size_t i = 0; i < selection.plan->key_count; i++) {
        g_autofree char *value = rows_add_key(&selection, i, params);
        g_autofree char *name = sql_identifier(selection.plan->columns[i].column->name);
        g_string_append_printf(keys, ", %s AS %s", value, name);
    }
    g_autofree char *relation = params_relation(params);
    g_autofree char *table = sql_identifier(target->catalog->name);
    return g_strdup_printf(transaction->lock == LOCK_WAIT
                               ? "SELECT \"row number\" FROM (SELECT %s FROM %s) %s "
                                 "WHERE pg_advisory_xact_lock((%s\n)::bigint) IS NULL"
                               : "SELECT \"row number\" FROM (SELECT %s FROM %s) %s "
                                 "WHERE NOT pg_try_advisory_xact_lock((%s\n)::bigint)",
                           keys->str, relation, table, target->pipeline->advisory_key);
}

/* Appends an expression in the form that take_value() reads. */
static void append_readable(GString *sql, const PlanColumn *column, const char *expression)
{
    const Type *type = column->type;
    g_autofree char *value = rows_cast(expression, type);
    if (column->rule == RULE_FIRST)
        g_string_append_printf(sql, ", nullif(num_nonnulls(%s), 0)", expression);
    else if (params_is_binary(type))
        g_string_append_printf(sql, ", %s", value);
    else if (type->kind == TYPE_ARRAY)
        g_string_append_printf(sql, ", to_json(%s%s)::text", value,
                               type_is_time(type->element) ? "" : "::text[]");
    else
        g_string_append_printf(sql, ", %s::text", value);
}

static bool take_text(const Type *type, const char *text, size_t length, Value *value,
                      Refusal *refusal)
{
    if (type->kind == TYPE_JSON) {
        value_set_bytes(value, text, length);
        return true;
    }
    /* The server made this JSON of plain strings, and sends only valid UTF-8. */
    g_autoptr(yyjson_doc) array =
        type->kind == TYPE_ARRAY ? json_parse_trusted(text, length) : NULL;
    yyjson_val number = json_borrow_string(text, length);
    return convert(type, &(Conversion){0},
                   (Field){.json = array ? yyjson_doc_get_root(array) : &number}, value, refusal);
}

static double float_from_bits(int64_t bits, int width)
{
    union {
        int32_t bits;
        float single;
    } narrow = {.bits = (int32_t)bits};
    union {
        int64_t bits;
        double real;
    } wide = {.bits = bits};
    return width == sizeof narrow ? narrow.single : wide.real;
}

static bool take_value(const PlanColumn *column, const PGresult *result, int row, int field,
                       Value *value, Refusal *refusal)
{
    const Type *type = column->type;
    if (PQgetisnull(result, row, field))
        return true;
    if (column->rule != RULE_FIRST && !params_is_binary(type))
        return take_text(type, PQgetvalue(result, row, field),
                         (size_t)PQgetlength(result, row, field), value, refusal) ||
               REFUSE(refusal, refusal->sqlstate, "cannot read what column \"%s\" holds: %s",
                      column->column->name, refusal->reason);

    int64_t word = db_binary_integer(result, row, field);
    if (type->kind == TYPE_FLOAT && column->rule != RULE_FIRST)
        value_set_real(value, float_from_bits(word, type->width));
    else if (type->kind == TYPE_DATE && (word == INT32_MIN || word == INT32_MAX))
        value_set_exact(value, word < 0 ? INT64_MIN : INT64_MAX, 0);
    else
        value_set_exact(value, word, 0);
    return true;
}

static void take_version(const PGresult *result, int row, int field, Value *version)
{
    if (!PQgetisnull(result, row, field))
        value_set_exact(version, db_binary_integer(result, row, field), 0);
}

static bool is_document(const PlanColumn *column)
{
    return column->rule == RULE_PATCH || column->rule == RULE_UNION;
}

/* Of the row `r`: what take_row() reads, and last the size of its documents. Once those before it
 * are over the limit, its documents stay in the server. */
static char *list_within_limit(const Transaction *transaction)
{
    const Plan *plan = transaction->plan;
    g_autoptr(GString) size = g_string_new("(0::bigint");
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        if (is_document(&plan->columns[i]))
            g_string_append_printf(size, " + coalesce(octet_length(r.v%zu), 0)", i);
    g_string_append_c(size, ')');

    GString *list = g_string_new("r.ctid, r.xmin, r.version");
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        if (is_document(&plan->columns[i]))
            g_string_append_printf(
                list,
                ", CASE WHEN sum(%s) OVER (ROWS UNBOUNDED PRECEDING) - %s <= %zu "
                "THEN r.v%zu END",
                size->str, size->str, transaction->most_document_bytes, i);
        else if (rule_reads(plan->columns[i].rule))
            g_string_append_printf(list, ", r.v%zu", i);
    }
    g_string_append_printf(list, ", %s", size->str);
    return g_string_free(list, false);
}

char *rows_read_sql(const Target *target, const Transaction *transaction, Params *params)
{
    const Plan *plan = transaction->plan;
    g_autoptr(GPtrArray) rows = number_rows(transaction, params);
    g_autofree char *match = rows_add_key_match(&(Selection){target, plan, rows}, params);
    g_autofree char *relation = params_relation(params);
    g_autofree char *version = plan->version ? sql_identifier(plan->version->name) : NULL;
    g_autofree char *list = plan->reads_documents ? list_within_limit(transaction) : NULL;

    GString *sql = g_string_new(NULL);
    bool locks = transaction->lock != LOCK_NONE;
    g_string_printf(
        sql,
        "SELECT u.c1, %s FROM %s %s JOIN LATERAL (SELECT t.ctid, t.xmin, %s%s::bigint AS version",
        list ? list : "r.*", relation, locks ? "LEFT" : "", version ? "t." : "",
        version ? version : "NULL");
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        g_autofree char *name = sql_identifier(plan->columns[i].column->name);
        g_autofree char *expression = g_strconcat("t.", name, NULL);
        if (rule_reads(plan->columns[i].rule)) {
            append_readable(sql, &plan->columns[i], expression);
            g_string_append_printf(sql, " AS v%zu", i);
        }
    }
    /* OFFSET has each document printed once. The weaker lock lets others insert rows that refer to
     * ours. */
    g_string_append_printf(sql, " FROM %s t WHERE %s%s%s%s) r ON true", plan->table->name, match,
                           list ? " OFFSET 0" : "", locks ? " FOR NO KEY UPDATE" : "",
                           transaction->lock == LOCK_SKIP ? " SKIP LOCKED" : "");
    /* A row that was skipped, or replaced while we waited, looks missing. A plain look finds it. */
    if (locks)
        g_string_append_printf(
            sql, " WHERE r.ctid IS NOT NULL OR EXISTS (SELECT FROM %s t WHERE %s OFFSET 0)",
            plan->table->name, match);
    return g_string_free(sql, false);
}

/* Returns whether all the documents have come. */
static bool measure_documents(Transaction *transaction, const PGresult *result)
{
    bool is_whole = true;
    for (int i = 0; transaction->plan->reads_documents && i < PQntuples(result); i++) {
        is_whole = transaction->document_bytes <= transaction->most_document_bytes;
        transaction->document_bytes += (size_t)db_binary_integer(result, i, PQnfields(result) - 1);
    }
    return is_whole;
}

static bool take_row(Transaction *transaction, const PGresult *result, int index)
{
    const Plan *plan = transaction->plan;
    Row *row = &transaction->rows[db_binary_integer(result, index, READ_NUMBER)];
    if (row->state != ROW_MISSING)
        return REFUSE(&transaction->refusal, SQLSTATE_SEVERAL_ROWS,
                      "several rows have this key, in %s and the tables that inherit from it, "
                      "which no unique index spans; remove all but one",
                      plan->table->name);
    row->state = PQgetisnull(result, index, READ_ADDRESS) ? ROW_HELD : ROW_FOUND;
    row->stamp.address = (uint64_t)db_binary_integer(result, index, READ_ADDRESS);
    row->stamp.transaction = (uint32_t)db_binary_integer(result, index, READ_TRANSACTION);
    take_version(result, index, READ_VERSION, &row->version_read);
    int field = READ_FIRST_VALUE;
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        if (rule_reads(plan->columns[i].rule) &&
            !take_value(&plan->columns[i], result, index, field++, &row->values[i],
                        &transaction->refusal))
            return false;
    return true;
}

StoreResult rows_take_read(Transaction *transaction, const PGresult *result)
{
    if (!measure_documents(transaction, result))
        return STORE_OVERSIZED;
    for (int i = 0; i < PQntuples(result); i++)
        if (!take_row(transaction, result, i))
            return STORE_REFUSED;
    return STORE_OK;
}

/* `first` only needs to know that there is a default, which may be volatile. */
static bool needs_default(const PlanColumn *column)
{
    return column->default_sql && rule_reads(column->rule) && column->rule != RULE_FIRST;
}

char *rows_defaults_sql(const Plan *plan)
{
    const char *version = plan->version ? plan->version_default_sql : NULL;
    bool is_needed = version;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT (%s\n)::bigint", version ? version : "NULL");
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        if (needs_default(&plan->columns[i])) {
            append_readable(sql, &plan->columns[i], plan->columns[i].default_sql);
            is_needed = true;
        }
    }
    return is_needed && plan->missing == MISSING_INSERT ? g_strdup(sql->str) : NULL;
}

bool rows_take_defaults(Transaction *transaction, const PGresult *result)
{
    const Plan *plan = transaction->plan;
    take_version(result, 0, 0, &transaction->defaults.version);
    int field = 1;
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        if (needs_default(&plan->columns[i]) &&
            !take_value(&plan->columns[i], result, 0, field++, &transaction->defaults.values[i],
                        &transaction->refusal))
            return false;
    return true;
}
