/* Threads. They are POSIX threads, since ThreadSanitizer cannot see GLib's locks. */
#pragma once

#include "daemon/bell.h"

#include <pthread.h>

typedef struct Thread Thread;

/* `name`, a literal of up to 15 characters, shows in top and gdb. The thread's pulse is watched.
 * Fails with FAULT_OUTAGE if the system has no thread to give. */
Thread *thread_start(const char *name, void (*run)(void *), void *argument, GError **error);

/* Waits for its end, and frees it. NULL is allowed. */
void thread_join(Thread *thread);

/* Calls a library that aborts if it cannot start a thread, provided that `count` threads can be
 * started. Meanwhile no thread of ours takes their place. Fails like thread_start(). */
bool thread_call_with_room(size_t count, void (*call)(void *), void *argument, GError **error);

/* A thread that calls one function again and again. */
typedef struct Periodic Periodic;

/* Returns how many microseconds to sleep before the next call. */
typedef int64_t (*PeriodicStep)(void *context);

/* Calls `step` at once, and then until `stop` rings. Fails like thread_start(). */
Periodic *periodic_start(const char *name, PeriodicStep step, void *context, const Bell *stop,
                         GError **error);

/* Waits for the thread, whose bell must have been rung. NULL is allowed. */
void periodic_join(Periodic *periodic);
