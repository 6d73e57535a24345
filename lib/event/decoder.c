#include "lib/event/decoding.h"
#include "lib/text.h"

#include <string.h>

enum {
    POOLED_BYTES = SHAPE_MAX_BYTES /* longer messages are parsed on the heap */
};

Decoder *decoder_new(const Plan *plan)
{
    Decoder *decoder = g_new0(Decoder, 1);
    decoder->plan = plan;
    decoder->counts = field_counts_new(plan);
    decoder->names = names_new(plan, &decoder->counts);
    decoder->shape = shape_new();
    /* Room for a value and a key. */
    size_t pool_size = 2 * yyjson_read_max_memory_usage(POOLED_BYTES, YYJSON_READ_NUMBER_AS_RAW);
    decoder->pool_memory = g_malloc(pool_size);
    yyjson_alc_pool_init(&decoder->pool, decoder->pool_memory, pool_size);
    decoder->by_name = assignment_new(plan);
    decoder->key = message_key_new(plan, &decoder->pool);
    decoder->key_values = g_new0(Value, plan->key_count);
    for (size_t i = 0; i < DECODER_PLACES; i++) {
        decoder->places[i].step = step_new(plan);
        decoder->places[i].key_bytes = g_string_new(NULL);
    }
    return decoder;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    field_counts_clear(&decoder->counts);
    names_free(decoder->names);
    shape_free(decoder->shape);
    g_free(decoder->pool_memory);
    assignment_clear(&decoder->by_name);
    message_key_free(decoder->key);
    value_clear_all(decoder->key_values, decoder->plan->key_count);
    g_free(decoder->key_values);
    for (size_t i = 0; i < DECODER_PLACES; i++) {
        step_free(decoder->plan, decoder->places[i].step);
        g_string_free(decoder->places[i].key_bytes, true);
    }
    g_free(decoder);
}

void decoder_take_counts(Decoder *decoder, CountListener listener)
{
    field_counts_take(&decoder->counts, listener);
}

static void count_values(Decoder *decoder)
{
    const Plan *plan = decoder->plan;
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        if (plan->columns[i].rule != RULE_TOUCH)
            decoder->counts.fed[i] += value_is_set(&decoder->step->slots[plan->columns[i].slot]);
    for (size_t i = 0; i < decoder->by_name.stray_count; i++) {
        const Stray *stray = &decoder->by_name.strays[i];
        *stray->count += !yyjson_is_null(stray->json);
    }
}

static bool complete_key(Decoder *decoder, Refusal *refusal)
{
    for (size_t i = 0; i < decoder->plan->key_count; i++)
        if (!value_is_set(&decoder->key_values[i]) && !decode_key_column(decoder, i, refusal))
            return false;
    return true;
}

Decoded decode_tombstone(Decoder *decoder, const char *what, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    if (plan->format == FORMAT_DEBEZIUM || plan->spec->tombstones == TOMBSTONES_IGNORE)
        return DECODED_IGNORED_TOMBSTONE;
    if (plan->spec->tombstones == TOMBSTONES_REJECT) {
        refusal_set(refusal, SQLSTATE_MISSING_VALUE,
                    "the message is %s; to accept those, set tombstones = \"delete\" or \"ignore\"",
                    what);
        return DECODED_REFUSED;
    }
    decoder->step->is_delete = true;
    return DECODED_EVENT;
}

static Decoded read_null(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    decoder->whole = (Field){0};
    Decoded decoded = decode_tombstone(decoder, "a tombstone (its value is null)", refusal);
    if (decoded != DECODED_EVENT)
        return decoded;
    for (size_t i = 0; i < plan->key_count; i++) {
        const Source *source = &plan->columns[i].sources[0];
        value_copy(&decoder->key_values[i], source->match.field ? &(Value){0} : &source->constant);
    }
    return complete_key(decoder, refusal) ? DECODED_EVENT : DECODED_REFUSED;
}

/* Messages of one shape have the same names, though not the same schemas. */
static bool assign_names(Decoder *decoder, Refusal *refusal)
{
    Field root = decoder->root;
    if (root.json && root.json == decoder->named && !root.schema)
        return true;
    bool is_assigned = names_assign(decoder->names, root, &decoder->by_name, refusal);
    decoder->named = is_assigned && !root.schema ? root.json : NULL;
    return is_assigned;
}

/* Finds the object whose fields feed columns, and what kind of event it is. */
static bool read_root(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    if (decoder->operation == OPERATION_TRUNCATE)
        return REFUSE(refusal, SQLSTATE_BAD_DATA,
                      "the source table was truncated; a truncate has no order among "
                      "partitions, so it is not applied");
    if (plan->format == FORMAT_DEBEZIUM && decoder->operation == OPERATION_NONE)
        return REFUSE(refusal, SQLSTATE_BAD_DATA,
                      "not a Debezium change event: \"op\" is not c, r, u or d; "
                      "for flattened events use format = \"json\"");
    decoder->root = *plan->root ? follow(decoder, plan->root) : decoder->whole;
    if (!yyjson_is_obj(decoder->root.json) && decoder->operation != OPERATION_DELETE)
        return REFUSE(refusal, SQLSTATE_BAD_DATA, "the event has no object at %s",
                      plan->spec->root ? plan->spec->root : "/after");
    if (!assign_names(decoder, refusal))
        return false;
    if (decoder->by_name.has_markers && plan->format == FORMAT_JSON) {
        decoder->operation = debezium_flattened_operation(decoder->by_name.markers);
        decoder->is_flattened = decoder->operation != OPERATION_NONE;
    }
    return true;
}

static Decoded read_event(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    if (plan->format == FORMAT_DEBEZIUM)
        decoder->operation = debezium_operation(yyjson_obj_get(decoder->whole.json, "op"));
    if (!matches(decoder, &plan->match) && !change_may_hide_match(decoder))
        return DECODED_UNMATCHED;
    if (!read_root(decoder, refusal))
        return DECODED_REFUSED;
    if (decoder->operation == OPERATION_DELETE) {
        Decoded decoded = change_read_delete(decoder, refusal);
        if (decoded != DECODED_EVENT)
            return decoded;
    }
    if (!decode_columns(decoder, refusal) || !complete_key(decoder, refusal))
        return DECODED_REFUSED;
    bool is_delete = decoder->step->is_delete;
    if ((is_delete || decoder->operation == OPERATION_UPDATE) && spec_mirrors_source(plan->spec) &&
        !decode_key_relation(decoder, refusal))
        return DECODED_REFUSED;
    if (!is_delete && !decoder->is_hollow)
        count_values(decoder);
    return DECODED_EVENT;
}

static Decoded read_json(Decoder *decoder, yyjson_val *value, Refusal *refusal)
{
    decoder->whole = envelope_unwrap(value);
    decoder->recent.obj = NULL;
    if (decoder->whole.json != value && yyjson_is_null(decoder->whole.json))
        return read_null(decoder, refusal);
    if (yyjson_is_obj(decoder->whole.json))
        return read_event(decoder, refusal);
    refusal_set(refusal, SQLSTATE_BAD_DATA, "the event is not a JSON object: %s",
                text_excerpt(decoder->message->value, decoder->message->value_length).text);
    return DECODED_REFUSED;
}

static Decoded read_message(Decoder *decoder, const Message *message, Refusal *refusal)
{
    if (!message->value)
        return read_null(decoder, refusal);
    size_t length = message->value_length;
    yyjson_val *value = shape_read(decoder->shape, message->value, length);
    if (value)
        return read_json(decoder, value, refusal);

    g_autoptr(yyjson_doc) document =
        json_parse(message->value, length, length <= POOLED_BYTES ? &decoder->pool : NULL, refusal);
    if (!document)
        return DECODED_REFUSED;
    shape_offer(decoder->shape, message->value, length);
    decoder->named = NULL; /* the shape's old model is gone, and its address may be used again */
    Decoded decoded = read_json(decoder, yyjson_doc_get_root(document), refusal);
    decoder->named = NULL; /* and so may this document's */
    return decoded;
}

Decoded decoder_decode_at(Decoder *decoder, size_t place, const Message *message, Event *event,
                          Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    decoder->message = message;
    decoder->operation = OPERATION_NONE;
    decoder->is_flattened = decoder->is_hollow = decoder->has_taken_up_key = false;
    decoder->step = decoder->places[place].step;
    step_begin_event(plan, decoder->step);
    Decoded decoded = read_message(decoder, message, refusal);
    if (decoder->has_taken_up_key)
        message_key_put_down(decoder->key);
    if (decoded == DECODED_REFUSED && g_str_equal(refusal->sqlstate, SQLSTATE_UNFIT))
        return DECODED_UNFIT;
    if (decoded != DECODED_EVENT)
        return decoded;
    step_end_event(plan, decoder->step);
    event->key = key_encode(plan, decoder->key_values, decoder->places[place].key_bytes);
    event->step = decoder->step;
    event->message = message;
    return DECODED_EVENT;
}
