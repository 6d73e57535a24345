/* Between the model's cells and the engine's values. */
#include "tests/simulation/pipeline.h"

#include <string.h>

static char *write_number(char *out, int64_t number)
{
    if (number < 0)
        return write_number(stpcpy(out, "-"), -number);
    if (number >= 10)
        out = write_number(out, number / 10);
    *out = (char)('0' + number % 10);
    return out + 1;
}

static char *write_tree(char *out, int64_t tree, int node)
{
    int kind = node_get(tree, node);
    if (kind != NODE_OBJECT)
        return kind == NODE_NULL ? stpcpy(out, "null") : write_number(out, kind);
    *out++ = '{';
    if (node_get(tree, 2 * node + 1))
        out = write_tree(stpcpy(out, "\"a\":"), tree, 2 * node + 1);
    if (node_get(tree, 2 * node + 2))
        out = write_tree(stpcpy(out, out[-1] == '{' ? "\"b\":" : ",\"b\":"), tree, 2 * node + 2);
    return stpcpy(out, "}");
}

static char *write_tags(char *out, int64_t tags)
{
    if (tags >= 10)
        out = stpcpy(write_tags(out, tags / 10), ",");
    return tags ? stpcpy(write_number(stpcpy(out, "\""), tags % 10), "\"") : out;
}

char *cell_write_json(char *out, int column, int64_t cell)
{
    if (cell == SQL_NULL)
        return stpcpy(out, "null");
    if (column == TAGS)
        return stpcpy(write_tags(stpcpy(out, "["), cell), "]");
    return column == NOTES ? write_tree(out, cell, 0) : write_number(out, cell);
}

static void set_value(Value *value, int column, int64_t cell)
{
    char text[128];
    if (cell == SQL_NULL) {
        value->kind = VALUE_NULL;
    } else if (column == NOTES) {
        value_set_bytes(value, text, (size_t)(write_tree(text, cell, 0) - text));
    } else if (column == TAGS) {
        char *end = stpcpy(write_tags(stpcpy(text, "{"), cell), "}");
        value_set_bytes(value, text, (size_t)(end - text));
    } else {
        value_set_exact(value, cell, 0);
    }
}

static int64_t read_tree(yyjson_val *json, int node)
{
    if (!json)
        return 0;
    if (!yyjson_is_obj(json))
        return node_make(node, yyjson_is_null(json) ? NODE_NULL : yyjson_get_int(json));
    return node_make(node, NODE_OBJECT) | read_tree(yyjson_obj_get(json, "a"), 2 * node + 1) |
           read_tree(yyjson_obj_get(json, "b"), 2 * node + 2);
}

static int64_t cell_of(int column, const Value *value)
{
    if (!value_is_set(value))
        return SQL_NULL;
    if (column == NOTES) {
        g_autoptr(yyjson_doc) document = yyjson_read(value->bytes, value->length, 0);
        return read_tree(yyjson_doc_get_root(document), 0);
    }
    if (column != TAGS)
        return value->integer;
    int64_t tags = 0;
    for (const char *at = value->bytes; *at; at++)
        if (g_ascii_isdigit(*at))
            tags = tags * 10 + (*at - '0');
    return tags;
}

void cells_read_defaults(const Binding *binding, Defaults *defaults)
{
    const Plan *plan = binding->plan;
    for (size_t i = 1; i < plan->column_count; i++) {
        const PlanColumn *bound = &plan->columns[i];
        int column = binding->model_columns[i];
        if (bound->default_sql && rule_reads(bound->rule) && bound->rule != RULE_FIRST)
            set_value(&defaults->values[i], column, binding->rules.defaults[column]);
    }
    if (plan->version && plan->version_default_sql)
        value_set_exact(&defaults->version, binding->rules.first_version, 0);
}

void cells_read_row(const Binding *binding, const ModelRow *stored, Row *row)
{
    const Plan *plan = binding->plan;
    set_value(&row->deleted_at, RANK, stored->deleted_at);
    row->state = stored->exists ? ROW_FOUND : ROW_MISSING;
    if (!stored->exists)
        return;
    if (plan->version)
        value_set_exact(&row->version_read, stored->version, 0);
    for (size_t i = 1; i < plan->column_count; i++) {
        int column = binding->model_columns[i];
        if (rule_reads(plan->columns[i].rule))
            set_value(&row->values[i], column, stored->cells[column]);
    }
}

void cells_write_row(const Binding *binding, const Row *row, ModelRow *stored)
{
    if (row->remembers_delete)
        stored->deleted_at = cell_of(RANK, &row->deleted_at);
    if (row->deletes)
        stored->exists = false;
    if (row->inserts || row->is_due) {
        g_assert(!stored->exists);
        stored->exists = true;
        memcpy(stored->cells, binding->rules.defaults, sizeof stored->cells);
    } else if (!row->updates) {
        return;
    }
    stored->version = binding->plan->version ? row->version : 0;
    for (size_t i = 1; i < binding->plan->column_count; i++) {
        int column = binding->model_columns[i];
        if (row->writes[i])
            stored->cells[column] = cell_of(column, row->writes[i]);
    }
}

void cells_count_write(const Binding *binding, const Row *row, ModelRow *expected)
{
    expected->version += binding->plan->version && !binding->rules.expects && row->updates;
}

static int64_t combine(Rule rule, int64_t stored, int64_t change)
{
    if (rule == RULE_LAST || stored == SQL_NULL)
        return change;
    if (rule == RULE_MIN || rule == RULE_MAX)
        return (rule == RULE_MIN) == (change < stored) ? change : stored;
    return rule == RULE_FIRST ? stored : stored + change;
}

bool cells_write_unread_row(const Binding *binding, const Row *row, ModelRow *stored)
{
    for (size_t i = 1; stored->exists && i < binding->plan->column_count; i++) {
        const PlanColumn *bound = &binding->plan->columns[i];
        int column = binding->model_columns[i];
        int64_t *cell = &stored->cells[column];
        if (!row->writes[i])
            continue;
        if (rule_sums(bound->rule) && *cell != SQL_NULL &&
            (*cell < bound->presumed_low || *cell > bound->presumed_high))
            return false;
        *cell = combine(bound->rule, *cell, cell_of(column, row->writes[i]));
    }
    stored->version += binding->plan->version != NULL;
    return stored->exists;
}
