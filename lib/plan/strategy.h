/* A strategy is a sink, where changes go, and a policy for locks. This is the one place that says
 * which. The sinks' work is in lib/merge/sink.h and, in SQL, daemon/postgres/sink.h. */
#pragma once

#include <stdbool.h>

typedef enum {
    STRATEGY_OPTIMISTIC,
    STRATEGY_PESSIMISTIC,
    STRATEGY_ADVISORY,
    STRATEGY_DELTA,
    STRATEGY_REFRESH,
} Strategy;

typedef enum {
    SINK_ROWS,      /* the table's rows */
    SINK_DELTAS,    /* records of their own, which a fold later applies to the rows */
    SINK_STATEMENT, /* the user's SQL, which is only told the keys */
    SINKS,
} SinkKind;

typedef enum {
    LOCK_NONE,    /* read without locks; the write checks that no row has changed */
    LOCK_BRIEFLY, /* lock in key order, waiting a moment for each */
    LOCK_SKIP,    /* lock what is free, and report the rest as held */
    LOCK_WAIT,    /* wait one time slice for the lock */
} LockMode;

typedef struct {
    LockMode calm;      /* for a first attempt */
    LockMode contended; /* for one soon after a conflict */
    bool locks_keys;    /* with advisory locks, also where there is no row */
} LockPolicy;

typedef struct {
    SinkKind sink;
    bool changes_rows; /* in the end. Otherwise the table only lends the key's columns */
    bool meets_rows;   /* in its own transactions, and so their defaults and constraints */
    LockPolicy locks;
} Method;

const Method *method_of(Strategy strategy);
