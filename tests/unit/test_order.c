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

static const Key *as_key(gconstpointer key)
{
    return key;
}

/* Each key is there twice, and the two must stay in their order. */
START_TEST(sorts_by_whole_keys_and_keeps_equal_ones_in_order)
{
    g_auto(GStrv) texts = g_strsplit(key_lists[_i], " ", -1);
    size_t count = g_strv_length(texts);
    g_autofree Key *keys = g_new(Key, 2 * count);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = count; i-- > 0;) {
        uint32_t length = (uint32_t)strlen(texts[i]) + 1;
        keys[2 * i] = keys[2 * i + 1] = (Key){texts[i], length, length};
        g_ptr_array_add(sorted, &keys[2 * i]);
        g_ptr_array_add(sorted, &keys[2 * i + 1]);
    }
    sort_by_key(sorted, as_key);
    for (size_t i = 0; i < 2 * count; i++)
        ck_assert_ptr_eq(sorted->pdata[i], &keys[i]);
}
END_TEST

void add_order_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, sorts_by_whole_keys_and_keeps_equal_ones_in_order, key_lists);
}
