/* A flag that one thread raises and another can poll() for. It wakes a thread that has new work,
 * or, left ringing, cancels every wait that watches it. */
#pragma once

#include "daemon/fault.h"

#include <stdatomic.h>
#include <stdint.h>

typedef struct {
    int fd; /* an eventfd */
    atomic_bool is_rung;
} Bell;

/* Sets up a zeroed bell. Fails with FAULT_OUTAGE if there is no file to be had; it may then be
 * cleared, rung or set up again. */
bool bell_init(Bell *bell, GError **error);
void bell_clear(Bell *bell);

void bell_ring(Bell *bell);
void bell_silence(Bell *bell);

/* NULL is a bell that never rings. */
bool bell_is_rung(const Bell *bell);

/* Returns when the bell rings, `fd` (or -1) has one of `events`, or the monotonic clock reaches
 * `until_us`. The thread's pulse goes on meanwhile. */
void bell_wait(const Bell *bell, int fd, short events, int64_t until_us);
