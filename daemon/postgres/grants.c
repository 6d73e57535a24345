#include "daemon/postgres/grants.h"

#define ALL_FOUR "SELECT, INSERT, UPDATE, DELETE"

/* The sequences that a table's defaults draw on. The table's oid must follow. */
#define SEQUENCES_OF                                                        \
    "SELECT DISTINCT refobjid::regclass FROM pg_attrdef d "                 \
    "JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid " \
    "JOIN pg_sequence ON seqrelid = refobjid WHERE adrelid = "

typedef struct {
    const char *privileges; /* "USAGE" for a sequence; any others are on a table */
    const char *object;     /* as in SQL */
    const char *setting;    /* that is to blame; NULL for one of our own tables */
} Grant;

static void need(GArray *grants, const char *privileges, const char *object, const char *setting)
{
    g_array_append_vals(grants, &(Grant){privileges, object, setting}, 1);
}

static bool inserts_rows(const PipelineSettings *pipeline)
{
    return method_of(pipeline->spec.strategy)->changes_rows &&
           pipeline->spec.missing == MISSING_INSERT;
}

static GArray *list_grants(const PipelineSettings *pipeline, const char *delta_table)
{
    const Spec *spec = &pipeline->spec;
    GArray *grants = g_array_new(false, false, sizeof(Grant));
    need(grants, "SELECT", OURS "format", NULL);
    need(grants, ALL_FOUR, OURS "checkpoints", NULL);
    need(grants, ALL_FOUR, OURS "finished", NULL);
    need(grants, ALL_FOUR, OURS "dead_letters", NULL);
    need(grants, ALL_FOUR, OURS "workers", NULL);
    if (spec->dedupe_field)
        need(grants, ALL_FOUR, OURS "seen_ids", NULL);
    if (spec_remembers_deletes(spec))
        need(grants, ALL_FOUR, OURS "deletions", NULL);
    if (delta_table || !pipeline->topic)
        need(grants, "SELECT, INSERT, UPDATE", OURS "jobs", NULL);

    need(grants, "SELECT, UPDATE", pipeline->table, "table");
    if (inserts_rows(pipeline))
        need(grants, "INSERT", pipeline->table, "table");
    if (spec_mirrors_source(spec))
        need(grants, "DELETE", pipeline->table, "table");
    if (delta_table)
        need(grants, "SELECT, INSERT, DELETE", delta_table, "delta.table");
    if (pipeline->ids.table)
        need(grants, "SELECT, UPDATE", pipeline->ids.table, "ids.table");
    if (pipeline->ids.sequence)
        need(grants, "USAGE", pipeline->ids.sequence, "ids.sequence");
    return grants;
}

/* Takes over `text`. */
static void add_once(GPtrArray *list, char *text)
{
    if (g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(list, text);
}

static const char *find_delta_table(const GPtrArray *targets, const PipelineSettings *pipeline)
{
    for (guint i = 0; i < targets->len; i++)
        if (((const Target *)targets->pdata[i])->pipeline == pipeline)
            return ((const Target *)targets->pdata[i])->delta_table;
    return NULL;
}

static char *as_array(GPtrArray *literals)
{
    g_ptr_array_add(literals, NULL);
    g_autofree char *joined = g_strjoinv(", ", (GStrv)literals->pdata);
    return g_strdup_printf("ANY (ARRAY[%s]::regclass[])", joined);
}

/* Schemas and sequences are looked up when the script runs, since the role that would connect to
 * look may not exist yet. */
static void write_lookups(GString *out, GPtrArray *all, GPtrArray *inserted, const char *role)
{
    g_autofree char *name = sql_literal(role);
    g_autofree char *used = as_array(all);
    g_autofree char *filled = as_array(inserted);
    g_autofree char *body = g_strdup_printf(
        "\nDECLARE\n    object text;\nBEGIN\n"
        "    FOR object IN SELECT DISTINCT relnamespace::regnamespace FROM pg_class\n"
        "        WHERE oid = %s\n"
        "    LOOP EXECUTE format('GRANT USAGE ON SCHEMA %%s TO %%I', object, %s); END LOOP;\n"
        "    FOR object IN " SEQUENCES_OF "%s\n"
        "    LOOP EXECUTE format('GRANT USAGE ON SEQUENCE %%s TO %%I', object, %s); END LOOP;\n"
        "END\n",
        used, name, filled, name);
    /* A quote made from the text cannot be ended by a name in it. */
    g_autofree char *tag = g_compute_checksum_for_string(G_CHECKSUM_SHA256, body, -1);
    g_string_append_printf(out, "DO $g%.6s$%s$g%.6s$;\n", tag, body, tag);
}

void grants_write(GString *out, const Settings *settings, const GPtrArray *targets,
                  const char *role)
{
    g_autofree char *grantee = sql_identifier(role);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) inserted = g_ptr_array_new_with_free_func(g_free);
    add_once(lines, g_strdup_printf("GRANT USAGE ON SCHEMA " OUR_SCHEMA " TO %s;", grantee));
    for (guint i = 0; i < settings->pipelines->len; i++) {
        const PipelineSettings *pipeline = settings->pipelines->pdata[i];
        g_autoptr(GArray) grants = list_grants(pipeline, find_delta_table(targets, pipeline));
        for (guint j = 0; j < grants->len; j++) {
            const Grant *grant = &g_array_index(grants, Grant, j);
            const char *kind = g_str_equal(grant->privileges, "USAGE") ? "SEQUENCE " : "";
            add_once(lines, g_strdup_printf("GRANT %s ON %s%s TO %s;", grant->privileges, kind,
                                            grant->object, grantee));
            if (grant->setting)
                add_once(all, sql_literal(grant->object));
        }
        if (inserts_rows(pipeline))
            add_once(inserted, sql_literal(pipeline->table));
        if (pipeline->refresh)
            add_once(lines,
                     g_strdup_printf("-- Also grant what the statement of pipeline %s reads.",
                                     pipeline->name));
    }
    for (guint i = 0; i < lines->len; i++) {
        g_autofree char *line = sql_in_schema(lines->pdata[i], &settings->database);
        g_string_append_printf(out, "%s\n", line);
    }
    write_lookups(out, all, inserted, role);
}

static bool check_grant(Db *db, const Target *target, const Grant *grant, GPtrArray *problems,
                        GError **error)
{
    g_autofree char *object = sql_in_schema(grant->object, &target->pipeline->settings->database);
    g_autoptr(PGresult) found = db_query(
        db, error,
        "SELECT bool_and(r IS NULL), current_user, string_agg(p, ', ') FILTER (WHERE NOT CASE p "
        "  WHEN 'USAGE' THEN has_sequence_privilege(r, p) "
        "  WHEN 'DELETE' THEN has_table_privilege(r, p) ELSE has_any_column_privilege(r, p) END) "
        "FROM to_regclass($1) r, unnest(string_to_array($2, ', ')) p",
        object, grant->privileges, NULL);
    if (!found)
        return false;
    /* The daemon makes its own tables and the delta table when it starts. */
    if (db_flag(found, 0, 0) && grant->setting && g_str_has_prefix(grant->setting, "ids."))
        problems_add(problems, grant->setting, "%s does not exist", object);
    if (db_text(found, 0, 2))
        problems_add(problems, grant->setting ? grant->setting : "name",
                     "role %s lacks the privilege %s on %s; `coalesced schema --role %s` prints "
                     "the grants",
                     db_text(found, 0, 1), db_text(found, 0, 2), object, db_text(found, 0, 1));
    return true;
}

bool grants_check(Db *db, const Target *target, GPtrArray *problems, GError **error)
{
    const PipelineSettings *pipeline = target->pipeline;
    g_autoptr(GArray) grants = list_grants(pipeline, target->delta_table);
    g_autoptr(PGresult) sequences =
        db_query(db, error, SEQUENCES_OF "$1::regclass AND $2", pipeline->table,
                 inserts_rows(pipeline) ? "true" : "false", NULL);
    if (!sequences)
        return false;
    for (int row = 0; row < PQntuples(sequences); row++)
        need(grants, "USAGE", db_text(sequences, row, 0), "table");
    for (guint i = 0; i < grants->len; i++)
        if (!check_grant(db, target, &g_array_index(grants, Grant, i), problems, error))
            return false;

    g_autoptr(PGresult) hidden =
        db_query(db, error, "SELECT row_security_active($1)", pipeline->table, NULL);
    if (hidden && db_flag(hidden, 0, 0))
        problems_add(problems, "table",
                     "row security could hide rows of %s, which would look missing; "
                     "the role needs BYPASSRLS",
                     pipeline->table);
    return hidden != NULL;
}
