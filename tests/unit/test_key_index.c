#include "lib/queue/key_index.h"
#include "tests/simulation/random.h"
#include "tests/unit/unit.h"

enum {
    KEYS = 5000,
    ROUNDS = 300000,
};

/* Few hashes, all near the end of the table, make long runs that wrap around it. */
static uint32_t hash_of(const KeyIndex *index, const Key *key, int number, bool collides)
{
    return collides ? UINT32_MAX - (uint32_t)number % 64 : key_index_hash(index, key);
}

START_TEST(holds_exactly_what_was_added_and_not_removed)
{
    static int numbers[KEYS];
    static Key copies[KEYS][2];
    Key *held[KEYS] = {0};
    bool collides = _i;
    KeyIndex index;
    key_index_init(&index);
    Random random = {0};
    size_t count = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int i = random_between(&random, 0, (collides ? KEYS / 20 : KEYS) - 1);
        numbers[i] = i;
        Key key = copies[i][0] = copies[i][1] = (Key){(char *)&numbers[i], sizeof i, sizeof i};
        uint32_t hash = hash_of(&index, &key, i, collides);
        if (key_index_find(&index, &key, hash) != held[i] || index.count != count)
            ck_abort_msg("round %d: wrong about key %d", round, i);

        Key *next = held[i] && random_one_in(&random, 2) ? NULL : &copies[i][held[i] == copies[i]];
        if (held[i])
            key_index_replace(&index, held[i], hash, next);
        else
            key_index_add(&index, next, hash);
        count = count + (next != NULL) - (held[i] != NULL);
        held[i] = next;
    }
    key_index_clear(&index);
}
END_TEST

void add_key_index_tests(TCase *tests)
{
    tcase_add_loop_test(tests, holds_exactly_what_was_added_and_not_removed, 0, 2);
}
