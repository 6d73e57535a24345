#include "daemon/postgres/verdict.h"

#include "daemon/postgres/history.h"

#include <string.h>

/* The first prefix that matches decides. Whatever is not listed is the server's or the set-up's
 * fault, and so never makes a dead letter. */
static const struct {
    const char *prefix;
    StoreResult result;
} verdicts[] = {
    {"40001", STORE_BLOCKED}, /* the row moved to another partition */
    {"40P01", STORE_BLOCKED}, /* deadlock */
    {"57014", STORE_SLOW},    /* statement timeout: fewer rows may fit */
    {"23001", STORE_UNMET},   /* ON DELETE RESTRICT */
    {"23503", STORE_UNMET},   /* foreign key */
    {"23505", STORE_UNMET},   /* unique index */
    {"23P01", STORE_VETOED},  /* exclusion constraint */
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
/* Whether the statement itself is wrong, as SQL that a user wrote may be. */
static bool is_bad_sql(const Db *db)
{
    const char *sqlstate = field(db, PG_DIAG_SQLSTATE);
    return *sqlstate >= '2' && *sqlstate <= '4' && !g_str_has_prefix(sqlstate, "40") &&
           !verdict_is_denial(db);
}

/* Whether the error arose inside a function, such as a trigger, and not in our own statement. */
static bool is_from_a_function(const Db *db)
{
    return *field(db, PG_DIAG_CONTEXT);
}

const char *verdict_broken_constraint(const Db *db)
{
    const char *sqlstate = field(db, PG_DIAG_SQLSTATE);
    bool is_broken = g_str_equal(sqlstate, SQLSTATE_CHECK_VIOLATION) ||
                     g_str_equal(sqlstate, SQLSTATE_FOREIGN_KEY);
    return is_broken && !is_from_a_function(db) ? field(db, PG_DIAG_CONSTRAINT_NAME) : NULL;
}

/* Someone else inserted the row, or the dedupe id, that we found missing. */
static bool lost_a_race(const Db *db, const Target *target)
{
    const char *schema = field(db, PG_DIAG_SCHEMA_NAME);
    const char *name = field(db, PG_DIAG_CONSTRAINT_NAME);
    if (is_from_a_function(db))
        return false;
    if (g_str_equal(name, SEEN_IDS_INDEX) &&
        g_str_equal(schema, target->pipeline->settings->database.schema))
        return true;
    g_autofree char *index = g_strconcat(schema, ".", name, NULL);
    GStrv columns = g_hash_table_lookup(target->catalog->index_key, index);
    const Plan *plan = target->plan;
    if (!columns || g_strv_length(columns) != plan->key_count || !plan->method->changes_rows)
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
           !*field(db, PG_DIAG_STATEMENT_POSITION) && !is_from_a_function(db);
}

/* A server that has run out of transaction ids or of file blocks also reports a limit. */
static bool is_the_servers_limit(const Db *db)
{
    static const char *const files[] = {"varsup.c", "multixact.c", "md.c", "bufmgr.c", NULL};
    return g_str_equal(field(db, PG_DIAG_SQLSTATE), "54000") &&
           g_strv_contains(files, field(db, PG_DIAG_SOURCE_FILE));
}

/* No event could give a new row what it lacks: a partition, or a value for a NOT NULL column that
 * the pipeline does not write. */
static bool is_the_tables_lack(const Db *db, const Target *target)
{
    const char *sqlstate = field(db, PG_DIAG_SQLSTATE);
    if (g_str_equal(sqlstate, SQLSTATE_CHECK_VIOLATION))
        return g_str_equal(field(db, PG_DIAG_SOURCE_FUNCTION), "ExecFindPartition");
    const Plan *plan = target->fold_plan ? target->fold_plan : target->plan;
    const Column *column = table_find_column(plan->table, field(db, PG_DIAG_COLUMN_NAME));
    return g_str_equal(sqlstate, "23502") && !is_from_a_function(db) && column &&
           plan->method->changes_rows && !column->default_sql && !plan_fills(plan, column);
}

static StoreResult classify(const Db *db, const Target *target)
{
    const char *sqlstate = field(db, PG_DIAG_SQLSTATE);
    if (!db_failure(db) || is_the_servers_limit(db))
        return STORE_FAILED;
    if (g_str_equal(sqlstate, "23505") && lost_a_race(db, target))
        return STORE_BLOCKED;
    if (is_the_tables_lack(db, target))
        return STORE_UNREADY;
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++)
        if (g_str_has_prefix(sqlstate, verdicts[i].prefix))
            return verdicts[i].result;

    /* A trigger may raise any code that it likes. */
    bool is_raised = g_str_equal(field(db, PG_DIAG_SOURCE_FUNCTION), "exec_stmt_raise");
    return is_raised || is_from_a_value(db) || is_from_a_name(db, target->plan) ? STORE_REFUSED
                                                                                : STORE_FAILED;
}

/* Gives a table whose lock, held or awaited, stops every write: one that we write, a partition of
 * it, one that a foreign key joins to it, or one that the failed statement names. */
static const char locked_table_sql[] =
    "WITH RECURSIVE locks AS (SELECT relation, relation AS member, pid, "
    "    mode IN ('ExclusiveLock', 'AccessExclusiveLock') AS stops_checks FROM pg_locks "
    "  WHERE locktype = 'relation' AND mode IN ('ShareLock', 'ShareRowExclusiveLock', "
    "    'ExclusiveLock', 'AccessExclusiveLock') "
    "  AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
    "  UNION SELECT relation, inhparent, pid, stops_checks "
    "  FROM locks JOIN pg_inherits ON inhrelid = member) "
    "SELECT relation::regclass, coalesce('process ' || pid, 'a prepared transaction') "
    "FROM locks JOIN pg_class c ON c.oid = member "
    "WHERE member IN (to_regclass($1), to_regclass($2)) "
    "OR stops_checks AND EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' "
    "  AND ARRAY[conrelid, confrelid] @> ARRAY[member, to_regclass($1)::oid]) "
    "OR lower(relname) = ANY (regexp_split_to_array(lower($3), '[^[:alnum:]_$]+')) "
    "ORDER BY relation, pid LIMIT 1";

static StoreResult explain_lock_timeout(Db *db, const Target *target, Refusal *refusal)
{
    const char *table = target->catalog->table->name;
    g_autofree char *statements =
        g_strjoin(" ", field(db, PG_DIAG_CONTEXT), field(db, PG_DIAG_INTERNAL_QUERY),
                  target->pipeline->refresh, NULL);
    db_begin(db);
    g_autoptr(GError) error = NULL;
    g_autoptr(PGresult) found =
        db_query(db, &error, locked_table_sql, table,
                 target->delta_table ? target->delta_table : table, statements, NULL);
    if (!found) {
        refusal_set(refusal, SQLSTATE_NO_CONNECTION, "%s", error->message);
        return STORE_FAILED;
    }
    if (PQntuples(found) == 0)
        return STORE_BLOCKED;
    refusal_set(refusal, SQLSTATE_LOCK_NOT_AVAILABLE, "PostgreSQL: table %s is locked by %s",
                db_text(found, 0, 0), db_text(found, 0, 1));
    return STORE_STALLED;
}

StoreResult verdict_of_failure(Db *db, const Target *target, const GError *error, Refusal *refusal)
{
    const char *sqlstate = db_failure(db) ? field(db, PG_DIAG_SQLSTATE) : SQLSTATE_NO_CONNECTION;
    refusal_set(refusal, strlen(sqlstate) == 5 ? sqlstate : "XX000", "%s", error->message);
    if (g_str_equal(sqlstate, SQLSTATE_LOCK_NOT_AVAILABLE))
        return explain_lock_timeout(db, target, refusal);
    StoreResult result = classify(db, target);
    return result == STORE_REFUSED && is_from_a_function(db) ? STORE_VETOED : result;
}

StoreResult verdict_of_sync(Db *db, const Target *target, Refusal *refusal)
{
    g_autoptr(GError) error = NULL;
    return db_sync(db, &error) ? STORE_OK : verdict_of_failure(db, target, error, refusal);
}

bool verdict_judge_sql(Db *db, const char *setting, GPtrArray *problems, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (db_sync(db, &failure))
        return true;
    if (!is_bad_sql(db)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    problems_add(problems, setting, "%s", failure->message);
    db_begin(db);
    return true;
}
