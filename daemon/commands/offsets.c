#include "daemon/commands/commands.h"
#include "daemon/commands/output.h"
#include "daemon/positions.h"
#include "daemon/postgres/schema.h"

#include <inttypes.h>
#include <string.h>

#define GROUP_PREFIX "group:"
#define CURRENT "current" /* keeps the positions, for a pipeline that moves to another table */

typedef struct {
    const PipelineSettings *pipeline;
    Db *db;
    LogExtent extent;
    int64_t *offsets; /* where each partition goes; NULL if they stay */
    Output *output;
    int64_t skipped;
    int64_t repeated;
} Reset;

/* Sets `*time_ms` as cluster_look_up() takes it, unless `to` names a group or is CURRENT. */
static bool parse_destination(const char *to, int64_t *time_ms)
{
    int64_t time_us = 0;
    if (g_ascii_strcasecmp(to, "earliest") == 0)
        *time_ms = RD_KAFKA_OFFSET_BEGINNING;
    else if (g_ascii_strcasecmp(to, "latest") == 0)
        *time_ms = RD_KAFKA_OFFSET_END;
    else if (command_parse_time(to, &time_us))
        *time_ms = time_us / 1000;
    else
        return g_ascii_strcasecmp(to, CURRENT) == 0 ||
               (g_str_has_prefix(to, GROUP_PREFIX) && to[strlen(GROUP_PREFIX)]);
    return true;
}

/* A partition that the group has never committed is taken to be unread. */
static bool follow_group(Reset *reset, Cluster *cluster, const char *group, GError **error)
{
    const LogExtent *extent = &reset->extent;
    reset->offsets = cluster_group_offsets(cluster, extent->topic.partitions, group, error);
    if (!reset->offsets)
        return false;
    bool has_any = false;
    for (int32_t i = 0; i < extent->topic.partitions; i++) {
        has_any |= reset->offsets[i] >= 0;
        if (reset->offsets[i] < 0)
            reset->offsets[i] = extent->starts[i];
        if (reset->offsets[i] < extent->starts[i] || reset->offsets[i] > extent->ends[i])
            return FAIL(error, FAULT_OUTAGE,
                        "group \"%s\" is at offset %" PRId64 " of partition %d, outside the log",
                        group, reset->offsets[i], i);
    }
    return has_any || FAIL(error, FAULT_OUTAGE, "group \"%s\" has no offsets for topic \"%s\"",
                           group, reset->pipeline->topic);
}

static bool find_offsets(Reset *reset, const char *to, int64_t time_ms, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_new(reset->pipeline, NULL, error);
    if (!cluster || !cluster_read_extent(cluster, &reset->extent, error))
        return false;
    if (g_ascii_strcasecmp(to, CURRENT) == 0)
        return true;
    if (g_str_has_prefix(to, GROUP_PREFIX))
        return follow_group(reset, cluster, to + strlen(GROUP_PREFIX), error);
    reset->offsets = log_extent_find_time(&reset->extent, cluster, time_ms, error);
    return reset->offsets != NULL;
}

/* `stored` is NULL if the partition has no position in this log. */
static void describe_move(Reset *reset, Node *list, int32_t partition, const Checkpoint *stored)
{
    int64_t from = stored ? stored->base : reset->extent.starts[partition];
    int64_t to = reset->offsets ? reset->offsets[partition] : from;
    int64_t skipped = MAX(to - from, 0);
    int64_t repeated = MAX(MIN(from, reset->extent.ends[partition]) - to, 0);
    if (stored && reset->offsets) {
        /* A damaged set must not prevent the reset that replaces it. */
        g_autoptr(OffsetSet) finished =
            checkpoints_read_finished(reset->db, reset->pipeline->name, stored, NULL);
        g_autoptr(GArray) offsets = finished ? offset_set_list(finished) : NULL;
        for (guint i = 0; offsets && i < offsets->len; i++) {
            int64_t offset = g_array_index(offsets, int64_t, i);
            skipped -= offset >= from && offset < to;
            repeated += offset >= from && offset >= to;
        }
    }
    Node *row = yyjson_mut_arr_add_obj(reset->output, list);
    output_count(reset->output, row, "partition", partition);
    output_count(reset->output, row, "from", stored ? from : -1);
    output_count(reset->output, row, "to", to);
    output_count(reset->output, row, "skipped", skipped);
    output_count(reset->output, row, "repeated", repeated);
    reset->skipped += skipped;
    reset->repeated += repeated;
}

/* The partition's position in this log, or NULL. `stored` may be NULL. */
static const Checkpoint *find_position(const Reset *reset, const GArray *stored, int32_t partition)
{
    for (guint i = 0; stored && i < stored->len; i++) {
        const StoredCheckpoint *own = &g_array_index(stored, StoredCheckpoint, i);
        if (own->checkpoint.partition == partition &&
            positions_are_of(own, reset->pipeline->topic, &reset->extent.topic))
            return &own->checkpoint;
    }
    return NULL;
}

static bool plan_and_act(Reset *reset, bool acts, GError **error)
{
    const PipelineSettings *pipeline = reset->pipeline;
    const DatabaseSettings *database = &pipeline->settings->database;
    const TopicInfo *topic = &reset->extent.topic;
    Db *db = reset->db;
    int format = 0;
    if (acts && !schema_ensure(db, database, error))
        return false;
    db_begin(db);
    g_autoptr(Catalog) catalog = catalog_load(db, pipeline->table, error);
    if (!catalog || !schema_read_format(db, database, &format, error))
        return false;
    g_autoptr(GArray) stored = format ? checkpoints_read(db, pipeline->name, acts, error) : NULL;
    if (format && !stored)
        return false;

    Node *list = yyjson_mut_obj_add_arr(reset->output, reset->output->root, "partitions");
    bool has_any = false;
    for (int32_t i = 0; i < topic->partitions; i++) {
        const Checkpoint *position = find_position(reset, stored, i);
        describe_move(reset, list, i, position);
        has_any |= position != NULL;
    }
    if (!reset->offsets && !has_any)
        return FAIL(error, FAULT_OUTAGE, "pipeline \"%s\" has no position in this topic to keep",
                    pipeline->name);
    if (acts && reset->offsets)
        checkpoints_send_reset(db, pipeline, catalog->table->name, topic, reset->offsets);
    else if (acts)
        checkpoints_send_move(db, pipeline, catalog->table->name);
    return db_commit(db, error);
}

int command_offsets_reset(const Arguments *arguments, const Settings *settings)
{
    int64_t time_ms = 0;
    if (!arguments->pipeline || !arguments->to || !parse_destination(arguments->to, &time_ms))
        return command_misused("offsets reset needs --pipeline NAME and --to earliest, latest, "
                               "current, group:NAME, or a time such as 2027-01-31T12:00Z or 2h");
    const PipelineSettings *pipeline = command_pipeline(arguments, settings);
    if (!pipeline)
        return EXIT_USAGE;
    if (!pipeline->topic)
        return command_misused("pipeline %s has no topic", pipeline->name);

    g_autoptr(Db) db = db_new(&settings->database, "coalesced offsets", NULL);
    g_autoptr(Output) output = output_new(false);
    g_autoptr(GError) error = NULL;
    Reset reset = {pipeline, db, .output = output};
    bool is_done = find_offsets(&reset, arguments->to, time_ms, &error) &&
                   plan_and_act(&reset, arguments->yes, &error);
    log_extent_clear(&reset.extent);
    g_free(reset.offsets);
    if (!is_done)
        return command_failed(error);

    output_count(output, output->root, "skipped", reset.skipped);
    output_count(output, output->root, "repeated", reset.repeated);
    bool dedupes = pipeline->spec.dedupe_field != NULL;
    yyjson_mut_obj_add_bool(output, output->root, "dedupe", dedupes);
    yyjson_mut_obj_add_bool(output, output->root, "done", arguments->yes);
    if (arguments->json) {
        output_print_json(output);
        return EXIT_SUCCESS;
    }
    output_print_table(yyjson_mut_obj_get(output->root, "partitions"),
                       "partition from to skipped repeated");
    const char *verb = arguments->yes ? "will" : "would";
    output_print_line("%" PRId64 " offset(s) %s be skipped, and %" PRId64 " %s be %s.",
                      reset.skipped, verb, reset.repeated, verb,
                      dedupes ? "read again" : "repeated");
    if (dedupes && reset.repeated)
        output_print_line("Of those, dedupe %s skip every event that was applied within the last "
                          "dedupe.within; only the others %s be applied again.",
                          verb, verb);
    output_print_line(arguments->yes ? "Done. Running instances follow by themselves; if the "
                                       "pipeline has stopped, reload or start the daemon."
                                     : "Nothing has changed; add --yes to do it.");
    return EXIT_SUCCESS;
}

static bool rename_pipeline(Db *db, const char *schema, const char *old, const char *new,
                            GError **error)
{
    g_autoptr(GArray) given = checkpoints_read(db, old, true, error);
    g_autoptr(GArray) present = given ? checkpoints_read(db, new, true, error) : NULL;
    if (!present)
        return false;
    if (given->len == 0)
        return FAIL(error, FAULT_OUTAGE, "pipeline \"%s\" has no checkpoints", old);
    if (present->len)
        return FAIL(error, FAULT_OUTAGE, "pipeline \"%s\" has checkpoints of its own", new);

    /* A role has rights only on the tables that its pipelines use. */
    g_autoptr(PGresult) tables =
        db_query(db, error,
                 "SELECT name FROM "
                 "unnest('{checkpoints,finished,dead_letters,seen_ids,deletions}'::text[]) name "
                 "WHERE name IN ('checkpoints', 'finished') "
                 "OR has_table_privilege(format('%I.%I', $1::text, name), 'UPDATE')",
                 schema, NULL);
    if (!tables)
        return false;
    db_send_text(db, "UPDATE " OURS "checkpoints SET claim = 0, owner = NULL WHERE pipeline = $1",
                 old, NULL);
    db_send_text(db, "DELETE FROM " OURS "finished WHERE pipeline = $1", new, NULL);
    for (int row = 0; row < PQntuples(tables); row++) {
        g_autofree char *sql = g_strdup_printf(
            "UPDATE " OURS "%s SET pipeline = $2 WHERE pipeline = $1", db_text(tables, row, 0));
        db_send_text(db, sql, old, new, NULL);
    }
    return db_commit(db, error);
}

int command_offsets_rename(const Arguments *arguments, const Settings *settings)
{
    if (g_strv_length(arguments->words) != 2)
        return command_misused("offsets rename needs the old name and the new one");
    const char *old = arguments->words[0];
    const char *new = arguments->words[1];

    /* A day of dedupe ids can take far longer to move than any of the daemon's statements. */
    DatabaseSettings database = settings->database;
    database.timeout_us = G_TIME_SPAN_HOUR;
    g_autoptr(Db) db = db_new(&database, "coalesced offsets", NULL);
    g_autoptr(GError) error = NULL;
    db_begin(db);
    if (!rename_pipeline(db, database.schema, old, new, &error))
        return command_failed(error);
    output_print_line("Pipeline %s now has the position and the dead letters of %s.", new, old);
    return EXIT_SUCCESS;
}
