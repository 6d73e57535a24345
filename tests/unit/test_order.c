#include "lib/write/order.h"
#include "tests/unit/unit.h"

/* Each list is in order. */
static const char *const key_lists[] = {
    "a",
    "a ab b",
    "customer-1 customer-10 customer-2 customer-\xc5\xbc",
    "0123456789abcdef-1 0123456789abcdef-2 1123456789abcdef-1",
    "same-start-123456789a same-start-123456789b same-start-2",
};

static bool has_events(const Plan *plan G_GNUC_UNUSED, Item *item)
{
    return item->events > 0;
}

START_TEST(sorts_the_chosen_by_their_whole_keys)
{
    g_auto(GStrv) texts = g_strsplit(key_lists[_i], " ", -1);
    guint count = g_strv_length(texts);
    g_autofree Key *keys = g_new(Key, count);
    g_autoptr(Batch) batch = batch_new(NULL);
    for (guint i = count; i-- > 0;) {
        uint32_t length = (uint32_t)strlen(texts[i]) + 1;
        keys[i] = (Key){texts[i], length, length};
        const Item chosen_and_not[] = {{.key = &keys[i], .events = 1}, {.key = &keys[i]}};
        g_array_append_vals(batch->items, chosen_and_not, 2);
    }
    g_array_append_vals(batch->items, &(Item){.events = 1}, 1);

    g_autoptr(GPtrArray) sorted = items_in_key_order(batch, has_events);
    ck_assert_uint_eq(sorted->len, count + 1);
    for (guint i = 0; i <= count; i++)
        ck_assert_ptr_eq(((Item *)sorted->pdata[i])->key, i ? &keys[i - 1] : NULL);
}
END_TEST

void add_order_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, sorts_the_chosen_by_their_whole_keys, key_lists);
}
