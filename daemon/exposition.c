/* Each metric, declared once. Pipeline names hold nothing that a label would need escaped. */
#include "daemon/metrics.h"

#include <inttypes.h>

typedef struct Metric Metric;
typedef void Writer(GString *out, const Metric *metric, const Report *report);

struct Metric {
    const char *name;
    const char *type;
    Writer *write;
    size_t offset;
    const char *help;
};

static void begin_sample(GString *out, const Metric *metric, const char *suffix,
                         const Report *report)
{
    g_string_append_printf(out, "coalesced_%s%s{pipeline=\"%s\"", metric->name, suffix,
                           report->name);
}

static uint64_t member(const Metric *metric, const Report *report, size_t index)
{
    return ((const uint64_t *)((const char *)report + metric->offset))[index];
}

static void write_number(GString *out, const Metric *metric, const Report *report)
{
    begin_sample(out, metric, "", report);
    g_string_append_printf(out, "} %" PRIu64 "\n", member(metric, report, 0));
}

static void write_seconds(GString *out, const Metric *metric, const Report *report)
{
    begin_sample(out, metric, "", report);
    g_string_append_printf(out, "} %.3f\n", (double)member(metric, report, 0) / G_TIME_SPAN_SECOND);
}

static void write_causes(GString *out, const Metric *metric, const Report *report)
{
    static const char *const causes[SKIP_CAUSES] = {
        [SKIPPED_UNMATCHED] = "unmatched",         [SKIPPED_TOMBSTONE] = "tombstone",
        [SKIPPED_MISSING_ROW] = "missing_row",     [SKIPPED_DUPLICATE] = "duplicate",
        [SKIPPED_BEFORE_DELETE] = "before_delete", [SKIPPED_BY_TRIGGER] = "trigger",
    };
    for (size_t i = 0; i < SKIP_CAUSES; i++) {
        begin_sample(out, metric, "", report);
        g_string_append_printf(out, ",cause=\"%s\"} %" PRIu64 "\n", causes[i],
                               member(metric, report, i));
    }
}

static void write_named_counts(GString *out, const Metric *metric, const Report *report,
                               const char *label, const GArray *counts)
{
    for (guint i = 0; i < counts->len; i++) {
        const NamedCount *count = &g_array_index(counts, NamedCount, i);
        g_autoptr(GString) name = g_string_new(count->name);
        g_string_replace(name, "\\", "\\\\", 0);
        g_string_replace(name, "\"", "\\\"", 0);
        g_string_replace(name, "\n", "\\n", 0);
        begin_sample(out, metric, "", report);
        g_string_append_printf(out, ",%s=\"%s\"} %" PRIu64 "\n", label, name->str, count->values);
    }
}

static void write_fields(GString *out, const Metric *metric, const Report *report)
{
    write_named_counts(out, metric, report, "field", report->ignored_fields);
}

static void write_columns(GString *out, const Metric *metric, const Report *report)
{
    write_named_counts(out, metric, report, "column", report->fed_columns);
}

static void write_state(GString *out, const Metric *metric, const Report *report)
{
    for (State state = 0; state < STATES; state++) {
        begin_sample(out, metric, "", report);
        g_string_append_printf(out, ",state=\"%s\"} %d\n", state_name(state),
                               state == report->state);
    }
}

static void write_latency(GString *out, const Metric *metric, const Report *report)
{
    const Latency *latency = &report->write_latency;
    uint64_t count = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        count += latency->counts[i];
        begin_sample(out, metric, "_bucket", report);
        if (latency_limits_us[i] == NEVER)
            g_string_append(out, ",le=\"+Inf\"");
        else
            g_string_append_printf(out, ",le=\"%g\"",
                                   (double)latency_limits_us[i] / G_TIME_SPAN_SECOND);
        g_string_append_printf(out, "} %" PRIu64 "\n", count);
    }
    begin_sample(out, metric, "_sum", report);
    g_string_append_printf(out, "} %.6f\n", (double)latency->total_us / G_TIME_SPAN_SECOND);
    begin_sample(out, metric, "_count", report);
    g_string_append_printf(out, "} %" PRIu64 "\n", count);
}

#define COUNTER(member) "counter", write_number, offsetof(Report, member)
#define GAUGE(member) "gauge", write_number, offsetof(Report, member)

static const Metric metrics[] = {
    {"events_total", COUNTER(tally.events),
     "Events read from Kafka. Those read again after a restart count again."},
    {"events_applied_total", COUNTER(tally.applied), "Events applied and committed."},
    {"events_skipped_total", "counter", write_causes, offsetof(Report, tally.skipped),
     "Events that a setting or a trigger passed over."},
    {"events_late_total", COUNTER(tally.late),
     "Applied events known to have been below their row's order value."},
    {"fields_ignored_total", "counter", write_fields, 0,
     "Values of a field that feeds no column and is not in ignore_fields."},
    {"column_values_total", "counter", write_columns, 0, "Values that events gave a column."},
    {"dead_letters_total", COUNTER(tally.dead_letters), "Dead letters written."},
    {"rows_written_total", COUNTER(tally.rows_written), "Rows inserted, updated or deleted."},
    {"transactions_total", COUNTER(tally.transactions), "Transactions committed."},
    {"conflicts_total", COUNTER(tally.conflicts), "Writes that met a changed row or a held lock."},
    {"retries_total", COUNTER(tally.retries), "Keys tried again after a conflict or a refusal."},
    {"restarts_total", COUNTER(restarts), "Times that a worker went back to its checkpoints."},
    {"queue_keys", GAUGE(queue.keys), "Keys with unwritten events."},
    {"queue_retrying_keys", GAUGE(queue.troubled_keys), "Keys whose last write did not succeed."},
    {"queue_bytes", GAUGE(queue.bytes), "Memory that the queue takes."},
    {"partitions", GAUGE(partitions), "Partitions that this instance works on."},
    {"lag_events", GAUGE(lag), "Offsets from the checkpoints to the ends of those partitions."},
    {"oldest_unwritten_seconds", "gauge", write_seconds, offsetof(Report, oldest_age_us),
     "Age of the oldest unwritten event, by its Kafka timestamp."},
    {"write_seconds", "histogram", write_latency, 0, "Time to write a batch of keys."},
    {"pipeline_state", "gauge", write_state, 0, "1 for the state that the pipeline is in."},
};

void metrics_write(GString *out, const GArray *reports)
{
    g_string_append(out, "# HELP coalesced_build_info The running release.\n"
                         "# TYPE coalesced_build_info gauge\n"
                         "coalesced_build_info{version=\"" COALESCED_VERSION "\"} 1\n");
    for (const Metric *metric = metrics; metric < metrics + G_N_ELEMENTS(metrics); metric++) {
        g_string_append_printf(out, "# HELP coalesced_%s %s\n# TYPE coalesced_%s %s\n",
                               metric->name, metric->help, metric->name, metric->type);
        for (guint i = 0; i < reports->len; i++)
            metric->write(out, metric, &g_array_index(reports, Report, i));
    }
}
