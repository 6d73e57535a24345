/* What goes wrong between the steps of transactions. Crashes at those steps are in store.c. */
#include "tests/simulation/world.h"

#include <string.h>

/* A claim survives on the standby, so a store must fail for every owner that claimed before. */
static void fail_over(void)
{
    trace("the standby is promoted");
    if (memcmp(world.standby.is_finished, world.database.is_finished, MOST_RECORDS) != 0)
        mark(MARK_FAILOVER);
    world.database = world.standby;
    world.server++;
}

/* The former owners are not told. */
static void rebalance(void)
{
    if (owner_start((unsigned)draw(1, (1 << world.partition_count) - 1)))
        mark(MARK_REBALANCE);
}

static void disturb(Owner *owner)
{
    int fault = draw(0, 3);
    if (fault == 0) {
        mark(MARK_CRASH_ANY_TIME);
        owner_kill(owner);
    } else if (fault == 1) {
        trace("owner %d is asked to stop", (int)owner->claim);
        owner->is_stopping = true;
        engine_hurry(owner->engine);
        scheduler_wake(&owner->task, 0);
    } else {
        trace("owner %d freezes", (int)owner->claim);
        owner->thaws_us = scheduler_now_us() + draw(10, 300) * MILLISECOND;
        rebalance();
    }
}

void troublemaker_run(Task *task)
{
    if (!faults_go_on())
        return;
    scheduler_wake(task, draw(1, 150) * MILLISECOND);
    Owner *owner = world.assignees[draw(0, world.partition_count - 1)];
    int fault = draw(0, 8);
    if (fault <= 1)
        world.standby = world.database;
    else if (fault == 2)
        fail_over();
    else if (fault == 3)
        rebalance();
    else if (fault == 4)
        world.table_locked_until_us = scheduler_now_us() + draw(1, 300) * MILLISECOND;
    else if (owner)
        disturb(owner);
}

/* Rivals do not all advance the version. */
static void change_row(int key)
{
    const Binding *binding = pipeline_table_binding(&world.pipeline);
    ModelRow *row = &world.database.rows[key];
    ModelRow changed = row_draw(&world.random, &binding->rules);
    if (row->exists)
        changed.version = row->version + (binding->plan->version && one_in(2));
    changed.deleted_at = row->deleted_at;
    ModelRow before = *row;
    *row = changed;
    if (world.is_orderly || (world.tie && (world.tie_lock || !ties_hold(world.database.rows))))
        *row = before;
    world.database.row_stamps[key]++;
    trace("a rival changes row %d", key);
}

/* Locks a row, holds it for a moment or for long, and usually changes it. */
void rival_run(Task *task)
{
    Rival *rival = (Rival *)task;
    if (rival->key >= 0) {
        if (!one_in(4))
            change_row(rival->key);
        world.row_locks[rival->key] = NULL;
        rival->key = -1;
    } else if (faults_go_on()) {
        int key = draw(0, world.key_count - 1);
        if (!world.row_locks[key]) {
            trace("a rival locks row %d", key);
            world.row_locks[key] = rival;
            rival->key = key;
            scheduler_wake(task, one_in(6) ? draw(50, 400) * MILLISECOND : draw(1, 2000));
            return;
        }
    }
    if (faults_go_on())
        scheduler_wake(task, draw(1, 40) * MILLISECOND);
}
