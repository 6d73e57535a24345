#include "daemon/settings/declarations.h"

#define CHOICES(...)                 \
    .choices = (const char *const[]) \
    {                                \
        __VA_ARGS__, NULL            \
    }
#define MB (INT64_C(1) << 20)

#define AT(member) offsetof(Settings, member)
static const Setting file_settings[] = {
    {"kafka.brokers", KIND_TEXT, AT(kafka.brokers), "Bootstrap servers: `host:port,host:port`.",
     .unset = "required if a pipeline has a topic"},
    {"kafka.properties", KIND_TEXTS, AT(kafka.properties),
     "A list of `\"name=value\"` for librdkafka, such as TLS, SASL or OIDC settings. Those that "
     "could lose or repeat events are refused."},
    {"kafka.password_file", KIND_TEXT, AT(kafka.password_file),
     "File that holds `sasl.password`. A relative name is in systemd's credentials folder or, "
     "outside the service, in `/etc/credstore`."},
    {"database.url", KIND_TEXT, AT(database.url),
     "A libpq URI or keyword string. PgBouncer's transaction mode works.",
     .unset = "libpq's defaults"},
    {"database.password_file", KIND_TEXT, AT(database.password_file),
     "File that holds the password, found like `kafka.password_file`."},
    {"database.schema", KIND_TEXT, AT(database.schema),
     "Schema of the daemon's own tables. They are created or migrated at start.", "coalesced"},
    {"database.timeout", KIND_DURATION, AT(database.timeout_us),
     "Longest that a statement may run. A connection that is silent for 2 s longer is dropped.",
     "30s", .least = G_TIME_SPAN_SECOND, .most = G_TIME_SPAN_DAY},
    {"metrics.listen", KIND_TEXT, AT(metrics_listen),
     "Address that serves `/metrics` and `/healthz`, such as `\"127.0.0.1:9464\"`.",
     .unset = "off"},
    {"memory", KIND_SIZE, AT(memory_bytes),
     "Budget for all that is queued and prefetched, shared equally among workers. Near it the "
     "oldest keys are written early; at it reading pauses.",
     "256MB", .least = MB},
    {"defaults", KIND_SECTION, 0, "A group of pipeline settings that every pipeline inherits."},
    {"pipelines", KIND_SECTION, 0, "A list of groups, one per pipeline.", .unset = "required"},
};
#undef AT

#define AT(member) offsetof(PipelineSettings, member)
static const Setting pipeline_settings[] = {
    {"name", KIND_NAME, AT(name), "Names the pipeline's checkpoints, dead letters and metrics.",
     .unset = "required", .most = 128},
    {"topic", KIND_NAME, AT(topic), "The Kafka topic.",
     .unset = "required, except for `delta` and `refresh`", .most = 249},
    {"table", KIND_RELATION, AT(table), "The table, spelled as in SQL: `\"shop.stock\"`.",
     .unset = "required"},
    {"key", KIND_TEXTS, AT(spec.key), "The columns of a unique index.", .unset = "the primary key",
     .least = 1},
    {"version", KIND_VERSION, AT(spec.version),
     "Integer column that each write checks and advances by one. An unmerged column named "
     "`version` or `lock_version` must be named here, or waived with `false`."},
    {"window", KIND_DURATION, AT(spec.window_us),
     "How long a key waits, from its first unwritten event.", "1s"},
    {"merge.add", KIND_TEXTS, AT(spec.merge[RULE_ADD]), "Columns to which the value is added."},
    {"merge.count", KIND_TEXTS, AT(spec.merge[RULE_COUNT]), "Columns that count events."},
    {"merge.last", KIND_TEXTS, AT(spec.merge[RULE_LAST]),
     "Columns that take the latest value. `\"*\"` is all remaining writable columns."},
    {"merge.first", KIND_TEXTS, AT(spec.merge[RULE_FIRST]),
     "Columns that take a value only while they are NULL."},
    {"merge.min", KIND_TEXTS, AT(spec.merge[RULE_MIN]), "Columns that keep the lowest value."},
    {"merge.max", KIND_TEXTS, AT(spec.merge[RULE_MAX]), "Columns that keep the highest value."},
    {"merge.touch", KIND_TEXTS, AT(spec.merge[RULE_TOUCH]),
     "Columns that take the time of the write."},
    {"merge.patch", KIND_TEXTS, AT(spec.merge[RULE_PATCH]),
     "jsonb columns to which the value is applied as a JSON Merge Patch."},
    {"merge.union", KIND_TEXTS, AT(spec.merge[RULE_UNION]),
     "Array columns that gain the elements that they lack."},
    {"missing", KIND_CHOICE, AT(spec.missing), "What to do when there is no such row.", "insert",
     CHOICES("insert", "ignore", "reject")},
    {"tombstones", KIND_CHOICE, AT(spec.tombstones), "What to do with a null message value.",
     "reject", CHOICES("reject", "delete", "ignore")},
    {"retry.attempts", KIND_COUNT, AT(spec.retry.attempts),
     "Conflicts in a row after which a key waits for the lock.", "5", .most = 1000},
    {"retry.backoff", KIND_DURATION, AT(spec.retry.backoff_us),
     "Pause after the first conflict. It doubles up to a second, less up to half as jitter.",
     "10ms", .least = G_TIME_SPAN_MILLISECOND},
    {"retry.constraints", KIND_LIMIT, AT(spec.retry.constraints_us),
     "How long a foreign-key or unique violation is retried, or `\"never\"` to stop.", "5m"},
    {"retry.give_up", KIND_LIMIT, AT(spec.retry.give_up_us),
     "How long events may fail to be written before they become dead letters, or `\"never\"`. "
     "Outages do not count.",
     "1h"},
    {"workers", KIND_COUNT, AT(workers), "Consumers in this process.", "1", .least = 1,
     .most = 256},
    {"batch_rows", KIND_COUNT, AT(batch_rows),
     "Most rows in one transaction. `advisory` takes 500 at most.", "5000", .least = 1,
     .most = 100000},
    {"group", KIND_TEXT, AT(group), "The Kafka consumer group.",
     .unset = "`coalesced.` and the name"},
    {"start", KIND_CHOICE, AT(start), "Where a new pipeline starts.", "earliest",
     CHOICES("earliest", "latest")},
    {"format", KIND_CHOICE, AT(spec.format), "What the messages are.", "json",
     CHOICES("json", "debezium")},
    {"root", KIND_POINTER, AT(spec.root),
     "JSON Pointer to the object whose fields feed columns by name.", .unset = "the whole value"},
    {"match.field", KIND_POINTER, AT(spec.match.field),
     "JSON Pointer to the field that picks this pipeline's events.", .unset = "all events"},
    {"match.values", KIND_TEXTS, AT(spec.match.values),
     "The values that are taken. Other events are skipped.", .least = 1},
    {"fields", KIND_FIELDS, AT(spec.fields), "A list of groups that say how to feed a column.",
     .unset = "by name"},
    {"order", KIND_TEXT, AT(spec.order),
     "Column that keeps its highest value. An event below it changes no `last` or `patch` column "
     "and deletes nothing."},
    {"expect", KIND_POINTER, AT(spec.expect),
     "JSON Pointer to the version that the row must have. Needs `version`."},
    {"dedupe.field", KIND_POINTER, AT(spec.dedupe_field), "JSON Pointer to the event's id."},
    {"dedupe.within", KIND_DURATION, AT(dedupe_within_us),
     "How long an applied id makes later events with it be skipped.", "24h",
     .least = G_TIME_SPAN_MILLISECOND},
    {"strategy", KIND_CHOICE, AT(spec.strategy), "How a due change is written.", "optimistic",
     CHOICES("optimistic", "pessimistic", "advisory", "delta", "refresh")},
    {"advisory.key", KIND_TEXT, AT(advisory_key),
     "SQL expression over the key columns that gives the lock's bigint.",
     .unset = "required for `advisory`"},
    {"delta.table", KIND_RELATION, AT(delta.table), "The table of deltas.",
     .unset = "the table's name and `_delta`"},
    {"delta.view", KIND_RELATION, AT(delta.view), "The view of rows plus deltas.",
     .unset = "the table's name and `_live`"},
    {"delta.fold_every", KIND_DURATION, AT(delta.fold_every_us),
     "How often deltas are folded into the rows.", "10s", .least = G_TIME_SPAN_MILLISECOND},
    {"refresh", KIND_TEXT, AT(refresh),
     "The statement to run. It gets one array per key column, or nothing if there is no topic.",
     .unset = "required for `refresh`"},
    {"ids.column", KIND_TEXT, AT(spec.ids_column),
     "Integer column of new rows that is filled from reserved blocks."},
    {"ids.table", KIND_RELATION, AT(ids.table), "Table of the counter row."},
    {"ids.name_column", KIND_TEXT, AT(ids.name_column), "Its column that names the counter."},
    {"ids.next_column", KIND_TEXT, AT(ids.next_column), "Its column that holds the next free id."},
    {"ids.name", KIND_TEXT, AT(ids.name), "The counter's name."},
    {"ids.block", KIND_COUNT, AT(ids.block), "Ids reserved from the counter at a time.", "1000",
     .least = 1},
    {"ids.sequence", KIND_RELATION, AT(ids.sequence),
     "A sequence to use instead. Its increment is the size of a block."},
    {"ids.optimizer", KIND_CHOICE, AT(ids.optimizer),
     "Whether the sequence's value is the highest id of its block or the lowest.", "pooled",
     CHOICES("pooled", "pooled-lo")},
};
#undef AT

#define AT(member) offsetof(FieldSpec, member)
static const Setting field_settings[] = {
    {"column", KIND_TEXT, AT(column), "The column that the entry feeds.", .unset = "required"},
    {"from", KIND_POINTER, AT(from), "JSON Pointer into the whole value.",
     .unset = "the field of that name"},
    {"value", KIND_CONSTANT, AT(value),
     "A constant. Write a decimal of more than 15 digits as a string."},
    {"match.field", KIND_POINTER, AT(match.field),
     "JSON Pointer to the field that picks the entry's events. Of a column's entries, the first "
     "that matches feeds it.",
     .unset = "all events"},
    {"match.values", KIND_TEXTS, AT(match.values), "The values that match.", .least = 1},
    {"unit", KIND_CHOICE, AT(unit), "What a number counts, for a time column.",
     CHOICES("", "d", "s", "ms", "us", "ns")},
    {"truncate", KIND_CHOICE, AT(truncate), "Cuts a time to the start of its period.",
     CHOICES("", "minute", "hour", "day", "month")},
    {"zone", KIND_TEXT, AT(zone), "Time zone for `truncate`.", .unset = "UTC"},
    {"round", KIND_FLAG, AT(round), "Rounds a number with more decimals than the column keeps.",
     .unset = "`false`"},
    {"default", KIND_TEXT, AT(default_sql),
     "SQL expression that stands in for the column's default."},
};
#undef AT

const Scope file_scope = {"File", "at the top of the file", file_settings,
                          G_N_ELEMENTS(file_settings)};
const Scope pipeline_scope = {"Pipeline", "in a pipeline or in defaults", pipeline_settings,
                              G_N_ELEMENTS(pipeline_settings)};
const Scope field_scope = {"Entry of fields", "in an entry of fields", field_settings,
                           G_N_ELEMENTS(field_settings)};
