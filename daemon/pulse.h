/* Tells a thread that is stuck from one that works or waits.
 *
 * A watched thread shows a pulse every few seconds. bell_wait() does that for it, so only a loop
 * that never waits has to call pulse_beat(). In a thread that is not watched, calls do nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PULSE_EVERY_US (4 * G_TIME_SPAN_SECOND)

/* Watches the calling thread until pulse_end(). `name` is a literal. */
void pulse_begin(const char *name);
void pulse_end(void);

void pulse_beat(void);

/* Around a call that may block for long, and that has a limit or a watch of its own. */
void pulse_pause(void);
void pulse_resume(void);

/* The name of a thread that has shown no pulse for 10 s, or NULL. Any thread may ask, and one must
 * ask at least once a second, since only time that is observed counts. */
const char *pulse_find_stuck(void);
