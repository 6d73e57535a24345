/* A message's key: a JSON object, a bare value, or something that cannot be read. */
#pragma once

#include "lib/event/message.h"
#include "lib/event/names.h"

typedef struct MessageKey MessageKey;

/* `pool` is for parsing keys of up to SHAPE_MAX_BYTES. */
MessageKey *message_key_new(const Plan *plan, const yyjson_alc *pool);
void message_key_free(MessageKey *key);

/* Takes up a message's key, which the calls below are then about, until it is put down.
 * Refuses an object with two fields for one column. */
bool message_key_take_up(MessageKey *key, const Message *message, Refusal *refusal);
void message_key_put_down(MessageKey *key);

bool message_key_is_object(const MessageKey *key);

/* Whether it is an object with a member of exactly that name. */
bool message_key_has(const MessageKey *key, const char *name);

/* An object's member for a key column that `source` feeds, or the bare value for a key of one
 * column. `json` is NULL if there is none. */
Field message_key_find(MessageKey *key, size_t column, const Source *source);

/* How the table's key stands to that of a change stream's source, which the message key shows. */
typedef enum {
    KEYS_NOT_SHOWN,
    KEYS_SAME,
    KEYS_EXTENDED,  /* the table's has further columns, whose values may change */
    KEYS_UNRELATED, /* it lacks some of the source's, so several source rows may share a row */
} KeyRelation;

KeyRelation message_key_relation(MessageKey *key);

/* Tells the commonest case of KEYS_SAME, such as {"id":7}, without taking up the key. */
bool message_key_is_plainly_same(const MessageKey *key, const Message *message);

/* Whether a part of a message key is a structure that was written as text, such as Struct{id=7} or
 * MongoDB's {"$oid": ...}. A delete would miss its row in silence, so its test is stricter. */
bool message_key_is_encoded(yyjson_val *part, bool is_delete);
