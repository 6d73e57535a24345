#include "daemon/run/worker.h"

#include "daemon/log.h"
#include "daemon/pulse.h"
#include "daemon/run/session.h"

#include <poll.h>

#define MIRROR_EVERY_US G_TIME_SPAN_SECOND
/* The whole group waits for a flush before a rebalance. */
#define REBALANCE_FLUSH_US (10 * G_TIME_SPAN_SECOND)
#define FINAL_FLUSH_US (30 * G_TIME_SPAN_SECOND)

struct Worker {
    Owner owner;
    Thread *thread;
    size_t number;
    Membership *membership;
    GArray *share; /* its partitions; NULL until the group has dealt them out */
    Session *session;
    int failures; /* since a session last proved itself */
    int64_t retry_us;
    int64_t mirror_us;
    int64_t unsettled_since_us; /* or NEVER while the group has dealt out its partitions */
};

static void mirror(Worker *worker)
{
    g_autoptr(PartitionList) positions = session_positions(worker->session);
    membership_mirror(worker->membership, positions);
    worker->mirror_us = g_get_monotonic_time() + MIRROR_EVERY_US;
}

static void flush(Worker *worker, int64_t longest_us)
{
    if (!worker->session)
        return;
    session_flush(worker->session, longest_us);
    mirror(worker);
}

static void let_go(Worker *worker)
{
    g_clear_pointer(&worker->session, session_close);
    GArray *share = g_steal_pointer(&worker->share);
    if (!share)
        return;
    for (guint i = 0; i < share->len; i++)
        board_set_position(worker->owner.pipeline->board, g_array_index(share, int32_t, i), -1);
    membership_give_back(worker->membership, share);
}

static void leave(Worker *worker)
{
    membership_leave(worker->membership);
    let_go(worker);
}

/* A fenced worker may have been dropped from the group without knowing it yet. If it simply
 * claimed again, it would fence the rightful owner in turn. */
static void fail(Worker *worker, const GError *error)
{
    Pipeline *pipeline = worker->owner.pipeline;
    pipeline_report(pipeline, worker->owner.part, error, worker->failures);
    if (worker->session)
        board_count_restart(pipeline->board);
    g_clear_pointer(&worker->session, session_close);
    if (error->code == FAULT_FENCED)
        leave(worker);
    worker->retry_us = g_get_monotonic_time() + pipeline_retry_delay_us(worker->failures++);
}

static void follow_group(Worker *worker)
{
    const Pipeline *pipeline = worker->owner.pipeline;
    for (;;) {
        g_autoptr(GError) complaint = NULL;
        GroupNews news =
            membership_poll(worker->membership, worker->number, &worker->share, &complaint);
        if (complaint && (news == GROUP_FAILED || !worker->share))
            fail(worker, complaint);
        else if (complaint)
            log_limited(LOG_WARNING, pipeline->settings->name, "%s", complaint->message);
        if (news == GROUP_UNCHANGED || !worker->share)
            return;

        /* The news may be that another worker has been quicker to stop. */
        if (news != GROUP_LOST)
            flush(worker, bell_is_rung(&pipeline->stop) ? FINAL_FLUSH_US : REBALANCE_FLUSH_US);
        let_go(worker);
    }
}

/* No session is open meanwhile, so none has a holdup of its own to show. */
static void show_unsettled_group(Worker *worker)
{
    const Pipeline *pipeline = worker->owner.pipeline;
    int64_t now_us = g_get_monotonic_time();
    bool was_unsettled = worker->unsettled_since_us != NEVER;
    if (!worker->share && membership_is_joined(worker->membership))
        worker->unsettled_since_us = MIN(worker->unsettled_since_us, now_us);
    else
        worker->unsettled_since_us = NEVER;

    g_autofree char *cause = NULL;
    if (now_us - worker->unsettled_since_us >= pipeline_patience_us(pipeline))
        cause =
            g_strdup_printf("Kafka is still dividing the partitions in group \"%s\", as it does "
                            "while a member has died, does not answer or keeps rejoining",
                            pipeline->settings->group);
    if (was_unsettled)
        board_set_holdup(pipeline->board, worker->owner.part, HOLDUP_PARTITIONS, cause);
}

/* The checks come before joining, so that a pipeline that may not start disturbs nobody. */
static bool advance(Worker *worker, int64_t *next_us, GError **error)
{
    Owner *owner = &worker->owner;
    if (!worker->session && g_get_monotonic_time() < worker->retry_us) {
        *next_us = MIN(*next_us, worker->retry_us);
        return true;
    }
    if (!worker->share)
        return membership_is_joined(worker->membership) ||
               (session_prepare(owner, error) && membership_join(worker->membership, error));

    if (!worker->session && worker->share->len &&
        !(worker->session = session_open(owner, worker->share, error)))
        return false;
    if (worker->session && !session_step(worker->session, next_us, error))
        return false;
    if (!worker->session || session_is_proven(worker->session))
        worker->failures = 0;
    const char *stall = worker->session ? session_stall(worker->session) : NULL;
    if (stall)
        board_set_state(owner->pipeline->board, owner->part, STATE_WAITING, stall);
    else if (worker->failures == 0)
        board_set_state(owner->pipeline->board, owner->part, STATE_RUNNING, NULL);
    if (worker->session && g_get_monotonic_time() >= worker->mirror_us)
        mirror(worker);
    return true;
}

static void work(void *argument)
{
    Worker *worker = argument;
    Pipeline *pipeline = worker->owner.pipeline;
    membership_add_bell(worker->membership, &worker->owner.wake);
    while (!bell_is_rung(&pipeline->stop)) {
        bell_silence(&worker->owner.wake);
        pulse_beat();
        follow_group(worker);
        show_unsettled_group(worker);

        int64_t next_us = g_get_monotonic_time() + MIRROR_EVERY_US;
        g_autoptr(GError) error = NULL;
        if (!advance(worker, &next_us, &error))
            fail(worker, error);
        else if (next_us > 0)
            bell_wait(&pipeline->stop, worker->owner.wake.fd, POLLIN, next_us);
    }
    flush(worker, FINAL_FLUSH_US);
    leave(worker);
}

Worker *worker_start(Pipeline *pipeline, size_t number, size_t part, GError **error)
{
    g_autofree char *instance = instance_name();
    Worker *worker = g_new0(Worker, 1);
    worker->owner.pipeline = pipeline;
    worker->owner.part = part;
    worker->owner.name = g_strdup_printf("%s/%zu", instance, number);
    worker->number = number;
    worker->membership = pipeline->membership;
    worker->unsettled_since_us = NEVER;
    if (bell_init(&worker->owner.wake, error))
        worker->thread = thread_start("reader", work, worker, error);
    if (!worker->thread)
        g_clear_pointer(&worker, worker_free);
    return worker;
}

void worker_await(Worker *worker)
{
    g_clear_pointer(&worker->thread, thread_join);
}

void worker_free(Worker *worker)
{
    bell_clear(&worker->owner.wake);
    g_free(worker->owner.name);
    g_free(worker);
}
