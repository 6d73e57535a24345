/* Instances report through the database, so this sees all of them from any machine. */
#include "daemon/commands/commands.h"
#include "daemon/commands/output.h"
#include "daemon/postgres/schema.h"
#include "daemon/run/reporter.h"

#include <stdio.h>

#define IS_FRESH "seen_at > now() - " REPORT_LIFE
#define BLOCKER_LOOK_PAUSE_US (40 * G_TIME_SPAN_MILLISECOND)

enum {
    /* A key waits for its lock in slices, so one look can fall between two. */
    BLOCKER_LOOKS = 8
};

typedef struct {
    Db *db;
    Output *output;
    int format; /* of our tables; 0 if there are none */
    GError *kafka_outage;
} Status;

static const char summary_sql[] =
    "WITH reports AS (SELECT *, " IS_FRESH " AS is_fresh FROM " OURS "workers "
    "  WHERE pipeline = $1 AND (state = 'stopped' OR " IS_FRESH ")) "
    "SELECT $1::text AS name, coalesce(worst.state, 'down') AS state, "
    "CASE WHEN worst.state IS NULL THEN 'no instance is reporting to this database' "
    "  ELSE cause END AS cause, sums.*, "
    "(SELECT count(*) FROM " OURS "dead_letters WHERE pipeline = $1) AS dead_letters "
    "FROM (SELECT count(*) AS instances, coalesce(sum(queued_keys), 0) AS queued_keys, "
    "  coalesce(sum(retrying_keys), 0) AS retrying_keys, "
    "  round(extract(epoch FROM now() - min(oldest_at))::numeric, 1) AS oldest_unwritten_seconds "
    "  FROM reports WHERE is_fresh) sums "
    "LEFT JOIN (SELECT * FROM reports ORDER BY is_fresh DESC, "
    "  array_position('{stopped,waiting,running,starting}', state), cause IS NULL "
    "  LIMIT 1) worst ON true";

/* The same columns, without our tables. */
static const char never_run_sql[] =
    "SELECT $1::text AS name, 'down' AS state, 'it has never run' AS cause, "
    "0 AS instances, 0 AS queued_keys, 0 AS retrying_keys, "
    "NULL AS oldest_unwritten_seconds, 0 AS dead_letters";

static Node *add_summary(Status *status, Node *list, const char *name, GError **error)
{
    g_autoptr(PGresult) found =
        db_query(status->db, error, status->format ? summary_sql : never_run_sql, name, NULL);
    output_rows(status->output, list, found);
    return found ? yyjson_mut_arr_get_last(list) : NULL;
}

static bool add_ignored_fields(Status *status, Node *pipeline, const char *name, GError **error)
{
    Node *list = yyjson_mut_obj_add_arr(status->output, pipeline, "ignored_fields");
    if (status->format < SCHEMA_FORMAT)
        return true;
    g_autoptr(PGresult) found =
        db_query(status->db, error,
                 "SELECT key AS field, sum(value::bigint)::bigint AS values FROM " OURS "workers, "
                 "json_each_text(ignored_fields) WHERE pipeline = $1 AND " IS_FRESH
                 " GROUP BY 1 ORDER BY 2 DESC, 1",
                 name, NULL);
    output_rows(status->output, list, found);
    return found != NULL;
}

/* The pipeline's connections are known by their checkpoints_label(). One of ours counts as a
 * blocker only if it is slow. */
static bool add_blockers(Status *status, Node *pipeline, const char *name, GError **error)
{
    Node *list = yyjson_mut_obj_add_arr(status->output, pipeline, "blocked_by");
    g_autofree char *retrying = output_cell(pipeline, "retrying_keys");
    int looks = g_str_equal(retrying, "0") ? 1 : BLOCKER_LOOKS;
    for (int look = 0; look < looks && yyjson_mut_arr_size(list) == 0; look++) {
        if (look)
            g_usleep(BLOCKER_LOOK_PAUSE_US);
        db_send_text(status->db, "SELECT pg_stat_clear_snapshot()", NULL);
        g_autoptr(PGresult) found = db_query(
            status->db, error,
            "SELECT DISTINCT b.pid, b.usename::text AS role, b.application_name AS application, "
            "b.state, extract(epoch FROM now() - b.xact_start)::bigint AS transaction_seconds "
            "FROM (SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
            "  AND application_name = left('coalesced ' || split_part(application_name, ' ', 2) "
            "    || ' ' || $1, 63) OFFSET 0) ours, unnest(pg_blocking_pids(ours.pid)) blocker "
            "JOIN pg_stat_activity b ON b.pid = blocker "
            "WHERE b.application_name !~ '^coalesced [0-9a-f]{16} ' "
            "  OR b.xact_start < now() - interval '1 second' ORDER BY 1",
            name, NULL);
        if (!found)
            return false;
        output_rows(status->output, list, found);
    }
    return true;
}

static void read_log(Status *status, const PipelineSettings *settings, LogExtent *extent)
{
    if (status->kafka_outage || !settings->topic)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(Cluster) cluster = cluster_new(settings, NULL, &error);
    if (cluster && cluster_read_extent(cluster, extent, &error))
        return;
    log_line(LOG_WARNING, "the lag is not known: %s", error->message);
    if (error->code == FAULT_OUTAGE)
        status->kafka_outage = g_steal_pointer(&error);
}

/* Adds a partition's end and lag, and returns the lag, or 0 if that is not known. */
static int64_t add_lag(Status *status, Node *partition, const LogExtent *extent, int64_t number,
                       int64_t position)
{
    bool is_known = extent->ends && number < extent->topic.partitions;
    int64_t lag = is_known ? MAX(extent->ends[number] - position, 0) : 0;
    output_count(status->output, partition, "end", is_known ? extent->ends[number] : -1);
    output_count(status->output, partition, "lag", is_known ? lag : -1);
    return lag;
}

static bool add_partitions(Status *status, Node *pipeline, const PipelineSettings *settings,
                           const LogExtent *extent, GError **error)
{
    g_autoptr(PGresult) found =
        status->format
            ? db_query(status->db, error,
                       "SELECT kafka_partition AS partition, (SELECT owner FROM " OURS "workers w "
                       "  WHERE w.pipeline = $1 AND instance = split_part(owner, '/', 1) "
                       "  AND state <> 'stopped' AND " IS_FRESH
                       ") AS owner, next_offset AS position "
                       "FROM " OURS "checkpoints WHERE pipeline = $1 ORDER BY 1",
                       settings->name, NULL)
            : NULL;
    if (status->format && !found)
        return false;
    Node *list = yyjson_mut_arr(status->output);
    output_rows(status->output, list, found);

    int64_t total = extent->ends ? 0 : -1;
    yyjson_mut_arr_iter rows = yyjson_mut_arr_iter_with(list);
    for (int row = 0; row < PQntuples(found); row++)
        total += add_lag(status, yyjson_mut_arr_iter_next(&rows), extent, db_integer(found, row, 0),
                         db_integer(found, row, 2));
    /* Partitions without a checkpoint will be read from their start. */
    for (int32_t i = 0, row = 0; extent->ends && i < extent->topic.partitions; i++) {
        if (row < PQntuples(found) && db_integer(found, row, 0) == i)
            row++;
        else
            total += extent->ends[i] - extent->starts[i];
    }
    output_count(status->output, pipeline, "lag", total);
    yyjson_mut_obj_add_val(status->output, pipeline, "partitions", list);
    return true;
}

static void print_details(Node *pipeline)
{
    g_autofree char *name = output_cell(pipeline, "name");
    g_autofree char *state = output_cell(pipeline, "state");
    g_autofree char *cause = output_cell(pipeline, "cause");
    putchar('\n');
    if (yyjson_mut_is_null(yyjson_mut_obj_get(pipeline, "cause")))
        output_print_line("%s is %s", name, state);
    else
        output_print_line("%s is %s%s: %s", name, state,
                          g_str_equal(state, "running") ? ", but held up" : "", cause);

    Node *blockers = yyjson_mut_obj_get(pipeline, "blocked_by");
    if (yyjson_mut_arr_size(blockers)) {
        puts("It is blocked by:");
        output_print_table(blockers, "pid role state transaction_seconds application");
    }
    Node *ignored = yyjson_mut_obj_get(pipeline, "ignored_fields");
    if (yyjson_mut_arr_size(ignored)) {
        puts("These fields feed no column, and are not in ignore_fields:");
        output_print_table(ignored, "values field");
    }
    Node *partitions = yyjson_mut_obj_get(pipeline, "partitions");
    if (yyjson_mut_arr_size(partitions))
        output_print_table(partitions, "partition position end lag owner");
}

static bool add_pipeline(Status *status, Node *list, const PipelineSettings *settings,
                         GError **error)
{
    g_auto(LogExtent) extent = {0};
    read_log(status, settings, &extent);
    db_begin(status->db);
    Node *pipeline = add_summary(status, list, settings->name, error);
    bool is_added = pipeline && add_blockers(status, pipeline, settings->name, error) &&
                    add_ignored_fields(status, pipeline, settings->name, error) &&
                    add_partitions(status, pipeline, settings, &extent, error);
    db_roll_back(status->db);
    return is_added;
}

int command_status(const Arguments *arguments, const Settings *settings)
{
    const PipelineSettings *only =
        arguments->pipeline ? command_pipeline(arguments, settings) : NULL;
    if (arguments->pipeline && !only)
        return EXIT_USAGE;
    g_autoptr(Db) db = db_new(&settings->database, "coalesced status", NULL);
    g_autoptr(Output) output = output_new(false);
    g_autoptr(GError) error = NULL;
    int format = 0;
    db_begin(db);
    schema_read_format(db, &settings->database, &format, &error);
    db_roll_back(db);

    Status status = {db, output, format};
    Node *list = yyjson_mut_obj_add_arr(output, output->root, "pipelines");
    for (guint i = 0; !error && i < settings->pipelines->len; i++)
        if (!only || only == settings->pipelines->pdata[i])
            add_pipeline(&status, list, settings->pipelines->pdata[i], &error);
    g_clear_error(&status.kafka_outage);
    if (error)
        return command_failed(error);

    if (arguments->json) {
        output_print_json(output);
        return EXIT_SUCCESS;
    }
    output_print_table(list, "name state lag oldest_unwritten_seconds retrying_keys dead_letters");
    yyjson_mut_arr_iter pipelines = yyjson_mut_arr_iter_with(list);
    for (Node *pipeline = NULL; (pipeline = yyjson_mut_arr_iter_next(&pipelines));)
        print_details(pipeline);
    return EXIT_SUCCESS;
}
