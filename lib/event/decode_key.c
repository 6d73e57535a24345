/* Which row a message is for, where its own fields do not settle that. */
#include "lib/event/decoding.h"
#include "lib/text.h"

bool decode_message_key(Decoder *decoder, Refusal *refusal)
{
    if (decoder->has_taken_up_key)
        return true;
    decoder->has_taken_up_key = true;
    return message_key_take_up(decoder->key, decoder->message, refusal);
}

static bool refuse_keyless(const Decoder *decoder, const Column *column, Refusal *refusal)
{
    const Message *message = decoder->message;
    const char *hint = "";
    if (decoder->operation == OPERATION_DELETE)
        hint = "; a delete has all its fields under REPLICA IDENTITY FULL";
    else if (column_is_serial(column))
        hint = "; its sequence is not used, so set key to a unique index that events do feed";
    if (!message->key)
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                      "no value for key column \"%s\", and the message has no key%s", column->name,
                      hint);
    return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                  "no value for key column \"%s\", neither in the event nor in the message key %s; "
                  "a message key is a JSON object or, for a key of one column, the bare value%s",
                  column->name, text_excerpt(message->key, message->key_length).text, hint);
}

/* Whether the event shows that its message key is something other than this column. A
 * comment's event is keyed by its own id, though the row that it changes is its post's. */
static bool is_unrelated(Decoder *decoder, size_t index, const Source *source)
{
    if (!decoder->whole.json)
        return false;
    bool is_bare = !message_key_is_object(decoder->key);
    bool is_change = decoder->operation != OPERATION_NONE;
    if (!source->from) /* the source's own key is never null */
        return is_bare && is_change && decoder->by_name.fields[index].json;

    const char *column = decoder->plan->columns[index].column->name;
    yyjson_val *given = follow(decoder, source->from).json;
    yyjson_val *namesake = yyjson_obj_get(decoder->root.json, column);
    const char *field = plan_field_of(decoder->plan, source->from);
    if (is_bare)
        return given || namesake || (is_change && !(field && text_names_are_alike(field, column)));
    return namesake && namesake != given && message_key_has(decoder->key, column) &&
           !(field && message_key_has(decoder->key, field));
}

bool decode_key_column(Decoder *decoder, size_t index, Refusal *refusal)
{
    if (!decode_message_key(decoder, refusal))
        return false;
    const PlanColumn *column = &decoder->plan->columns[index];
    const Source *source = decoder->whole.json ? pick_source(decoder, column) : NULL;
    if (!source)
        source = &column->sources[0];
    Field part = message_key_find(decoder->key, index, source);
    if (!part.json || yyjson_is_null(part.json) || is_unrelated(decoder, index, source))
        return refuse_keyless(decoder, column->column, refusal);
    if (column->type->kind == TYPE_TEXT &&
        message_key_is_encoded(part.json, decoder->step->is_delete))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX,
                      "the message key %s holds a structure, not a value for key column \"%s\"; "
                      "have the producer write plain keys, as Connect's JsonConverter does",
                      text_excerpt(decoder->message->key, decoder->message->key_length).text,
                      column->column->name);
    return decode_field(decoder, source, "message key", part, column->column,
                        &decoder->key_values[index], refusal);
}

/* Without a message key to show it, whether the event does: a source's own key never changes in an
 * update, and is never left out of a delete. */
static bool event_shows_extended_key(Decoder *decoder)
{
    const Plan *plan = decoder->plan;
    bool is_delete = decoder->operation == OPERATION_DELETE;
    yyjson_val *before =
        decoder->is_flattened ? NULL : yyjson_obj_get(decoder->whole.json, "before");
    if (is_delete ? plan->key_count == 1 : !yyjson_is_obj(before))
        return false;
    for (size_t i = 0; i < plan->key_count; i++) {
        const Source *source = &plan->columns[i].sources[0];
        Field field = find_field(decoder, i, source);
        if (!field.json)
            continue;
        const char *name =
            source->from ? plan_field_of(plan, source->from) : decoder->by_name.spellings[i];
        yyjson_val *old = yyjson_obj_get(before, name);
        if (is_delete ? debezium_may_be_filler(field) : old && !yyjson_equals(old, field.json))
            return true;
    }
    return false;
}

bool decode_key_relation(Decoder *decoder, Refusal *refusal)
{
    const Message *message = decoder->message;
    if (message_key_is_plainly_same(decoder->key, message))
        return true;
    KeyRelation relation = KEYS_NOT_SHOWN;
    if (message->key_length && *message->key == '{') {
        if (!decode_message_key(decoder, refusal))
            return false;
        relation = message_key_relation(decoder->key);
    }
    if (relation == KEYS_UNRELATED && decoder->step->is_delete)
        return REFUSE(refusal, SQLSTATE_BAD_DATA,
                      "the source's key %s is not the key of %s, so its delete could delete the "
                      "row of other source rows; " DELETE_FALSE_HINT,
                      text_excerpt(message->key, message->key_length).text,
                      decoder->plan->table->name);
    if (relation == KEYS_NOT_SHOWN ? event_shows_extended_key(decoder) : relation != KEYS_SAME)
        decoder->step->need = NEEDS_ROW_FOR_KEY;
    return true;
}
