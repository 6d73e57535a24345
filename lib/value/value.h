/* One column's value, in 16 bytes. What it means depends on the column's Type.
 *
 * A zeroed Value is absent. A Value owns its buffer and keeps it for the next assignment, so
 * that merging into it does not allocate; value_clear() gives it back. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    VALUE_ABSENT, /* the event does not mention the column */
    VALUE_NULL,
    VALUE_EXACT, /* `integer` / 10^`scale`; also booleans, dates and times */
    VALUE_REAL,  /* floats, and numeric's NaN and infinities */
    VALUE_BIG,   /* like VALUE_EXACT, with the integer's digits in `bytes` */
    VALUE_BYTES, /* `length` bytes and a NUL */
} ValueKind;

typedef struct {
    uint8_t kind;
    uint8_t size_class; /* of the buffer; 0 for none */
    int16_t scale;
    uint32_t length;
    union {
        int64_t integer;
        double real;
        char *bytes;
    };
} Value;

/* The size of the buffer. Classes grow in quarter steps between powers of two. */
static inline size_t value_capacity(const Value *value)
{
    return value->size_class ? (size_t)(4 + value->size_class % 4) << (value->size_class / 4) : 0;
}

/* Neither absent nor NULL. */
static inline bool value_is_set(const Value *value)
{
    return value->kind > VALUE_NULL;
}

static inline void value_clear(Value *value)
{
    if (value->size_class)
        g_free(value->bytes);
    *value = (Value){0};
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Value, value_clear)

static inline void value_set_exact(Value *value, int64_t integer, int scale)
{
    value_clear(value);
    *value = (Value){.kind = VALUE_EXACT, .scale = (int16_t)scale, .integer = integer};
}

static inline void value_set_real(Value *value, double real)
{
    value_clear(value);
    *value = (Value){.kind = VALUE_REAL, .real = real};
}

/* `bytes` must not point into the value's own buffer. */
void value_set_bytes(Value *value, const void *bytes, size_t length);
void value_append_bytes(Value *value, const void *bytes, size_t length);

/* Makes room for `length` bytes in a VALUE_BYTES, keeping its content. */
void value_reserve(Value *value, size_t length);

void value_copy_with_buffers(Value *to, const Value *from);

static inline void value_copy(Value *to, const Value *from)
{
    if (to->size_class || from->size_class) {
        value_copy_with_buffers(to, from);
        return;
    }
    /* Member by member, as it was just written: one wide load would stall on those stores. */
    to->kind = from->kind;
    to->scale = from->scale;
    to->integer = from->integer;
}

void value_clear_all(Value *values, size_t count);
