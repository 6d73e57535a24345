/* Simulated time. Whichever task is due first runs next, so a seed decides every interleaving. */
#pragma once

#include <stdint.h>

typedef struct Fiber Fiber;

typedef struct Task {
    void (*run)(struct Task *task);
    int64_t wake_us; /* INT64_MAX while it waits to be woken; set to that before each run */
    Fiber *fiber;    /* a task that has one may sleep in the middle of a run */
} Task;

Fiber *fiber_new(void);
void fiber_free(Fiber *fiber);

/* Forgets all tasks, and sets the clock to zero. */
void scheduler_reset(void);
void scheduler_add(Task *task);

/* Returns when no task will wake by itself. */
void scheduler_run(void);

int64_t scheduler_now_us(void);

/* Makes the task run within `delay_us`. Not for one that is asleep in a run. */
void scheduler_wake(Task *task, int64_t delay_us);

/* Lets other tasks run. Only on a fiber. */
void scheduler_sleep(int64_t delay_us);
