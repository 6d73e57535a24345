/* The Store and Log of a writer: READ COMMITTED, with row locks, row versions and constraints. */
#include "tests/simulation/world.h"

#define IDLE_TIMEOUT_US (150 * MILLISECOND)

static Session *session_of(Store *store)
{
    return (Session *)((char *)store - offsetof(Session, store));
}

static uint64_t id_bit(const Value *id)
{
    return UINT64_C(1) << g_ascii_strtoull(id->bytes, NULL, 10);
}

static void end_transaction(Store *store)
{
    Session *session = session_of(store);
    for (int i = 0; i < KEYS; i++)
        if (world.row_locks[i] == session)
            world.row_locks[i] = NULL;
    for (int i = 0; i < PARTITIONS; i++)
        if (world.checkpoint_locks[i] == session)
            world.checkpoint_locks[i] = NULL;
    if (world.tie_lock == session)
        world.tie_lock = NULL;
    world.locked_ids &= ~session->ids_written;
    session->ids_written = 0;
    session->is_in_transaction = false;
}

static void sleep_while_frozen(Session *session)
{
    Owner *owner = session->owner;
    if (session->is_in_transaction && owner->thaws_us - scheduler_now_us() > IDLE_TIMEOUT_US) {
        scheduler_sleep(IDLE_TIMEOUT_US);
        end_transaction(&session->store);
        mark(MARK_IDLE_TIMEOUT);
    }
    if (owner->thaws_us <= scheduler_now_us())
        return;
    scheduler_sleep(owner->thaws_us - scheduler_now_us());
    if (session->is_in_transaction)
        mark(MARK_THAWED_IN_TRANSACTION);
}

bool session_step(Session *session, Mark crash)
{
    Owner *owner = session->owner;
    bool was_in_transaction = session->is_in_transaction;
    scheduler_sleep(draw(1, world.longest_latency_us));
    sleep_while_frozen(session);
    if (faults_go_on() && !owner->is_dead && one_in(world.crash_odds)) {
        mark(crash);
        owner_kill(owner);
    }
    return !owner->is_dead && owner->server == world.server &&
           session->is_in_transaction == was_in_transaction;
}

static StoreResult fail(Transaction *transaction, StoreResult result, const char *sqlstate)
{
    trace("the store answers %s", sqlstate);
    refusal_set(&transaction->refusal, sqlstate, "no");
    return result;
}

static StoreResult lose_connection(Transaction *transaction)
{
    return fail(transaction, STORE_FAILED, SQLSTATE_NO_CONNECTION);
}

static StoreResult block(Transaction *transaction)
{
    return fail(transaction, STORE_BLOCKED, SQLSTATE_LOCK_NOT_AVAILABLE);
}

static bool try_lock(const Session *session, const void **lock)
{
    if (!*lock)
        *lock = session;
    return *lock == session;
}

/* Only an advisory lock can be had for a row that does not exist. */
static bool lock_for_read(const Session *session, const Transaction *transaction, int key)
{
    bool is_advisory = transaction->plan->method->locks.locks_keys;
    if (transaction->lock == LOCK_NONE || (!is_advisory && !world.database.rows[key].exists) ||
        try_lock(session, &world.row_locks[key]))
        return true;
    if (transaction->lock == LOCK_SKIP)
        return false;
    scheduler_sleep((transaction->lock == LOCK_WAIT ? 60 : 2) * MILLISECOND);
    if (!try_lock(session, &world.row_locks[key]))
        return false;
    mark(MARK_LOCK_AWAITED);
    return true;
}

static bool measure_documents(Transaction *transaction)
{
    bool is_whole = true;
    for (size_t i = 0; transaction->plan->reads_documents && i < transaction->row_count; i++) {
        is_whole = transaction->document_bytes <= transaction->most_document_bytes;
        transaction->document_bytes += world.document_bytes[key_of(&transaction->rows[i])];
    }
    return is_whole;
}

/* What stops a read before it has any row. */
static StoreResult admit_read(Transaction *transaction)
{
    if (transaction->row_count && scheduler_now_us() < world.table_locked_until_us) {
        mark(MARK_TABLE_LOCKED);
        return fail(transaction, STORE_STALLED, SQLSTATE_LOCK_NOT_AVAILABLE);
    }
    if (transaction->guess || measure_documents(transaction))
        return STORE_OK;
    mark(MARK_OVERSIZED);
    return STORE_OVERSIZED;
}

static StoreResult store_read(Store *store, Transaction *transaction)
{
    Session *session = session_of(store);
    if (session->is_in_transaction)
        violation("a transaction was left open");
    if (!session_step(session, MARK_CRASH_BEFORE_READ))
        return lose_connection(transaction);
    session->is_in_transaction = true;
    trace("owner %d reads %zu rows in lock mode %d", (int)session->owner->claim,
          transaction->row_count, transaction->lock);
    if (transaction->may_guess && one_in(4))
        transaction->guess = GUESS_MISSING;
    else if (transaction->may_guess && transaction->plan->can_write_unread && one_in(2))
        transaction->guess = GUESS_PRESENT;
    StoreResult admitted = admit_read(transaction);
    if (admitted != STORE_OK)
        return admitted;

    for (size_t i = 0; i < transaction->row_count; i++) {
        Row *row = &transaction->rows[i];
        int key = key_of(row);
        if (i && key < key_of(row - 1) + (transaction->plan->method->sink != SINK_DELTAS))
            violation("rows are not in key order");
        ModelRow *read = &session->rows_read[key];
        if (!transaction->plan->method->meets_rows || transaction->guess) {
            *read = (ModelRow){.deleted_at = SQL_NULL};
            row->state = transaction->guess == GUESS_PRESENT ? ROW_PRESUMED : ROW_MISSING;
        } else if (lock_for_read(session, transaction, key)) {
            *read = world.database.rows[key];
            row->stamp.transaction = world.database.row_stamps[key];
            cells_read_row(session->binding, read, row);
        } else if (transaction->lock == LOCK_SKIP) {
            row->state = ROW_HELD;
            mark(MARK_ROW_SKIPPED);
        } else {
            return block(transaction);
        }
    }
    cells_read_defaults(session->binding, &transaction->defaults);
    session->ids_read = world.database.ids;
    for (guint i = 0; i < transaction->ids->len; i++)
        if (session->ids_read & id_bit(transaction->ids->pdata[i]))
            g_hash_table_add(transaction->taken_ids, transaction->ids->pdata[i]);
    return STORE_OK;
}

static StoreResult check_label(Transaction *transaction, int key, int64_t label)
{
    if (label == LABEL_FORBIDDEN)
        return fail(transaction, world.trigger_result, SQLSTATE_TRIGGER);
    if (label == LABEL_SLOW)
        return fail(transaction, STORE_SLOW, SQLSTATE_TIMED_OUT);
    if (label == LABEL_LATE_PARTITION && scheduler_now_us() < world.partition_arrives_us)
        return fail(transaction, STORE_UNREADY, SQLSTATE_NO_PARTITION);
    bool parent_is_late =
        label == LABEL_LATE_PARENT && scheduler_now_us() < world.parent_arrives_us;
    if (label == LABEL_LATE_PARENT && !parent_is_late && world.has_missed_parent[key])
        mark(MARK_PARENT_ARRIVED);
    world.has_missed_parent[key] = parent_is_late;
    if (parent_is_late || label == LABEL_ORPHAN)
        return fail(transaction, STORE_UNMET, SQLSTATE_FOREIGN_KEY);
    return STORE_OK;
}

static ModelRow as_written(const Session *session, const Row *row)
{
    ModelRow written = session->rows_read[key_of(row)];
    cells_write_row(session->binding, row, &written);
    return written;
}

/* A key's deltas together must equal its events, however they are divided. */
static void add_delta(const Rules *rules, ModelRow *total, ModelRow delta)
{
    if (!delta.exists)
        return;
    for (int i = 0; i < COLUMNS; i++) {
        int64_t before = total->exists ? total->cells[i] : SQL_NULL;
        int64_t *cell = &delta.cells[i];
        if (rules->has[i] && (i == STOCK || i == HITS))
            *cell = (*cell == SQL_NULL ? 0 : *cell) + (before == SQL_NULL ? 0 : before);
        else if (before != SQL_NULL &&
                 (*cell == SQL_NULL || (i == LOW ? before < *cell : before > *cell)))
            *cell = before;
    }
    *total = delta;
}

/* The audit holds the result against the row that the write has met. */
static StoreResult write_unread_row(Session *session, Transaction *transaction, const Row *row)
{
    int key = key_of(row);
    ModelRow *written = &session->rows_written[key];
    if (!try_lock(session, &world.row_locks[key]))
        return block(transaction);
    *written = session->rows_read[key] = world.database.rows[key];
    if (!cells_write_unread_row(session->binding, row, written)) {
        mark(MARK_WRONGLY_PRESUMED);
        return block(transaction);
    }
    mark(MARK_WRITTEN_UNREAD);
    return check_label(transaction, key, written->cells[LABEL]);
}

static StoreResult write_row(Session *session, Transaction *transaction, const Row *row)
{
    int key = key_of(row);
    ModelRow *written = &session->rows_written[key];
    if (row == transaction->rows || key_of(row - 1) != key)
        *written = session->rows_read[key];
    if (transaction->plan->method->sink == SINK_DELTAS)
        add_delta(&session->binding->rules, written, as_written(session, row));
    else
        cells_write_row(session->binding, row, written);
    if (!transaction->plan->method->meets_rows || !row_is_written(row))
        return STORE_OK;

    if (!try_lock(session, &world.row_locks[key])) {
        mark(MARK_WRITE_BLOCKED);
        return block(transaction);
    }
    if (row->state == ROW_FOUND ? row->stamp.transaction != world.database.row_stamps[key]
                                : world.database.rows[key].exists) {
        mark(transaction->guess ? MARK_WRONGLY_PRESUMED : MARK_ROW_CHANGED);
        return block(transaction);
    }
    return written->exists ? check_label(transaction, key, written->cells[LABEL]) : STORE_OK;
}

/* Like the real one, it knows nothing of a parent that the same transaction deletes. */
static bool lacks_parent(const Transaction *transaction, int64_t label)
{
    if (world.tie != TIE_PARENT || label < 0 || label >= LABEL_FORBIDDEN)
        return false;
    if (label >= KEYS)
        return true;
    bool exists = world.database.rows[label].exists;
    for (size_t i = 0; i < transaction->row_count; i++)
        exists |= key_of(&transaction->rows[i]) == label && transaction->rows[i].inserts;
    return !exists;
}

static bool screen(const Session *session, Transaction *transaction)
{
    if (!world.screens || !transaction->objections || !transaction->plan->method->meets_rows ||
        transaction->guess || one_in(8))
        return false;
    for (size_t i = 0; i < transaction->row_count; i++) {
        const Row *row = &transaction->rows[i];
        if (!row->inserts && !row->updates)
            continue;
        ModelRow written = as_written(session, row);
        int64_t label = written.cells[LABEL];
        Objection objection = {i, label == LABEL_FORBIDDEN ? STORE_REFUSED : STORE_UNMET};
        if (label == LABEL_FORBIDDEN || label == LABEL_ORPHAN)
            refusal_set(&objection.refusal,
                        label == LABEL_ORPHAN ? SQLSTATE_FOREIGN_KEY : SQLSTATE_TRIGGER, "no");
        else if (lacks_parent(transaction, label))
            refusal_set(&objection.refusal, SQLSTATE_TIE, "no");
        objection.is_certain = objection.refusal.reason && one_in(2);
        if (!objection.refusal.reason && one_in(16)) {
            objection.result = STORE_REFUSED;
            refusal_set(&objection.refusal, SQLSTATE_TRIGGER, "a false alarm");
        }
        if (objection.refusal.reason)
            g_array_append_val(transaction->objections, objection);
    }
    return transaction->objections->len > 0;
}

static StoreResult check_ties(Session *session, Transaction *transaction)
{
    bool writes = false;
    for (size_t i = 0; i < transaction->row_count; i++)
        writes |= row_is_written(&transaction->rows[i]);
    if (!world.tie || !writes)
        return STORE_OK;
    if (!try_lock(session, &world.tie_lock))
        return block(transaction);
    if (ties_hold_in_writing(session, transaction))
        return STORE_OK;
    mark(MARK_TIE_BROKEN);
    return fail(transaction, STORE_UNMET, SQLSTATE_TIE);
}

static void lock_checkpoints(Session *session, Transaction *transaction)
{
    for (guint i = 0; i < transaction->advances->len && !session->delta_count; i++) {
        Advance *advance = &g_array_index(transaction->advances, Advance, i);
        int partition = advance->checkpoint.partition;
        for (int64_t wait_us = 500; !try_lock(session, &world.checkpoint_locks[partition]);) {
            scheduler_sleep(wait_us);
            wait_us = MIN(wait_us * 2, 50 * MILLISECOND);
        }
        advance->claim =
            world.has_no_fence ? session->owner->claim : world.database.claims[partition];
    }
}

static StoreResult store_write(Store *store, Transaction *transaction)
{
    Session *session = session_of(store);
    if (!session_step(session, MARK_CRASH_BEFORE_WRITE))
        return lose_connection(transaction);
    if (screen(session, transaction)) {
        mark(MARK_OBJECTED);
        return STORE_OBJECTED;
    }
    StoreResult result = STORE_OK;
    for (size_t i = 0; i < transaction->row_count && result == STORE_OK; i++)
        result = (transaction->guess == GUESS_PRESENT ? write_unread_row : write_row)(
            session, transaction, &transaction->rows[i]);
    if (result != STORE_OK || (result = check_ties(session, transaction)) != STORE_OK)
        return result;

    uint64_t ids = 0;
    for (guint i = 0; i < transaction->ids->len; i++)
        ids |= id_bit(transaction->ids->pdata[i]);
    if (ids & (world.database.ids | world.locked_ids)) {
        mark(MARK_ID_RACE);
        return block(transaction);
    }
    world.locked_ids |= session->ids_written = ids;

    if (!session_step(session, MARK_CRASH_BEFORE_CHECKPOINT))
        return lose_connection(transaction);
    lock_checkpoints(session, transaction);
    return STORE_OK;
}

static void commit_row(const Session *session, const Row *row)
{
    Database *database = &world.database;
    SinkKind sink = session->binding->plan->method->sink;
    int key = key_of(row);
    const ModelRow *written = &session->rows_written[key];
    if (row->remembers_delete)
        database->rows[key].deleted_at = written->deleted_at;
    if (!row_is_written(row))
        return;
    if (sink == SINK_DELTAS) {
        Record *delta = &world.records[database->record_count++];
        ModelRow cells = as_written(session, row);
        record_from_delta(delta, &session->binding->rules, key, &cells);
        delta->message.partition = PARTITIONS;
    } else if (sink == SINK_STATEMENT) {
        mark(MARK_REFRESHED);
    } else {
        int64_t deleted_at = database->rows[key].deleted_at;
        database->rows[key] = *written;
        database->rows[key].deleted_at = deleted_at;
        database->row_stamps[key]++;
    }
}

static void commit_advance(const Advance *advance)
{
    Database *database = &world.database;
    Checkpoint *checkpoint = &database->checkpoints[advance->checkpoint.partition];
    checkpoint->base = MAX(checkpoint->base, advance->checkpoint.base);
    if (advance->checkpoint.witness_offset > checkpoint->witness_offset) {
        checkpoint->witness_offset = advance->checkpoint.witness_offset;
        checkpoint->witness_epoch = advance->checkpoint.witness_epoch;
    }

    StoredSet set = {checkpoint->partition, offset_set_last(advance->finished),
                     world.stored_bytes->len};
    if (set.last < checkpoint->base || world.has_one_offset)
        return;
    offset_set_encode(advance->finished, world.stored_bytes);
    set.length = world.stored_bytes->len - set.start;
    g_array_set_size(world.stored_sets, (guint)database->stored_set_count++);
    g_array_append_val(world.stored_sets, set);
}

static StoreResult store_commit(Store *store, Transaction *transaction)
{
    Session *session = session_of(store);
    bool is_sent = session_step(session, MARK_CRASH_BEFORE_COMMIT);
    if (is_sent)
        scheduler_sleep(draw(1, world.longest_latency_us));
    if (!is_sent || session->owner->server != world.server) {
        end_transaction(store);
        return lose_connection(transaction);
    }

    trace("owner %d commits", (int)session->owner->claim);
    Tally tally = audit_transaction(session, transaction);
    for (size_t i = 0; i < transaction->row_count; i++)
        commit_row(session, &transaction->rows[i]);
    for (guint i = 0; i < transaction->advances->len && !session->delta_count; i++)
        commit_advance(&g_array_index(transaction->advances, Advance, i));
    world.database.ids |= session->ids_written;
    end_transaction(store);
    audit_checkpoints();

    if (session->owner->is_dead)
        mark(MARK_COMMIT_OUTLIVED_OWNER);
    if (faults_go_on() && one_in(world.crash_odds)) {
        mark(MARK_COMMIT_REPLY_LOST);
        return lose_connection(transaction);
    }
    tally_add(&session->audited, &tally);
    return STORE_OK;
}

OffsetSet *store_claim(int partition, int64_t claim)
{
    Database *database = &world.database;
    database->claims[partition] = claim;
    OffsetSet *finished = offset_set_new();
    for (int i = 0; i < database->stored_set_count; i++) {
        const StoredSet *set = &g_array_index(world.stored_sets, StoredSet, i);
        if (set->partition == partition && set->last >= database->checkpoints[partition].base &&
            !offset_set_add_encoded(finished, world.stored_bytes->data + set->start, set->length))
            violation("a stored set does not read back");
    }
    return finished;
}

static bool log_read(Log *log, const LogRequest *request, Refusal *failure)
{
    if (!session_step((Session *)((char *)log - offsetof(Session, log)), MARK_CRASH_IN_REPLAY))
        return REFUSE(failure, SQLSTATE_NO_CONNECTION, "the broker has gone");
    mark(MARK_READ_AGAIN);
    size_t found = 0;
    for (int i = 0; i < world.event_count && found < request->count; i++) {
        const Message *message = &world.records[i].message;
        if (message->partition == request->partition && message->offset == request->offsets[found])
            request->found(request->context, found++, message);
    }
    if (found < request->count)
        violation("events were asked for out of order, or were never in the log");
    return true;
}

void session_init(Session *session)
{
    session->store = (Store){store_read, store_write, store_commit, end_transaction};
    session->log = (Log){log_read};
}
