/* Any bytes as a stored offset set: damaged, or else a set that survives being stored again. */
#include "lib/queue/offset_set.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(OffsetSet) set = offset_set_new();
    if (!offset_set_add_encoded(set, data, size) || size == 0)
        return 0;
    int64_t first = offset_set_first(set);
    int64_t last = offset_set_last(set);
    g_assert(first >= 0 && offset_set_contains(set, first) && offset_set_contains(set, last));
    g_assert(offset_set_next_missing(set, last) == last + 1);
    g_assert(!offset_set_contains(set, offset_set_next_missing(set, first)));

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    offset_set_encode(set, bytes);
    g_autoptr(OffsetSet) copy = offset_set_new();
    g_autoptr(OffsetSet) extra = offset_set_new();
    if (!offset_set_add_encoded(copy, bytes->data, bytes->len) ||
        !offset_set_add_encoded(extra, bytes->data, bytes->len))
        g_error("a set that was stored again is damaged");
    offset_set_subtract(extra, set);
    offset_set_subtract(set, copy);
    g_assert(offset_set_first(extra) == -1 && offset_set_first(set) == -1);
    return 0;
}
