/* Each fault and each way of recovering leaves a mark, so that a run can prove it met them all. */
#pragma once

#define FOR_EACH_MARK(X)                                               \
    X(CRASH_BEFORE_READ, "crash before a read")                        \
    X(CRASH_BEFORE_WRITE, "crash between read and write")              \
    X(CRASH_BEFORE_CHECKPOINT, "crash between rows and checkpoints")   \
    X(CRASH_BEFORE_COMMIT, "crash before COMMIT")                      \
    X(CRASH_AFTER_COMMIT, "crash after COMMIT")                        \
    X(CRASH_IN_REPLAY, "crash while reading events again")             \
    X(CRASH_ANY_TIME, "crash at a random time")                        \
    X(COMMIT_OUTLIVED_OWNER, "COMMIT landed after its owner had died") \
    X(COMMIT_REPLY_LOST, "COMMIT reply lost")                          \
    X(REBALANCE, "partitions taken from a live owner")                 \
    X(CLAIM_WAITED, "claim waited for a transaction")                  \
    X(THAWED_IN_TRANSACTION, "frozen owner resumed its transaction")   \
    X(IDLE_TIMEOUT, "frozen owner's transaction timed out")            \
    X(FENCED, "former owner fenced")                                   \
    X(FAILOVER, "failover lost commits")                               \
    X(STOPPED_GRACEFULLY, "owner wrote its queue and left")            \
    X(PASSED_OVER_FINISHED, "new owner passed over a finished event")  \
    X(OFFSET_GAP, "gap in the offsets")                                \
    X(QUEUE_FULL, "reading paused for memory")                         \
    X(ROW_CHANGED, "row changed between read and write")               \
    X(WRITTEN_UNREAD, "row written without a read")                    \
    X(WRONGLY_PRESUMED, "wrong guess")                                 \
    X(ROW_SKIPPED, "held row skipped")                                 \
    X(WRITE_BLOCKED, "write met a lock")                               \
    X(LOCK_AWAITED, "lock had after waiting")                          \
    X(ID_RACE, "two transactions recorded one id")                     \
    X(PARENT_ARRIVED, "foreign key met after a retry")                 \
    X(TABLE_LOCKED, "write met a locked table")                        \
    X(OVERSIZED, "rows too large to read together")                    \
    X(OBJECTED, "store named the rows that it would refuse")           \
    X(TIE_BROKEN, "write broke a tie between rows")                    \
    X(KEPT_BEHIND_TIE, "event kept behind another row's")              \
    X(AWAITED_TURN, "refusal waited for earlier events")               \
    X(LOG_ORDER_KEPT, "tied rows ended as in log order")               \
    X(READ_AGAIN, "events read again")                                 \
    X(READ_AGAIN_IN_PART, "change read again in parts")                \
    X(FOLDED, "deltas folded")                                         \
    X(PAGE_LEFT, "fold went on after leaving a delta")                 \
    X(REFRESHED, "keys refreshed")                                     \
    X(GAVE_UP, "dead letter: given up")                                \
    X(TOO_SLOW, "dead letter: too slow")                               \
    X(UNPLACED, "dead letter: no partition")                           \
    X(UNTIED, "dead letter: tie between rows")                         \
    X(FORBIDDEN, "dead letter: refused by the database")               \
    X(ORPHAN, "dead letter: foreign key")                              \
    /* These follow the order of Verdict. */                           \
    X(APPLIED, "applied")                                              \
    X(NO_ROW_IGNORED, "skipped: missing row")                          \
    X(DUPLICATE, "skipped: duplicate")                                 \
    X(BEFORE_DELETE, "skipped: before a delete")                       \
    X(MALFORMED, "dead letter: malformed")                             \
    X(NO_ROW_REJECTED, "dead letter: missing row")                     \
    X(WRONG_VERSION, "dead letter: wrong version")                     \
    X(OVERFLOW, "dead letter: overflow")                               \
    X(BELOW_ZERO, "dead letter: bounds")

typedef enum {
#define AS_CONSTANT(name, text) MARK_##name,
    FOR_EACH_MARK(AS_CONSTANT)
#undef AS_CONSTANT
    MARKS,
} Mark;

void mark(Mark reached);
