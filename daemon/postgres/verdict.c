#include "daemon/postgres/verdict.h"

#include "daemon/postgres/history.h"

#include <string.h>

/* The first prefix that matches decides. Whatever is not listed is the server's or the set-up's
 * fault, and so never makes a dead letter. */
static const struct {
    const char *prefix;
    StoreResult result;
} verdicts[] = {
    {"55P03", STORE_BLOCKED}, /* lock timeout */
    {"40001", STORE_BLOCKED}, /* the row moved to another partition */
    {"40P01", STORE_BLOCKED}, /* deadlock */
    {"57014", STORE_BLOCKED}, /* statement timeout: fewer rows may fit */
    {"23001", STORE_UNMET},   /* ON DELETE RESTRICT */
    {"23503", STORE_UNMET},   /* foreign key */
    {"23505", STORE_UNMET},   /* unique index */
    {"2200H", STORE_FAILED},  /* a sequence has run out */
    {"20", STORE_REFUSED},    /* a trigger's CASE has no branch for the value */
    {"21", STORE_REFUSED},    /* a trigger's subquery found several rows */
    {"22", STORE_REFUSED},    /* a bad value */
    {"23", STORE_REFUSED},    /* a constraint */
    {"27", STORE_REFUSED},    /* a trigger changed a row that the statement also changes */
    {"2F005", STORE_REFUSED}, /* a trigger ended without RETURN */
    {"38000", STORE_REFUSED}, /* an exception in PL/Python, Perl or Tcl */
    {"44", STORE_REFUSED},    /* a view's check option, through a trigger */
    {"54000", STORE_REFUSED}, /* an index entry is too large */
    {"54001", STORE_REFUSED}, /* a value is nested too deeply */
    {"54011", STORE_REFUSED}, /* rows that differ in very many columns need a statement each */
    {"P0", STORE_REFUSED},    /* PL/pgSQL's own */
};

static const char *field(const Db *db, int code)
{
    const char *text = PQresultErrorField(db_failure(db), code);
    return text ? text : "";
}

bool verdict_is_denial(const Db *db)
{
    return g_str_equal(field(db, PG_DIAG_SQLSTATE), "42501");
}

/* Classes 20 to 4Z are about statements and their values, except 40, which is a conflict. */
bool verdict_is_bad_sql(const Db *db)
{
    const char *sqlstate = field(db, PG_DIAG_SQLSTATE);
    return *sqlstate >= '2' && *sqlstate <= '4' && !g_str_has_prefix(sqlstate, "40") &&
           !verdict_is_denial(db);
}

/* Someone else inserted the row, or the dedupe id, that we found missing. */
static bool lost_a_race(const Db *db, const Target *target)
{
    const char *index = field(db, PG_DIAG_CONSTRAINT_NAME);
    if (g_str_equal(index, SEEN_IDS_INDEX))
        return true;
    GStrv columns = g_hash_table_lookup(target->catalog->index_key, index);
    const Plan *plan = target->plan;
    if (!columns || g_strv_length(columns) != plan->key_count || plan->strategy == STRATEGY_REFRESH)
        return false;
    for (size_t i = 0; i < plan->key_count; i++)
        if (!g_strv_contains((const char *const *)columns, plan->columns[i].column->name))
            return false;
    return true;
}

/* Some types' input functions call bad text a syntax error, and those of hstore, ltree and
 * PostGIS may call it anything, even an internal error. */
static bool is_from_a_value(const Db *db)
{
    static const char *const input_files[] = {"hstore_io.c", "ltree_io.c", "lwgeom_pg.c", NULL};
    const char *file = field(db, PG_DIAG_SOURCE_FILE);
    if (g_strv_contains(input_files, file))
        return true;
    return g_str_has_prefix(field(db, PG_DIAG_SQLSTATE), "42601") &&
           !PQresultErrorField(db_failure(db), PG_DIAG_STATEMENT_POSITION) &&
           !PQresultErrorField(db_failure(db), PG_DIAG_INTERNAL_POSITION) &&
           !g_str_equal(file, "analyze.c");
}

/* A regclass and its like name an object. Our own statement's mistakes, and a trigger's, would
 * have a position or a context. */
static bool is_from_a_name(const Db *db, const Plan *plan)
{
    static const char *const sqlstates[] = {"3F000", "42602", "42704", "42725",
                                            "42883", "42P01", NULL};
    bool takes_names = false;
    for (size_t i = 0; i < plan->column_count; i++)
        takes_names |= g_str_has_prefix(plan->columns[i].type->sql, "reg");
    return takes_names && g_strv_contains(sqlstates, field(db, PG_DIAG_SQLSTATE)) &&
           !*field(db, PG_DIAG_STATEMENT_POSITION) && !*field(db, PG_DIAG_CONTEXT);
}

/* A server that has run out of transaction ids or of file blocks also reports a limit. */
static bool is_the_servers_limit(const Db *db)
{
    static const char *const files[] = {"varsup.c", "multixact.c", "md.c", "bufmgr.c", NULL};
    return g_str_equal(field(db, PG_DIAG_SQLSTATE), "54000") &&
           g_strv_contains(files, field(db, PG_DIAG_SOURCE_FILE));
}

StoreResult verdict_of_failure(const Db *db, const Target *target, const GError *error,
                               Refusal *refusal)
{
    const char *sqlstate = db_failure(db) ? field(db, PG_DIAG_SQLSTATE) : SQLSTATE_NO_CONNECTION;
    refusal_set(refusal, strlen(sqlstate) == 5 ? sqlstate : "XX000", "%s", error->message);
    if (!db_failure(db) || is_the_servers_limit(db))
        return STORE_FAILED;
    if (g_str_equal(sqlstate, "23505") && lost_a_race(db, target))
        return STORE_BLOCKED;
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++)
        if (g_str_has_prefix(sqlstate, verdicts[i].prefix))
            return verdicts[i].result;

    /* A trigger may raise any code that it likes. */
    bool is_raised = g_str_equal(field(db, PG_DIAG_SOURCE_FUNCTION), "exec_stmt_raise");
    return is_raised || is_from_a_value(db) || is_from_a_name(db, target->plan) ? STORE_REFUSED
                                                                                : STORE_FAILED;
}

StoreResult verdict_of_sync(Db *db, const Target *target, Refusal *refusal)
{
    g_autoptr(GError) error = NULL;
    return db_sync(db, &error) ? STORE_OK : verdict_of_failure(db, target, error, refusal);
}
