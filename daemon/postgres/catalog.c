#include "daemon/postgres/catalog.h"

#include <string.h>

enum {
    OLDEST_SERVER = 13
};

/* As a JSON array, the names of a table's columns that have the numbers in an array, in its order.
 */
#define NAMES_OF(table, numbers)                                                         \
    "(SELECT json_agg(attname ORDER BY place) FROM unnest(" numbers ") WITH ORDINALITY " \
    " k (attnum, place) JOIN pg_attribute a USING (attnum) WHERE attrelid = " table ")"

#define INDEX_KEY "(indkey::int2[])[0:indnkeyatts - 1]"

/* The numbers of the columns that one of an index's expressions mentions. */
#define MENTIONED_IN(expression)                                                      \
    "ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = indrelid AND attnum > 0 " \
    " AND strpos(" expression "::text, ' :varattno ' || attnum || ' ') > 0)"

/* Matches a list of expressions that only change the letter case of columns. */
#define CASE_FOLDING "^((lower|upper)[(][^()]*[)](, |$))+$"

static bool load_checks(Db *db, Table *table, const char *oid, GError **error)
{
    g_autoptr(PGresult) found =
        db_query(db, error,
                 "SELECT conname, pg_get_expr(conbin, conrelid) FROM pg_constraint k "
                 "WHERE conrelid = $1 AND contype = 'c' "
                 "AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false' ORDER BY conname",
                 oid, NULL);
    for (int row = 0; row < PQntuples(found); row++)
        table_add_check(table, db_text(found, row, 0), db_text(found, row, 1), NULL);
    return found != NULL;
}

/* NULL for NULL. */
static GStrv parse_names(const char *json)
{
    if (!json)
        return NULL;
    g_autoptr(yyjson_doc) document = json_parse_trusted(json, strlen(json));
    yyjson_arr_iter names = yyjson_arr_iter_with(yyjson_doc_get_root(document));
    GStrv list = g_new0(char *, names.max + 1);
    for (size_t i = 0; i < names.max; i++)
        list[i] = g_strdup(yyjson_get_str(yyjson_arr_iter_next(&names)));
    return list;
}

static bool load_unique_keys(Db *db, Catalog *catalog, const char *oid, GError **error)
{
    // clang-format off
    static const char sql[] =
        "SELECT indisprimary, " NAMES_OF("indrelid", INDEX_KEY) ", "
        "(SELECT json_agg(nspname || '.' || relname) "
        " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = indexrelid "
        " OR c.oid = ANY (ARRAY(SELECT relid FROM pg_partition_tree(indexrelid)))) "
        "FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid "
        "AND indpred IS NULL AND indexprs IS NULL ORDER BY indisprimary DESC, indexrelid";
    // clang-format on
    g_autoptr(PGresult) found = db_query(db, error, sql, oid, NULL);
    Table *table = catalog->table;
    for (int row = 0; row < PQntuples(found); row++) {
        GStrv key = parse_names(db_text(found, row, 1));
        if (!key)
            continue; /* it is being dropped, and the fingerprint is stale */
        table->has_primary_key |= db_flag(found, row, 0);
        g_ptr_array_add(table->unique_keys, key);
        g_auto(GStrv) indexes = parse_names(db_text(found, row, 2));
        for (GStrv index = indexes; index && *index; index++)
            g_hash_table_insert(catalog->index_key, g_strdup(*index), key);
    }
    return found != NULL;
}

static bool load_ties(Db *db, Table *table, const char *oid, GError **error)
{
    // clang-format off
    static const char sql[] =
        "SELECT " NAMES_OF("indrelid", INDEX_KEY " || " MENTIONED_IN("indexprs")) ", "
        NAMES_OF("indrelid", MENTIONED_IN("indpred")) ", NULL::json, "
        "NOT indisexclusion AND indexprs IS NULL, "
        "indisexclusion OR to_jsonb(i) ->> 'indnullsnotdistinct' IS NOT DISTINCT FROM 'true' OR "
        " coalesce(pg_get_expr(indexprs, indrelid, true) !~ '" CASE_FOLDING "', false), false "
        "FROM pg_index i WHERE indrelid = $1 AND (indisunique OR indisexclusion) AND indisvalid "
        "UNION ALL "
        "SELECT " NAMES_OF("conrelid", "conkey") ", NULL, " NAMES_OF("conrelid", "confkey") ", "
        "false, false, confdeltype NOT IN ('a', 'r') "
        "FROM pg_constraint WHERE conrelid = $1 AND confrelid = $1";
    // clang-format on
    g_autoptr(PGresult) found = db_query(db, error, sql, oid, NULL);
    for (int row = 0; row < PQntuples(found); row++)
        table_add_tie(table, (Tie){
                                 .columns = parse_names(db_text(found, row, 0)),
                                 .conditions = parse_names(db_text(found, row, 1)),
                                 .referenced = parse_names(db_text(found, row, 2)),
                                 .is_plain = db_flag(found, row, 3),
                                 .is_opaque = db_flag(found, row, 4),
                                 .cascades = db_flag(found, row, 5),
                             });
    return found != NULL;
}

static void constraint_free(gpointer data)
{
    Constraint *constraint = data;
    g_free(constraint->name);
    g_strfreev(constraint->columns);
    g_free(constraint->expression);
    g_free(constraint->parent);
    g_strfreev(constraint->referenced);
    g_strfreev(constraint->comparisons);
    g_free(constraint);
}

/* A foreign key that is not validated lets an old orphan be updated. */
static const char constraints_sql[] = "SELECT conname, " NAMES_OF(
    "conrelid",
    "conkey") ", pg_get_expr(conbin, conrelid), "
              "(SELECT format('%I.%I', nspname, relname) FROM pg_class c "
              " JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = confrelid), " NAMES_OF(
                  "confrelid",
                  "confkey") ", "
                             "(SELECT json_agg(format('OPERATOR(%s.%s)', "
                             "oprnamespace::regnamespace, oprname) ORDER BY place) "
                             " FROM unnest(conpfeqop) WITH ORDINALITY k (oid, place) JOIN "
                             "pg_operator USING (oid)), "
                             "confrelid = conrelid, contype = 'c' AND relkind = 'r' AND NOT EXISTS "
                             "(SELECT FROM pg_depend "
                             " WHERE classid = k.tableoid AND objid = k.oid AND refclassid <> "
                             "own.tableoid) "
                             "FROM pg_constraint k, pg_class own "
                             "WHERE own.oid = $1 AND conrelid = $1 AND conparentid = 0 AND 0 < ALL "
                             "(conkey) "
                             "AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false' "
                             "AND to_jsonb(k) ->> 'conperiod' IS DISTINCT FROM 'true' "
                             "AND CASE contype WHEN 'c' THEN NOT connoinherit WHEN 'f' THEN "
                             "convalidated "
                             "  AND has_table_privilege(confrelid, 'SELECT') AND NOT "
                             "row_security_active(confrelid) "
                             "  AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM "
                             "pg_class WHERE oid = confrelid) "
                             "  END AND NOT relhasrules AND (relkind = 'p' OR NOT relhassubclass) "
                             "AND NOT EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal "
                             "  AND (tgrelid = $1 OR tgrelid IN (SELECT relid FROM "
                             "pg_partition_tree($1))))";

static bool load_constraints(Db *db, Catalog *catalog, const char *oid, GError **error)
{
    g_autoptr(PGresult) found = db_query(db, error, constraints_sql, oid, NULL);
    for (int row = 0; row < PQntuples(found); row++) {
        Constraint constraint = {
            g_strdup(db_text(found, row, 0)),
            parse_names(db_text(found, row, 1)),
            g_strdup(db_text(found, row, 2)),
            g_strdup(db_text(found, row, 3)),
            parse_names(db_text(found, row, 4)),
            parse_names(db_text(found, row, 5)),
            db_flag(found, row, 6),
            db_flag(found, row, 7),
        };
        g_ptr_array_add(catalog->constraints, g_memdup2(&constraint, sizeof constraint));
    }
    return found != NULL;
}

static bool check_server(Db *db, GError **error)
{
    if (!db_sync(db, error))
        return false;
    return db_server_release(db) >= OLDEST_SERVER ||
           FAIL(error, FAULT_MISMATCH, "PostgreSQL %d is too old; coalesced needs %d or later",
                db_server_release(db), OLDEST_SERVER);
}

static PGresult *find_table(Db *db, const char *table, GError **error)
{
    g_autoptr(PGresult) found = db_query(
        db, error,
        "SELECT c.oid, format('%I.%I', nspname, relname), nspname, relname, "
        "relkind IN ('r', 'p'), relhassubclass OR relkind = 'p', relhastriggers, "
        "relhassubclass AND relkind <> 'p', relhasrules "
        "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)",
        table, NULL);
    if (found && PQntuples(found) == 0)
        g_set_error(error, FAULT, FAULT_MISMATCH,
                    "table %s does not exist; a name with capitals needs double quotes, as in "
                    "SQL, and one outside the search path needs its schema",
                    table);
    else if (found && !db_flag(found, 0, 4))
        g_set_error(error, FAULT, FAULT_MISMATCH, "%s is not an ordinary or partitioned table",
                    table);
    else
        return g_steal_pointer(&found);
    return NULL;
}

Catalog *catalog_load(Db *db, const char *table, GError **error)
{
    g_autoptr(Catalog) catalog = g_new0(Catalog, 1);
    catalog->equality = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    catalog->index_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalog->constraints = g_ptr_array_new_with_free_func(constraint_free);
    catalog->fingerprint = check_server(db, error) ? fingerprint_take(db, table, error) : NULL;
    g_autoptr(PGresult) found = catalog->fingerprint ? find_table(db, table, error) : NULL;
    if (!found)
        return NULL;

    catalog->table = table_new(db_text(found, 0, 1));
    catalog->schema = g_strdup(db_text(found, 0, 2));
    catalog->name = g_strdup(db_text(found, 0, 3));
    catalog->has_children = db_flag(found, 0, 5);
    catalog->has_triggers = db_flag(found, 0, 6);
    catalog->has_heirs = db_flag(found, 0, 7);
    catalog->has_rules = db_flag(found, 0, 8);
    const char *oid = db_text(found, 0, 0);
    if (!catalog_load_columns(db, catalog, oid, error) ||
        !load_checks(db, catalog->table, oid, error) ||
        !load_unique_keys(db, catalog, oid, error) || !load_ties(db, catalog->table, oid, error) ||
        !load_constraints(db, catalog, oid, error))
        return NULL;
    return g_steal_pointer(&catalog);
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    g_hash_table_unref(catalog->equality);
    g_hash_table_unref(catalog->index_key);
    g_ptr_array_unref(catalog->constraints);
    table_free(catalog->table);
    g_free(catalog->schema);
    g_free(catalog->name);
    g_clear_pointer(&catalog->fingerprint, fingerprint_free);
    g_free(catalog);
}
