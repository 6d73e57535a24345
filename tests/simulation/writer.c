/* Writers, which run batch_write() on fibers, and the job that folds deltas. */
#include "tests/simulation/world.h"

#define FOLD_EVERY_US (100 * MILLISECOND)

Session *writer_find_idle(void)
{
    for (int i = 0; i < WRITERS; i++)
        if (!world.sessions[i].owner)
            return &world.sessions[i];
    return NULL;
}

void writer_start(Session *session, Owner *owner, Batch *batch)
{
    bool is_fold = owner == &world.folder;
    trace("owner %d takes %u items from lane %d", (int)owner->claim, batch->items->len,
          batch->lane);
    owner->batches_out[batch->lane]++;
    session->owner = owner;
    session->batch = batch;
    session->binding = is_fold ? &world.pipeline.deltas : &world.pipeline.events;
    session->audited = (Tally){0};
    scheduler_wake(&session->task, 0);
}

static void mark_outcomes(const Batch *batch)
{
    if (batch->result == BATCH_FENCED)
        mark(MARK_FENCED);
    for (guint i = 0; i < batch->items->len; i++) {
        const Item *item = &g_array_index(batch->items, Item, i);
        if (item->finished && item->single_count && item->single_count < item->events)
            mark(MARK_READ_AGAIN_IN_PART);
    }
}

void writer_run(Task *task)
{
    Session *session = (Session *)task;
    Owner *owner = session->owner;
    Batch *batch = session->batch;
    batch_write(batch, &session->store, &session->log);
    if (session->is_in_transaction)
        violation("a batch left its transaction open");
    audit_tally(&batch->tally, &session->audited);
    mark_outcomes(batch);
    session_step(session, MARK_CRASH_AFTER_COMMIT);

    if (batch->result != BATCH_OK && !owner->is_dead)
        owner_kill(owner);
    owner->batches_out[batch->lane]--;
    if (owner == &world.folder) {
        if (batch->tally.applied)
            mark(MARK_FOLDED);
        batch_free(batch);
    } else {
        engine_settle(owner->engine, batch, scheduler_now_us());
        scheduler_wake(&owner->task, 0);
    }

    bool was_sought = !writer_find_idle();
    session->owner = NULL;
    session->delta_count = 0;
    for (int i = 0; i < OWNERS && was_sought; i++)
        if (world.owners[i].engine)
            scheduler_wake(&world.owners[i].task, 0);
}

/* One fold runs at a time, as under the job's lock. */
void folder_run(Task *task)
{
    Owner *folder = (Owner *)task;
    Session *session = writer_find_idle();
    if (!world.is_over)
        scheduler_wake(task, FOLD_EVERY_US);
    if (!session || folder->batches_out[LANE_ISOLATE])
        return;

    Message messages[MOST_EVENTS];
    int count = 0;
    for (int i = world.event_count; i < world.database.record_count; i++) {
        if (world.database.is_finished[i])
            continue;
        folder->read_order[i] = count;
        session->deltas[count] = i;
        messages[count++] = world.records[i].message;
    }
    if (count == 0)
        return;
    folder->is_dead = false;
    folder->server = world.server;
    session->delta_count = count;
    writer_start(session, folder,
                 batch_from_messages(world.pipeline.deltas.plan, messages, (size_t)count, 0,
                                     (NameListener){0}));
}
