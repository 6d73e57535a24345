#include "lib/plan/strategy.h"

#define TO_ROWS SINK_ROWS, .changes_rows = true, .meets_rows = true

const Method *method_of(Strategy strategy)
{
    static const Method methods[] = {
        [STRATEGY_OPTIMISTIC] = {TO_ROWS, .locks = {LOCK_NONE, LOCK_SKIP}},
        [STRATEGY_PESSIMISTIC] = {TO_ROWS, .locks = {LOCK_BRIEFLY, LOCK_BRIEFLY}},
        [STRATEGY_ADVISORY] = {TO_ROWS, .locks = {LOCK_SKIP, LOCK_SKIP, .locks_keys = true}},
        [STRATEGY_DELTA] = {SINK_DELTAS, .changes_rows = true, .locks = {LOCK_SKIP, LOCK_SKIP}},
        [STRATEGY_REFRESH] = {SINK_STATEMENT, .locks = {LOCK_SKIP, LOCK_SKIP}},
    };
    return &methods[strategy];
}
