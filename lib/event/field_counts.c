#include "lib/event/field_counts.h"

#include "lib/text.h"

enum {
    LONGEST_COUNTED_NAME = 64
};

FieldCounts field_counts_new(const Plan *plan)
{
    FieldCounts counts = {plan, g_new0(uint64_t, plan->column_count),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_hash_table_insert(counts.ignored, g_strdup(OTHER_FIELDS), g_new0(uint64_t, 1));
    return counts;
}

void field_counts_clear(FieldCounts *counts)
{
    g_free(counts->fed);
    g_hash_table_unref(counts->ignored);
}

uint64_t *field_counts_find(FieldCounts *counts, const char *name, size_t length)
{
    g_autofree char *printable = text_printable(name, length, LONGEST_COUNTED_NAME);
    uint64_t *count = g_hash_table_lookup(counts->ignored, printable);
    if (count)
        return count;
    if (g_hash_table_size(counts->ignored) > MOST_COUNTED_FIELDS)
        return g_hash_table_lookup(counts->ignored, OTHER_FIELDS);
    count = g_new0(uint64_t, 1);
    g_hash_table_insert(counts->ignored, g_steal_pointer(&printable), count);
    return count;
}

void field_counts_take(FieldCounts *counts, CountListener listener)
{
    GHashTableIter fields;
    gpointer name = NULL;
    gpointer found = NULL;
    g_hash_table_iter_init(&fields, counts->ignored);
    while (g_hash_table_iter_next(&fields, &name, &found)) {
        uint64_t *count = found;
        if (*count)
            listener.ignored(listener.context, name, *count);
        *count = 0;
    }

    const Plan *plan = counts->plan;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        if (listener.fed && plan->columns[i].rule != RULE_TOUCH)
            listener.fed(listener.context, plan->columns[i].column->name, counts->fed[i]);
        counts->fed[i] = 0;
    }
}
