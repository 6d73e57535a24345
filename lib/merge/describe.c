/* A change as JSON, for people. */
#include "lib/merge/change.h"
#include "lib/value/array.h"
#include "lib/value/patch.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void separate(GString *out)
{
    if (!strchr("{[", out->str[out->len - 1]))
        g_string_append(out, ", ");
}

static void append_name(GString *out, const char *name)
{
    separate(out);
    json_append_string(out, name, strlen(name));
    g_string_append(out, ": ");
}

static void append_value(GString *out, const Type *type, const Value *value)
{
    if (!value_is_set(value)) {
        g_string_append(out, "null");
    } else if (type->kind == TYPE_JSON) {
        g_autoptr(yyjson_doc) document = json_parse_trusted(value->bytes, value->length);
        json_append(out, yyjson_doc_get_root(document));
    } else if (type->kind == TYPE_BOOLEAN ||
               (type_is_number(type) && (value->kind != VALUE_REAL || isfinite(value->real)))) {
        type_format(out, type, value);
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        type_format(text, type, value);
        json_append_string(out, text->str, text->len);
    }
}

static void append_cell(GString *out, const PlanColumn *column, const Value *cell)
{
    g_auto(Value) joined = {0};
    if (column->rule == RULE_TOUCH) {
        g_string_append(out, "\"now\"");
    } else if (column->rule == RULE_UNION) {
        array_union(&joined, cell, column->type->element);
        append_value(out, column->type, &joined);
    } else if (column->rule == RULE_PATCH) {
        value_copy(&joined, cell);
        patch_compact(&joined);
        g_string_append_c(out, '[');
        for (const char *at = joined.bytes; at < joined.bytes + joined.length;
             at += strlen(at) + 1) {
            separate(out);
            g_string_append(out, at);
        }
        g_string_append_c(out, ']');
    } else {
        append_value(out, column->type, cell);
    }
}

static void append_rule(GString *out, const Plan *plan, const Step *step, Rule rule)
{
    bool is_open = false;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        const Value *cell = &step->slots[column->slot];
        if (column->rule != rule || (rule != RULE_TOUCH && cell->kind == VALUE_ABSENT))
            continue;
        if (!is_open) {
            append_name(out, rule_name(rule));
            g_string_append_c(out, '{');
            is_open = true;
        }
        append_name(out, column->column->name);
        append_cell(out, column, cell);
    }
    if (is_open)
        g_string_append_c(out, '}');
}

void change_describe(GString *out, const Plan *plan, const Key *key, const Change *change)
{
    g_autofree Value *values = g_new0(Value, plan->key_count);
    key_decode(plan, key, values);
    g_string_append(out, "{\"key\": {");
    for (size_t i = 0; i < plan->key_count; i++) {
        append_name(out, plan->columns[i].column->name);
        append_value(out, plan->columns[i].type, &values[i]);
    }
    value_clear_all(values, plan->key_count);

    g_string_append_printf(out, "}, \"events\": %" PRIu64 ", \"steps\": [",
                           change->positions.count);
    for (const Step *step = change_first(change); step; step = step->next) {
        separate(out);
        g_string_append(out, step->is_delete ? "{\"delete\": true" : "{");
        for (Rule rule = 0; rule < RULE_KEY && !step->is_delete; rule++)
            append_rule(out, plan, step, rule);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "]}");
}
