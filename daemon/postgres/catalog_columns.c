#include "daemon/postgres/catalog.h"

typedef struct {
    Db *db;
    Catalog *catalog;
    GHashTable *types; /* "oid modifier" -> PGresult */
    bool folds_unicode;
    GError **error;
} Loading;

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
    TYPE_CHANGE_STAMP,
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
        /* PostgreSQL 13 has no multiranges, and no such column. */
        "(SELECT rngsubtype FROM pg_range r "
        " WHERE t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)), "
        "nullif(t.typrelid, 0), nullif(t.typbasetype, 0), t.typtypmod, t.typnotnull, "
        "pg_get_expr(t.typdefaultbin, 0), k.conname, pg_get_expr(k.conbin, 0), " TYPE_STAMP " "
        "FROM (VALUES ($1::oid)) wanted (oid) LEFT JOIN pg_type t USING (oid) "
        "LEFT JOIN pg_constraint k ON k.contypid = t.oid AND k.contype = 'c' ORDER BY k.conname",
        oid, modifier, NULL);
    if (!result)
        return NULL;
    g_hash_table_insert(loading->types, g_steal_pointer(&key), result);
    fingerprint_add_type(loading->catalog->fingerprint, (uint32_t)g_ascii_strtoull(oid, NULL, 10),
                         db_integer(result, 0, TYPE_CHANGE_STAMP));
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

bool catalog_load_columns(Db *db, Catalog *catalog, const char *oid, GError **error)
{
    g_autoptr(PGresult) folding = db_query(
        db, error,
        "SELECT CASE WHEN getdatabaseencoding() = 'UTF8' THEN lower(chr(201)) = chr(233) END",
        NULL);
    g_autoptr(GHashTable) types =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)PQclear);
    return folding &&
           load_columns(&(Loading){db, catalog, types, db_flag(folding, 0, 0), error}, oid);
}
