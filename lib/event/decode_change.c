/* What sets a change event apart, in its envelope or flattened: deletes and snapshots. */
#include "lib/event/decoding.h"

bool change_may_hide_match(Decoder *decoder)
{
    const Plan *plan = decoder->plan;
    if (decoder->operation != OPERATION_DELETE && plan->spec->tombstones != TOMBSTONES_DELETE)
        return false;
    if (!plan_field_of(plan, plan->match.field) ||
        !debezium_may_be_filler(follow(decoder, plan->match.field)))
        return false;
    if (plan->format == FORMAT_DEBEZIUM)
        return decoder->operation == OPERATION_DELETE;
    yyjson_val *root = follow(decoder, plan->root).json;
    yyjson_val *markers[MARKERS] = {[MARKER_DELETED] = yyjson_obj_get(root, DELETED_FIELD),
                                    [MARKER_OPERATION] = yyjson_obj_get(root, OPERATION_FIELD)};
    return debezium_flattened_operation(markers) == OPERATION_DELETE;
}

static bool column_takes(const Decoder *decoder, Marker marker, const char *name)
{
    yyjson_val *json = decoder->by_name.markers[marker];
    for (size_t i = 0; json && i < decoder->plan->column_count; i++)
        if (decoder->by_name.fields[i].json == json)
            return true;
    return json && plan_column_points_at(decoder->plan, name);
}

bool change_left_out(const Decoder *decoder, const char *name)
{
    /* The flattening transform starts the names of its own fields with two underscores. */
    return name && !g_str_has_prefix(name, "__") && !message_key_has(decoder->key, name);
}

/* Unless the source table has REPLICA IDENTITY FULL, all of a deleted row but its key is filler. */
static bool is_hollow(const Decoder *decoder)
{
    if (!message_key_is_object(decoder->key))
        return !yyjson_is_obj(decoder->root.json);
    MemberSchemas schemas = envelope_member_schemas(decoder->root.schema);
    yyjson_obj_iter members = yyjson_obj_iter_with(decoder->root.json);
    for (yyjson_val *key = NULL; (key = yyjson_obj_iter_next(&members));) {
        const char *name = yyjson_get_str(key);
        Field field = {yyjson_obj_iter_get_val(key), envelope_find_schema(&schemas, name)};
        if (change_left_out(decoder, name) && !debezium_may_be_filler(field))
            return false;
    }
    return true;
}

static bool check_match(const Decoder *decoder, const Match *match, Refusal *refusal)
{
    const char *name = plan_field_of(decoder->plan, match->field);
    return !change_left_out(decoder, name) ||
           REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                  "the delete has no value for field \"%s\", which match needs; "
                  "set REPLICA IDENTITY FULL on the source table",
                  name);
}

static bool check_matches(const Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    for (size_t i = 0; i < plan->column_count; i++)
        for (size_t j = 0; j < plan->columns[i].source_count; j++)
            if (!check_match(decoder, &plan->columns[i].sources[j].match, refusal))
                return false;
    return check_match(decoder, &plan->match, refusal);
}

static Decoded read_as_event(Decoder *decoder, Refusal *refusal)
{
    if (!decode_message_key(decoder, refusal))
        return DECODED_REFUSED;
    decoder->is_hollow = is_hollow(decoder);
    if (decoder->is_hollow && !check_matches(decoder, refusal))
        return DECODED_REFUSED;
    return matches(decoder, &decoder->plan->match) ? DECODED_EVENT : DECODED_UNMATCHED;
}

Decoded change_read_delete(Decoder *decoder, Refusal *refusal)
{
    /* A refresh only wants to know which row is concerned. */
    const Spec *spec = decoder->plan->spec;
    if (spec->never_deletes || !decoder->plan->method->changes_rows)
        return read_as_event(decoder, refusal);
    if (!decoder->is_flattened) {
        decoder->step->is_delete = true;
        return DECODED_EVENT;
    }
    if (column_takes(decoder, MARKER_DELETED, DELETED_FIELD) ||
        column_takes(decoder, MARKER_OPERATION, OPERATION_FIELD))
        return read_as_event(decoder, refusal);
    return decode_tombstone(decoder, "a flattened delete, and so a tombstone", refusal);
}

static bool is_position(const Decoder *decoder, Pointer pointer, Field field)
{
    if (decoder->is_flattened)
        return field.json && field.json == decoder->by_name.markers[MARKER_POSITION];
    return pointer && g_strcmp0(pointer[0], "source") == 0;
}

bool change_is_shared_by_snapshot(const Decoder *decoder, Pointer pointer, Field field)
{
    return decoder->operation == OPERATION_READ && is_position(decoder, pointer, field);
}

bool change_read_position(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    bool may_be_snapshot =
        decoder->operation == OPERATION_UNSTATED && !decoder->by_name.markers[MARKER_SNAPSHOT];
    const Source *source = pick_source(decoder, plan->order);
    if (!source || (decoder->operation != OPERATION_READ && !may_be_snapshot) ||
        !is_position(decoder, source->from, find_field(decoder, plan->column_count - 1, source)))
        return true;
    if (may_be_snapshot)
        return REFUSE(refusal, SQLSTATE_UNFIT,
                      "order is a log position, but the event does not say whether it is a "
                      "snapshot's row, whose position would hide later changes; add op to the "
                      "transform's add.fields, and do without order until such events are passed");
    decoder->step->is_snapshot = true;
    return true;
}
