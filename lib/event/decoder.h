/* From a message to the key it is for and the step it asks for. One thread at a time. */
#pragma once

#include "lib/event/field_counts.h"
#include "lib/event/key.h"
#include "lib/event/message.h"
#include "lib/event/names.h"
#include "lib/merge/step.h"

typedef struct Decoder Decoder;

typedef enum {
    DECODED_EVENT,
    DECODED_UNMATCHED,         /* `match` passes it over */
    DECODED_IGNORED_TOMBSTONE, /* as `tombstones` or `format` says */
    DECODED_REFUSED,           /* the event is at fault */
    DECODED_UNFIT,             /* the set-up is: the pipeline must wait until it is mended */
} Decoded;

/* A decoder holds this many events at once. Each place keeps the buffers of its largest. */
enum {
    DECODER_PLACES = 16
};

/* Borrowed from the decoder, until its place is used again. */
typedef struct {
    Key key;
    const Step *step;
    const Message *message;
} Event;

Decoder *decoder_new(const Plan *plan);
void decoder_free(Decoder *decoder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, decoder_free)

/* For a message that is refused or unfit, `refusal` names the field, its value and the cause. */
Decoded decoder_decode_at(Decoder *decoder, size_t place, const Message *message, Event *event,
                          Refusal *refusal);

/* Tells the listener what the events that were decoded since the last call have held. */
void decoder_take_counts(Decoder *decoder, CountListener listener);

static inline Decoded decoder_decode(Decoder *decoder, const Message *message, Event *event,
                                     Refusal *refusal)
{
    return decoder_decode_at(decoder, 0, message, event, refusal);
}
