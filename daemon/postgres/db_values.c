/* Small helpers for what goes into SQL and comes out of results. */
#include "daemon/postgres/db.h"

#include <inttypes.h>
#include <string.h>

const char *db_text(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}

int64_t db_integer(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(PQgetvalue(result, row, column), NULL, 10);
}

bool db_flag(const PGresult *result, int row, int column)
{
    return *PQgetvalue(result, row, column) == 't';
}

int64_t db_binary_integer(const PGresult *result, int row, int column)
{
    size_t width = MIN((size_t)PQgetlength(result, row, column), sizeof(uint64_t));
    uint64_t word = 0;
    memcpy(&word, PQgetvalue(result, row, column), width);
    return width ? (int64_t)GUINT64_FROM_BE(word) >> (64 - 8 * width) : 0;
}

size_t db_affected_rows(const PGresult *result)
{
    return g_ascii_strtoull(PQcmdTuples((PGresult *)result), NULL, 10);
}

Digits db_digits(int64_t integer)
{
    Digits digits;
    g_snprintf(digits.text, sizeof digits.text, "%" PRId64, integer);
    return digits;
}

char *sql_identifier(const char *name)
{
    GString *quoted = g_string_new(name);
    g_string_replace(quoted, "\"", "\"\"", 0);
    return g_string_free(g_string_append_c(g_string_prepend_c(quoted, '"'), '"'), false);
}

char *sql_literal(const char *text)
{
    GString *quoted = g_string_new(text);
    g_string_replace(quoted, "'", "''", 0);
    const char *opening = g_string_replace(quoted, "\\", "\\\\", 0) ? "E'" : "'";
    return g_string_free(g_string_append_c(g_string_prepend(quoted, opening), '\''), false);
}

char *sql_in_schema(const char *sql, const DatabaseSettings *settings)
{
    g_autofree char *schema = sql_identifier(settings->schema);
    GString *text = g_string_new(sql);
    g_string_replace(text, OUR_SCHEMA, schema, 0);
    return g_string_free(text, false);
}
