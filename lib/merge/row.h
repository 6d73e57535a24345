/* A row as it was read, and what must be written once steps have been applied to it.
 * This is the one place where the merge rules meet stored values. */
#pragma once

#include "lib/event/key.h"
#include "lib/merge/step.h"
#include "lib/tally.h"

typedef enum {
    ROW_MISSING,
    ROW_FOUND,
    ROW_HELD, /* another transaction has its lock */
    /* It was not read, and is taken to exist. Its `writes` are then what the rules make of a row of
     * NULLs, and the store applies them to the real one by the same rules. */
    ROW_PRESUMED,
} RowState;

/* Which version of which row was read. The engine only carries it from the read to the write. */
typedef struct {
    uint64_t address;
    uint32_t transaction;
} RowStamp;

typedef struct {
    const Key *key;

    /* Set by the read. */
    RowState state;
    RowStamp stamp;
    Value *values;      /* per plan column: the key, and those whose rule reads; for `first`,
                           any value that is set stands for "not NULL" */
    Value version_read; /* unset for NULL */
    Value deleted_at;   /* the `order` value of the last remembered delete, or unset */

    /* Set by the sink. A row may be deleted and then inserted. */
    const Value **writes; /* per plan column; NULL leaves it as it is, or to its default */
    int64_t version;
    bool deletes;
    bool inserts;
    bool updates;
    bool is_due; /* its key is to be handed to a statement */
    bool remembers_delete;
} Row;

static inline bool row_is_written(const Row *row)
{
    return row->deletes || row->inserts || row->updates || row->is_due;
}

/* What a new row starts from, as the database works it out at the time of the write. */
typedef struct {
    Value *values; /* per plan column that has a default and a rule that reads, except `first` */
    Value version;
} Defaults;

/* Applies a step, which must outlive the row, or refuses and leaves the row as it was.
 * If the step holds several events, a refusal only means that they must be taken singly. */
bool row_apply(const Plan *plan, const Defaults *defaults, Row *row, const Step *step, Tally *tally,
               Refusal *refusal);

/* Whether it is to be updated, and would be whatever it held. */
bool row_changes_regardless(const Plan *plan, const Row *row);

/* Takes back all that was applied: nothing will be written. */
void row_abandon(Row *row);
