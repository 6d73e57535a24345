#include "lib/event/decoder.h"

#include "lib/event/envelope.h"
#include "lib/event/shape.h"
#include "lib/text.h"

#include <string.h>

enum {
    POOLED_BYTES = 16 << 10, /* longer messages are parsed on the heap */
    LONGEST_PLAIN_ID = 64,
};

struct Decoder {
    const Plan *plan;
    Names *names;
    Shape *shape;
    char *pool_memory;
    size_t pool_size;
    yyjson_alc pool;

    /* The message in hand. */
    Field whole;
    yyjson_obj_iter recent;
    Field *by_name;    /* one per plan column */
    Field *in_key;     /* likewise, of the message key */
    yyjson_val *named; /* the object that `by_name` is about, while that lasts */
    Value *key_values;
    Value key_text; /* the message key, with a NUL after it */
    Step *step;

    struct {
        Step *step;
        GString *key_bytes;
    } places[DECODER_PLACES];
};

Decoder *decoder_new(const Plan *plan, NameListener listener)
{
    Decoder *decoder = g_new0(Decoder, 1);
    decoder->plan = plan;
    decoder->names = names_new(plan, listener);
    decoder->shape = shape_new();
    /* Room for a value and a key. */
    decoder->pool_size = 2 * yyjson_read_max_memory_usage(POOLED_BYTES, YYJSON_READ_NUMBER_AS_RAW);
    decoder->pool_memory = g_malloc(decoder->pool_size);
    decoder->by_name = g_new0(Field, plan->column_count);
    decoder->in_key = g_new0(Field, plan->column_count);
    decoder->key_values = g_new0(Value, plan->key_count);
    for (size_t i = 0; i < DECODER_PLACES; i++) {
        decoder->places[i].step = step_new(plan);
        decoder->places[i].key_bytes = g_string_new(NULL);
    }
    yyjson_alc_pool_init(&decoder->pool, decoder->pool_memory, decoder->pool_size);
    return decoder;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    names_free(decoder->names);
    shape_free(decoder->shape);
    g_free(decoder->pool_memory);
    g_free(decoder->in_key);
    g_free(decoder->by_name);
    value_clear_all(decoder->key_values, decoder->plan->key_count);
    g_free(decoder->key_values);
    value_clear(&decoder->key_text);
    for (size_t i = 0; i < DECODER_PLACES; i++) {
        step_free(decoder->plan, decoder->places[i].step);
        g_string_free(decoder->places[i].key_bytes, true);
    }
    g_free(decoder);
}

static yyjson_doc *parse(Decoder *decoder, const char *text, size_t length, Refusal *refusal)
{
    return json_parse(text, length, length <= POOLED_BYTES ? &decoder->pool : NULL, refusal);
}

/* Puts the field and its value in front of a conversion's refusal. */
static bool blame(const char *name, yyjson_val *json, const Column *column, Refusal *refusal)
{
    g_autoptr(GString) value = g_string_new(NULL);
    json_append(value, json);
    return REFUSE(refusal, refusal->sqlstate, "field \"%s\" = %s for column \"%s\" (%s): %s", name,
                  text_excerpt(value->str, value->len).text, column->name, column->type->display,
                  refusal->reason);
}

/* What is left of a deleted row is in "before". */
static Field follow(Decoder *decoder, Pointer pointer)
{
    if (decoder->step->is_delete && pointer[0] && g_str_equal(pointer[0], "after"))
        return envelope_follow(envelope_member(decoder->whole, "before"), pointer + 1,
                               &decoder->recent);
    return envelope_follow(decoder->whole, pointer, &decoder->recent);
}

/* Leaves `out` absent if the event has nothing for the column. */
static bool feed(Decoder *decoder, size_t index, Value *out, bool *is_fed, Refusal *refusal)
{
    const PlanColumn *column = &decoder->plan->columns[index];
    const Source *source = column->sources;
    const Source *end = source + column->source_count;
    while (source < end && source->match.field && !envelope_matches(decoder->whole, &source->match))
        source++;

    out->kind = VALUE_ABSENT;
    if (source == end)
        return true;
    if (source->constant.kind != VALUE_ABSENT) {
        value_copy(out, &source->constant);
        *is_fed = true;
        return true;
    }
    Field field = source->from ? follow(decoder, source->from) : decoder->by_name[index];
    if (!field.json)
        return true;
    *is_fed = true;
    if (source->conversion.from_debezium && debezium_is_unavailable(field.json))
        return true;
    return convert(column->type, &source->conversion, field, out, refusal) ||
           blame(source->from ? source->from_text : names_spelling(field), field.json,
                 column->column, refusal);
}

/* The key of one column may be its bare value: 7, abc, or "abc" as JSON. */
static Field read_bare_key(const Decoder *decoder, Field parsed, yyjson_val *raw)
{
    bool is_text = decoder->plan->columns[0].type->kind == TYPE_TEXT;
    if (parsed.json && (yyjson_is_str(parsed.json) || parsed.schema || !is_text))
        return parsed;
    return (Field){.json = raw};
}

static bool refuse_keyless(const Message *message, const Column *column, Refusal *refusal)
{
    if (!message->key)
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                      "no value for key column \"%s\", and the message has no key", column->name);
    return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                  "no value for key column \"%s\", neither in the event nor in the message key %s; "
                  "a message key is a JSON object or, for a key of one column, the bare value",
                  column->name, text_excerpt(message->key, message->key_length).text);
}

/* The message key's part for a column, or nothing. */
static Field find_in_key(const Decoder *decoder, size_t index, Field parsed, yyjson_val *raw)
{
    const Source *source = &decoder->plan->columns[index].sources[0];
    if (!yyjson_is_obj(parsed.json))
        return decoder->plan->key_count == 1 ? read_bare_key(decoder, parsed, raw) : (Field){0};
    if (!source->from)
        return decoder->in_key[index];
    Field named = envelope_member(parsed, decoder->plan->columns[index].column->name);
    guint depth = g_strv_length(source->from);
    return named.json || !depth ? named : envelope_member(parsed, source->from[depth - 1]);
}

/* Takes the key columns that the value lacks from the message key. */
static bool complete_key(Decoder *decoder, const Message *message, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    size_t first = 0;
    while (first < plan->key_count && value_is_set(&decoder->key_values[first]))
        first++;
    if (first == plan->key_count)
        return true;
    if (!message->key_length || !g_utf8_validate_len(message->key, message->key_length, NULL))
        return refuse_keyless(message, plan->columns[first].column, refusal);

    value_set_bytes(&decoder->key_text, message->key, message->key_length);
    const char *text = decoder->key_text.bytes;
    yyjson_val raw = json_borrow_string(text, message->key_length);
    /* Most bare keys are not JSON, and are not worth an error message each. */
    bool may_be_json = strpbrk(text, "{\"") || plan->columns[first].sources[0].conversion.unit;
    g_autoptr(yyjson_doc) document =
        may_be_json ? parse(decoder, text, message->key_length, refusal) : NULL;
    Field parsed = envelope_unwrap(yyjson_doc_get_root(document));
    if (yyjson_is_obj(parsed.json) &&
        !names_assign(decoder->names, parsed, decoder->in_key, refusal))
        return false;

    for (size_t i = first; i < plan->key_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        if (value_is_set(&decoder->key_values[i]))
            continue;
        Field field = find_in_key(decoder, i, parsed, &raw);
        if (!field.json || yyjson_is_null(field.json))
            return refuse_keyless(message, column->column, refusal);
        if (!convert(column->type, &column->sources[0].conversion, field, &decoder->key_values[i],
                     refusal))
            return blame("message key", field.json, column->column, refusal);
    }
    return true;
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
    Value *id = &decoder->step->slots[plan->id_slot];
    size_t length = 0;
    const char *text = json_scalar(follow(decoder, plan->dedupe).json, &length);
    if (!text || length == 0)
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                      "no id at %s, where dedupe needs a string or a number",
                      plan->spec->dedupe_field);
    g_autofree char *digest =
        length > LONGEST_PLAIN_ID
            ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)length)
            : NULL;
    value_set_bytes(id, digest ? digest : text, digest ? strlen(digest) : length);
    return true;
}

static bool read_columns(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    Step *step = decoder->step;
    bool is_fed = false;
    for (size_t i = 0; i < plan->key_count; i++)
        if (!feed(decoder, i, &decoder->key_values[i], &is_fed, refusal))
            return false;

    is_fed = step->is_delete;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        if (column->rule == RULE_TOUCH || (step->is_delete && column != plan->order))
            continue;
        if (!feed(decoder, i, &step->slots[column->slot], &is_fed, refusal))
            return false;
    }
    if (plan->order && !value_is_set(&step->slots[plan->order->slot]))
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE, "no value for the order column \"%s\"%s",
                      plan->order->column->name,
                      step->is_delete ? "; a delete has one under REPLICA IDENTITY FULL" : "");
    if (plan->needs_a_field && !is_fed)
        return REFUSE(refusal, SQLSTATE_MISSING_VALUE,
                      "the event feeds no column: none of its fields matches one in merge, "
                      "such as \"%s\"",
                      plan->columns[plan->key_count].column->name);
    return (!plan->expect || step->is_delete || read_expected_version(decoder, refusal)) &&
           (!plan->dedupe || read_id(decoder, refusal));
}

/* Messages of one shape have the same names, though not the same schemas. */
static bool assign_names(Decoder *decoder, Field root, Refusal *refusal)
{
    if (root.json && root.json == decoder->named && !root.schema)
        return true;
    bool is_assigned = names_assign(decoder->names, root, decoder->by_name, refusal);
    decoder->named = is_assigned && !root.schema ? root.json : NULL;
    return is_assigned;
}

static bool read_value(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    Step *step = decoder->step;
    if (plan->format == FORMAT_DEBEZIUM &&
        !debezium_read_operation(decoder->whole, &step->is_delete, refusal))
        return false;
    Field root = plan->root ? follow(decoder, plan->root) : decoder->whole;
    if (!yyjson_is_obj(root.json) && !step->is_delete)
        return REFUSE(refusal, SQLSTATE_BAD_DATA, "the event has no object at %s",
                      plan->spec->root ? plan->spec->root : "/after");
    return assign_names(decoder, root, refusal) && read_columns(decoder, refusal);
}

static Decoded read_tombstone(Decoder *decoder, Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    if (plan->format == FORMAT_DEBEZIUM || plan->spec->tombstones == TOMBSTONES_IGNORE)
        return DECODED_IGNORED_TOMBSTONE;
    if (plan->spec->tombstones == TOMBSTONES_REJECT) {
        refusal_set(refusal, SQLSTATE_MISSING_VALUE,
                    "the message is a tombstone (its value is null); "
                    "to accept those, set tombstones = \"delete\" or \"ignore\"");
        return DECODED_REFUSED;
    }
    decoder->step->is_delete = true;
    for (size_t i = 0; i < plan->key_count; i++) {
        const Source *source = &plan->columns[i].sources[0];
        value_copy(&decoder->key_values[i], source->match.field ? &(Value){0} : &source->constant);
    }
    return DECODED_EVENT;
}

static Decoded read_json(Decoder *decoder, const Message *message, yyjson_val *value,
                         Refusal *refusal)
{
    decoder->whole = envelope_unwrap(value);
    decoder->recent.obj = NULL;
    if (decoder->whole.json != value && yyjson_is_null(decoder->whole.json))
        return read_tombstone(decoder, refusal);
    if (!yyjson_is_obj(decoder->whole.json)) {
        refusal_set(refusal, SQLSTATE_BAD_DATA, "the event is not a JSON object: %s",
                    text_excerpt(message->value, message->value_length).text);
        return DECODED_REFUSED;
    }
    if (!envelope_matches(decoder->whole, &decoder->plan->match))
        return DECODED_UNMATCHED;
    return read_value(decoder, refusal) ? DECODED_EVENT : DECODED_REFUSED;
}

static Decoded read_message(Decoder *decoder, const Message *message, Refusal *refusal)
{
    if (!message->value)
        return read_tombstone(decoder, refusal);
    yyjson_val *value = shape_read(decoder->shape, message->value, message->value_length);
    if (value)
        return read_json(decoder, message, value, refusal);

    g_autoptr(yyjson_doc) document = parse(decoder, message->value, message->value_length, refusal);
    if (!document)
        return DECODED_REFUSED;
    shape_offer(decoder->shape, message->value, message->value_length);
    Decoded decoded = read_json(decoder, message, yyjson_doc_get_root(document), refusal);
    decoder->named = NULL; /* the next document may lie at the same address */
    return decoded;
}

Decoded decoder_decode_at(Decoder *decoder, size_t place, const Message *message, Event *event,
                          Refusal *refusal)
{
    const Plan *plan = decoder->plan;
    decoder->step = decoder->places[place].step;
    step_begin_event(plan, decoder->step);
    Decoded decoded = read_message(decoder, message, refusal);
    if (decoded != DECODED_EVENT)
        return decoded;
    if (!complete_key(decoder, message, refusal))
        return DECODED_REFUSED;
    step_end_event(plan, decoder->step);
    event->key = key_encode(plan, decoder->key_values, decoder->places[place].key_bytes);
    event->step = decoder->step;
    event->message = message;
    return DECODED_EVENT;
}
