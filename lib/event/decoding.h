/* The decoder's state and steps, for its own files. */
#pragma once

#include "lib/event/decoder.h"
#include "lib/event/envelope.h"
#include "lib/event/message_key.h"
#include "lib/event/shape.h"

struct Decoder {
    const Plan *plan;
    FieldCounts counts;
    Names *names;
    Shape *shape;
    char *pool_memory;
    yyjson_alc pool;

    /* The message in hand. */
    const Message *message;
    Field whole; /* `json` is NULL for a tombstone */
    Field root;
    yyjson_obj_iter recent;
    Assignment by_name;
    yyjson_val *named; /* the object that `by_name` is about, while that lasts */
    Operation operation;
    bool is_flattened;
    bool is_hollow; /* a delete that is read as an event, and holds only the source's key */
    MessageKey *key;
    bool has_taken_up_key;
    Value *key_values;
    Step *step;

    struct {
        Step *step;
        GString *key_bytes;
    } places[DECODER_PLACES];
};

/* What is left of a deleted row is in "before". */
static inline Field follow_in(const Decoder *decoder, Field whole, Pointer pointer,
                              yyjson_obj_iter *recent)
{
    if (decoder->operation == OPERATION_DELETE && !decoder->is_flattened && pointer[0] &&
        g_str_equal(pointer[0], "after"))
        return envelope_follow(envelope_member(whole, "before"), pointer + 1, recent);
    return envelope_follow(whole, pointer, recent);
}

static inline Field follow(Decoder *decoder, Pointer pointer)
{
    return follow_in(decoder, decoder->whole, pointer, &decoder->recent);
}

static inline bool matches(const Decoder *decoder, const Match *match)
{
    if (!match->field)
        return true;
    Field plain = {.json = decoder->whole.json};
    return envelope_is_one_of(follow_in(decoder, plain, match->field, &(yyjson_obj_iter){0}).json,
                              match->values);
}

/* The first of a column's sources that matches the event, or NULL. */
static inline const Source *pick_source(const Decoder *decoder, const PlanColumn *column)
{
    for (size_t i = 0; i < column->source_count; i++)
        if (matches(decoder, &column->sources[i].match))
            return &column->sources[i];
    return NULL;
}

/* The event's field for a plan column. `json` is NULL if it has none. */
static inline Field find_field(Decoder *decoder, size_t column, const Source *source)
{
    return source->from ? follow(decoder, source->from) : decoder->by_name.fields[column];
}

/* decode_columns.c: fills the step, and the key's values as far as the event has them. */
bool decode_columns(Decoder *decoder, Refusal *refusal);

/* Converts a field for a column. A refusal calls the field `name`. */
bool decode_field(const Decoder *decoder, const Source *source, const char *name, Field field,
                  const Column *column, Value *out, Refusal *refusal);

/* decode_key.c: makes `decoder->key` that of the message in hand. */
bool decode_message_key(Decoder *decoder, Refusal *refusal);

/* Takes a key column that the event lacks from the message key. */
bool decode_key_column(Decoder *decoder, size_t index, Refusal *refusal);

/* Keeps an update or a delete from the wrong row, where the table's key is not the source's. */
bool decode_key_relation(Decoder *decoder, Refusal *refusal);

/* decode_change.c: whether a delete that fails the pipeline's `match` may only lack its field. */
bool change_may_hide_match(Decoder *decoder);

/* Decides what a change event's delete does. Returns DECODED_EVENT to go on reading it. */
Decoded change_read_delete(Decoder *decoder, Refusal *refusal);

/* Whether a hollow delete has no true value for the root object's field of that name. */
bool change_left_out(const Decoder *decoder, const char *name);

/* Marks the step of a snapshot's row, where `order` is a position in the source's log. */
bool change_read_position(Decoder *decoder, Refusal *refusal);

/* Whether the event is a snapshot's row, and the pointer leads to what all those rows share. */
bool change_is_shared_by_snapshot(const Decoder *decoder, Pointer pointer, Field field);

/* decoder.c: does what `tombstones` says. `what` is the message, in words. */
Decoded decode_tombstone(Decoder *decoder, const char *what, Refusal *refusal);
