/* The configuration file, read and checked. It never changes, so threads share it.
 * declarations.c says what each member means. */
#pragma once

#include "lib/plan/problem.h"
#include "lib/plan/spec.h"

#define DEFAULT_SETTINGS_FILE "/etc/coalesced/coalesced.conf"

/* Of the name of a pipeline or a topic. */
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

typedef struct Settings Settings;

typedef struct {
    char *brokers;
    GStrv properties;
    char *password_file;
    char *password;
} KafkaSettings;

typedef struct {
    char *url;
    char *schema;
    int64_t timeout_us;
    char *password_file;
    char *password;
} DatabaseSettings;

typedef enum {
    START_EARLIEST,
    START_LATEST,
} Start;

typedef enum {
    OPTIMIZER_POOLED,
    OPTIMIZER_POOLED_LO,
} Optimizer;

typedef struct {
    char *table;
    char *name_column;
    char *next_column;
    char *name;
    int block;
    char *sequence;
    Optimizer optimizer;
} IdSettings;

typedef struct {
    char *table;
    char *view;
    int64_t fold_every_us;
} DeltaSettings;

/* Where each setting was written: "retry.attempts" or "fields.2.from" -> line. */
typedef GHashTable Origins;

typedef struct {
    const Settings *settings;
    Origins *origins;
    char *name;
    char *topic; /* NULL if it has only a periodic job */
    char *table;
    char *group;
    int workers;
    int writers;
    int batch_rows;
    Start start;
    Spec spec;
    int64_t dedupe_within_us;
    char *advisory_key;
    char *refresh;
    DeltaSettings delta;
    IdSettings ids;
} PipelineSettings;

struct Settings {
    char *file;
    Origins *origins;
    KafkaSettings kafka;
    DatabaseSettings database;
    char *metrics_listen;
    int64_t memory_bytes;
    GPtrArray *pipelines; /* of PipelineSettings */
};

/* Returns NULL after adding each mistake to `mistakes`, as a "file:line: ..." string.
 * The password files are read only `with_secrets`. */
Settings *settings_load(const char *file, bool with_secrets, GPtrArray *mistakes);

/* The defaults, with no pipelines. */
Settings *settings_new(void);

Settings *settings_ref(const Settings *settings);
void settings_unref(Settings *settings);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)

const PipelineSettings *settings_find_pipeline(const Settings *settings, const char *name);

/* Whether its refresh runs once per window, instead of for the keys of events. */
static inline bool settings_has_timer(const PipelineSettings *pipeline)
{
    return pipeline->refresh && !pipeline->topic;
}

/* Whether it has a delta table, and folds. */
static inline bool settings_has_deltas(const PipelineSettings *pipeline)
{
    return method_of(pipeline->spec.strategy)->sink == SINK_DELTAS;
}

/* The part of `memory` that falls to each worker. */
size_t settings_worker_memory(const Settings *settings);

/* Whether a pipeline would run exactly as another does. */
bool settings_are_same(const PipelineSettings *left, const PipelineSettings *right);

/* "file:line: pipeline "name": setting: message" */
char *settings_locate(const PipelineSettings *pipeline, const Problem *problem);

/* Adds that line to `lines` for each of the problems. */
void settings_locate_all(const PipelineSettings *pipeline, const GPtrArray *problems,
                         GPtrArray *lines);

/* Appends the reference of all settings, as Markdown or as scdoc for the manual page. */
void settings_write_reference(GString *out, bool as_manual);

/* Reads "250ms" or "1.5 h". */
bool settings_parse_duration(const char *text, int64_t *duration_us);
