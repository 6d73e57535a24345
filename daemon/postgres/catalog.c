#include "daemon/postgres/catalog.h"

#include <string.h>

typedef struct {
    Db *db;
    Catalog *catalog;
    GHashTable *types; /* "oid modifier" -> PGresult */
    bool folds_unicode;
    GError **error;
} Loading;

Ticket catalog_send_fingerprint(Db *db, const char *table)
{
    return db_send_text(
        db,
        "SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), c.oid, "
        "c.relhassubclass, c.relhastriggers, c.relhasrules, "
        "(SELECT sum(xmin::text::bigint * attnum) FROM pg_attribute "
        " WHERE attrelid = c.oid AND attnum > 0), "
        "(SELECT sum(oid::bigint) FROM pg_constraint WHERE conrelid IN (c.oid, 0)), "
        "(SELECT sum(oid::bigint) FROM pg_attrdef WHERE adrelid = c.oid), "
        "(SELECT sum(indexrelid::bigint) FROM pg_index "
        " WHERE indrelid = c.oid AND indisunique AND indisvalid)) "
        "FROM pg_class c WHERE c.oid = to_regclass($1)",
        table, NULL);
}

enum {
    TYPE_NAME,
    TYPE_SQL,
    TYPE_DISPLAY,
    TYPE_ARRAY_OID,
    TYPE_DELIMITER,
    TYPE_EQUALITY,
    TYPE_ELEMENT,
    TYPE_SUBTYPE,
    TYPE_RELATION,
    DOMAIN_BASE,
    DOMAIN_MODIFIER,
    DOMAIN_NOT_NULL,
    DOMAIN_DEFAULT,
    DOMAIN_CHECK_NAME,
    DOMAIN_CHECK,
};

/* One row for each check of a domain, and at least one. */
static const PGresult *describe_type(Loading *loading, const char *oid, const char *modifier)
{
    g_autofree char *key = g_strconcat(oid, " ", modifier, NULL);
    PGresult *result = g_hash_table_lookup(loading->types, key);
    if (result)
        return result;
    result = db_query(
        loading->db, loading->error,
        "SELECT CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace "
        "  OR t.typtype = 'b' AND t.typname IN ('citext', 'hstore') THEN t.typname ELSE '' END, "
        "format_type(t.oid, -1), format_type(t.oid, nullif($2::int, -1)), t.typarray, t.typdelim, "
        "(SELECT format('OPERATOR(%s.=)', oprnamespace::regnamespace) FROM pg_operator "
        " WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid "
        " AND oprnamespace = t.typnamespace), "
        "(SELECT oid FROM pg_type WHERE oid = t.typelem AND typarray = t.oid), "
        "(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)), "
        "nullif(t.typrelid, 0), nullif(t.typbasetype, 0), t.typtypmod, t.typnotnull, "
        "pg_get_expr(t.typdefaultbin, 0), k.conname, pg_get_expr(k.conbin, 0) "
        "FROM (VALUES ($1::oid)) wanted (oid) LEFT JOIN pg_type t USING (oid) "
        "LEFT JOIN pg_constraint k ON k.contypid = t.oid AND k.contype = 'c' ORDER BY k.conname",
        oid, modifier, NULL);
    if (result)
        g_hash_table_insert(loading->types, g_steal_pointer(&key), result);
    return result;
}

static void inherit_from_domain(Loading *loading, const PGresult *domain, Column *column)
{
    column->not_null |= db_flag(domain, 0, DOMAIN_NOT_NULL);
    if (!column->default_sql)
        column->default_sql = g_strdup(db_text(domain, 0, DOMAIN_DEFAULT));
    for (int row = 0; row < PQntuples(domain) && db_text(domain, row, DOMAIN_CHECK); row++)
        table_add_check(loading->catalog->table, db_text(domain, row, DOMAIN_CHECK_NAME),
                        db_text(domain, row, DOMAIN_CHECK), column->name);
}

/* `column` is NULL for the type of an element or member. */
static Type *load_type(Loading *loading, const char *oid, const char *modifier, Column *column);

static Type *load_composite(Loading *loading, const char *relation)
{
    g_autoptr(PGresult) found =
        db_query(loading->db, loading->error,
                 "SELECT attname, atttypid, atttypmod FROM pg_attribute "
                 "WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                 relation, NULL);
    if (!found)
        return NULL;
    g_autoptr(Type) composite = type_new_composite();
    for (int row = 0; row < PQntuples(found); row++) {
        Type *type = load_type(loading, db_text(found, row, 1), db_text(found, row, 2), NULL);
        if (!type)
            return NULL;
        type_add_member(composite, db_text(found, row, 0), type);
    }
    return g_steal_pointer(&composite);
}

static Type *load_type(Loading *loading, const char *oid, const char *modifier, Column *column)
{
    const PGresult *found = describe_type(loading, oid, modifier);
    if (!found)
        return NULL;
    if (db_text(found, 0, DOMAIN_BASE)) {
        if (column)
            inherit_from_domain(loading, found, column);
        return load_type(loading, db_text(found, 0, DOMAIN_BASE),
                         db_text(found, 0, DOMAIN_MODIFIER), column);
    }

    Type *type = NULL;
    const char *element_oid = db_text(found, 0, TYPE_ELEMENT);
    const char *inner_oid = element_oid ? element_oid : db_text(found, 0, TYPE_SUBTYPE);
    if (inner_oid) {
        Type *inner = load_type(loading, inner_oid, modifier, NULL);
        if (!inner)
            return NULL;
        type = element_oid ? type_new_array(inner) : type_new_range(inner);
    } else if (db_text(found, 0, TYPE_RELATION)) {
        type = load_composite(loading, db_text(found, 0, TYPE_RELATION));
        if (!type)
            return NULL;
    } else {
        type = type_new(PQgetvalue(found, 0, TYPE_NAME), (int)g_ascii_strtoll(modifier, NULL, 10));
    }
    g_free(type->sql);
    g_free(type->display);
    type->sql = g_strdup(PQgetvalue(found, 0, TYPE_SQL));
    type->display = g_strdup(PQgetvalue(found, 0, TYPE_DISPLAY));
    type->oid = (uint32_t)g_ascii_strtoull(oid, NULL, 10);
    type->array_oid = (uint32_t)db_integer(found, 0, TYPE_ARRAY_OID);
    type->delimiter = *PQgetvalue(found, 0, TYPE_DELIMITER);
    if (type->case_rule != CASE_MATTERS && loading->folds_unicode)
        type->case_rule = CASE_IGNORED;
    if (column) {
        const char *equality = db_text(found, 0, TYPE_EQUALITY);
        g_hash_table_insert(loading->catalog->equality, column->name,
                            g_strdup(equality ? equality : "="));
    }
    return type;
}

static bool load_columns(Loading *loading, const char *oid)
{
    g_autoptr(PGresult) found = db_query(
        loading->db, loading->error,
        "SELECT attname, atttypid, atttypmod, attnotnull, attgenerated <> '', attidentity = 'a', "
        /* A default names no column, and naming its table takes milliseconds for a wide one. */
        "CASE WHEN attgenerated <> '' THEN NULL "
        "WHEN attidentity = '' THEN pg_get_expr(adbin, 0) ELSE "
        "  format('nextval(%L)', pg_get_serial_sequence(attrelid::regclass::text, attname)) END "
        "FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) "
        "WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        oid, NULL);
    for (int row = 0; row < PQntuples(found); row++) {
        Column *column = table_add_column(loading->catalog->table, db_text(found, row, 0), NULL);
        column->not_null = db_flag(found, row, 3);
        column->is_computed = db_flag(found, row, 4);
        column->is_always_identity = db_flag(found, row, 5);
        column->default_sql = g_strdup(db_text(found, row, 6));
        column->type = load_type(loading, db_text(found, row, 1), db_text(found, row, 2), column);
        if (!column->type)
            return false;
    }
    return found != NULL;
}

static bool load_checks(Loading *loading, const char *oid)
{
    g_autoptr(PGresult) found =
        db_query(loading->db, loading->error,
                 "SELECT conname, pg_get_expr(conbin, conrelid) FROM pg_constraint k "
                 "WHERE conrelid = $1 AND contype = 'c' "
                 "AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false' ORDER BY conname",
                 oid, NULL);
    for (int row = 0; row < PQntuples(found); row++)
        table_add_check(loading->catalog->table, db_text(found, row, 0), db_text(found, row, 1),
                        NULL);
    return found != NULL;
}

static GStrv parse_names(const char *json)
{
    g_autoptr(yyjson_doc) document = json_parse_trusted(json, strlen(json));
    yyjson_arr_iter names = yyjson_arr_iter_with(yyjson_doc_get_root(document));
    GStrv list = g_new0(char *, names.max + 1);
    for (size_t i = 0; i < names.max; i++)
        list[i] = g_strdup(yyjson_get_str(yyjson_arr_iter_next(&names)));
    return list;
}

static bool load_unique_keys(Loading *loading, const char *oid)
{
    g_autoptr(PGresult) found = db_query(
        loading->db, loading->error,
        "SELECT indisprimary, "
        "(SELECT json_agg(attname ORDER BY place) "
        " FROM unnest(indkey::int2[]) WITH ORDINALITY k (attnum, place) "
        " JOIN pg_attribute a USING (attnum) WHERE attrelid = indrelid AND place <= indnkeyatts), "
        "(SELECT json_agg(relname) FROM pg_class WHERE oid = indexrelid "
        " OR oid = ANY (ARRAY(SELECT relid FROM pg_partition_tree(indexrelid)))) "
        "FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid "
        "AND indpred IS NULL AND indexprs IS NULL ORDER BY indisprimary DESC, indexrelid",
        oid, NULL);
    Table *table = loading->catalog->table;
    for (int row = 0; row < PQntuples(found); row++) {
        table->has_primary_key |= db_flag(found, row, 0);
        GStrv key = parse_names(db_text(found, row, 1));
        g_ptr_array_add(table->unique_keys, key);
        g_auto(GStrv) indexes = parse_names(db_text(found, row, 2));
        for (GStrv index = indexes; *index; index++)
            g_hash_table_insert(loading->catalog->index_key, g_strdup(*index), key);
    }
    return found != NULL;
}

Catalog *catalog_load(Db *db, const char *table, GError **error)
{
    /* The fingerprint comes first, so that a change in the middle makes it stale. */
    Ticket fingerprint = catalog_send_fingerprint(db, table);
    g_autoptr(PGresult) found = db_query(
        db, error,
        "SELECT c.oid, format('%I.%I', nspname, relname), nspname, relname, "
        "relkind IN ('r', 'p'), relhassubclass OR relkind = 'p', "
        "CASE WHEN getdatabaseencoding() = 'UTF8' THEN lower(chr(201)) = chr(233) END, "
        "relhastriggers OR relhasrules "
        "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)",
        table, NULL);
    if (!found)
        return NULL;
    if (PQntuples(found) == 0 || PQntuples(db_result(db, fingerprint)) == 0) {
        g_set_error(error, FAULT, FAULT_MISMATCH,
                    "table %s does not exist; a name with capitals needs double quotes, as in "
                    "SQL, and one outside the search path needs its schema",
                    table);
        return NULL;
    }
    if (!db_flag(found, 0, 4)) {
        g_set_error(error, FAULT, FAULT_MISMATCH, "%s is not an ordinary or partitioned table",
                    table);
        return NULL;
    }

    g_autoptr(Catalog) catalog = g_new(Catalog, 1);
    *catalog = (Catalog){
        .table = table_new(db_text(found, 0, 1)),
        .schema = g_strdup(db_text(found, 0, 2)),
        .name = g_strdup(db_text(found, 0, 3)),
        .has_children = db_flag(found, 0, 5),
        .has_hooks = db_flag(found, 0, 7),
        .equality = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .index_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .fingerprint = g_strdup(db_text(db_result(db, fingerprint), 0, 0)),
    };
    g_autoptr(GHashTable) types =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)PQclear);
    Loading loading = {db, catalog, types, db_flag(found, 0, 6), error};
    const char *oid = db_text(found, 0, 0);
    if (!load_columns(&loading, oid) || !load_checks(&loading, oid) ||
        !load_unique_keys(&loading, oid))
        return NULL;
    return g_steal_pointer(&catalog);
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    g_hash_table_unref(catalog->equality);
    g_hash_table_unref(catalog->index_key);
    table_free(catalog->table);
    g_free(catalog->schema);
    g_free(catalog->name);
    g_free(catalog->fingerprint);
    g_free(catalog);
}
