#include "tests/simulation/model.h"

#include <string.h>

static bool is_set(int64_t cell)
{
    return cell > SQL_NULL;
}

static bool is_below(int64_t cell, int64_t limit)
{
    return is_set(cell) && is_set(limit) && cell < limit;
}

static int64_t or_zero(int64_t cell)
{
    return is_set(cell) ? cell : 0;
}

static int64_t without(int64_t tree, int node)
{
    if (node >= NODES)
        return tree;
    return without(without(tree & ~node_make(node, 15), 2 * node + 1), 2 * node + 2);
}

static int64_t patched(int64_t tree, int64_t patch, int node)
{
    int kind = node_get(patch, node);
    if (kind == NODE_ABSENT)
        return tree;
    if (kind == NODE_NULL)
        return without(tree, node);
    if (kind != NODE_OBJECT || node_get(tree, node) != NODE_OBJECT)
        tree = without(tree, node) | node_make(node, kind);
    return patched(patched(tree, patch, 2 * node + 1), patch, 2 * node + 2);
}

static int64_t united(int64_t tags, int64_t more)
{
    if (more == 0)
        return tags;
    tags = united(tags, more / 10);
    for (int64_t rest = tags; rest; rest /= 10)
        if (rest % 10 == more % 10)
            return tags;
    return tags * 10 + more % 10;
}

static int64_t merged(int column, int64_t cell, int64_t given)
{
    if (given == SQL_NULL)
        return column == LABEL || column == NOTES ? SQL_NULL : cell;
    switch (column) {
    case STOCK:
    case HITS:
        return or_zero(cell) + given;
    case ORIGIN:
        return is_set(cell) ? cell : given;
    case LOW:
        return is_below(cell, given) ? cell : given;
    case HIGH:
    case RANK:
        return is_below(given, cell) ? cell : given;
    case NOTES:
        return patched(or_zero(cell), given, 0);
    case TAGS:
        return united(or_zero(cell), given);
    default:
        return given;
    }
}

static void create(const Rules *rules, ModelRow *row, const ModelEvent *event)
{
    row->exists = true;
    row->version = rules->first_version;
    for (int column = 0; column < COLUMNS; column++) {
        int64_t *cell = &row->cells[column];
        *cell = rules->defaults[column];
        if (column == STOCK || column == HITS)
            *cell = rules->has[column] ? or_zero(*cell) : *cell;
        else if (column != NOTES && is_set(event->cells[column]))
            *cell = SQL_NULL;
    }
}

static Verdict update(const Rules *rules, ModelRow *row, const ModelEvent *event, bool is_late)
{
    if (!row->exists && rules->if_missing != VERDICT_APPLIED)
        return rules->if_missing;
    ModelRow next = *row;
    if (!next.exists)
        create(rules, &next, event);
    if (rules->expects) {
        if (event->expected_version != or_zero(next.version))
            return VERDICT_WRONG_VERSION;
        next.version = event->expected_version + 1;
    }
    for (int column = 0; column < COLUMNS; column++)
        if (event->cells[column] != ABSENT && !(is_late && (column == LABEL || column == NOTES)))
            next.cells[column] = merged(column, next.cells[column], event->cells[column]);

    int64_t stock = is_set(event->cells[STOCK]) ? next.cells[STOCK] : 0;
    if (stock > rules->largest_stock || stock < -rules->largest_stock - 1)
        return VERDICT_OVERFLOW;
    if (stock < 0 && rules->forbids_negative_stock)
        return VERDICT_BELOW_ZERO;
    *row = next;
    return VERDICT_APPLIED;
}

Verdict model_apply(const Rules *rules, ModelRow *row, const ModelEvent *event, uint64_t *ids)
{
    if (event->kind == EVENT_MALFORMED)
        return VERDICT_MALFORMED;
    if (*ids & event->id)
        return VERDICT_DUPLICATE;
    bool is_late = row->exists && is_below(event->cells[RANK], row->cells[RANK]);
    if (rules->remembers_deletes && event->kind == EVENT_DELETE && is_late && !event->cells[RANK])
        return VERDICT_MALFORMED; /* Debezium's filler for a value that it does not have */
    if (is_below(event->cells[RANK], row->deleted_at))
        return VERDICT_BEFORE_DELETE;

    Verdict verdict = VERDICT_APPLIED;
    if (event->kind == EVENT_UPDATE || rules->only_marks_keys) {
        verdict = update(rules, row, event, is_late);
    } else if (!is_late) {
        row->exists = false;
        if (rules->remembers_deletes)
            row->deleted_at = event->cells[RANK];
    }
    if (verdict == VERDICT_APPLIED)
        *ids |= event->id;
    return verdict;
}

bool model_rows_equal(const ModelRow *left, const ModelRow *right)
{
    return left->exists == right->exists && left->deleted_at == right->deleted_at &&
           (!left->exists || (left->version == right->version &&
                              memcmp(left->cells, right->cells, sizeof left->cells) == 0));
}
