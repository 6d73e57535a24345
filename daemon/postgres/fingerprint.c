#include "daemon/postgres/fingerprint.h"

/* A table's first heir may come of our own insert, as a hypertable's first chunk does. That counts
 * only once it is committed, or it would never be. */
#define DEFINITION                                                                \
    "concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), c.oid, "      \
    "c.relhassubclass AND age(c.xmin) > 0, c.relhastriggers, c.relhasrules, "     \
    "c.relpersistence, (SELECT sum(xmin::text::bigint * attnum) "                 \
    " FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0), "                 \
    "(SELECT sum(oid::bigint) FROM pg_constraint WHERE conrelid IN (c.oid, 0)), " \
    "(SELECT sum(oid::bigint) FROM pg_trigger WHERE tgrelid = c.oid), "           \
    "(SELECT sum(oid::bigint) FROM pg_attrdef WHERE adrelid = c.oid), "           \
    "(SELECT sum(indexrelid::bigint) FROM pg_index "                              \
    " WHERE indrelid = c.oid AND indisunique AND indisvalid))"

#define UNLOGGED                                                                        \
    "(WITH RECURSIVE family (oid) AS (SELECT c.oid UNION "                              \
    "  SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid) "        \
    " SELECT min(oid)::regclass FROM family "                                           \
    " WHERE (SELECT relpersistence <> 'p' AND relkind = 'r' FROM pg_class WHERE oid = " \
    "family.oid))"

#define FROM_TABLE " FROM pg_class c WHERE c.oid = to_regclass($1)"

enum {
    FIRST_USER_OID = 16384 /* the types below it are built in, and never change */
};

struct Fingerprint {
    char *table;
    char *definition; /* NULL if there is no such table */
    char *unlogged;
    bool has_children;
    GArray *types; /* of uint32_t */
    int64_t type_stamps;
};

Fingerprint *fingerprint_take(Db *db, const char *table, GError **error)
{
    g_autoptr(PGresult) found = db_query(
        db, error, "SELECT " DEFINITION ", " UNLOGGED ", c.relhassubclass" FROM_TABLE, table, NULL);
    if (!found)
        return NULL;
    Fingerprint *fingerprint = g_new0(Fingerprint, 1);
    fingerprint->table = g_strdup(table);
    fingerprint->types = g_array_new(false, false, sizeof(uint32_t));
    if (PQntuples(found)) {
        fingerprint->definition = g_strdup(db_text(found, 0, 0));
        fingerprint->unlogged = g_strdup(db_text(found, 0, 1));
        fingerprint->has_children = db_flag(found, 0, 2);
    }
    return fingerprint;
}

void fingerprint_free(Fingerprint *fingerprint)
{
    g_free(fingerprint->table);
    g_free(fingerprint->definition);
    g_free(fingerprint->unlogged);
    g_array_unref(fingerprint->types);
    g_free(fingerprint);
}

void fingerprint_add_type(Fingerprint *fingerprint, uint32_t oid, int64_t stamp)
{
    if (oid < FIRST_USER_OID)
        return;
    g_array_append_val(fingerprint->types, oid);
    fingerprint->type_stamps += stamp;
}

const char *fingerprint_unlogged(const Fingerprint *fingerprint)
{
    return fingerprint->unlogged;
}

/* Most tables need neither of the last two columns, and are spared their planning. */
Ticket fingerprint_send(const Fingerprint *fingerprint, Db *db)
{
    g_autoptr(GString) sql = g_string_new("SELECT " DEFINITION ", ");
    g_string_append(sql, fingerprint->has_children ? UNLOGGED : "NULL");
    if (fingerprint->types->len) {
        g_string_append(sql, ", (SELECT sum(" TYPE_STAMP ") FROM unnest('{");
        for (guint i = 0; i < fingerprint->types->len; i++)
            g_string_append_printf(sql, "%s%u", i ? "," : "",
                                   g_array_index(fingerprint->types, uint32_t, i));
        g_string_append(sql, "}'::oid[]) used (oid) JOIN pg_type t USING (oid))");
    } else {
        g_string_append(sql, ", 0");
    }
    return db_send_text(db, g_string_append(sql, FROM_TABLE)->str, fingerprint->table, NULL);
}

bool fingerprint_matches(const Fingerprint *fingerprint, const PGresult *result)
{
    return PQntuples(result) && g_strcmp0(db_text(result, 0, 0), fingerprint->definition) == 0 &&
           !db_text(result, 0, 1) && db_integer(result, 0, 2) == fingerprint->type_stamps;
}
