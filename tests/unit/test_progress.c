#include "lib/queue/progress.h"
#include "tests/unit/unit.h"

static const Message witness = {
    .leader_epoch = 4, .offset = 20, .timestamp_ms = 1000, .key_length = 1, .value_length = 9};

/* As the next owner finds it, after the witness was read and two markers were passed. */
static Progress *resume(bool expects_witness)
{
    Progress *first = progress_new(&(Checkpoint){0, 0, -1, -1}, offset_set_new());
    progress_read(first, &witness);
    Checkpoint checkpoint = first->stored;
    progress_free(first);
    checkpoint.base = 23;
    checkpoint.expects_witness = expects_witness;
    return progress_new(&checkpoint, offset_set_new());
}

/* Each message is partition, epoch, offset, timestamp, key, its length, value and its length. */
static const struct {
    Message first_read;
    bool expects_witness;
    RecordAge age;
} readings[] = {
    {{0, 4, 20, 1000, NULL, 1, NULL, 9}, true, RECORD_FINISHED},
    {{0, 4, 20, 1001, NULL, 1, NULL, 9}, false, RECORD_REWRITTEN},
    {{0, 4, 20, 1000, NULL, 2, NULL, 9}, false, RECORD_REWRITTEN},
    {{0, 4, 20, 1000, NULL, 1, NULL, 8}, false, RECORD_REWRITTEN},
    {{0, 5, 19}, false, RECORD_REWRITTEN},
    {{0, 4, 19}, true, RECORD_FINISHED},
    {{0, 5, 22}, false, RECORD_REWRITTEN},
    {{0, 5, 23}, true, RECORD_REWRITTEN},
    {{0, 5, 23}, false, RECORD_NEW},
};

START_TEST(the_first_record_tells_whether_the_log_is_the_same)
{
    Progress *progress = resume(readings[_i].expects_witness);
    ck_assert_int_eq(progress_read(progress, &readings[_i].first_read), readings[_i].age);
    progress_free(progress);
}
END_TEST

START_TEST(the_end_may_pass_an_expected_witness_only_once_that_is_seen)
{
    Progress *progress = resume(true);
    ck_assert(progress_reach(progress, 20));
    ck_assert(!progress_reach(progress, 21));
    progress_read(progress, &witness);
    ck_assert(progress_reach(progress, 30));
    ck_assert_int_eq(progress_read(progress, &(Message){.offset = 30}), RECORD_NEW);
    progress_free(progress);
}
END_TEST

START_TEST(an_unknown_mark_is_learned_and_never_changes_its_form)
{
    Progress *progress = progress_new(&(Checkpoint){0, 21, 20, 4}, offset_set_new());
    ck_assert_int_eq(progress_read(progress, &witness), RECORD_FINISHED);
    ck_assert_uint_eq(progress->stored.witness_mark, 0xfa002013);
    progress_free(progress);
}
END_TEST

void add_progress_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, the_first_record_tells_whether_the_log_is_the_same, readings);
    tcase_add_test(tests, the_end_may_pass_an_expected_witness_only_once_that_is_seen);
    tcase_add_test(tests, an_unknown_mark_is_learned_and_never_changes_its_form);
}
