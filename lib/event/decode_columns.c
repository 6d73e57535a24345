/* From an event's fields to its step. */
#include "lib/event/decoding.h"
#include "lib/text.h"

#include <string.h>

enum {
    LONGEST_PLAIN_ID = 64
};

/* Puts the field and its value in front of a conversion's refusal. */
static bool blame(const char *name, yyjson_val *json, const Column *column, Refusal *refusal)
{
    g_autoptr(GString) value = g_string_new(NULL);
    json_append(value, json);
    return REFUSE(refusal, refusal->sqlstate, "field \"%s\" = %s for column \"%s\" (%s): %s", name,
                  text_excerpt(value->str, value->len).text, column->name, column->type->display,
                  refusal->reason);
}

bool decode_field(const Decoder *decoder, const Source *source, const char *name, Field field,
                  const Column *column, Value *out, Refusal *refusal)
{
    const Conversion *how = &source->conversion;
    Conversion flattened;
    if (decoder->is_flattened) {
        flattened = *how;
        flattened.from_debezium = true;
        how = &flattened;
    }
    return convert(column->type, how, field, out, refusal) ||
           blame(name, field.json, column, refusal);
}

/* The column keeps what it has, so there must be a row that has something. */
static void keep_column(Decoder *decoder, size_t index)
{
    if (index >= decoder->plan->key_count && !decoder->step->is_delete) {
        decoder->step->need = NEEDS_ROW_FOR_VALUE;
        decoder->step->lacking_column = (uint16_t)index;
    }
}

static bool feed_from_field(Decoder *decoder, size_t index, const Source *source, Field field,
                            Value *out, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    const char *name = source->from ? source->from_text : decoder->by_name.spellings[index];
    if (debezium_is_unavailable(field.json) ||
        (decoder->is_hollow &&
         change_left_out(decoder, source->from ? plan_field_of(plan, source->from) : name))) {
        out->kind = VALUE_ABSENT;
        keep_column(decoder, index);
        return true;
    }
    const char *lacking = source->from ? debezium_find_unavailable(field.json) : NULL;
    if (lacking)
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                      "field \"%s\" for column \"%s\" has only a placeholder for its member "
                      "\"%s\"; set REPLICA IDENTITY FULL on the source table",
                      name, plan->columns[index].column->name, lacking);
    return decode_field(decoder, source, name, field, plan->columns[index].column, out, refusal);
}

/* Leaves `out` absent if the event has nothing for the column. */
static inline bool feed(Decoder *decoder, size_t index, Value *out, bool *is_fed, Refusal *refusal)
{
    const PlanColumn *column = &decoder->plan->columns[index];
    const Source *source = pick_source(decoder, column);
    out->kind = VALUE_ABSENT;
    if (!source)
        return true;
    if (source->constant.kind != VALUE_ABSENT) {
        value_copy(out, &source->constant);
        *is_fed = true;
        return true;
    }
    Field field = find_field(decoder, index, source);
    if (!field.json)
        return true;
    *is_fed = true;
    return (!decoder->is_hollow && convert_short_integer(column->type, field.json, out)) ||
           feed_from_field(decoder, index, source, field, out, refusal);
}

static bool read_expected_version(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    Field field = follow(decoder, plan->expect);
    if (!field.json || yyjson_is_null(field.json))
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE, "no expected version at %s",
                      plan->spec->expect);
    return convert(plan->version->type, &(Conversion){0}, field,
                   &decoder->step->slots[plan->expect_slot], refusal) ||
           blame(plan->spec->expect, field.json, plan->version, refusal);
}

/* Ids are stored, so their form must not change: as written, or the SHA-256 of a long one. */
static bool read_id(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    Field field = follow(decoder, plan->dedupe);
    if (change_is_shared_by_snapshot(decoder, plan->dedupe, field))
        return true;
    size_t length = 0;
    const char *text = json_scalar(field.json, &length);
    if (!text || length == 0 ||
        (decoder->is_hollow && change_left_out(decoder, plan_field_of(plan, plan->dedupe))))
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                      "no id at %s, where dedupe needs a string or a number",
                      plan->spec->dedupe_field);
    g_autofree char *digest =
        length > LONGEST_PLAIN_ID
            ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)length)
            : NULL;
    value_set_bytes(&decoder->step->slots[plan->id_slot], digest ? digest : text,
                    digest ? strlen(digest) : length);
    return true;
}

static bool check_order(Decoder *decoder, Refusal *refusal)
{
    const PlanColumn *order = decoder->plan->order;
    if (decoder->operation != OPERATION_NONE && !change_read_position(decoder, refusal))
        return false;
    return value_is_set(&decoder->step->slots[order->slot]) || decoder->step->is_snapshot ||
           REFUSE(refusal, SQLSTATE_MISSING_VALUE, "no value for the order column \"%s\"%s",
                  order->column->name,
                  decoder->operation == OPERATION_DELETE
                      ? "; a delete has one under REPLICA IDENTITY FULL"
                      : "");
}

static bool refuse_unknown(const Decoder *decoder, const Stray *stray, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    const Column *column = names_find_column(decoder->names, stray->name);
    g_autofree char *remedy = NULL;
    if (!column || plan_fills(plan, column))
        remedy = g_strdup_printf("add a column for it to %s", plan->table->name);
    else if (column->is_always_identity)
        remedy = g_strdup_printf("make column \"%s\" GENERATED BY DEFAULT", column->name);
    else
        remedy = g_strdup_printf("list column \"%s\" in merge", column->name);
    return REFUSE(refusal,
                  plan->unknown_fields == UNKNOWN_FIELDS_WAIT ? SQLSTATE_UNFIT : SQLSTATE_BAD_DATA,
                  "field \"%s\" has a value and feeds no column; %s, or list the field in "
                  "ignore_fields",
                  text_excerpt(stray->name, strlen(stray->name)).text, remedy);
}

static bool check_strays(const Decoder *decoder, Refusal *refusal)
{
    for (size_t i = 0; i < decoder->by_name.stray_count; i++) {
        const Stray *stray = &decoder->by_name.strays[i];
        if (stray->is_unknown && !yyjson_is_null(stray->json))
            return refuse_unknown(decoder, stray, refusal);
    }
    return true;
}

bool decode_columns(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    Step *step = decoder->step;
    if (plan->unknown_fields != UNKNOWN_FIELDS_IGNORE && !step->is_delete && !decoder->is_hollow &&
        !check_strays(decoder, refusal))
        return false;

    bool is_fed = false;
    for (size_t i = 0; i < plan->key_count; i++)
        if (!feed(decoder, i, &decoder->key_values[i], &is_fed, refusal))
            return false;
    if (step->is_delete && decoder->is_flattened)
        return true; /* a tombstone has no order value and no id */

    is_fed = decoder->operation == OPERATION_DELETE;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        if (column->rule == RULE_TOUCH || (step->is_delete && column != plan->order))
            continue;
        if (!feed(decoder, i, &step->slots[column->slot], &is_fed, refusal))
            return false;
    }
    if (plan->order && !check_order(decoder, refusal))
        return false;
    if (plan->needs_a_field && !is_fed)
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                      "the event feeds no column: none of its fields matches one in merge, "
                      "such as \"%s\"",
                      plan->columns[plan->key_count].column->name);
    return (!plan->expect || step->is_delete || read_expected_version(decoder, refusal)) &&
           (!plan->dedupe || read_id(decoder, refusal));
}
