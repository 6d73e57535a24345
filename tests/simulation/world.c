#include "tests/simulation/world.h"

#include <string.h>

/* Once the faults stop, all must be finished within this. */
#define RECOVERY_US (60 * G_TIME_SPAN_SECOND)

World world;

/* Gives some of the events that the database refuses a label that it only delays. */
static void vary_label(Record *record)
{
    char *forbidden = record->message.value ? strstr(record->value, "\"label\":7") : NULL;
    if (!forbidden || one_in(2))
        return;
    bool gives_up = world.pipeline.spec.retry.give_up_us != NEVER;
    int64_t label = gives_up && one_in(2) ? LABEL_SLOW : LABEL_LATE_PARTITION;
    char *digit = forbidden + strlen("\"label\":");
    memmove(digit + 1, digit, strlen(digit) + 1);
    digit[0] = (char)('0' + label / 10);
    digit[1] = (char)('0' + label % 10);
    record->message.value_length++;
    record->event.cells[LABEL] = label;
}

static void produce_events(void)
{
    /* A delete of a missing row locks nothing, so remembering it relies on keyed messages. */
    bool is_keyed = world.pipeline.events.rules.remembers_deletes || !one_in(3);
    int longest_pause_ms = draw(1, 40);
    int64_t now_us = 0;
    int32_t leader_epoch = 0;
    world.event_count = draw(1, one_in(8) ? MOST_EVENTS : MOST_EVENTS / 3);
    for (int i = 0; i < world.event_count; i++) {
        Record *record = &world.records[i];
        int key = draw(0, world.key_count - 1);
        int partition = is_keyed ? key % world.partition_count : draw(0, world.partition_count - 1);
        if (world.is_orderly)
            ties_draw_orderly(record, key);
        else
            record_draw(record, &world.pipeline, &world.random, key);
        vary_label(record);
        record->message.partition = partition;
        record->message.leader_epoch = leader_epoch += one_in(10);
        record->message.offset = world.end_offsets[partition]++;
        if (one_in(8)) {
            mark(MARK_OFFSET_GAP);
            world.end_offsets[partition] += one_in(4) ? draw(4000, 9000) : draw(1, 3);
        }
        world.next_offsets[i] = world.end_offsets[partition];
        world.produced_us[i] = now_us += one_in(2) ? 0 : draw(0, longest_pause_ms) * MILLISECOND;
        trace("event %d of key %d, at %d:%d, is %.*s", i, key, partition,
              (int)record->message.offset, (int)record->message.value_length, record->value);
    }
    world.calm_us = now_us + draw(0, 200) * MILLISECOND;
}

static void create_database(void)
{
    const Binding *binding = pipeline_table_binding(&world.pipeline);
    world.database = (Database){0};
    for (int i = 0; i < KEYS; i++) {
        world.database.rows[i] = row_draw(&world.random, &binding->rules);
        if (!ties_hold(world.database.rows))
            world.database.rows[i].cells[LABEL] = SQL_NULL;
        world.document_bytes[i] = (size_t)1 << (one_in(4) ? draw(4, 21) : 4);
    }
    memcpy(world.in_log_order, world.database.rows, sizeof world.in_log_order);
    bool gives_up = world.pipeline.spec.retry.give_up_us != NEVER;
    world.partition_arrives_us = gives_up && one_in(2) ? NEVER : draw(0, 300) * MILLISECOND;
    world.table_locked_until_us = 0;
    world.trigger_result = one_in(2) ? STORE_REFUSED : STORE_VETOED;
    world.screens = world.trigger_result == STORE_REFUSED && !one_in(3);
    for (int i = 0; i < PARTITIONS; i++) {
        /* Offset sets have pages of 4096. */
        world.end_offsets[i] = one_in(2) ? 0 : 4096 - draw(0, 10);
        world.database.checkpoints[i] = (Checkpoint){i, world.end_offsets[i], -1, -1};
    }
    g_byte_array_set_size(world.stored_bytes, 0);
    memset(world.has_missed_parent, 0, sizeof world.has_missed_parent);
}

static bool all_is_finished(void)
{
    const Database *database = &world.database;
    for (int i = 0; i < world.partition_count; i++) {
        const Owner *owner = world.assignees[i];
        if (database->checkpoints[i].base < world.end_offsets[i] || !owner ||
            !engine_state(owner->engine).is_finished)
            return false;
    }
    for (int i = world.event_count; i < database->record_count; i++)
        if (!database->is_finished[i])
            return false;
    return true;
}

/* Finds owners for partitions that have none, and ends the run. */
static void coordinator_run(Task *task)
{
    if (world.is_over)
        return;
    if (!faults_go_on() && all_is_finished()) {
        world.is_over = true;
        audit_log_order();
        for (int i = 0; i < OWNERS; i++)
            if (world.owners[i].engine)
                owner_kill(&world.owners[i]);
        return;
    }
    if (scheduler_now_us() > world.calm_us + RECOVERY_US)
        violation("the faults have stopped, but the work is not finished");

    unsigned unowned = 0;
    for (int i = 0; i < world.partition_count; i++)
        unowned |= (unsigned)!world.assignees[i] << i;
    unsigned lowest = unowned & -unowned;
    if (unowned)
        owner_start(one_in(3) ? lowest : unowned);
    scheduler_wake(task, (unowned ? 15 : 200) * MILLISECOND);
}

static void add_task(Task *task, void (*run)(Task *task), bool starts)
{
    task->run = run;
    scheduler_add(task);
    if (starts)
        scheduler_wake(task, draw(0, 20000));
}

static void add_tasks(void)
{
    add_task(&world.coordinator, coordinator_run, true);
    add_task(&world.troublemaker, troublemaker_run, !one_in(4));
    add_task(&world.folder.task, folder_run, world.pipeline.deltas.plan != NULL);
    for (int i = 0; i < OWNERS; i++)
        add_task(&world.owners[i].task, owner_run, false);
    for (int i = 0; i < WRITERS; i++)
        add_task(&world.sessions[i].task, writer_run, false);
    for (int i = 0; i < RIVALS; i++) {
        world.rivals[i].key = -1;
        add_task(&world.rivals[i].task, rival_run, one_in(2));
    }
}

void world_run(uint64_t seed)
{
    scheduler_reset();
    world.random = (Random){seed};
    world.is_over = false;
    world.key_count = draw(1, KEYS);
    world.partition_count = draw(1, PARTITIONS);
    world.crash_odds = one_in(2) ? draw(20, 100) : 1000;
    world.longest_latency_us = one_in(3) ? 10000 : 1000;
    world.parent_arrives_us = draw(0, 300) * MILLISECOND;
    world.options = (EngineOptions){.batch_rows = (size_t)draw(1, 2 * KEYS), .writers = 2};
    world.options.memory_bytes = (size_t)1 << (one_in(3) ? draw(10, 16) : 24);

    Strategy strategy = (Strategy)draw(STRATEGY_OPTIMISTIC, STRATEGY_REFRESH);
    pipeline_init(&world.pipeline, &world.random, one_in(3) ? STRATEGY_OPTIMISTIC : strategy);
    ties_draw();
    create_database();
    produce_events();
    world.database.record_count = world.event_count;
    world.standby = world.database;
    add_tasks();
    scheduler_run();
    pipeline_clear(&world.pipeline);
}

void world_init(void)
{
    world.stored_sets = g_array_new(false, false, sizeof(StoredSet));
    world.stored_bytes = g_byte_array_new();
    for (int i = 0; i < WRITERS; i++) {
        session_init(&world.sessions[i]);
        world.sessions[i].task.fiber = fiber_new();
    }
}

void world_clear(void)
{
    g_array_unref(world.stored_sets);
    g_byte_array_unref(world.stored_bytes);
    for (int i = 0; i < WRITERS; i++)
        fiber_free(world.sessions[i].task.fiber);
}
