#include "daemon/thread.h"

#include <glib.h>

struct Periodic {
    pthread_t thread;
    PeriodicStep step;
    void *context;
    const Bell *stop;
};

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    if (failure)
        g_error("cannot start a thread: %s", g_strerror(failure));
    pthread_setname_np(thread, name);
    return thread;
}

static void *repeat(void *argument)
{
    const Periodic *periodic = argument;
    while (!bell_is_rung(periodic->stop)) {
        int64_t pause_us = periodic->step(periodic->context);
        bell_wait(periodic->stop, -1, 0, g_get_monotonic_time() + pause_us);
    }
    return NULL;
}

Periodic *periodic_start(const char *name, PeriodicStep step, void *context, const Bell *stop)
{
    Periodic *periodic = g_new(Periodic, 1);
    *periodic = (Periodic){.step = step, .context = context, .stop = stop};
    periodic->thread = thread_start(name, repeat, periodic);
    return periodic;
}

void periodic_join(Periodic *periodic)
{
    if (periodic)
        pthread_join(periodic->thread, NULL);
    g_free(periodic);
}
