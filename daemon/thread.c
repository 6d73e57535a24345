#include "daemon/thread.h"

#include "daemon/pulse.h"

struct Thread {
    pthread_t id;
    const char *name;
    void (*run)(void *);
    void *argument;
};

struct Periodic {
    Thread *thread;
    PeriodicStep step;
    void *context;
    const Bell *stop;
};

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

/* Whoever has the turn is watched, so those who wait for it need not be. */
static void take_turn_to_start(void)
{
    pulse_pause();
    pthread_mutex_lock(&starting);
    pulse_resume();
}

static bool fail_to_start(int failure, GError **error)
{
    return FAIL(error, FAULT_OUTAGE, "cannot start another thread: %s", g_strerror(failure));
}

static void *run_watched(void *argument)
{
    const Thread *thread = argument;
    pthread_setname_np(pthread_self(), thread->name);
    pulse_begin(thread->name);
    thread->run(thread->argument);
    pulse_end();
    return NULL;
}

Thread *thread_start(const char *name, void (*run)(void *), void *argument, GError **error)
{
    Thread *thread = g_new(Thread, 1);
    *thread = (Thread){.name = name, .run = run, .argument = argument};
    take_turn_to_start();
    int failure = pthread_create(&thread->id, NULL, run_watched, thread);
    pthread_mutex_unlock(&starting);
    if (failure) {
        fail_to_start(failure, error);
        g_clear_pointer(&thread, g_free);
    }
    return thread;
}

void thread_join(Thread *thread)
{
    if (!thread)
        return;
    pulse_pause();
    pthread_join(thread->id, NULL);
    pulse_resume();
    g_free(thread);
}

static void *hold_place(void *gate)
{
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* Returns 0, or why so many threads cannot run at once. */
static int try_threads(size_t count)
{
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    g_autofree pthread_t *ids = g_new(pthread_t, count);
    size_t started = 0;
    int failure = 0;
    pthread_mutex_lock(&gate);
    while (started < count && !(failure = pthread_create(&ids[started], NULL, hold_place, &gate)))
        started++;
    pthread_mutex_unlock(&gate);
    while (started)
        pthread_join(ids[--started], NULL);
    pthread_mutex_destroy(&gate);
    return failure;
}

bool thread_call_with_room(size_t count, void (*call)(void *), void *argument, GError **error)
{
    take_turn_to_start();
    int failure = try_threads(count);
    if (!failure)
        call(argument);
    pthread_mutex_unlock(&starting);
    return !failure || fail_to_start(failure, error);
}

static void repeat(void *argument)
{
    const Periodic *periodic = argument;
    while (!bell_is_rung(periodic->stop)) {
        int64_t pause_us = periodic->step(periodic->context);
        bell_wait(periodic->stop, -1, 0, g_get_monotonic_time() + pause_us);
    }
}

Periodic *periodic_start(const char *name, PeriodicStep step, void *context, const Bell *stop,
                         GError **error)
{
    Periodic *periodic = g_new(Periodic, 1);
    *periodic = (Periodic){.step = step, .context = context, .stop = stop};
    periodic->thread = thread_start(name, repeat, periodic, error);
    if (!periodic->thread)
        g_clear_pointer(&periodic, g_free);
    return periodic;
}

void periodic_join(Periodic *periodic)
{
    if (periodic)
        thread_join(periodic->thread);
    g_free(periodic);
}
