#include "lib/value/value.h"

#include <string.h>

enum {
    SMALLEST_SIZE_CLASS = 8 /* 16 bytes */
};

void value_reserve(Value *value, size_t length)
{
    if (length < value_capacity(value))
        return;
    g_assert(length < UINT32_MAX);
    char *buffer = value->size_class ? value->bytes : NULL;
    value->size_class = (uint8_t)MAX(SMALLEST_SIZE_CLASS, 4 * ((int)g_bit_storage(length) - 3));
    while (value_capacity(value) <= length)
        value->size_class++;
    value->bytes = g_realloc(buffer, value_capacity(value));
}

void value_append_bytes(Value *value, const void *bytes, size_t length)
{
    value_reserve(value, value->length + length);
    if (length)
        memcpy(value->bytes + value->length, bytes, length);
    value->length += (uint32_t)length;
    value->bytes[value->length] = '\0';
}

void value_set_bytes(Value *value, const void *bytes, size_t length)
{
    value->kind = VALUE_BYTES;
    value->length = 0;
    value_append_bytes(value, bytes, length);
}

void value_copy_with_buffers(Value *to, const Value *from)
{
    if (from->kind >= VALUE_BIG) {
        value_set_bytes(to, from->bytes, from->length);
        to->scale = from->scale;
    } else if (value_is_set(from)) {
        value_clear(to);
        *to = *from;
    }
    to->kind = from->kind;
}

void value_clear_all(Value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        value_clear(&values[i]);
}
