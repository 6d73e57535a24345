#include "lib/queue/offset_set.h"
#include "tests/simulation/random.h"
#include "tests/unit/unit.h"

enum {
    SPAN = 5 * 4096
};

static void add_run(OffsetSet *set, int64_t first, int64_t count, int64_t stride)
{
    for (int64_t i = 0; i < count; i++)
        offset_set_add(set, first + i * stride);
}

static OffsetSet *stored_and_read_back(const OffsetSet *set)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    offset_set_encode(set, bytes);
    OffsetSet *copy = offset_set_new();
    ck_assert(offset_set_add_encoded(copy, bytes->data, bytes->len));
    return copy;
}

static void assert_members(const OffsetSet *set, const bool *members, int seed)
{
    int64_t first = -1;
    int64_t last = -1;
    for (int64_t offset = SPAN - 1, missing = SPAN; offset >= 0; offset--) {
        missing = members[offset] ? missing : offset;
        first = members[offset] ? offset : first;
        last = MAX(last, first);
        if (offset_set_contains(set, offset) != members[offset] ||
            (offset % 61 == 0 && offset_set_next_missing(set, offset) != missing))
            ck_abort_msg("seed %d: wrong at offset %d", seed, (int)offset);
    }
    ck_assert_msg(offset_set_first(set) == first && offset_set_last(set) == last, "seed %d", seed);
}

START_TEST(behaves_as_an_array_of_flags)
{
    Random random = {(uint64_t)_i};
    g_autofree bool *members = g_new0(bool, SPAN);
    OffsetSet *set = offset_set_new();
    for (int round = 0; round < 8; round++) {
        int first = random_between(&random, 0, SPAN - 1);
        int stride = random_one_in(&random, 2) ? 1 : random_between(&random, 2, 40);
        int count = random_between(&random, 0, (SPAN - first) / stride);
        bool adds = !random_one_in(&random, 3);
        g_autoptr(OffsetSet) run = offset_set_new();
        add_run(adds ? set : run, first, count, stride);
        for (int i = 0; i < count; i++)
            members[first + i * stride] = adds;

        g_autoptr(OffsetSet) stored_run = stored_and_read_back(run);
        offset_set_subtract(set, stored_run);
        assert_members(set, members, _i);
        g_autoptr(OffsetSet) original = set;
        set = stored_and_read_back(original);
    }
    assert_members(set, members, _i);
    offset_set_free(set);
}
END_TEST

/* Databases hold this form. If this test has to change, so does the format's version. */
START_TEST(stored_form_is_frozen)
{
    static const uint8_t runs[] = {
        0,    2,    1,    3,    0xc4, 1, 1, /* 1 to 3, and 200 */
        2,    1,    0,    0x80, 0x20,       /* all of page 2 */
        0xfe, 0xff, 0xff, 0x7f, 0,          /* page 2^28, as a bitmap */
    };
    g_autoptr(GByteArray) frozen = g_byte_array_append(g_byte_array_new(), runs, sizeof runs);
    for (int i = 0; i < 512; i++)
        g_byte_array_append(frozen, &(uint8_t){0x11}, 1);

    g_autoptr(OffsetSet) set = offset_set_new();
    add_run(set, 1, 3, 1);
    add_run(set, 200, 1, 1);
    add_run(set, 8192, 4096, 1);
    add_run(set, INT64_C(1) << 40, 1024, 4);
    g_autoptr(OffsetSet) decoded = offset_set_new();
    ck_assert(offset_set_add_encoded(decoded, frozen->data, frozen->len));

    const OffsetSet *const both[] = {set, decoded};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        offset_set_encode(both[i], bytes);
        ck_assert_uint_eq(bytes->len, frozen->len);
        ck_assert_mem_eq(bytes->data, frozen->data, frozen->len);
    }
}
END_TEST

static const struct {
    size_t length;
    uint8_t bytes[16];
} damaged[] = {
    {1, {0}},                      /* no count of runs */
    {3, {0, 1, 5}},                /* a run with no length */
    {4, {0, 1, 5, 0}},             /* an empty run */
    {5, {0, 1, 1, 0x80, 0x20}},    /* a run past its page */
    {3, {0, 0, 0xff}},             /* a short bitmap */
    {8, {3, 1, 0, 1, 0, 1, 5, 1}}, /* one page twice */
    {12, {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 1, 0, 1}}, /* past any offset */
};

START_TEST(refuses_damage)
{
    g_autoptr(OffsetSet) set = offset_set_new();
    ck_assert(!offset_set_add_encoded(set, damaged[_i].bytes, damaged[_i].length));
}
END_TEST

void add_offset_set_tests(TCase *tests)
{
    tcase_add_loop_test(tests, behaves_as_an_array_of_flags, 0, 40);
    tcase_add_test(tests, stored_form_is_frozen);
    ADD_TABLE_TEST(tests, refuses_damage, damaged);
}
