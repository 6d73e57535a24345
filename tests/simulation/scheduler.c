#include "tests/simulation/scheduler.h"

#include <glib.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

enum {
    MOST_TASKS = 24,
    STACK_BYTES = 256 << 10,
};

struct Fiber {
    ucontext_t context;
    const void *stack;
    size_t stack_bytes;
};

static struct {
    int64_t now_us;
    Task *tasks[MOST_TASKS];
    int task_count;
    Task *running; /* on a fiber */
    Fiber home;
} scheduler;

/* AddressSanitizer must be told of a change of stack, both before and after. */
static void finish_switch(void *fake_stack G_GNUC_UNUSED, Fiber *from G_GNUC_UNUSED)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(fake_stack, &from->stack, &from->stack_bytes);
#endif
}

static void switch_fiber(Fiber *from, Fiber *to)
{
    void *fake_stack = NULL;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_bytes);
#endif
    swapcontext(&from->context, &to->context);
    finish_switch(fake_stack, to);
}

static void fiber_main(void)
{
    finish_switch(NULL, &scheduler.home);
    for (Task *task = NULL; (task = scheduler.running);) {
        task->run(task);
        switch_fiber(task->fiber, &scheduler.home);
    }
}

Fiber *fiber_new(void)
{
    Fiber *fiber = g_new0(Fiber, 1);
    getcontext(&fiber->context);
    fiber->stack = fiber->context.uc_stack.ss_sp = g_malloc(STACK_BYTES);
    fiber->stack_bytes = fiber->context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&fiber->context, fiber_main, 0);
    /* Or AddressSanitizer wipes its record of the whole stack at every switch. */
    fiber->context.uc_stack = (stack_t){0};
    return fiber;
}

void fiber_free(Fiber *fiber)
{
    g_free((void *)fiber->stack);
    g_free(fiber);
}

void scheduler_reset(void)
{
    scheduler.now_us = 0;
    scheduler.task_count = 0;
}

void scheduler_add(Task *task)
{
    g_assert(scheduler.task_count < MOST_TASKS);
    task->wake_us = INT64_MAX;
    scheduler.tasks[scheduler.task_count++] = task;
}

/* Moves the clock on to the next task, or returns NULL. */
static Task *take_next(void)
{
    Task *next = scheduler.tasks[0];
    for (int i = 1; i < scheduler.task_count; i++)
        if (scheduler.tasks[i]->wake_us < next->wake_us)
            next = scheduler.tasks[i];
    if (next->wake_us == INT64_MAX)
        return NULL;
    scheduler.now_us = MAX(scheduler.now_us, next->wake_us);
    next->wake_us = INT64_MAX;
    return next;
}

/* Switching is slow, so tasks with no fiber run on whichever stack is in use. */
static Task *run_until_fiber(void)
{
    Task *task = NULL;
    while ((task = take_next()) && !task->fiber)
        task->run(task);
    return task;
}

void scheduler_run(void)
{
    while ((scheduler.running = run_until_fiber()))
        switch_fiber(&scheduler.home, scheduler.running->fiber);
}

int64_t scheduler_now_us(void)
{
    return scheduler.now_us;
}

void scheduler_wake(Task *task, int64_t delay_us)
{
    task->wake_us = MIN(task->wake_us, scheduler.now_us + delay_us);
}

void scheduler_sleep(int64_t delay_us)
{
    Task *self = scheduler.running;
    scheduler_wake(self, delay_us);
    Task *next = run_until_fiber();
    if (next == self)
        return;
    next->wake_us = INT64_MIN; /* it has had its turn decided */
    switch_fiber(self->fiber, &scheduler.home);
}
