#include "lib/queue/holdup.h"

#include "lib/text.h"

#include <inttypes.h>

Holdup holdup_new(const Plan *plan, const Key *key, Position at, const char *cause,
                  int64_t since_us)
{
    g_autofree Value *values = g_new0(Value, plan->key_count);
    key_decode(plan, key, values);
    GString *text = g_string_new("key (");
    for (size_t i = 0; i < plan->key_count; i++) {
        g_autoptr(GString) value = g_string_new(NULL);
        type_format(value, plan->columns[i].type, &values[i]);
        g_string_append_printf(text, "%s%s = %s", i ? ", " : "", plan->columns[i].column->name,
                               text_excerpt(value->str, value->len).text);
    }
    value_clear_all(values, plan->key_count);

    g_string_append_c(text, ')');
    if (at.partition >= 0)
        g_string_append_printf(text, " at partition %d offset %" PRId64, at.partition, at.offset);
    g_string_append_printf(text, ": %s", cause);
    return (Holdup){g_string_free(text, false), since_us};
}

void holdup_clear(Holdup *holdup)
{
    g_clear_pointer(&holdup->text, g_free);
}
