#include "tests/simulation/random.h"
#include "tests/unit/unit.h"

enum {
    COUNT = 200
};

START_TEST(keeps_order_through_joining_and_dropping)
{
    Random random = {(uint64_t)_i};
    int64_t next_offsets[] = {0, 1000, INT64_C(1) << 62};
    int32_t partition = 0;
    Position expected[COUNT];
    Positions halves[2] = {0};
    int split = random_between(&random, 0, COUNT);
    for (int i = 0; i < COUNT; i++) {
        if (random_one_in(&random, 4))
            partition = random_between(&random, 0, 2);
        expected[i] = (Position){partition * 300, next_offsets[partition]};
        next_offsets[partition] += 1 << random_between(&random, 0, 30);
        positions_add(&halves[i >= split], expected[i]);
    }
    positions_add_all(&halves[0], &halves[1]);
    int next = random_between(&random, 0, COUNT);
    positions_drop_first(&halves[0], (uint64_t)next);

    for (PositionReader reader = {.positions = &halves[0]}; positions_next(&reader); next++)
        if (next >= COUNT || reader.current.partition != expected[next].partition ||
            reader.current.offset != expected[next].offset)
            ck_abort_msg("seed %d: position %d is wrong", _i, next);
    ck_assert_msg(next == COUNT, "seed %d", _i);
    positions_clear(&halves[0]);
    positions_clear(&halves[1]);
}
END_TEST

START_TEST(near_offsets_take_a_byte_each)
{
    Positions positions = {0};
    for (int64_t i = 0; i <= 1000; i++)
        positions_add(&positions, (Position){3, INT32_MAX + i * 100});
    ck_assert_uint_eq(positions.rest.length, 1000);
    positions_clear(&positions);
}
END_TEST

void add_positions_tests(TCase *tests)
{
    tcase_add_loop_test(tests, keeps_order_through_joining_and_dropping, 0, 100);
    tcase_add_test(tests, near_offsets_take_a_byte_each);
}
