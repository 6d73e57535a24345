/* Every commit must equal its events taken one at a time, from the rows as they were read.
 * With the checks that no event is finished twice, early or never, that is the whole promise. */
#include "tests/simulation/world.h"

#include <string.h>

/* An event that the transaction finishes. */
typedef struct {
    int record;
    const Letter *letter;
} Finished;

static bool reaches_a_row(const ModelEvent *event)
{
    return event->kind == EVENT_UPDATE || event->kind == EVENT_DELETE;
}

static const Letter *find_letter(const Transaction *transaction, int partition, int64_t offset)
{
    for (guint i = 0; i < transaction->letters->len; i++) {
        const Letter *letter = &g_array_index(transaction->letters, Letter, i);
        if (letter->message->partition == partition && letter->message->offset == offset)
            return letter;
    }
    return NULL;
}

/* A run keeps its own order. Otherwise it is by key, and then in the order that they were read. */
static int place_of(const Session *session, int record)
{
    const Message *message = &world.records[record].message;
    const GPtrArray *run = session->batch ? session->batch->events : NULL;
    for (guint i = 0; run && i < run->len; i++)
        if (message_compare(&((const RunEvent *)run->pdata[i])->message, message) == 0)
            return (int)i;
    return world.records[record].event.key * MOST_RECORDS + session->owner->read_order[record];
}

static int list_finished(const Session *session, const Transaction *transaction, Finished *list)
{
    const OffsetSet *sets[PARTITIONS] = {0};
    for (guint i = 0; i < transaction->advances->len; i++) {
        const Advance *advance = &g_array_index(transaction->advances, Advance, i);
        sets[advance->checkpoint.partition] = advance->finished;
    }
    int count = 0;
    bool is_fold = session->delta_count > 0;
    for (int i = 0; i < (is_fold ? session->delta_count : world.event_count); i++) {
        int record = is_fold ? session->deltas[i] : i;
        int partition = is_fold ? 0 : world.records[i].message.partition;
        int64_t offset = is_fold ? i : world.records[i].message.offset;
        if (!sets[partition] || !offset_set_contains(sets[partition], offset))
            continue;
        int at = count++;
        for (; at && place_of(session, list[at - 1].record) > place_of(session, record); at--)
            list[at] = list[at - 1];
        list[at] = (Finished){record, find_letter(transaction, partition, offset)};
    }
    return count;
}

static void enter_in_ledger(int index)
{
    bool *is_finished = world.database.is_finished;
    const Record *record = &world.records[index];
    if (is_finished[index])
        violation("event %d is finished twice", index);
    is_finished[index] = true;
    for (int i = 0; i < index && reaches_a_row(&record->event); i++) {
        const Record *earlier = &world.records[i];
        if (!is_finished[i] && earlier->event.key == record->event.key &&
            earlier->message.partition == record->message.partition &&
            reaches_a_row(&earlier->event))
            violation("event %d overtakes event %d of the same key and partition", index, i);
    }
}

static bool same_bytes(const char *left, size_t left_length, const char *right, size_t right_length)
{
    return left && right ? left_length == right_length && memcmp(left, right, left_length) == 0
                         : left == right;
}

/* Returns whether the letter is for what only the database or the clock can judge. */
static bool audit_letter(const Session *session, int index, const Letter *letter)
{
    const Message *sent = &world.records[index].message;
    const Message *kept = letter->message;
    if (!same_bytes(sent->key, sent->key_length, kept->key, kept->key_length) ||
        !same_bytes(sent->value, sent->value_length, kept->value, kept->value_length))
        violation("the dead letter of event %d lacks its bytes", index);

    const RetrySpec *retry = &world.pipeline.spec.retry;
    const char *sqlstate = letter->refusal.sqlstate;
    int64_t label = world.records[index].event.cells[LABEL];
    int64_t waited_us = scheduler_now_us() - session->owner->read_us[index];
    bool is_given_up = waited_us >= retry->give_up_us;
    bool is_out_of_patience = is_given_up || waited_us >= retry->constraints_us;
    if (g_str_equal(sqlstate, SQLSTATE_TIE) && world.is_orderly)
        violation("event %d is refused, although it is valid in log order", index);
    if (g_str_equal(sqlstate, SQLSTATE_LOCK_NOT_AVAILABLE) && is_given_up)
        mark(MARK_GAVE_UP);
    else if (g_str_equal(sqlstate, SQLSTATE_TIMED_OUT) && is_given_up)
        mark(MARK_TOO_SLOW);
    else if (g_str_equal(sqlstate, SQLSTATE_NO_PARTITION) && label == LABEL_LATE_PARTITION &&
             is_given_up)
        mark(MARK_UNPLACED);
    else if (g_str_equal(sqlstate, SQLSTATE_TIE) && is_out_of_patience)
        mark(MARK_UNTIED);
    else if (g_str_equal(sqlstate, SQLSTATE_TRIGGER) && label == LABEL_FORBIDDEN)
        mark(MARK_FORBIDDEN);
    else if (g_str_equal(sqlstate, SQLSTATE_FOREIGN_KEY) && label >= LABEL_LATE_PARENT &&
             is_out_of_patience)
        mark(MARK_ORPHAN);
    else
        return false;
    return true;
}

static void audit_event(const Session *session, Finished finished, ModelRow *row, uint64_t *ids,
                        Tally *tally)
{
    static const char *const sqlstates[VERDICTS] = {
        [VERDICT_MALFORMED] = "22",     [VERDICT_NO_ROW_REJECTED] = "02000",
        [VERDICT_OVERFLOW] = "22003",   [VERDICT_WRONG_VERSION] = "40001",
        [VERDICT_BELOW_ZERO] = "23514",
    };
    const ModelEvent *event = &world.records[finished.record].event;
    const char *sqlstate = finished.letter ? finished.letter->refusal.sqlstate : "";
    trace("  event %d is finished %s", finished.record, sqlstate);
    enter_in_ledger(finished.record);
    tally->dead_letters += finished.letter != NULL;
    if (finished.letter && audit_letter(session, finished.record, finished.letter))
        return;
    if (event->kind == EVENT_PASSED_OVER || (reaches_a_row(event) && !row))
        violation("event %d is finished for no good cause, without meeting its row",
                  finished.record);

    Verdict verdict = model_apply(&session->binding->rules, row, event, ids);
    if (sqlstates[verdict] ? !g_str_has_prefix(sqlstate, sqlstates[verdict]) : *sqlstate)
        violation("event %d has verdict %d, but SQLSTATE \"%s\"", finished.record, verdict,
                  sqlstate);
    mark((Mark)(MARK_APPLIED + (int)verdict));
    tally->applied += verdict == VERDICT_APPLIED;
    tally->skipped[SKIPPED_MISSING_ROW] += verdict == VERDICT_NO_ROW_IGNORED;
    tally->skipped[SKIPPED_DUPLICATE] += verdict == VERDICT_DUPLICATE;
    tally->skipped[SKIPPED_BEFORE_DELETE] += verdict == VERDICT_BEFORE_DELETE;
}

Tally audit_transaction(const Session *session, const Transaction *transaction)
{
    ModelRow rows[KEYS];
    ModelRow *readable[KEYS] = {0};
    memcpy(rows, session->rows_read, sizeof rows);
    for (size_t i = 0; i < transaction->row_count; i++) {
        int key = key_of(&transaction->rows[i]);
        readable[key] = transaction->rows[i].state == ROW_HELD ? NULL : &rows[key];
    }

    Tally tally = {.transactions = 1};
    uint64_t ids = session->ids_read;
    Finished list[MOST_EVENTS];
    int count = list_finished(session, transaction, list);
    for (int i = 0; i < count; i++)
        audit_event(session, list[i], readable[world.records[list[i].record].event.key], &ids,
                    &tally);
    if (tally.dead_letters != transaction->letters->len)
        violation("a dead letter's event is not finished with it");
    if (ids != (session->ids_read | session->ids_written))
        violation("the ids recorded are not those of the events applied");

    for (size_t i = 0; i < transaction->row_count; i++) {
        const Row *row = &transaction->rows[i];
        int key = key_of(row);
        cells_count_write(session->binding, row, &rows[key]);
        if (!model_rows_equal(&rows[key], &session->rows_written[key]))
            violation("row %d differs from its events taken one at a time", key);
        tally.rows_written += row_is_written(row);
    }
    return tally;
}

void audit_checkpoints(void)
{
    const Database *database = &world.database;
    for (int i = 0; i < world.event_count; i++) {
        const Record *record = &world.records[i];
        if (!database->is_finished[i] && record->event.kind != EVENT_PASSED_OVER &&
            record->message.offset < database->checkpoints[record->message.partition].base)
            violation("event %d is lost", i);
    }
}

void audit_log_order(void)
{
    for (int key = 0; key < KEYS && world.is_orderly; key++) {
        ModelRow expected = world.in_log_order[key];
        expected.version = world.database.rows[key].version; /* it counts writes, not events */
        if (!model_rows_equal(&expected, &world.database.rows[key]))
            violation("row %d differs from all events taken in log order", key);
    }
    if (world.is_orderly)
        mark(MARK_LOG_ORDER_KEPT);
}

void audit_tally(const Tally *reported, const Tally *audited)
{
    Tally comparable = *reported;
    comparable.late = comparable.conflicts = 0;
    if (memcmp(&comparable, audited, sizeof comparable) != 0)
        violation("a batch's counts differ from what it committed");
}
