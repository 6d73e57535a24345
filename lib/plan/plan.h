/* A pipeline's settings bound to its table: which column takes what, from where, by which rule.
 * A plan never changes, so threads share it. It borrows its Spec and Table. */
#pragma once

#include "lib/plan/bounds.h"
#include "lib/plan/problem.h"
#include "lib/plan/spec.h"

/* A JSON Pointer's unescaped steps. NULL is no pointer; no steps is the whole value. */
typedef GStrv Pointer;

typedef struct {
    Pointer field; /* NULL matches every event */
    GStrv values;
} Match;

/* One way to feed a column: a constant, a pointer, or else the field of the column's name. */
typedef struct {
    Match match;
    Value constant;
    Pointer from;
    char *from_text;
    Conversion conversion;
} Source;

typedef struct {
    const Column *column;
    const Type *type;
    Rule rule;
    Source *sources; /* the first that matches feeds the column */
    size_t source_count;
    const char *default_sql; /* what a new row starts from, or NULL */
    Bounds *bounds;
    /* For a sum in a plan that `can_write_unread`: what a row that was not read is presumed to
     * hold, which the write must check. */
    int64_t presumed_low;
    int64_t presumed_high;
    size_t slot;      /* where its values lie in a Step */
    bool is_leftover; /* it has left merge, and only its old deltas feed it */
} PlanColumn;

/* A column that no event feeds, but that a new row needs. */
typedef struct {
    const Column *column;
    const char *sql;
} Filler;

typedef enum {
    PLAN_FOR_EVENTS,
    PLAN_FOR_DELTAS, /* folds the rows of a delta table, given as JSON, into the table */
} PlanPurpose;

typedef struct {
    const Spec *spec;
    const Table *table;
    const Method *method;
    Format format;
    Missing missing;

    PlanColumn *columns; /* the key's, then the merged ones, with `order` last */
    size_t key_count;
    size_t column_count;
    const PlanColumn *order;
    bool remembers_deletes; /* a delete's `order` value is stored */
    bool reads_documents;   /* a stored row may be far larger than its events */
    bool can_write_unread;  /* a change can be worked out without its row; see ROW_PRESUMED */
    bool needs_a_field;     /* an event that feeds no column is refused */
    const Column *version;
    const char *version_default_sql;
    const Column *id_column;
    GArray *fillers; /* of Filler */

    Pointer root; /* never NULL */
    Match match;
    Pointer expect;
    Pointer dedupe;
    UnknownFields unknown_fields; /* never unset */

    size_t slot_count;
    size_t lowest_order_slot;
    size_t expect_slot;
    size_t id_slot;
} Plan;

/* Adds all that is wrong to `problems`, and returns NULL if any of it is fatal. */
Plan *plan_new(const Spec *spec, const Table *table, PlanPurpose purpose, GPtrArray *problems);
void plan_free(Plan *plan);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Whether a column gets its values on purpose: from events, the settings or its own expression. */
bool plan_fills(const Plan *plan, const Column *column);

/* The field of the root object that a pointer leads to or through, or NULL. */
const char *plan_field_of(const Plan *plan, Pointer pointer);

/* Whether an entry of `fields` reads the root object's field of that name, with `from` or `match`.
 */
bool plan_column_points_at(const Plan *plan, const char *name);

/* Whether any pointer reads that field, alone or as part of the whole object. */
bool plan_points_at(const Plan *plan, const char *name);

/* Whether it names the table that a change event comes from, as /source/schema does. */
bool source_names_origin(const Source *source);

static inline bool column_is_serial(const Column *column)
{
    return column->default_sql && g_str_has_prefix(column->default_sql, "nextval(");
}

static inline bool source_is_by_name(const Source *source)
{
    return !source->from && source->constant.kind == VALUE_ABSENT;
}

static inline bool rule_sums(Rule rule)
{
    return rule == RULE_ADD || rule == RULE_COUNT;
}

/* Whether applying the rule needs the value that the column has. */
static inline bool rule_reads(Rule rule)
{
    return rule != RULE_LAST && rule != RULE_TOUCH && rule != RULE_KEY;
}
