#include "daemon/postgres/screen.h"

#include "daemon/postgres/verdict.h"
#include "lib/text.h"

#include <string.h>

/* A constraint that no row has broken for this long is no longer asked about. */
#define SUSPICION_US (5 * G_TIME_SPAN_SECOND)

enum {
    FOUND_NUMBER,
    FOUND_IS_BROKEN,
    FOUND_VALUES,
    FOUND_REFERENCED, /* only under a foreign key to the table itself */
};

typedef struct {
    const Constraint *constraint;
    int64_t until_us;
} Suspect;

struct Screen {
    Db *db;
    const Target *target;
    GArray *suspects;
    bool has_given_up; /* since a question could not be answered */
};

Screen *screen_new(Db *db, const Target *target)
{
    return g_memdup2(&(Screen){db, target, g_array_new(false, false, sizeof(Suspect))},
                     sizeof(Screen));
}

void screen_free(Screen *screen)
{
    g_array_unref(screen->suspects);
    g_free(screen);
}

static const PlanColumn *find_bound(const Plan *plan, const Column *column)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (plan->columns[i].column == column)
            return &plan->columns[i];
    return NULL;
}

/* Whether each of the columns gets a value that is known before the write. A default that calls a
 * function may give another one each time. */
static bool are_foreseeable(const Plan *plan, GStrv names)
{
    for (; names && *names; names++) {
        const Column *column = table_find_column(plan->table, *names);
        const PlanColumn *bound = column ? find_bound(plan, column) : NULL;
        if (!column || (bound ? bound->rule == RULE_TOUCH : plan_fills(plan, column)))
            return false;
        const char *fallback = bound ? bound->default_sql : column->default_sql;
        if (fallback && strchr(fallback, '(') && !(bound && bound->rule == RULE_KEY))
            return false;
    }
    return true;
}

bool screen_learn(Screen *screen, const Plan *plan)
{
    const char *name = verdict_broken_constraint(screen->db);
    const GPtrArray *constraints = screen->target->catalog->constraints;
    for (guint i = 0; i < screen->suspects->len; i++)
        if (g_strcmp0(g_array_index(screen->suspects, Suspect, i).constraint->name, name) == 0)
            return false;
    for (guint i = 0; i < constraints->len && !screen->has_given_up; i++) {
        const Constraint *constraint = constraints->pdata[i];
        if (g_strcmp0(constraint->name, name) == 0 && constraint->columns &&
            are_foreseeable(plan, constraint->columns) &&
            (!constraint->is_to_itself || are_foreseeable(plan, constraint->referenced))) {
            g_array_append_vals(screen->suspects, &(Suspect){constraint, NEVER}, 1);
            return true;
        }
    }
    return false;
}

/* A query about the rows that are to be inserted or updated, as they would then be. */
typedef struct {
    Selection selection;
    Params *params;
    int is_new;      /* the number of the array that says so */
    char *unchanged; /* the row as it was read, for FROM */
    GString *columns;
} Question;

/* The last subquery never runs, but gives the value its column's collation. */
static void add_value(Question *question, const char *name, const char *alias)
{
    const Plan *plan = question->selection.plan;
    const Column *column = table_find_column(plan->table, name);
    const PlanColumn *bound = find_bound(plan, column);
    bool is_key = bound && bound->rule == RULE_KEY;
    const char *fallback = bound ? bound->default_sql : column->default_sql;
    size_t index = bound ? (size_t)(bound - plan->columns) : 0;

    g_autofree char *quoted = sql_identifier(name);
    g_autofree char *start = is_key ? rows_add_key(&question->selection, index, question->params)
                                    : rows_cast(fallback ? fallback : "NULL", column->type);
    g_autofree char *unwritten =
        g_strdup_printf("CASE WHEN u.c%d THEN %s ELSE (SELECT t.%s FROM %s) END", question->is_new,
                        start, quoted, question->unchanged);
    g_autofree char *written =
        bound && !is_key ? rows_add_column(&question->selection, index, unwritten, question->params)
                         : NULL;
    g_string_append_printf(
        question->columns,
        ", CASE WHEN u.c1 >= 0 THEN (%s)::%s ELSE (SELECT t.%s FROM %s) END AS %s",
        written ? written : unwritten, column->type->display, quoted, question->unchanged,
        alias ? alias : quoted);
}

static char *list_as_text(GStrv names, bool are_referenced)
{
    GString *list = g_string_new("concat_ws(', '");
    for (guint i = 0; names[i]; i++) {
        g_autofree char *quoted = sql_identifier(names[i]);
        if (are_referenced)
            g_string_append_printf(list, ", r.\"referenced %u\"", i);
        else
            g_string_append_printf(list, ", coalesce(r.%s::text, 'null')", quoted);
    }
    return g_string_free(g_string_append_c(list, ')'), false);
}

static char *condition_of_breach(const Constraint *constraint)
{
    if (!constraint->parent)
        return g_strdup_printf("(%s) IS FALSE", constraint->expression);
    g_autoptr(GString) present = g_string_new(NULL);
    g_autoptr(GString) match = g_string_new("true");
    for (size_t i = 0; constraint->columns[i]; i++) {
        g_autofree char *ours = sql_identifier(constraint->columns[i]);
        g_autofree char *theirs = sql_identifier(constraint->referenced[i]);
        g_string_append_printf(present, "num_nulls(r.%s) = 0 AND ", ours);
        g_string_append_printf(match, " AND p.%s %s r.%s", theirs, constraint->comparisons[i],
                               ours);
    }
    return g_strdup_printf("%sNOT EXISTS (SELECT FROM %s p WHERE %s OFFSET 0)", present->str,
                           constraint->parent, match->str);
}

/* A row that has changed since it was read is left for the write to notice. */
static Ticket send_question(const Screen *screen, const Constraint *constraint,
                            const Selection *selection)
{
    const GPtrArray *rows = selection->rows;
    g_autoptr(Params) params = params_new();
    g_autoptr(GString) columns = g_string_new(NULL);
    params_add_numbering(params, rows->len);
    int is_new = params_add_array(params, WIRE_BOOL, rows->len);
    for (guint i = 0; i < rows->len; i++)
        params_put_integer(params, ((const Row *)rows->pdata[i])->inserts, 1);
    g_autofree char *match = rows_add_unchanged_match(selection, params);
    g_autofree char *unchanged =
        g_strdup_printf("%s t WHERE %s", selection->plan->table->name, match);

    Question question = {*selection, params, is_new, unchanged, columns};
    for (GStrv name = constraint->columns; *name; name++)
        add_value(&question, *name, NULL);
    for (guint i = 0; constraint->is_to_itself && constraint->referenced[i]; i++) {
        g_autofree char *alias = g_strdup_printf("\"referenced %u\"", i);
        add_value(&question, constraint->referenced[i], alias);
    }
    g_autofree char *relation = params_relation(params);
    g_autofree char *breach = condition_of_breach(constraint);
    g_autofree char *values = list_as_text(constraint->columns, false);
    g_autofree char *referenced =
        constraint->is_to_itself ? list_as_text(constraint->referenced, true) : g_strdup("NULL");
    g_autofree char *sql = g_strdup_printf(
        "SELECT u.c1, b.*, %s, %s FROM %s, LATERAL (SELECT true AS \"a row\"%s OFFSET 0) r, "
        "LATERAL (SELECT CASE WHEN NOT (%s) THEN false WHEN u.c%d THEN true "
        "  ELSE EXISTS (SELECT FROM %s OFFSET 0) END AS \"is broken\" FROM (SELECT r.*) r OFFSET "
        "0) b "
        "WHERE %s",
        values, referenced, relation, columns->str, breach, is_new, unchanged,
        constraint->is_to_itself ? "true" : "b.\"is broken\"");
    return db_send(screen->db, sql, params);
}

/* A parent may be among the rows themselves, unless it lacks its own. Sets which do lack theirs. */
static void find_orphans(const PGresult *found, bool *is_orphan)
{
    int count = PQntuples(found);
    g_autoptr(GHashTable) offered = g_hash_table_new(g_str_hash, g_str_equal); /* -> index + 1 */
    for (int i = 0; i < count; i++)
        g_hash_table_insert(offered, PQgetvalue(found, i, FOUND_REFERENCED),
                            GINT_TO_POINTER(i + 1));

    g_autofree bool *is_seen = g_new0(bool, (guint)count);
    g_autoptr(GArray) lineage = g_array_new(false, false, sizeof(int));
    for (int i = 0; i < count; i++) {
        g_array_set_size(lineage, 0);
        int at = i;
        while (at >= 0 && !is_seen[at] && db_binary_integer(found, at, FOUND_IS_BROKEN)) {
            is_seen[at] = true;
            g_array_append_val(lineage, at);
            at =
                GPOINTER_TO_INT(g_hash_table_lookup(offered, PQgetvalue(found, at, FOUND_VALUES))) -
                1;
        }
        for (guint j = 0; j < lineage->len; j++)
            is_orphan[g_array_index(lineage, int, j)] = at < 0 || is_orphan[at];
    }
}

static Objection object(const Screen *screen, const Constraint *constraint, size_t row,
                        const char *values)
{
    Objection objection = {row, constraint->parent ? STORE_UNMET : STORE_REFUSED,
                           .is_certain = constraint->is_self_contained};
    const char *table = screen->target->catalog->table->name;
    g_autofree char *names = g_strjoinv(", ", constraint->columns);
    Excerpt shown = text_excerpt(values, strlen(values));
    if (constraint->parent)
        refusal_set(
            &objection.refusal, SQLSTATE_FOREIGN_KEY,
            "the row violates foreign key constraint \"%s\" of %s: (%s) = (%s) is not in %s",
            constraint->name, table, names, shown.text, constraint->parent);
    else
        refusal_set(&objection.refusal, SQLSTATE_CHECK_VIOLATION,
                    "the row violates check constraint \"%s\" of %s: (%s) = (%s) fails %s",
                    constraint->name, table, names, shown.text, constraint->expression);
    return objection;
}

/* PostgreSQL checks a foreign key only if an update changes it. */
static bool writes_any(const Plan *plan, const Row *row, GStrv names)
{
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        if (row->writes[i] &&
            g_strv_contains((const char *const *)names, plan->columns[i].column->name))
            return true;
    return false;
}

/* A row gets only its first objection. Returns whether any row breaks the constraint. */
static bool take_answer(const Screen *screen, const Constraint *constraint, const PGresult *found,
                        const Selection *selection, Transaction *transaction, bool *is_objected)
{
    g_autofree bool *is_orphan = g_new0(bool, (guint)PQntuples(found));
    if (constraint->is_to_itself)
        find_orphans(found, is_orphan);
    bool is_broken = false;
    for (int i = 0; i < PQntuples(found); i++) {
        if (constraint->is_to_itself && !is_orphan[i])
            continue;
        const Row *row = selection->rows->pdata[db_binary_integer(found, i, FOUND_NUMBER)];
        if (constraint->parent && !row->inserts &&
            !writes_any(selection->plan, row, constraint->columns))
            continue;
        is_broken = true;
        size_t index = (size_t)(row - transaction->rows);
        if (is_objected[index])
            continue;
        is_objected[index] = true;
        Objection objection = object(screen, constraint, index, PQgetvalue(found, i, FOUND_VALUES));
        g_array_append_val(transaction->objections, objection);
    }
    return is_broken;
}

static int compare_rows(gconstpointer left, gconstpointer right)
{
    size_t rows[] = {((const Objection *)left)->row, ((const Objection *)right)->row};
    return (rows[0] > rows[1]) - (rows[0] < rows[1]);
}

static void forget_cleared(Screen *screen, int64_t now_us)
{
    for (guint i = screen->suspects->len; i-- > 0;)
        if (g_array_index(screen->suspects, Suspect, i).until_us < now_us)
            g_array_remove_index(screen->suspects, i);
}

StoreResult screen_rows(Screen *screen, Transaction *transaction)
{
    int64_t now_us = g_get_monotonic_time();
    forget_cleared(screen, now_us);
    if (!transaction->objections || screen->suspects->len == 0)
        return STORE_OK;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (Row *row = transaction->rows; row < transaction->rows + transaction->row_count; row++)
        if (row->inserts || row->updates)
            g_ptr_array_add(rows, row);
    if (rows->len == 0)
        return STORE_OK;

    const Selection selection = {screen->target, transaction->plan, rows};
    Suspect *suspects = (Suspect *)screen->suspects->data;
    g_autofree Ticket *tickets = g_new(Ticket, screen->suspects->len);
    for (guint i = 0; i < screen->suspects->len; i++)
        tickets[i] = send_question(screen, suspects[i].constraint, &selection);
    StoreResult result = verdict_of_sync(screen->db, screen->target, &transaction->refusal);
    if (db_failure(screen->db) && (result == STORE_FAILED || setback_is_refusal(result))) {
        screen->has_given_up = true;
        g_array_set_size(screen->suspects, 0);
        return STORE_OBJECTED;
    }
    if (result != STORE_OK)
        return result;

    g_autofree bool *is_objected = g_new0(bool, transaction->row_count);
    for (guint i = 0; i < screen->suspects->len; i++)
        if (take_answer(screen, suspects[i].constraint, db_result(screen->db, tickets[i]),
                        &selection, transaction, is_objected) ||
            suspects[i].until_us == NEVER)
            suspects[i].until_us = now_us + SUSPICION_US;
    g_array_sort(transaction->objections, compare_rows);
    return transaction->objections->len ? STORE_OBJECTED : STORE_OK;
}
