#include "daemon/pulse.h"

#include <pthread.h>
#include <stdatomic.h>

#define STUCK_AFTER_US (10 * G_TIME_SPAN_SECOND)
/* If nobody has looked for longer, the whole process was frozen, which is no thread's fault. */
#define LONGEST_LOOK_US G_TIME_SPAN_SECOND

typedef struct {
    const char *name;
    atomic_bool has_beaten; /* since the last look */
    atomic_bool is_paused;
    int64_t silence_us;
} Pulse;

static _Thread_local Pulse own;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static GSList *watched; /* of Pulse */
static int64_t last_look_us;

void pulse_begin(const char *name)
{
    own.name = name;
    pthread_mutex_lock(&mutex);
    watched = g_slist_prepend(watched, &own);
    pthread_mutex_unlock(&mutex);
}

void pulse_end(void)
{
    pthread_mutex_lock(&mutex);
    watched = g_slist_remove(watched, &own);
    pthread_mutex_unlock(&mutex);
}

void pulse_beat(void)
{
    atomic_store_explicit(&own.has_beaten, true, memory_order_relaxed);
}

void pulse_pause(void)
{
    own.is_paused = true;
}

void pulse_resume(void)
{
    pulse_beat();
    own.is_paused = false;
}

const char *pulse_find_stuck(void)
{
    const char *stuck = NULL;
    pthread_mutex_lock(&mutex);
    int64_t now_us = g_get_monotonic_time();
    int64_t observed_us = MIN(now_us - last_look_us, LONGEST_LOOK_US);
    last_look_us = now_us;
    for (const GSList *link = watched; link; link = link->next) {
        Pulse *pulse = link->data;
        bool is_alive = atomic_exchange(&pulse->has_beaten, false) || pulse->is_paused;
        pulse->silence_us = is_alive ? 0 : pulse->silence_us + observed_us;
        if (pulse->silence_us >= STUCK_AFTER_US)
            stuck = pulse->name;
    }
    pthread_mutex_unlock(&mutex);
    return stuck;
}
