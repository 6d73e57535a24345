#include "tests/unit/fixture.h"

#include <string.h>

/* As PostgreSQL packs what is in the brackets. */
static int read_modifier(const char *name, const char *brackets)
{
    if (!brackets)
        return -1;
    char *rest = NULL;
    int first = (int)strtol(brackets + 1, &rest, 10);
    if (g_str_equal(name, "numeric"))
        return (first << 16 | ((int)strtol(rest + 1, NULL, 10) & 0x7ff)) + 4;
    return g_str_has_suffix(name, "char") ? first + 4 : first;
}

Type *fixture_type(const char *spelling)
{
    if (g_str_equal(spelling, "tstzrange"))
        return type_new_range(type_new("timestamptz", -1));
    g_autofree char *name = g_strndup(spelling, strcspn(spelling, "(["));
    Type *type = type_new(name, read_modifier(name, strchr(spelling, '(')));
    return g_str_has_suffix(spelling, "[]") ? type_new_array(type) : type;
}

char *fixture_json(const char *text)
{
    return text ? g_strdelimit(g_strdup(text), "'", '"') : NULL;
}

yyjson_doc *fixture_document(const char *text)
{
    g_autofree char *json = fixture_json(text);
    return json ? json_parse_trusted(json, strlen(json)) : NULL;
}

Value fixture_list(const char *text)
{
    Value list = {0};
    g_autofree char *json = fixture_json(text);
    if (json) {
        size_t length = strlen(json);
        value_set_bytes(&list, g_strdelimit(json, "|", '\0'), length);
    }
    return list;
}

static Table *make_table(const Setup *setup)
{
    Table *table = table_new("t");
    g_auto(GStrv) definitions = g_strsplit(setup->columns, ", ", -1);
    for (GStrv definition = definitions; *definition; definition++) {
        g_auto(GStrv) words = g_strsplit(*definition, " ", -1);
        Column *column = table_add_column(table, words[0], fixture_type(words[1]));
        column->default_sql = strstr(*definition, "DEFAULT") ? g_strdup("1") : NULL;
        column->not_null = strstr(*definition, "NOT_NULL") != NULL;
        column->is_computed = strstr(*definition, "COMPUTED") != NULL;
        column->is_always_identity = strstr(*definition, "IDENTITY") != NULL;
        if (definition == definitions && !setup->has_no_index)
            g_ptr_array_add(table->unique_keys, g_strdupv(NAMES(words[0])));
    }
    table->has_primary_key = !setup->has_no_index;
    if (setup->spec.key && !setup->has_no_index)
        g_ptr_array_add(table->unique_keys, g_strdupv(setup->spec.key));
    if (setup->check)
        table_add_check(table, "t_check", setup->check, NULL);
    return table;
}

Fixture *fixture_new(const Setup *setup)
{
    Fixture *fixture = g_new(Fixture, 1);
    *fixture = (Fixture){*setup, make_table(setup), problems_new()};
    Spec *spec = &fixture->setup.spec;
    spec->fields = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(setup->fields) && setup->fields[i].column; i++)
        g_ptr_array_add(spec->fields, &fixture->setup.fields[i]);
    fixture->plan = plan_new(spec, fixture->table, PLAN_FOR_EVENTS, fixture->problems);
    return fixture;
}

void fixture_free(Fixture *fixture)
{
    plan_free(fixture->plan);
    g_ptr_array_unref(fixture->problems);
    g_ptr_array_unref(fixture->setup.spec.fields);
    table_free(fixture->table);
    g_free(fixture);
}

Message fixture_message(int64_t offset, const char *key, const char *value)
{
    return (Message){
        .leader_epoch = -1,
        .offset = offset,
        .key = fixture_json(key),
        .key_length = key ? strlen(key) : 0,
        .value = fixture_json(value),
        .value_length = value ? strlen(value) : 0,
    };
}

BlankRow blank_row(const Plan *plan)
{
    size_t columns = plan->column_count;
    return (BlankRow){
        .row = {.values = g_new0(Value, columns), .writes = g_new0(const Value *, columns)},
        .defaults.values = g_new0(Value, columns),
        .columns = columns,
    };
}

void blank_row_clear(BlankRow *blank)
{
    value_clear(&blank->row.deleted_at);
    value_clear_all(blank->row.values, blank->columns);
    value_clear_all(blank->defaults.values, blank->columns);
    g_free(blank->row.values);
    g_free(blank->row.writes);
    g_free(blank->defaults.values);
}
