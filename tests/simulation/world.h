/* All that one seed simulates: a log, a database, and the processes that work between them. */
#pragma once

#include "lib/engine.h"
#include "lib/write/pages.h"
#include "tests/simulation/marks.h"
#include "tests/simulation/pipeline.h"
#include "tests/simulation/scheduler.h"

#define MILLISECOND G_TIME_SPAN_MILLISECOND

#define SQLSTATE_TIE "23505"
#define SQLSTATE_NO_PARTITION "23000"
#define SQLSTATE_TRIGGER "P0001"

enum {
    PARTITIONS = 3,
    MOST_EVENTS = 64,
    MOST_RECORDS = 2 * MOST_EVENTS, /* each event can make one delta */
    OWNERS = 4,
    WRITERS = 5,
    RIVALS = 2,
};

/* More labels that the database does not accept as they come. */
enum {
    LABEL_SLOW = LABEL_ORPHAN + 1,
    LABEL_LATE_PARTITION,
};

/* What the label has to do with other rows. */
typedef enum {
    TIE_NONE,
    TIE_UNIQUE,
    TIE_PARENT, /* it is the key of a row */
} TieKind;

/* What is committed. It is a plain value, so a standby is a copy. */
typedef struct {
    ModelRow rows[KEYS];
    uint32_t row_stamps[KEYS];
    uint64_t ids;
    Checkpoint checkpoints[PARTITIONS];
    int64_t claims[PARTITIONS];
    int stored_set_count;
    int record_count;               /* the log's events, then the deltas */
    bool is_finished[MOST_RECORDS]; /* the audit's own ledger */
} Database;

/* The offsets that one transaction finished in one partition, encoded. */
typedef struct {
    int partition;
    int64_t last;
    guint start; /* in `world.stored_bytes` */
    guint length;
} StoredSet;

/* A worker from its claim to its death, or one run of the job that folds deltas. */
typedef struct {
    Task task;
    Engine *engine; /* NULL while the slot is free */
    int64_t claim;
    int server; /* the primary that it knows */
    bool is_dead;
    bool is_stopping;
    int64_t thaws_us;
    int batches_out[LANES];
    int next_records[PARTITIONS]; /* where it reads on; `world.event_count` if it has no more */
    int read_count;
    int read_order[MOST_RECORDS];
    int64_t read_us[MOST_RECORDS];
} Owner;

/* A writer and its connection. */
typedef struct {
    Task task;
    Store store;
    Log log;
    Owner *owner; /* NULL while it is idle */
    Batch *batch; /* NULL for a fold */
    Pages pages;
    const Binding *binding;
    int deltas[MOST_EVENTS]; /* of a fold's page: the record behind each offset */
    int delta_count;
    Tally audited; /* what the batch must report */

    bool is_in_transaction;
    ModelRow rows_read[KEYS];
    ModelRow rows_written[KEYS];
    uint64_t ids_read;
    uint64_t ids_written;
} Session;

typedef struct {
    Task task;
    int key; /* that it holds, or -1 */
} Rival;

typedef struct {
    bool has_no_fence;   /* sabotage: the store tells every writer that it still has its claim */
    bool has_one_offset; /* sabotage: a checkpoint is its base alone */
    bool hides_ties;     /* sabotage: the engine is not told how the rows are tied */
    bool is_tracing;
    Random random;
    Pipeline pipeline;

    TieKind tie;
    /* One partition, whose events all keep the tie, and nobody else changes a row or gives up. The
     * rows must then end as `in_log_order`. */
    bool is_orderly;
    ModelRow in_log_order[KEYS];

    int key_count;
    int partition_count;
    int event_count;
    Record records[MOST_RECORDS];
    int64_t produced_us[MOST_EVENTS];
    int64_t next_offsets[MOST_EVENTS]; /* the end of its partition while it is the last */
    int64_t end_offsets[PARTITIONS];

    Database database;
    Database standby;
    int server;
    GArray *stored_sets; /* of StoredSet; the database says how many count */
    GByteArray *stored_bytes;
    const void *row_locks[KEYS];
    const void *checkpoint_locks[PARTITIONS];
    const void *tie_lock; /* stands for the waits on an index's entries and on parent rows */
    uint64_t locked_ids;
    int64_t table_locked_until_us;
    size_t document_bytes[KEYS];
    StoreResult trigger_result;
    bool screens;
    int64_t parent_arrives_us;
    int64_t partition_arrives_us;
    bool has_missed_parent[KEYS];

    int64_t calm_us; /* when the faults stop */
    int crash_odds;  /* one in this many steps of a transaction */
    int longest_latency_us;
    EngineOptions options;
    Owner *assignees[PARTITIONS];
    Owner owners[OWNERS];
    Owner folder;
    Session sessions[WRITERS];
    Rival rivals[RIVALS];
    Task coordinator;
    Task troublemaker;
    bool is_over;
} World;

extern World world;

/* main.c */

void trace(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Reports a broken promise with its seed, and exits. */
G_NORETURN void violation(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* world.c */

void world_init(void);
void world_clear(void);
void world_run(uint64_t seed);

static inline int draw(int low, int high)
{
    return random_between(&world.random, low, high);
}

static inline bool one_in(int times)
{
    return random_one_in(&world.random, times);
}

static inline bool faults_go_on(void)
{
    return scheduler_now_us() < world.calm_us;
}

/* owner.c */

/* Claims the partitions whose bits are set. Returns false if that has to wait. */
bool owner_start(unsigned partitions);
void owner_run(Task *task);
void owner_kill(Owner *owner);

/* writer.c */

Session *writer_find_idle(void);
/* Without a batch, it folds the deltas. */
void writer_start(Session *session, Owner *owner, Batch *batch);
void writer_run(Task *task);
void folder_run(Task *task);

/* ties.c */

/* Decides on the tie, and tells the pipeline's table. */
void ties_draw(void);

/* Whether the rows keep the tie. */
bool ties_hold(const ModelRow *rows);

/* Whether they do throughout a transaction's deletes, then updates, then inserts. */
bool ties_hold_in_writing(const Session *session, const Transaction *transaction);

/* Draws a record again until it keeps the tie in log order. */
void ties_draw_orderly(Record *record, int key);

/* store.c */

static inline int key_of(const Row *row)
{
    return (int)row->values[0].integer;
}

void session_init(Session *session);

/* Takes a while, in which the owner may freeze, or crash at this step.
 * Returns whether the session can go on. */
bool session_step(Session *session, Mark crash);

/* Makes `claim` the partition's, and returns what is finished above its base. */
OffsetSet *store_claim(int partition, int64_t claim);

/* audit.c */

/* Holds a transaction that is about to commit against the model, and enters it in the ledger.
 * Returns how it should be counted. */
Tally audit_transaction(const Session *session, const Transaction *transaction);

/* No base may have passed an event that is not finished. */
void audit_checkpoints(void);

/* At the end of an orderly world. */
void audit_log_order(void);

void audit_tally(const Tally *reported, const Tally *audited);

/* faults.c */

void troublemaker_run(Task *task);
void rival_run(Task *task);
