#include "lib/queue/setback.h"

#define LONGEST_BACKOFF_US G_TIME_SPAN_SECOND
#define LONGEST_REST_US (5 * G_TIME_SPAN_MINUTE)

enum {
    MOST_DOUBLINGS = 16
};

bool setback_has_lasted(const Spec *spec, StoreResult setback, int64_t waited_us)
{
    switch (setback) {
    case STORE_BLOCKED:
    case STORE_SLOW:
    case STORE_UNREADY:
        return waited_us >= spec->retry.give_up_us;
    case STORE_UNMET:
    case STORE_VETOED:
        return waited_us >= spec_constraint_patience_us(spec);
    default:
        return setback == STORE_REFUSED;
    }
}

Refusal setback_obstacle(StoreResult setback)
{
    Refusal obstacle = {0};
    if (setback == STORE_SLOW)
        refusal_set(&obstacle, SQLSTATE_TIMED_OUT, "its write takes longer than database.timeout");
    else
        refusal_set(&obstacle, SQLSTATE_LOCK_NOT_AVAILABLE,
                    "another transaction holds the row, or a lock that its write needs");
    return obstacle;
}

/* A write that waits for its locks has already done so once by the time that it conflicts. */
bool retries_must_wait(const Retries *retries, const Spec *spec)
{
    int attempts = method_of(spec->strategy)->locks.calm == LOCK_BRIEFLY ? 1 : spec->retry.attempts;
    return retries->conflicts >= attempts;
}

int64_t retries_back_off(Retries *retries, const Spec *spec, GRand *jitter)
{
    int64_t first_us = spec->retry.backoff_us;
    double longest_us = (double)first_us * (1 << retries->rounds);
    longest_us = MIN(longest_us, (double)MAX(first_us, LONGEST_BACKOFF_US));
    retries->rounds = MIN(retries->rounds + 1, MOST_DOUBLINGS);
    return (int64_t)(longest_us * g_rand_double_range(jitter, 0.5, 1));
}

int64_t retries_note(Retries *retries, const Spec *spec, StoreResult setback, int64_t waited_us,
                     GRand *jitter)
{
    retries->setback = setback;
    if (setback != STORE_BLOCKED)
        retries->conflicts = 0;
    else if (!retries_must_wait(retries, spec))
        retries->conflicts++;

    /* A wait for the lock paces itself, but one that ends at once must not spin. */
    if (setback == STORE_BLOCKED && retries_must_wait(retries, spec))
        return MIN(spec->retry.backoff_us, LONGEST_BACKOFF_US);
    int64_t pause_us = retries_back_off(retries, spec, jitter);
    if (setback != STORE_SLOW)
        return pause_us;
    /* Each such attempt costs the server a whole timeout, so they become rare. */
    int64_t rest_us = MIN(MIN(waited_us, LONGEST_REST_US), spec->retry.give_up_us - waited_us);
    return MAX(pause_us, rest_us);
}
