/* Threads. They are POSIX threads, since ThreadSanitizer cannot see GLib's locks. */
#pragma once

#include "daemon/bell.h"

#include <pthread.h>

/* `name`, of up to 15 characters, shows in top and gdb. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);

/* A thread that calls one function again and again. */
typedef struct Periodic Periodic;

/* Returns how many microseconds to sleep before the next call. */
typedef int64_t (*PeriodicStep)(void *context);

/* Calls `step` at once, and then until `stop` rings. */
Periodic *periodic_start(const char *name, PeriodicStep step, void *context, const Bell *stop);

/* Waits for the thread, whose bell must have been rung. NULL is allowed. */
void periodic_join(Periodic *periodic);
