/* A worker's reader: it claims partitions, feeds the engine and hands out its batches. */
#include "tests/simulation/world.h"

static Owner *find_free_slot(void)
{
    for (int i = 0; i < OWNERS; i++)
        if (!world.owners[i].engine)
            return &world.owners[i];
    return NULL;
}

static int find_record(int partition, int from, int64_t offset)
{
    while (from < world.event_count && (world.records[from].message.partition != partition ||
                                        world.records[from].message.offset < offset))
        from++;
    return from;
}

/* The last event of a partition may be followed by offsets that hold no message. */
static void reach_end(Owner *owner, int partition)
{
    if (owner->next_records[partition] == world.event_count)
        engine_reach(owner->engine, partition, world.end_offsets[partition]);
}

bool owner_start(unsigned partitions)
{
    Owner *owner = find_free_slot();
    if (!owner)
        return false;
    for (int i = 0; i < world.partition_count; i++) {
        if (partitions >> i & 1 && world.checkpoint_locks[i]) {
            mark(MARK_CLAIM_WAITED);
            return false;
        }
    }

    world.options.claim++;
    world.options.seed = (uint32_t)draw(0, INT32_MAX - 1);
    *owner = (Owner){.task = owner->task, .claim = world.options.claim, .server = world.server};
    owner->engine = engine_new(world.pipeline.events.plan, world.options);
    trace("owner %d claims partitions %#x", (int)owner->claim, partitions);
    for (int i = 0; i < PARTITIONS; i++) {
        owner->next_records[i] = world.event_count;
        if (!(partitions >> i & 1))
            continue;
        const Checkpoint *checkpoint = &world.database.checkpoints[i];
        engine_add_partition(owner->engine, checkpoint, store_claim(i, owner->claim));
        owner->next_records[i] = find_record(i, 0, checkpoint->base);
        reach_end(owner, i);
        world.assignees[i] = owner;
    }
    scheduler_wake(&owner->task, 0);
    return true;
}

void owner_kill(Owner *owner)
{
    trace("owner %d ends", (int)owner->claim);
    owner->is_dead = true;
    if (owner == &world.folder)
        return;
    for (int i = 0; i < PARTITIONS; i++)
        if (world.assignees[i] == owner)
            world.assignees[i] = NULL;
    scheduler_wake(&owner->task, 0);
    scheduler_wake(&world.coordinator, draw(0, 5000));
}

static void feed(Owner *owner, int partition)
{
    int index = owner->next_records[partition];
    const Message *message = &world.records[index].message;
    trace("owner %d reads event %d", (int)owner->claim, index);
    owner->read_order[index] = owner->read_count++;
    owner->read_us[index] = scheduler_now_us();

    engine_take_tally(owner->engine);
    engine_feed(owner->engine, message, 1, scheduler_now_us());
    if (engine_halt(owner->engine)->kind)
        violation("an intact log is taken to be rewritten");
    if (engine_take_tally(owner->engine).events == 0)
        mark(MARK_PASSED_OVER_FINISHED);
    if (one_in(2))
        engine_reach(owner->engine, partition, world.next_offsets[index]);
    owner->next_records[partition] = find_record(partition, index + 1, 0);
    reach_end(owner, partition);
}

/* Returns when there will be more to read. */
static int64_t read_log(Owner *owner)
{
    int64_t next_us = NEVER;
    int first = draw(0, PARTITIONS - 1);
    for (int i = 0; i < PARTITIONS; i++) {
        int partition = (first + i) % PARTITIONS;
        const int *next = &owner->next_records[partition];
        while (*next < world.event_count && world.produced_us[*next] <= scheduler_now_us()) {
            if (engine_is_full(owner->engine)) {
                mark(MARK_QUEUE_FULL);
                return NEVER;
            }
            if (engine_is_jammed(owner->engine, partition))
                break;
            feed(owner, partition);
        }
        if (*next < world.event_count && !engine_is_jammed(owner->engine, partition))
            next_us = MIN(next_us, world.produced_us[*next]);
    }
    return next_us;
}

/* Returns when the lane is next due, unless it has to wait for a writer. */
static int64_t hand_out(Owner *owner, Lane lane)
{
    int64_t now_us = scheduler_now_us();
    Session *session = NULL;
    while (owner->batches_out[lane] < (lane == LANE_PROMPT ? 2 : 1) &&
           (session = writer_find_idle())) {
        Batch *batch = engine_take(owner->engine, lane, now_us);
        if (batch) {
            writer_start(session, owner, batch);
            continue;
        }
        int64_t due_us = engine_next_due(owner->engine, lane);
        if (due_us <= now_us)
            violation("lane %d is due but gives nothing, so its reader would spin", lane);
        return due_us;
    }
    return NEVER;
}

static bool has_batches_out(const Owner *owner)
{
    int batches = 0;
    for (Lane lane = 0; lane < LANES; lane++)
        batches += owner->batches_out[lane];
    return batches > 0;
}

void owner_run(Task *task)
{
    Owner *owner = (Owner *)task;
    if (owner->is_dead) {
        if (!has_batches_out(owner))
            g_clear_pointer(&owner->engine, engine_free);
    } else if (owner->thaws_us > scheduler_now_us()) {
        task->wake_us = owner->thaws_us;
    } else if (owner->is_stopping && !engine_state(owner->engine).is_writing) {
        mark(MARK_STOPPED_GRACEFULLY);
        owner_kill(owner);
    } else {
        int64_t wake_us = owner->is_stopping ? NEVER : read_log(owner);
        for (Lane lane = 0; lane < LANES; lane++) {
            int64_t due_us = hand_out(owner, lane);
            wake_us = MIN(wake_us, due_us);
        }
        task->wake_us = wake_us;
    }
}
