/* Where a store's changes go. The store begins and ends each transaction, and adds to the sink's
 * statements those for the daemon's own tables. */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/write/store.h"

typedef struct SqlSink SqlSink;

/* Only `load` and `send_write` are required. */
typedef struct {
    size_t size; /* of a struct that starts with an SqlSink, and is otherwise zeroed */

    /* Binds the sink's own settings to the target, in a transaction. Adds their mistakes to
     * `problems`, and returns false only for an outage. */
    bool (*load)(Db *db, Target *target, GPtrArray *problems, GError **error);

    void (*init)(SqlSink *sink);
    void (*clear)(SqlSink *sink);

    /* Before the transaction begins. */
    bool (*prepare)(SqlSink *sink, const Transaction *transaction, GError **error);
    /* Queues what comes before the limit on waits for locks, and returns the mode for that. */
    LockMode (*begin)(SqlSink *sink, const Transaction *transaction);
    /* Returns whether it has queued anything. If so, `take_read` follows the sync. */
    bool (*send_read)(SqlSink *sink, Transaction *transaction);
    StoreResult (*take_read)(SqlSink *sink, Transaction *transaction);
    /* Queues the statements for the rows that are marked, or runs them. */
    StoreResult (*send_write)(SqlSink *sink, Transaction *transaction);
    /* Has the last word on the write's result, and may run more statements. */
    StoreResult (*judge_write)(SqlSink *sink, Transaction *transaction, StoreResult result);
    /* After the transaction. `committed` is NULL if it was rolled back. After a commit that
     * failed, only `clear` is called. */
    void (*end)(SqlSink *sink, const Transaction *committed);
} SqlSinkType;

struct SqlSink {
    const SqlSinkType *type;
    Db *db;
    const Target *target;
    const Plan *plan;
    bool only_reads;
};

extern const SqlSinkType rows_sink;
extern const SqlSinkType deltas_sink;
extern const SqlSinkType statement_sink;

static inline const SqlSinkType *sql_sink_of(const Method *method)
{
    static const SqlSinkType *const types[SINKS] = {
        [SINK_ROWS] = &rows_sink, [SINK_DELTAS] = &deltas_sink, [SINK_STATEMENT] = &statement_sink};
    return types[method->sink];
}

/* Inserts, foreign keys and triggers wait for locks whatever the read did, so every mode has a
 * limit. */
static inline int lock_wait_ms(LockMode lock)
{
    return (const int[]){
        [LOCK_NONE] = 5, [LOCK_BRIEFLY] = 20, [LOCK_SKIP] = 5, [LOCK_WAIT] = 250}[lock];
}
