#include "daemon/postgres/checkpoints.h"

#include "daemon/postgres/letters.h"

#include <inttypes.h>

#define COLUMNS                                                                             \
    "kafka_partition, next_offset, witness_offset, witness_epoch, owner, topic, topic_id, " \
    "cluster_id"
#define CLAIMED_COLUMNS \
    COLUMNS ", CASE marked_offset WHEN witness_offset THEN witness_mark END, was_compacted"

enum {
    SETS_PER_READ = 1000,
    MARK_COLUMN = 8,
};

static void stored_clear(gpointer data)
{
    StoredCheckpoint *stored = data;
    g_free(stored->owner);
    g_free(stored->topic);
    g_free(stored->topic_id);
    g_free(stored->cluster_id);
}

static GArray *take_checkpoints(const PGresult *found)
{
    if (!found)
        return NULL;
    GArray *all = g_array_new(false, false, sizeof(StoredCheckpoint));
    g_array_set_clear_func(all, stored_clear);
    for (int row = 0; row < PQntuples(found); row++) {
        StoredCheckpoint stored = {
            {(int32_t)db_integer(found, row, 0), db_integer(found, row, 1),
             db_integer(found, row, 2), (int32_t)db_integer(found, row, 3)},
            g_strdup(db_text(found, row, 4)),
            g_strdup(db_text(found, row, 5)),
            g_strdup(db_text(found, row, 6)),
            g_strdup(db_text(found, row, 7)),
        };
        if (PQnfields(found) > MARK_COLUMN) {
            stored.checkpoint.witness_mark = (uint64_t)db_integer(found, row, MARK_COLUMN);
            stored.was_compacted = db_flag(found, row, MARK_COLUMN + 1);
        }
        g_array_append_val(all, stored);
    }
    return all;
}

GArray *checkpoints_read(Db *db, const char *pipeline, bool lock, GError **error)
{
    g_autofree char *sql =
        g_strconcat("SELECT " COLUMNS " FROM " OURS "checkpoints WHERE pipeline = $1 ORDER BY 1",
                    lock ? " FOR UPDATE" : "", NULL);
    g_autoptr(PGresult) found = db_query(db, error, sql, pipeline, NULL);
    return take_checkpoints(found);
}

OffsetSet *checkpoints_read_finished(Db *db, const char *pipeline, const Checkpoint *checkpoint,
                                     GError **error)
{
    g_autoptr(OffsetSet) finished = offset_set_new();
    int64_t from = checkpoint->base;
    /* Nothing can be finished beyond the last record that was read. */
    for (bool has_more = from <= checkpoint->witness_offset; has_more;) {
        g_autoptr(Params) params = params_new();
        params_add_text(params, 0, pipeline);
        params_add_text(params, 0, db_digits(checkpoint->partition).text);
        params_add_text(params, 0, db_digits(from).text);
        params_add_text(params, 0, db_digits(SETS_PER_READ).text);
        Ticket ticket =
            db_send(db,
                    "SELECT last_offset, offsets FROM " OURS "finished "
                    "WHERE pipeline = $1 AND kafka_partition = $2 AND last_offset >= $3 "
                    "ORDER BY 1 LIMIT $4",
                    params);
        if (!db_sync(db, error))
            return NULL;

        const PGresult *found = db_result(db, ticket);
        for (int row = 0; row < PQntuples(found); row++) {
            from = db_binary_integer(found, row, 0) + 1;
            if (!offset_set_add_encoded(finished, (const uint8_t *)PQgetvalue(found, row, 1),
                                        (size_t)PQgetlength(found, row, 1))) {
                g_set_error(error, FAULT, FAULT_OPERATOR,
                            "the checkpoint of partition %d is damaged; choose where to go on "
                            "with `coalesced offsets reset --pipeline %s --to ...`",
                            checkpoint->partition, pipeline);
                return NULL;
            }
        }
        has_more = PQntuples(found) == SETS_PER_READ;
    }
    return g_steal_pointer(&finished);
}

static void append_to_array(GString *literal, int64_t number)
{
    if (literal->len == 0)
        g_string_append(literal, "{}");
    else
        g_string_insert_c(literal, (gssize)literal->len - 1, ',');
    g_string_insert(literal, (gssize)literal->len - 1, db_digits(number).text);
}

void checkpoints_send_reset(Db *db, const PipelineSettings *pipeline, const char *table,
                            const TopicInfo *topic, const int64_t *offsets)
{
    g_autoptr(GString) partitions = g_string_new(NULL);
    g_autoptr(GString) positions = g_string_new(NULL);
    for (int32_t i = 0; i < topic->partitions; i++) {
        if (offsets[i] >= 0) {
            append_to_array(partitions, i);
            append_to_array(positions, offsets[i]);
        }
    }
    if (partitions->len == 0)
        return;
    /* The second condition is for a topic that has been made again with fewer partitions. */
#define CHOSEN " WHERE pipeline = $1 AND (kafka_partition = ANY ($2) OR kafka_partition >= $3)"
    Digits count = db_digits(topic->partitions);
    db_send_text(db, "DELETE FROM " OURS "checkpoints" CHOSEN, pipeline->name, partitions->str,
                 count.text, NULL);
    db_send_text(db, "DELETE FROM " OURS "finished" CHOSEN, pipeline->name, partitions->str,
                 count.text, NULL);
#undef CHOSEN
    db_send_text(db,
                 "INSERT INTO " OURS "checkpoints "
                 "(pipeline, kafka_partition, next_offset, topic, topic_id, cluster_id, target, "
                 "target_oid, partitions) SELECT $1, unnest($2::int[]), unnest($3::bigint[]), $4, "
                 "$5, $6, $7::text, $7::text::regclass, $8",
                 pipeline->name, partitions->str, positions->str, pipeline->topic, topic->topic_id,
                 topic->cluster_id, table, count.text, NULL);
}

bool checkpoints_count_known(Db *db, const char *pipeline, int32_t *count, GError **error)
{
    g_autoptr(PGresult) found = db_query(db, error,
                                         "SELECT max(greatest(partitions, kafka_partition + 1)) "
                                         "FROM " OURS "checkpoints WHERE pipeline = $1",
                                         pipeline, NULL);
    *count = found ? (int32_t)db_integer(found, 0, 0) : 0;
    return found != NULL;
}

bool checkpoints_check_table(Db *db, const Target *target, GError **error)
{
    const char *pipeline = target->pipeline->name;
    const char *table = target->catalog->table->name;
    /* Format 1 has no target_oid, which the row as JSON turns into NULL. */
    g_autoptr(PGresult) other = db_query(
        db, error,
        "SELECT format('%I.%I', nspname, relname) FROM (SELECT DISTINCT target, "
        "  (to_jsonb(c) ->> 'target_oid')::oid AS target_oid FROM " OURS "checkpoints c "
        "  WHERE pipeline = $1 AND target <> $2) stored, "
        "pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
        "WHERE target_oid IS DISTINCT FROM $2::text::regclass::oid AND relkind IN ('r', 'p') "
        "AND (c.oid = target_oid OR format('%I.%I', nspname, relname) = target) LIMIT 1",
        pipeline, table, NULL);
    if (PQntuples(other) == 0)
        return other != NULL;
    return FAIL(error, FAULT_OPERATOR,
                "a pipeline of this name writes to table %s, not %s, so the events would be split "
                "between the two; give this one a name of its own, or move the pipeline here with "
                "`coalesced offsets reset --pipeline %s --to current`",
                db_text(other, 0, 0), table, pipeline);
}

void checkpoints_send_move(Db *db, const PipelineSettings *pipeline, const char *table)
{
    db_send_text(db,
                 "UPDATE " OURS "checkpoints SET claim = 0, owner = NULL, target = $2::text, "
                 "target_oid = $2::text::regclass WHERE pipeline = $1",
                 pipeline->name, table, NULL);
}

char *checkpoints_label(const char *pipeline, int64_t claim)
{
    return g_strdup_printf("coalesced %016" PRIx64 " %s", (uint64_t)claim, pipeline);
}

GArray *checkpoints_claim(Db *db, const Target *target, const GArray *partitions,
                          const Claimant *claimant, GError **error)
{
    const char *pipeline = target->pipeline->name;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < partitions->len; i++)
        append_to_array(list, g_array_index(partitions, int32_t, i));

    /* An owner frozen in the middle of a message is not idle, so no timeout frees its locks. */
    db_send_text(db,
                 "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = ANY (ARRAY("
                 "SELECT pid FROM pg_stat_activity, " OURS "checkpoints "
                 "WHERE usename = current_user AND xact_start < now() - interval '2 seconds' "
                 "AND split_part(application_name, ' ', 2) = lpad(to_hex(claim), 16, '0') "
                 "AND claim <> 0 AND pipeline = $1 AND kafka_partition = ANY ($2)))",
                 pipeline, list->str, NULL);
    g_autoptr(PGresult) found =
        db_query(db, error,
                 "SELECT " CLAIMED_COLUMNS " FROM " OURS "checkpoints "
                 "WHERE pipeline = $1 AND kafka_partition = ANY ($2) ORDER BY 1 FOR NO KEY UPDATE",
                 pipeline, list->str, NULL);
    if (!found || !checkpoints_check_table(db, target, error))
        return NULL;
    db_send_text(db,
                 "UPDATE " OURS "checkpoints SET claim = $3, owner = $4, target = $5::text, "
                 "target_oid = $5::text::regclass, topic_id = coalesce(nullif(topic_id, ''), $6), "
                 "cluster_id = coalesce(nullif(cluster_id, ''), $7), was_compacted = $8 "
                 "WHERE pipeline = $1 AND kafka_partition = ANY ($2)",
                 pipeline, list->str, db_digits(claimant->claim).text, claimant->owner,
                 target->catalog->table->name, claimant->topic->topic_id,
                 claimant->topic->cluster_id, claimant->may_be_compacted ? "true" : "false", NULL);
    return take_checkpoints(found);
}

/* $1 is the pipeline. The columns of `u` are partition, base, witness offset, epoch and mark,
 * and the last offset and encoding of a set that reaches the base or beyond. */
static Params *describe_advances(const PipelineSettings *pipeline, const GArray *advances)
{
    Params *params = params_new();
    params_add_text(params, WIRE_TEXT.oid, pipeline->name);
    for (size_t column = 0; column < 6; column++) {
        params_add_array(params, WIRE_INT8, advances->len);
        for (guint i = 0; i < advances->len; i++) {
            const Advance *advance = &g_array_index(advances, Advance, i);
            const Checkpoint *checkpoint = &advance->checkpoint;
            const int64_t row[] = {checkpoint->partition,
                                   checkpoint->base,
                                   checkpoint->witness_offset,
                                   checkpoint->witness_epoch,
                                   (int64_t)checkpoint->witness_mark,
                                   offset_set_last(advance->finished)};
            params_put_integer(params, row[column], sizeof(int64_t));
        }
    }
    params_add_array(params, WIRE_BYTEA, advances->len);
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    for (guint i = 0; i < advances->len; i++) {
        const Advance *advance = &g_array_index(advances, Advance, i);
        g_byte_array_set_size(encoded, 0);
        if (offset_set_last(advance->finished) >= advance->checkpoint.base)
            offset_set_encode(advance->finished, encoded);
        params_put_bytes(params, encoded->len ? encoded->data : NULL, encoded->len);
    }
    return params;
}

static void send_advances(Ledger *ledger, Db *db, const Transaction *transaction)
{
    CheckpointLedger *self = (CheckpointLedger *)ledger;
    letters_send(db, self->pipeline, transaction->letters, true);

    g_autoptr(GString) partitions = g_string_new(NULL);
    for (guint i = 0; i < transaction->advances->len; i++)
        append_to_array(partitions,
                        g_array_index(transaction->advances, Advance, i).checkpoint.partition);
    self->claims = db_send_text(db,
                                "SELECT kafka_partition, claim FROM " OURS "checkpoints "
                                "WHERE pipeline = $1 AND kafka_partition = ANY ($2) "
                                "ORDER BY 1 FOR NO KEY UPDATE",
                                self->pipeline->name, partitions->str, NULL);

    /* A set that is there already can only be a fenced owner's repeat, which will roll back. */
    g_autoptr(Params) params = describe_advances(self->pipeline, transaction->advances);
    db_send_over(db, "WITH u AS (SELECT * FROM ", params,
                 "), added AS (INSERT INTO " OURS "finished SELECT $1, c2, c7, c8 FROM u "
                 "  WHERE c8 IS NOT NULL ON CONFLICT DO NOTHING), "
                 "passed AS (DELETE FROM " OURS
                 "finished WHERE ctid = ANY (ARRAY(SELECT f.* FROM u, "
                 "  LATERAL (SELECT ctid FROM " OURS "finished WHERE pipeline = $1 "
                 "    AND kafka_partition = c2 AND last_offset < c3 OFFSET 0) f))) "
                 "UPDATE " OURS "checkpoints SET next_offset = greatest(next_offset, c3), "
                 "  witness_epoch = CASE WHEN c4 > witness_offset THEN c5 ELSE witness_epoch END, "
                 "  witness_mark = CASE WHEN c4 >= witness_offset AND c6 <> 0 THEN c6 "
                 "    ELSE witness_mark END, "
                 "  marked_offset = CASE WHEN c4 >= witness_offset AND c6 <> 0 THEN c4 "
                 "    ELSE marked_offset END, "
                 "  witness_offset = greatest(witness_offset, c4) "
                 "FROM u WHERE pipeline = $1 AND kafka_partition = c2");
}

static void receive_claims(Ledger *ledger, const Db *db, Transaction *transaction)
{
    const PGresult *found = db_result(db, ((CheckpointLedger *)ledger)->claims);
    int row = 0;
    for (guint i = 0; i < transaction->advances->len; i++) {
        Advance *advance = &g_array_index(transaction->advances, Advance, i);
        bool exists =
            row < PQntuples(found) && db_integer(found, row, 0) == advance->checkpoint.partition;
        advance->claim = exists ? db_integer(found, row++, 1) : 0;
    }
}

CheckpointLedger checkpoints_ledger(const PipelineSettings *pipeline)
{
    return (CheckpointLedger){{send_advances, receive_claims}, pipeline};
}
