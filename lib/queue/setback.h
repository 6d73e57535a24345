/* Why a write did not succeed, whose fault that is, and how long its events then wait.
 * A store only says which kind a failure is. All that follows from the kind is decided here. */
#pragma once

#include "lib/plan/spec.h"

typedef enum {
    STORE_OK,

    /* No event's fault. These never make a dead letter. */
    STORE_FAILED,    /* the connection, the server or the set-up: the writer must start afresh */
    STORE_STALLED,   /* a whole table is locked */
    STORE_OVERSIZED, /* the rows are too large to be read together */
    STORE_OBJECTED,  /* it names rows that it would refuse, or with none is worth asking again */

    /* In the way of one row, whichever of its events is written. */
    STORE_BLOCKED, /* a lock was not had in time, or a row changed or appeared since the read */
    STORE_SLOW,    /* the statement ran out of time */

    /* A refusal, of what some event made of the row. */
    STORE_UNREADY, /* the table has no place for it yet, such as a partition */
    STORE_UNMET,   /* it breaks a foreign key or a unique index, which others may yet mend */
    STORE_VETOED,  /* a trigger or an exclusion constraint objects, perhaps because of other rows */
    STORE_REFUSED, /* it is wrong in itself */
} StoreResult;

static inline bool setback_is_refusal(StoreResult setback)
{
    return setback >= STORE_UNREADY;
}

/* Whether it is a refusal that is worth waiting out. */
static inline bool setback_may_pass(StoreResult setback)
{
    return setback_is_refusal(setback) && setback != STORE_REFUSED;
}

/* Whether an event that has been failing for `waited_us` has waited long enough to become a dead
 * letter. */
bool setback_has_lasted(const Spec *spec, StoreResult setback, int64_t waited_us);

/* What keeps a row from being written, for STORE_BLOCKED or STORE_SLOW. */
Refusal setback_obstacle(StoreResult setback);

/* The two times that retries go by. The limits run on `uptime_us`, which stands still during
 * outages. */
typedef struct {
    int64_t now_us;
    int64_t uptime_us;
} Moment;

/* What a key or an event has been through since it was last written. It starts zeroed. */
typedef struct {
    StoreResult setback; /* the latest */
    int conflicts;       /* in a row */
    int rounds;          /* of backing off, for any reason */
    uint32_t lock_waits;
} Retries;

/* Returns a pause, which grows from call to call. */
int64_t retries_back_off(Retries *retries, const Spec *spec, GRand *jitter);

/* Notes a setback, and returns the pause before the next attempt. */
int64_t retries_note(Retries *retries, const Spec *spec, StoreResult setback, int64_t waited_us,
                     GRand *jitter);

/* Whether the next attempt should queue for the row's lock. */
bool retries_must_wait(const Retries *retries, const Spec *spec);
