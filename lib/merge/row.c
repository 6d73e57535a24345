#include "lib/merge/row.h"

#include "lib/value/array.h"
#include "lib/value/number.h"
#include "lib/value/patch.h"

#include <inttypes.h>
#include <math.h>

static const Value zero = {.kind = VALUE_EXACT};

static bool exists(const Row *row)
{
    return row->inserts || (row->state != ROW_MISSING && !row->deletes);
}

static const Value *or_zero(const Value *value)
{
    return value_is_set(value) ? value : &zero;
}

static bool is_below(const Value *value, const Value *limit)
{
    return value_is_set(value) && value_is_set(limit) && number_compare(value, limit) < 0;
}

static const Value *order_of_row(const Plan *plan, const Row *row)
{
    static const Value none = {0};
    return plan->order && exists(row) ? &row->values[plan->column_count - 1] : &none;
}

static int64_t version_of_row(const Defaults *defaults, const Row *row)
{
    if (row->inserts || row->updates)
        return row->version;
    return or_zero(exists(row) ? &row->version_read : &defaults->version)->integer;
}

/* A version wraps around at the end of its type, as it does in Java. */
static int64_t version_after(const Plan *plan, int64_t version, uint64_t writes)
{
    int unused_bits = 64 - 8 * plan->version->type->width;
    return (int64_t)(((uint64_t)version + writes) << unused_bits) >> unused_bits;
}

static bool check_bounds(const PlanColumn *column, const Row *row, const Value *start,
                         const Value *cell, Refusal *refusal)
{
    if (start->kind == VALUE_REAL && !isfinite(start->real))
        return true;
    static const Value one = {.kind = VALUE_EXACT, .integer = 1};
    bool has_extremes = column->rule == RULE_ADD && cell[CELL_LOWEST].kind != VALUE_ABSENT;
    const Value *least = column->rule == RULE_COUNT ? &one : cell;
    g_auto(Value) low = {0};
    g_auto(Value) high = {0};
    value_copy(&low, start);
    value_copy(&high, start);
    number_add(&low, has_extremes ? &cell[CELL_LOWEST] : least);
    number_add(&high, has_extremes ? &cell[CELL_HIGHEST] : cell);

    if (row->state == ROW_PRESUMED) {
        number_add(&low, &(Value){.kind = VALUE_EXACT, .integer = column->presumed_low});
        number_add(&high, &(Value){.kind = VALUE_EXACT, .integer = column->presumed_high});
    }

    bool fits = type_holds(column->type, &low) && type_holds(column->type, &high);
    const Check *broken = fits ? bounds_find_broken(column->bounds, &low, &high) : NULL;
    if (fits && !broken)
        return true;

    g_autoptr(GString) sum = g_string_new(NULL);
    number_format(sum, start);
    number_format(g_string_append(sum, " + "), cell);
    if (!fits)
        return REFUSE(refusal, SQLSTATE_OUT_OF_RANGE,
                      "column \"%s\" would overflow: %s is out of range for %s",
                      column->column->name, sum->str, column->type->display);
    return REFUSE(refusal, SQLSTATE_CHECK_VIOLATION,
                  "column \"%s\" would become %s, which violates check constraint \"%s\" %s",
                  column->column->name, sum->str, broken->name, broken->expression);
}

static bool check_need(const Plan *plan, const Step *step, Refusal *refusal)
{
    if (step->need == NEEDS_NO_ROW)
        return true;
    if (step->need == NEEDS_ROW_FOR_VALUE)
        return REFUSE(refusal, SQLSTATE_NO_DATA,
                      "no such row in %s, and the event has only a placeholder for column \"%s\"; "
                      "set REPLICA IDENTITY FULL on the source table, and have the connector "
                      "take a snapshot of the row",
                      plan->table->name, plan->columns[step->lacking_column].column->name);
    return REFUSE(refusal, SQLSTATE_NO_DATA,
                  "no such row in %s, whose key is not the source's, so the row may be there under "
                  "another key; give the table the source's key, or keep its other key columns "
                  "from changing and set REPLICA IDENTITY FULL on the source table",
                  plan->table->name);
}

static bool check_document(const PlanColumn *column, const Value *document, Refusal *refusal)
{
    const char *obstacle = patch_find_obstacle(document);
    return !obstacle || REFUSE(refusal, SQLSTATE_BAD_SYNTAX,
                               "cannot patch what column \"%s\" holds: %s; mend the stored value",
                               column->column->name, obstacle);
}

static bool check_update(const Plan *plan, const Defaults *defaults, const Row *row,
                         const Step *step, Refusal *refusal)
{
    if (!exists(row) && plan->missing == MISSING_REJECT)
        return REFUSE(refusal, SQLSTATE_NO_DATA, "no such row in %s, and missing = \"reject\"",
                      plan->table->name);
    if (!exists(row) && !check_need(plan, step, refusal))
        return false;
    if (plan->expect && step->slots[plan->expect_slot].integer != version_of_row(defaults, row))
        return REFUSE(refusal, SQLSTATE_WRONG_VERSION,
                      "the event expects version %" PRId64 ", but the row is at version %" PRId64,
                      step->slots[plan->expect_slot].integer, version_of_row(defaults, row));

    const Value *starts = exists(row) ? row->values : defaults->values;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        const Value *cell = &step->slots[column->slot];
        if (rule_sums(column->rule) && value_is_set(cell) &&
            !check_bounds(column, row, or_zero(&starts[i]), cell, refusal))
            return false;
        if (column->rule == RULE_PATCH && value_is_set(cell) &&
            !(plan->order && is_below(&cell[CELL_ORDER], order_of_row(plan, row))) &&
            !check_document(column, &starts[i], refusal))
            return false;
    }
    return true;
}

static void create(const Plan *plan, const Defaults *defaults, Row *row)
{
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        bool starts_at_zero =
            rule_sums(column->rule) || (column->rule == RULE_FIRST && column->default_sql);
        value_copy(&row->values[i],
                   starts_at_zero ? or_zero(&defaults->values[i]) : &defaults->values[i]);
        bool writes_zero = rule_sums(column->rule) && !column->is_leftover;
        row->writes[i] = writes_zero ? &row->values[i] : NULL;
    }
    row->inserts = true;
}

/* Returns what to write to the column, or NULL if it stays as it is. */
static const Value *apply_cell(const PlanColumn *column, Value *value, const Value *cell)
{
    switch (column->rule) {
    case RULE_ADD:
    case RULE_COUNT:
        if (!value_is_set(value))
            value_copy(value, &zero);
        number_add(value, cell);
        return value;
    case RULE_FIRST:
        if (value_is_set(value))
            return NULL;
        value_copy(value, &zero);
        return cell;
    case RULE_MIN:
    case RULE_MAX:
        if (value_is_set(value) &&
            !(column->rule == RULE_MIN ? is_below(cell, value) : is_below(value, cell)))
            return NULL;
        value_copy(value, cell);
        return value;
    case RULE_PATCH:
        patch_apply(value, cell);
        return value;
    case RULE_UNION: {
        size_t length = value_is_set(value) ? value->length : 0;
        array_union(value, cell, column->type->element);
        return value->length > length ? value : NULL;
    }
    default:
        return cell;
    }
}

/* Returns whether anything is to be written. */
static bool apply_cells(const Plan *plan, Row *row, const Step *step, const Value *row_order,
                        bool is_new)
{
    bool changes = false;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        const Value *cell = &step->slots[column->slot];
        changes |= column->rule == RULE_TOUCH;
        if (column->rule == RULE_TOUCH || cell->kind == VALUE_ABSENT ||
            (step->is_snapshot && column == plan->order))
            continue;

        if (column->rule == RULE_LAST || column->rule == RULE_PATCH) {
            if (plan->order && is_below(&cell[CELL_ORDER], row_order))
                continue;
        } else if (is_new && column->default_sql && !rule_sums(column->rule) &&
                   cell[CELL_MEETS_DEFAULT].kind == VALUE_ABSENT) {
            row->values[i].kind = VALUE_ABSENT;
        }
        const Value *written = apply_cell(column, &row->values[i], cell);
        if (written) {
            row->writes[i] = written;
            changes = true;
        }
    }
    return changes;
}

static uint64_t count_late(const Plan *plan, const Step *step, const Value *row_order)
{
    if (!plan->order)
        return 0;
    if (is_below(&step->slots[plan->order->slot], row_order))
        return step->events;
    return MAX(step->late_events, is_below(&step->slots[plan->lowest_order_slot], row_order));
}

static void apply_update(const Plan *plan, const Defaults *defaults, Row *row, const Step *step)
{
    /* The order column comes last, so the others are held against its value from before. */
    const Value *row_order = order_of_row(plan, row);
    int64_t version = version_of_row(defaults, row);
    bool is_new = !exists(row);
    if (is_new)
        create(plan, defaults, row);
    if (is_new && step->is_snapshot) {
        /* Below every position, and unlike NULL it suits any column. */
        Value *order = &row->values[plan->column_count - 1];
        value_copy(order, &zero);
        row->writes[plan->column_count - 1] = order;
    }
    bool changes = apply_cells(plan, row, step, row_order, is_new) || plan->expect;

    bool starts_update = changes && !row->inserts && !row->updates;
    row->updates |= starts_update;
    if (plan->version)
        row->version = version_after(plan, version, plan->expect ? step->events : starts_update);
}

static void apply_delete(const Plan *plan, Row *row, const Step *step)
{
    const Value *order = plan->order ? &step->slots[plan->order->slot] : NULL;
    if (order && is_below(order, order_of_row(plan, row)))
        return;
    if (order && plan->remembers_deletes) {
        value_copy(&row->deleted_at, order);
        row->remembers_delete = true;
    }
    row->deletes = row->state != ROW_MISSING;
    row->updates = false;
    row->inserts = false;
}

/* Without REPLICA IDENTITY FULL, Debezium fills a delete's NOT NULL columns with zeros. Taken at
 * its word, such a delete would be late for ever. */
static bool has_filler_for_order(const Plan *plan, const Row *row, const Step *step)
{
    const Value *order = &step->slots[plan->order->slot];
    Value filler = zero;
    if (type_is_time(plan->order->type) && plan->order->type->kind != TYPE_TIME)
        filler.integer =
            UNIX_EPOCH_US / (plan->order->type->kind == TYPE_DATE ? G_TIME_SPAN_DAY : 1);
    return is_below(order, order_of_row(plan, row)) && number_compare(order, &filler) == 0;
}

bool row_apply(const Plan *plan, const Defaults *defaults, Row *row, const Step *step, Tally *tally,
               Refusal *refusal)
{
    if (plan->remembers_deletes) {
        if (step->is_delete && has_filler_for_order(plan, row, step))
            return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                          "the delete has a zero for the order column \"%s\"; "
                          "set REPLICA IDENTITY FULL on the source table",
                          plan->order->column->name);
        if (is_below(&step->slots[plan->order->slot], &row->deleted_at)) {
            tally->skipped[SKIPPED_BEFORE_DELETE] += step->events;
            return true;
        }
        if (is_below(&step->slots[plan->lowest_order_slot], &row->deleted_at))
            return REFUSE(refusal, SQLSTATE_BAD_DATA, "some of the events precede a delete");
    }
    if (!step->is_delete && !exists(row) && plan->missing == MISSING_IGNORE) {
        tally->skipped[SKIPPED_MISSING_ROW] += step->events;
        return true;
    }
    if (step->is_delete ? !exists(row) && !check_need(plan, step, refusal)
                        : !check_update(plan, defaults, row, step, refusal))
        return false;

    tally->applied += step->events;
    tally->late += count_late(plan, step, order_of_row(plan, row));
    if (step->is_delete)
        apply_delete(plan, row, step);
    else
        apply_update(plan, defaults, row, step);
    return true;
}

bool row_changes_regardless(const Plan *plan, const Row *row)
{
    for (size_t i = plan->key_count; row->updates && i < plan->column_count; i++) {
        Rule rule = plan->columns[i].rule;
        if (rule == RULE_TOUCH || (row->writes[i] && (rule == RULE_LAST || rule_sums(rule))))
            return true;
    }
    return false;
}

void row_abandon(Row *row)
{
    row->deletes = row->inserts = row->updates = row->is_due = row->remembers_delete = false;
}
