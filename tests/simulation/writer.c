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
    Lane lane = batch ? batch->lane : LANE_ISOLATE;
    trace("owner %d takes a batch of kind %d from lane %d", (int)owner->claim,
          batch ? (int)batch->kind : -1, lane);
    owner->batches_out[lane]++;
    session->owner = owner;
    session->batch = batch;
    session->binding = batch ? &world.pipeline.events : &world.pipeline.deltas;
    session->audited = (Tally){0};
    scheduler_wake(&session->task, 0);
}

static void mark_run(const GPtrArray *events)
{
    for (guint i = 0; i < events->len; i++) {
        const RunEvent *event = events->pdata[i];
        bool is_behind_own_row = false;
        for (guint j = 0; j < i; j++) {
            const RunEvent *earlier = events->pdata[j];
            is_behind_own_row |= earlier->state != RUN_DONE && earlier->step && event->step &&
                                 key_compare(&earlier->key, &event->key) == 0;
        }
        if (event->state == RUN_BEHIND && !is_behind_own_row)
            mark(MARK_KEPT_BEHIND_TIE);
        if (event->state == RUN_FAILED && event->awaits_turn)
            mark(MARK_AWAITED_TURN);
    }
}

static void mark_outcomes(const Batch *batch)
{
    if (batch->result == BATCH_FENCED)
        mark(MARK_FENCED);
    if (batch->kind == BATCH_OF_EVENTS)
        mark_run(batch->events);
    for (guint i = 0; batch->kind == BATCH_TO_REREAD && i < batch->items->len; i++) {
        const Item *item = &g_array_index(batch->items, Item, i);
        if (item->events < item->change->positions.count)
            mark(MARK_READ_AGAIN_IN_PART);
    }
}

static void conclude(Session *session, const Tally *tally, BatchResult result, Lane lane)
{
    Owner *owner = session->owner;
    if (session->is_in_transaction)
        violation("a batch left its transaction open");
    audit_tally(tally, &session->audited);
    session_step(session, MARK_CRASH_AFTER_COMMIT);
    if (result != BATCH_OK && !owner->is_dead)
        owner_kill(owner);
    owner->batches_out[lane]--;
}

static void write_batch(Session *session)
{
    Batch *batch = session->batch;
    batch_write(batch, &session->store, &session->log);
    mark_outcomes(batch);
    conclude(session, &batch->tally, batch->result, batch->lane);
    engine_settle(session->owner->engine, batch, scheduler_now_us());
    scheduler_wake(&session->owner->task, 0);
}

/* Deltas are read by key, and then in the order that they were made. */
static int place_of_delta(int record)
{
    return world.records[record].event.key * MOST_RECORDS + record;
}

/* The first that is not folded after the one at `place`, or -1. */
static int next_delta(int place)
{
    int next = -1;
    for (int i = world.event_count; i < world.database.record_count; i++)
        if (!world.database.is_finished[i] && place_of_delta(i) > place &&
            (next < 0 || place_of_delta(i) < place_of_delta(next)))
            next = i;
    return next;
}

static bool read_page(Pages *pages, Page *page, Refusal *failure)
{
    Session *session = (Session *)((char *)pages - offsetof(Session, pages));
    if (!session_step(session, MARK_CRASH_BEFORE_READ))
        return REFUSE(failure, SQLSTATE_NO_CONNECTION, "the database has gone");
    int last = session->delta_count ? session->deltas[session->delta_count - 1] : -1;
    if (last >= 0 && !world.database.is_finished[last])
        mark(MARK_PAGE_LEFT);
    session->delta_count = 0;
    int next = next_delta(last >= 0 ? place_of_delta(last) : -1);
    for (; next >= 0 && session->delta_count < (int)world.options.batch_rows;
         next = next_delta(place_of_delta(next))) {
        session->owner->read_order[next] = session->delta_count;
        session->deltas[session->delta_count++] = next;
        g_array_append_val(page->messages, world.records[next].message);
        g_array_append_vals(page->waited_us, &(int64_t){0}, 1);
    }
    page->is_last = next < 0;
    return true;
}

static void fold(Session *session)
{
    g_auto(PagesOutcome) outcome = {0};
    session->pages = (Pages){read_page};
    pages_write(world.pipeline.deltas.plan, &session->pages, &session->store, &outcome);
    if (outcome.tally.applied)
        mark(MARK_FOLDED);
    conclude(session, &outcome.tally, outcome.result, LANE_ISOLATE);
    session->delta_count = 0;
}

void writer_run(Task *task)
{
    Session *session = (Session *)task;
    if (session->batch)
        write_batch(session);
    else
        fold(session);

    bool was_sought = !writer_find_idle();
    session->owner = NULL;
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
    if (!session || folder->batches_out[LANE_ISOLATE] || next_delta(-1) < 0)
        return;
    folder->is_dead = false;
    folder->server = world.server;
    writer_start(session, folder, NULL);
}
