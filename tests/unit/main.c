#include "tests/unit/unit.h"

static const struct {
    const char *name;
    void (*add_tests)(TCase *tests);
} areas[] = {
    {"number", add_number_tests},       {"calendar", add_calendar_tests},
    {"iso8601", add_iso8601_tests},     {"convert", add_convert_tests},
    {"connect", add_connect_tests},     {"key", add_key_tests},
    {"bounds", add_bounds_tests},       {"patch", add_patch_tests},
    {"union", add_union_tests},         {"plan", add_plan_tests},
    {"decoder", add_decoder_tests},     {"offset_set", add_offset_set_tests},
    {"positions", add_positions_tests}, {"queue", add_queue_tests},
    {"engine", add_engine_tests},       {"merging", add_merging_tests},
    {"shape", add_shape_tests},         {"key_index", add_key_index_tests},
    {"order", add_order_tests},         {"progress", add_progress_tests},
};

int main(void)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    SRunner *runner = srunner_create(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(areas); i++) {
        Suite *suite = suite_create(areas[i].name);
        TCase *tests = tcase_create(areas[i].name);
        areas[i].add_tests(tests);
        suite_add_tcase(suite, tests);
        srunner_add_suite(runner, suite);
    }
    /* A process per table row would mean a leak check per row. */
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    bool has_passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
