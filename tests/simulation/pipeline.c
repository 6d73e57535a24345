#include "tests/simulation/pipeline.h"

#include <string.h>

const char *const column_names[COLUMNS] = {"stock", "hits",  "label", "origin", "low",
                                           "high",  "notes", "tags",  "rank"};

static const Rule column_rules[COLUMNS] = {RULE_ADD, RULE_COUNT, RULE_LAST,  RULE_FIRST, RULE_MIN,
                                           RULE_MAX, RULE_PATCH, RULE_UNION, RULE_MAX};

static Type *column_type(int column)
{
    if (column == TAGS)
        return type_new_array(type_new("int4", -1));
    if (column == NOTES)
        return type_new("jsonb", -1);
    return type_new(column == STOCK ? "int2" : "int4", -1);
}

static bool draw_has_column(Random *random, Strategy strategy, int column)
{
    bool commutes = column == STOCK || column == HITS || column == LOW || column == HIGH;
    if (strategy == STRATEGY_REFRESH || (strategy == STRATEGY_DELTA && !commutes))
        return false;
    return column == STOCK || random_one_in(random, column >= NOTES ? 3 : 2);
}

static void draw_table(Pipeline *pipeline, Random *random, Rules *rules)
{
    Spec *spec = &pipeline->spec;
    Table *table = pipeline->table = table_new("items");
    table_add_column(table, "id", type_new("int8", -1));
    g_ptr_array_add(table->unique_keys, g_strsplit("id", ",", -1));
    table->has_primary_key = true;

    for (int i = 0; i < COLUMNS; i++) {
        rules->defaults[i] = SQL_NULL;
        rules->has[i] = draw_has_column(random, spec->strategy, i);
        if (!rules->has[i])
            continue;
        Column *column = table_add_column(table, column_names[i], column_type(i));
        if (random_one_in(random, 2)) {
            column->default_sql = g_strdup("known_to_the_store()");
            rules->defaults[i] = i >= NOTES ? cell_draw(random, i) : random_between(random, 1, 5);
        }
        pipeline->merged_names[i][0] = (char *)column_names[i];
        if (i == RANK)
            spec->order = "rank";
        else
            spec->merge[column_rules[i]] = pipeline->merged_names[i];
    }

    rules->forbids_negative_stock = random_one_in(random, 2);
    if (rules->forbids_negative_stock)
        table_add_check(table, "in_stock", "(stock >= 0)", NULL);
    if (random_one_in(random, 2)) {
        spec->version = "version";
        Column *version = table_add_column(table, "version", type_new("int4", -1));
        rules->first_version = random_between(random, 0, 1);
        version->default_sql = rules->first_version ? g_strdup("1") : NULL;
    }
}

static int64_t draw_limit_us(Random *random)
{
    return random_one_in(random, 3) ? NEVER
                                    : random_between(random, 20, 200) * G_TIME_SPAN_MILLISECOND;
}

static void draw_settings(Spec *spec, Random *random, Rules *rules)
{
    static char *wanted_types[] = {"wanted", NULL};
    static const Verdict if_missing[] = {[MISSING_INSERT] = VERDICT_APPLIED,
                                         [MISSING_IGNORE] = VERDICT_NO_ROW_IGNORED,
                                         [MISSING_REJECT] = VERDICT_NO_ROW_REJECTED};
    bool reads_rows = spec->strategy < STRATEGY_DELTA;
    spec->window_us = random_between(random, 0, 80) * G_TIME_SPAN_MILLISECOND;
    spec->retry.attempts = random_between(random, 1, 4);
    spec->retry.backoff_us = random_between(random, 5, 30) * G_TIME_SPAN_MILLISECOND;
    spec->retry.constraints_us = draw_limit_us(random);
    spec->retry.give_up_us = draw_limit_us(random);
    if (random_one_in(random, 3))
        spec->missing = (Missing)random_between(random, MISSING_IGNORE, MISSING_REJECT);
    if (spec->strategy != STRATEGY_DELTA && !random_one_in(random, 3))
        spec->tombstones = TOMBSTONES_DELETE;
    else if (random_one_in(random, 2))
        spec->tombstones = TOMBSTONES_IGNORE;
    if (spec->strategy != STRATEGY_DELTA && random_one_in(random, 3))
        spec->format = FORMAT_DEBEZIUM;
    if (random_one_in(random, 4))
        spec->match = (MatchSpec){"/type", wanted_types};
    if (random_one_in(random, 4))
        spec->dedupe_field = "/uid";
    if (reads_rows && spec->version && random_one_in(random, 3))
        spec->expect = "/expect";

    rules->if_missing = if_missing[spec->missing];
    rules->expects = spec->expect != NULL;
    rules->remembers_deletes = spec->order && spec->format == FORMAT_DEBEZIUM;
}

/* Deltas and refreshes start from nothing, and meet none of the table's limits. */
static Rules blind_rules(const Rules *table_rules, Strategy strategy)
{
    Rules rules = {.largest_stock = INT64_MAX, .only_marks_keys = strategy == STRATEGY_REFRESH};
    for (int i = 0; i < COLUMNS; i++) {
        rules.has[i] = table_rules->has[i];
        rules.defaults[i] = SQL_NULL;
    }
    return rules;
}

static Binding bind(const Pipeline *pipeline, PlanPurpose purpose, Rules rules)
{
    g_autoptr(GPtrArray) problems = problems_new();
    Binding binding = {plan_new(&pipeline->spec, pipeline->table, purpose, problems), rules};
    g_assert(problems->len == 0);
    for (size_t i = 1; i < binding.plan->column_count; i++)
        for (int column = 0; column < COLUMNS; column++)
            if (strcmp(column_names[column], binding.plan->columns[i].column->name) == 0)
                binding.model_columns[i] = column;
    return binding;
}

void pipeline_init(Pipeline *pipeline, Random *random, Strategy strategy)
{
    *pipeline = (Pipeline){.spec.strategy = strategy};
    Rules rules = {.largest_stock = INT16_MAX};
    draw_table(pipeline, random, &rules);
    draw_settings(&pipeline->spec, random, &rules);
    pipeline->events = bind(pipeline, PLAN_FOR_EVENTS,
                            strategy < STRATEGY_DELTA ? rules : blind_rules(&rules, strategy));
    if (strategy == STRATEGY_DELTA)
        pipeline->deltas = bind(pipeline, PLAN_FOR_DELTAS, rules);
    for (int key = 0; key < KEYS; key++)
        pipeline->next_versions[key] = rules.first_version;
}

void pipeline_clear(Pipeline *pipeline)
{
    plan_free(pipeline->events.plan);
    plan_free(pipeline->deltas.plan);
    table_free(pipeline->table);
}
