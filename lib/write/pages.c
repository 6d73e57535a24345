#include "lib/write/pages.h"

/* `held` has the tokens of the events that earlier pages left. */
static void prepare(Batch *batch, const Page *page, const Pages *pages, GHashTable *held)
{
    for (guint i = 0; i < batch->events->len; i++) {
        RunEvent *event = batch->events->pdata[i];
        event->waited_us = g_array_index(page->waited_us, int64_t, i);
        event->must_wait = pages->waits_for_locks;
        for (size_t j = 0; j < event->stake_count; j++)
            event->is_due &= !g_hash_table_contains(held, event->stakes[j].needs);
    }
}

static void note_left(const Plan *plan, const RunEvent *event, GHashTable *held,
                      PagesOutcome *outcome)
{
    outcome->left++;
    for (size_t i = 0; i < event->stake_count; i++)
        g_hash_table_add(held, event->stakes[i].holds);
    if (event->state != RUN_FAILED || !event->step ||
        (outcome->holdup.text && -event->waited_us >= outcome->holdup.since_us))
        return;
    holdup_clear(&outcome->holdup);
    outcome->holdup = holdup_new(plan, &event->key, (Position){.partition = -1},
                                 event->refusal.reason, -event->waited_us);
}

static void collect(const Batch *batch, GHashTable *held, PagesOutcome *outcome)
{
    for (guint i = 0; i < batch->events->len; i++) {
        const RunEvent *event = batch->events->pdata[i];
        if (event->state == RUN_DONE)
            outcome->finished++;
        else
            note_left(batch->plan, event, held, outcome);
    }
    tally_add(&outcome->tally, &batch->tally);
    if (batch->last_letter.reason)
        refusal_copy(&outcome->last_letter, &batch->last_letter);
    outcome->result = batch->result;
    refusal_copy(&outcome->failure, &batch->failure);
}

void pages_write(const Plan *plan, Pages *pages, Store *store, PagesOutcome *outcome)
{
    g_autoptr(Ties) ties = ties_new(plan);
    g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
    for (bool is_last = false; !is_last && outcome->result == BATCH_OK;) {
        g_autoptr(GArray) messages = g_array_new(false, false, sizeof(Message));
        g_autoptr(GArray) waited_us = g_array_new(false, false, sizeof(int64_t));
        Page page = {messages, waited_us};
        if (!pages->read(pages, &page, &outcome->failure)) {
            outcome->result = BATCH_FAILED;
            return;
        }
        g_autoptr(Batch) batch =
            batch_from_messages(plan, ties, (const Message *)messages->data, messages->len, NULL);
        prepare(batch, &page, pages, held);
        batch_write(batch, store, NULL);
        collect(batch, held, outcome);
        is_last = page.is_last;
    }
}

void pages_outcome_clear(PagesOutcome *outcome)
{
    refusal_clear(&outcome->failure);
    refusal_clear(&outcome->last_letter);
    holdup_clear(&outcome->holdup);
}
