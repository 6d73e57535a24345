#include "template.h"

#include <inttypes.h>
#include <string.h>

typedef enum {
    SLOT_KEY,
    SLOT_AMOUNT,
    SLOT_SEQUENCE,
    SLOT_UUID,
    SLOT_NOW,
    SLOT_NONE,
} Slot;

static const char *const slot_names[SLOT_NONE] = {
    [SLOT_KEY] = "$key",   [SLOT_AMOUNT] = "$amount", [SLOT_SEQUENCE] = "$sequence",
    [SLOT_UUID] = "$uuid", [SLOT_NOW] = "$now",
};

/* Literal text, and the placeholder that follows it. */
typedef struct {
    const char *text;
    gssize length;
    Slot slot;
} Piece;

struct Template {
    GArray *pieces;
    GString *filled;
};

static Slot slot_at(const char *text)
{
    Slot slot = SLOT_KEY;
    while (slot < SLOT_NONE && !g_str_has_prefix(text, slot_names[slot]))
        slot++;
    return slot;
}

Template *template_new(const char *text)
{
    Template *template = g_new(Template, 1);
    template->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    template->filled = g_string_new(NULL);
    while (*text) {
        const char *end = text;
        while (*end && slot_at(end) == SLOT_NONE)
            end++;
        Piece piece = {text, end - text, slot_at(end)};
        g_array_append_val(template->pieces, piece);
        text = piece.slot == SLOT_NONE ? end : end + strlen(slot_names[piece.slot]);
    }
    return template;
}

void template_free(Template *template)
{
    g_array_unref(template->pieces);
    g_string_free(template->filled, TRUE);
    g_free(template);
}

/* printf would halve the feed's speed. */
static void append_number(GString *text, int64_t number)
{
    char digits[sizeof "9223372036854775807"];
    char *end = digits + sizeof digits;
    char *start = end;
    do {
        *--start = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    g_string_append_len(text, start, end - start);
}

static void append_slot(GString *text, Slot slot, const StreamEvent *event)
{
    switch (slot) {
    case SLOT_KEY:
        append_number(text, event->key);
        break;
    case SLOT_AMOUNT:
        append_number(text, event->amount);
        break;
    case SLOT_SEQUENCE:
        append_number(text, event->sequence);
        break;
    case SLOT_UUID:
        /* The first group is a hash, so that the keys scatter over an index as real uuids do. */
        g_string_append_printf(text, "%08" PRIx32 "-0000-4000-8000-%012" PRId64,
                               (uint32_t)event->key * UINT32_C(2654435761), event->key);
        break;
    case SLOT_NOW:
        append_number(text, g_get_real_time());
        break;
    case SLOT_NONE:
        break;
    }
}

const GString *template_fill(Template *template, const StreamEvent *event)
{
    g_string_truncate(template->filled, 0);
    for (guint i = 0; i < template->pieces->len; i++) {
        const Piece *piece = &g_array_index(template->pieces, Piece, i);
        g_string_append_len(template->filled, piece->text, piece->length);
        append_slot(template->filled, piece->slot, event);
    }
    return template->filled;
}
