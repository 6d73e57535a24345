#include "lib/refusal.h"

#include "lib/text.h"

#include <string.h>

enum {
    LONGEST_REASON = 1000
};

void refusal_set(Refusal *refusal, const char *sqlstate, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    GString *reason = g_string_new(NULL);
    text_append_printable(reason, raw, strlen(raw), LONGEST_REASON);
    memmove(refusal->sqlstate, sqlstate, sizeof refusal->sqlstate);
    g_free(refusal->reason);
    refusal->reason = g_string_free(reason, false);
}

void refusal_copy(Refusal *to, const Refusal *from)
{
    refusal_clear(to);
    *to = *from;
    to->reason = g_strdup(from->reason);
}

void refusal_clear(Refusal *refusal)
{
    g_clear_pointer(&refusal->reason, g_free);
}
