#include "lib/event/key.h"

#include <string.h>

#define SIGN_BIT (UINT64_C(1) << 63)

static bool is_word(const Type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_BOOLEAN || type_is_time(type);
}

/* The buffer is used again and again, so it nearly always has room. */
static inline void append_fixed(GString *out, const void *bytes, size_t length)
{
    if (out->len + length >= out->allocated_len) {
        g_string_append_len(out, bytes, (gssize)length);
        return;
    }
    memcpy(out->str + out->len, bytes, length);
    out->len += length;
    out->str[out->len] = '\0';
}

static void encode(GString *out, const Type *type, const Value *value)
{
    if (is_word(type)) {
        uint64_t word = GUINT64_TO_BE((uint64_t)value->integer ^ SIGN_BIT);
        append_fixed(out, &word, sizeof word);
    } else if (type->kind == TYPE_UUID) {
        append_fixed(out, value->bytes, UUID_BYTES);
    } else {
        bool is_zero = value->kind == VALUE_REAL && value->real == 0; /* of either sign */
        type_format(out, type, is_zero ? &(Value){.kind = VALUE_REAL} : value);
    }
}

static bool ends_in_nul(const Type *type)
{
    return !is_word(type) && type->kind != TYPE_UUID;
}

/* Returns whether any spelling was lost. */
static bool encode_all(const Plan *plan, const Value *values, bool normalise, GString *out)
{
    bool has_spellings = false;
    for (size_t i = 0; i < plan->key_count; i++) {
        const Type *type = plan->columns[i].type;
        size_t start = out->len;
        encode(out, type, &values[i]);
        if (!ends_in_nul(type))
            continue;
        if (normalise && type_has_spellings(type)) {
            type_normalise(out, start, type);
            has_spellings = true;
        }
        g_string_append_c(out, '\0');
    }
    return has_spellings;
}

Key key_encode(const Plan *plan, const Value *values, GString *buffer)
{
    buffer->len = 0;
    bool has_spellings = encode_all(plan, values, true, buffer);
    size_t identity_length = buffer->len;
    if (has_spellings)
        encode_all(plan, values, false, buffer);
    return (Key){buffer->str, (uint32_t)buffer->len, (uint32_t)identity_length};
}

/* Returns the number of bytes read. */
static size_t decode(const char *at, const Type *type, Value *value)
{
    if (is_word(type)) {
        uint64_t word = 0;
        memcpy(&word, at, sizeof word);
        value_set_exact(value, (int64_t)(GUINT64_FROM_BE(word) ^ SIGN_BIT), 0);
        return sizeof word;
    }
    size_t length = ends_in_nul(type) ? strlen(at) : UUID_BYTES;
    if (type_is_number(type) || type->kind == TYPE_BYTEA) {
        yyjson_val text = json_borrow_string(at, length);
        g_auto(Refusal) refusal = {0};
        if (!convert(type, &(Conversion){0}, (Field){.json = &text}, value, &refusal))
            g_error("a key does not read back: %s", refusal.reason);
    } else {
        value_set_bytes(value, at, length);
    }
    return length + ends_in_nul(type);
}

void key_decode(const Plan *plan, const Key *key, Value *values)
{
    const char *at = key->bytes + (key->length > key->identity_length ? key->identity_length : 0);
    for (size_t i = 0; i < plan->key_count; i++)
        at += decode(at, plan->columns[i].type, &values[i]);
}

int key_compare(const Key *left, const Key *right)
{
    /* No identity is the start of another, so a common part always differs. */
    return memcmp(left->bytes, right->bytes, MIN(left->identity_length, right->identity_length));
}
