/* Each area's file adds its tests to a suite of that name. CK_RUN_SUITE picks one. */
#pragma once

#include "tests/unit/fixture.h"

#include <check.h>

/* Runs `test` once for each row of `table`, whose index is `_i`. */
#define ADD_TABLE_TEST(tests, test, table) \
    tcase_add_loop_test(tests, test, 0, (int)G_N_ELEMENTS(table))

/* Converts JSON written as for fixture_json(). `expected` is the text for PostgreSQL, "NULL", or
 * "!" and the SQLSTATE of a refusal. */
void assert_converts(const char *type, const Conversion *how, const char *json, const char *schema,
                     const char *expected);

void add_number_tests(TCase *tests);
void add_calendar_tests(TCase *tests);
void add_iso8601_tests(TCase *tests);
void add_convert_tests(TCase *tests);
void add_connect_tests(TCase *tests);
void add_key_tests(TCase *tests);
void add_bounds_tests(TCase *tests);
void add_patch_tests(TCase *tests);
void add_union_tests(TCase *tests);
void add_plan_tests(TCase *tests);
void add_shape_tests(TCase *tests);
void add_decoder_tests(TCase *tests);
void add_key_index_tests(TCase *tests);
void add_offset_set_tests(TCase *tests);
void add_positions_tests(TCase *tests);
void add_progress_tests(TCase *tests);
void add_queue_tests(TCase *tests);
void add_order_tests(TCase *tests);
void add_engine_tests(TCase *tests);
void add_merging_tests(TCase *tests);
