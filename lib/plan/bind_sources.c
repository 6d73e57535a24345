#include "lib/plan/binding.h"

#include <string.h>

static Pointer parse_pointer(const char *text)
{
    if (!text)
        return NULL;
    Pointer steps = g_strsplit(*text ? text + 1 : "", "/", -1);
    for (char **step = steps; *step; step++) {
        GString *name = g_string_new(*step);
        g_string_replace(name, "~1", "/", 0);
        g_string_replace(name, "~0", "~", 0);
        g_free(*step);
        *step = g_string_free(name, false);
    }
    return steps;
}

static Match parse_match(const MatchSpec *match)
{
    return (Match){parse_pointer(match->field), match->values};
}

static Source *add_source(const Plan *plan, PlanColumn *column)
{
    column->sources = g_renew(Source, column->sources, column->source_count + 1);
    Source *source = &column->sources[column->source_count++];
    *source = (Source){
        .conversion = {.is_addend = rule_sums(column->rule),
                       .is_order = column == plan->order,
                       .is_set_member = column->rule == RULE_UNION,
                       .from_debezium = plan->format == FORMAT_DEBEZIUM},
    };
    if (column->rule == RULE_COUNT)
        value_set_exact(&source->constant, 1, 0);
    return source;
}

static bool gives_a_value(const FieldSpec *field)
{
    return field->from || field->value || field->unit || field->truncate || field->round;
}

/* Why the entry does not suit its column, or NULL. */
static const char *misfit(const Plan *plan, const FieldSpec *field, const PlanColumn *column)
{
    if (!column)
        return "is neither in the key nor in merge, so it can only have a default";
    const Type *type = column->type->kind == TYPE_ARRAY ? column->type->element : column->type;
    if (column->rule == RULE_TOUCH)
        return "takes the time of the write, not a field";
    if (column->rule == RULE_COUNT && gives_a_value(field))
        return "counts events, so it can only have a match; use add for amounts";
    if (field->unit && !type_is_time(type) && type->kind != TYPE_INTERVAL)
        return "is not a date, time or interval, so unit does not apply";
    if (field->truncate && (!type_is_time(type) || type->kind == TYPE_TIME))
        return "is not a date or timestamp, so truncate does not apply";
    if (field->round && !type_is_number(type) && column != plan->order)
        return "is not a number, so round does not apply";
    return NULL;
}

static void bind_field(Plan *plan, const FieldSpec *field, PlanColumn *column, const char *setting,
                       GPtrArray *problems)
{
    const char *why_not = misfit(plan, field, column);
    if (why_not) {
        problems_add(problems, setting, "\"%s\" %s", field->column, why_not);
        return;
    }
    Source *source = add_source(plan, column);
    source->match = parse_match(&field->match);
    source->from = parse_pointer(field->from);
    source->from_text = field->from;
    source->conversion.unit = field->unit;
    source->conversion.round = field->round;
    source->conversion.truncation = field->truncate;
    if (field->truncate) {
        source->conversion.zone = g_time_zone_new_identifier(field->zone ? field->zone : "UTC");
        if (!source->conversion.zone) {
            problems_add(problems, setting, "the time zone \"%s\" can no longer be read",
                         field->zone);
            return;
        }
    }
    if (!field->value)
        return;

    g_autoptr(yyjson_doc) constant = json_parse_trusted(field->value, strlen(field->value));
    Conversion plainly = source->conversion;
    plainly.from_debezium = false;
    g_auto(Refusal) refusal = {0};
    if (!convert(column->type, &plainly, (Field){.json = yyjson_doc_get_root(constant)},
                 &source->constant, &refusal))
        problems_add(problems, setting, "the value %s does not suit \"%s\": %s", field->value,
                     field->column, refusal.reason);
}

static void bind_default(Plan *plan, const Column *column, const char *sql, const char *setting,
                         GPtrArray *problems)
{
    PlanColumn *bound = bind_find_bound(plan, column);
    if ((bound && bound->rule == RULE_KEY) || column == plan->id_column || column->is_computed)
        problems_add(problems, setting, "\"%s\" cannot take a default here", column->name);
    else if (bound)
        bound->default_sql = sql;
    else if (column == plan->version)
        plan->version_default_sql = sql;
    else
        g_array_append_vals(plan->fillers, &(Filler){column, sql}, 1);
}

void bind_sources(Plan *plan, PlanPurpose purpose, GPtrArray *problems)
{
    const Spec *spec = plan->spec;
    bool reads_events = purpose == PLAN_FOR_EVENTS;
    if (reads_events) {
        const char *usual_root = plan->format == FORMAT_DEBEZIUM ? "/after" : "";
        plan->root = parse_pointer(spec->root ? spec->root : usual_root);
        plan->match = parse_match(&spec->match);
        plan->expect = parse_pointer(spec->expect);
        plan->dedupe = parse_pointer(spec->dedupe_field);
    } else {
        plan->root = parse_pointer("");
    }

    for (size_t i = 0; i < plan->column_count; i++)
        plan->columns[i].default_sql = plan->columns[i].column->default_sql;
    plan->version_default_sql = plan->version ? plan->version->default_sql : NULL;

    for (guint i = 0; spec->fields && i < spec->fields->len; i++) {
        const FieldSpec *field = spec->fields->pdata[i];
        g_autofree char *setting = g_strdup_printf("fields.%u.column", i);
        const Column *column = bind_find_column(plan, field->column, setting, problems);
        if (column && field->default_sql)
            bind_default(plan, column, field->default_sql, setting, problems);
        if (column && reads_events &&
            (gives_a_value(field) || field->match.field || !field->default_sql))
            bind_field(plan, field, bind_find_bound(plan, column), setting, problems);
    }
    for (size_t i = 0; i < plan->column_count; i++)
        if (plan->columns[i].source_count == 0 && plan->columns[i].rule != RULE_TOUCH)
            add_source(plan, &plan->columns[i]);
}
