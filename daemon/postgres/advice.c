#include "daemon/postgres/advice.h"

#include "lib/text.h"

enum {
    LONGEST_ADVICE = 2000
};

/* The table $1, with its partitions and heirs at any depth. */
#define WITH_FAMILY                                               \
    "WITH RECURSIVE family (relid) AS (SELECT $1::regclass::oid " \
    " UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = relid)"

/* Whether a stored expression reads the column of that number. */
#define MENTIONS(expression, number) \
    "strpos(" expression "::text, ' :varattno ' || " number " || ' ') > 0"

static void add_line(GPtrArray *lines, const GString *text)
{
    g_ptr_array_add(lines, text_printable(text->str, text->len, LONGEST_ADVICE));
}

/* A JSON array. */
static char *list_names(const GPtrArray *names)
{
    yyjson_mut_doc *document = yyjson_mut_doc_new(NULL);
    yyjson_mut_doc_set_root(
        document, yyjson_mut_arr_with_str(document, (const char **)names->pdata, names->len));
    char *json = yyjson_mut_write(document, 0, NULL);
    yyjson_mut_doc_free(document);
    return json;
}

/* Indexes on the same columns share a line, since each partition may have its own. An invalid
 * index counts too. Column 0 is the whole row. */
static void advise_on_indexes(Db *db, const char *table, const char *names, GPtrArray *lines)
{
    // clang-format off
    static const char sql[] =
        WITH_FAMILY ", "
        "written AS (SELECT attrelid, attnum, attname FROM pg_attribute JOIN family "
        " ON attrelid = relid WHERE attname IN (SELECT json_array_elements_text($2::json))), "
        "changed AS (TABLE written UNION SELECT g.attrelid, g.attnum, w.attname FROM written w "
        " JOIN pg_attrdef d ON adrelid = w.attrelid AND " MENTIONS("adbin", "w.attnum")
        " JOIN pg_attribute g ON g.attrelid = adrelid AND g.attnum = adnum "
        " AND g.attgenerated = 's'), "
        "blocking AS (SELECT indexrelid::regclass::text AS name, "
        " string_agg(DISTINCT '\"' || attname || '\"', ' or ' "
        "  ORDER BY '\"' || attname || '\"') AS columns "
        " FROM pg_index JOIN changed ON attrelid = indrelid "
        " JOIN pg_class c ON c.oid = indexrelid JOIN pg_am m ON m.oid = relam "
        " WHERE indislive AND (indrelid = $1::regclass OR NOT relispartition) "
        " AND (amname <> 'brin' OR current_setting('server_version_num')::int < 160000) "
        " AND (attnum = ANY (indkey::int2[]) "
        "  OR " MENTIONS("concat(indexprs, indpred)", "attnum")
        "  OR " MENTIONS("concat(indexprs, indpred)", "0") ") GROUP BY indexrelid) "
        "SELECT columns, min(name), count(*) - 1 FROM blocking GROUP BY columns ORDER BY 2";
    // clang-format on
    g_autoptr(PGresult) found = db_query(db, NULL, sql, table, names, NULL);
    for (int row = 0; row < PQntuples(found); row++) {
        g_autoptr(GString) text = g_string_new(NULL);
        bool are_many = db_integer(found, row, 2) > 0;
        g_string_printf(text, "because of index %s", db_text(found, row, 1));
        if (are_many)
            g_string_append_printf(text, " and %s more", db_text(found, row, 2));
        g_string_append_printf(text,
                               ", an update that changes %s cannot be HOT, and adds to every index "
                               "of the table; if such updates are common, drop or narrow %s, or "
                               "lengthen window",
                               db_text(found, row, 0), are_many ? "those indexes" : "that index");
        add_line(lines, text);
    }
}

/* Every row that moves leaves room behind it, so a small table soon has enough, and so has a large
 * one whose updates keep to a few rows. Once there have been enough updates to tell, the statistics
 * therefore decide, which also passes over partitions that are no longer written. A fillfactor that
 * somebody has chosen is not questioned. */
static void advise_on_free_space(Db *db, const char *table, GPtrArray *lines)
{
    static const char sql[] = WITH_FAMILY
        ", heaps AS (SELECT c.oid, reloptions, pg_relation_size(c.oid) AS bytes, "
        " pg_stat_get_tuples_updated(c.oid) AS updates, "
        " pg_stat_get_tuples_hot_updated(c.oid) AS hot "
        " FROM family JOIN pg_class c ON c.oid = relid WHERE relkind = 'r') "
        "SELECT (array_agg(oid::regclass ORDER BY updates - hot DESC, bytes DESC, oid))[1], "
        "count(*) - 1 FROM heaps "
        "WHERE NOT EXISTS (SELECT FROM unnest(reloptions) o WHERE o LIKE 'fillfactor=%') "
        "AND (hot < 0.8 * updates OR (SELECT sum(updates) FROM heaps) < 10000) "
        "HAVING sum(bytes) >= pg_size_bytes('8MB')";
    g_autoptr(PGresult) found = db_query(db, NULL, sql, table, NULL);
    if (PQntuples(found) == 0)
        return;
    const char *name = db_text(found, 0, 0);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text,
                    "%1$s keeps no free space in its pages for HOT updates; if its rows are "
                    "updated often%2$s, run ALTER TABLE %1$s SET (fillfactor = 70)",
                    name, lines->len ? " in columns that have no index" : "");
    if (db_integer(found, 0, 1) > 0)
        g_string_append_printf(text, ", and likewise for %s more of the table's partitions",
                               db_text(found, 0, 1));
    g_string_append(text, "; pages that are full stay so until a rewrite, as by VACUUM FULL, "
                          "which locks the table");
    add_line(lines, text);
}

GPtrArray *advice_on_updates(Db *db, const char *table, const GPtrArray *columns)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    if (columns->len == 0)
        return lines;
    g_autofree char *names = list_names(columns);
    db_begin(db);
    advise_on_indexes(db, table, names, lines);
    advise_on_free_space(db, table, lines);
    db_roll_back(db);
    return lines;
}
