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
    size_t slot; /* where its values lie in a Step */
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
    Strategy strategy;
    Format format;
    Missing missing;
    bool is_blind; /* rows are written without being read: deltas and refreshes */

    PlanColumn *columns; /* the key's, then the merged ones, with `order` last */
    size_t key_count;
    size_t column_count;
    const PlanColumn *order;
    bool remembers_deletes; /* a delete's `order` value is stored */
    bool reads_documents;   /* a stored row may be far larger than its events */
    bool needs_a_field;     /* an event that feeds no column is refused */
    const Column *version;
    const char *version_default_sql;
    const Column *id_column;
    GArray *fillers; /* of Filler */

    Pointer root;
    Match match;
    Pointer expect;
    Pointer dedupe;
    GHashTable *pointed_at; /* names that some pointer passes through */

    size_t slot_count;
    size_t lowest_order_slot;
    size_t expect_slot;
    size_t id_slot;
} Plan;

/* Adds all that is wrong to `problems`, and returns NULL if any of it is fatal. */
Plan *plan_new(const Spec *spec, const Table *table, PlanPurpose purpose, GPtrArray *problems);
void plan_free(Plan *plan);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Whether anything can give a new row a value for the column. */
bool plan_fills(const Plan *plan, const Column *column);

static inline bool rule_sums(Rule rule)
{
    return rule == RULE_ADD || rule == RULE_COUNT;
}

/* Whether applying the rule needs the value that the column has. */
static inline bool rule_reads(Rule rule)
{
    return rule != RULE_LAST && rule != RULE_TOUCH && rule != RULE_KEY;
}
