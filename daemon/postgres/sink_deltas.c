/* Deltas go in by COPY, which fills and logs a page at a time where INSERT does a row. */
#include "daemon/postgres/delta.h"
#include "daemon/postgres/sink.h"
#include "daemon/postgres/verdict.h"

#include <string.h>

enum {
    USUAL_FIELD_BYTES = 8
};

static void append_field(GString *lines, const Type *type, const Value *value)
{
    if (!value || !value_is_set(value)) {
        g_string_append(lines, "\\N");
        return;
    }
    size_t start = lines->len;
    type_format(lines, type, value);
    if (value->kind != VALUE_BYTES || !strpbrk(lines->str + start, "\\\t\n\r"))
        return;

    g_autofree char *text = g_strdup(lines->str + start);
    g_string_truncate(lines, start);
    for (const char *at = text; *at; at++) {
        if (strchr("\\\t\n\r", *at))
            g_string_append_printf(lines, "\\%03o", *at);
        else
            g_string_append_c(lines, *at);
    }
}

static StoreResult send_write(SqlSink *sink, Transaction *transaction)
{
    const Plan *plan = transaction->plan;
    g_autoptr(GString) lines =
        g_string_sized_new(transaction->row_count * plan->column_count * USUAL_FIELD_BYTES);
    for (const Row *row = transaction->rows; row < transaction->rows + transaction->row_count;
         row++) {
        for (size_t i = 0; row->inserts && i < plan->column_count; i++) {
            append_field(lines, plan->columns[i].type,
                         i < plan->key_count ? &row->values[i] : row->writes[i]);
            g_string_append_c(lines, i + 1 < plan->column_count ? '\t' : '\n');
        }
    }

    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "COPY %s (", sink->target->delta_table);
    for (size_t i = 0; i < plan->column_count; i++) {
        g_autofree char *name = sql_identifier(plan->columns[i].column->name);
        g_string_append_printf(sql, "%s%s", i ? ", " : "", name);
    }
    g_autoptr(GError) error = NULL;
    if (lines->len == 0 ||
        db_copy(sink->db, g_string_append(sql, ") FROM STDIN")->str, lines, &error))
        return STORE_OK;
    return verdict_of_failure(sink->db, sink->target, error, &transaction->refusal);
}

const SqlSinkType deltas_sink = {sizeof(SqlSink), .load = delta_load, .send_write = send_write};
