/* The stored positions of a pipeline. Call these in a transaction. */
#pragma once

#include "daemon/kafka/extent.h"
#include "daemon/postgres/store.h"

typedef struct {
    Checkpoint checkpoint;
    char *owner; /* NULL if it was never claimed */
    char *topic;
    char *topic_id;
    char *cluster_id;
    bool was_compacted; /* the topic may have been, when they were last claimed */
} StoredCheckpoint;

/* Of StoredCheckpoint, by rising partition. With `lock`, their owners wait for our transaction.
 * It works on any format of the tables, so it leaves out the witness's mark and `was_compacted`. */
GArray *checkpoints_read(Db *db, const char *pipeline, bool lock, GError **error);

/* All that is finished at and above a checkpoint's base. */
OffsetSet *checkpoints_read_finished(Db *db, const char *pipeline, const Checkpoint *checkpoint,
                                     GError **error);

/* Queues setting the position of each partition for which `offsets` is not negative. Whatever was
 * stored for it is forgotten, and its owner is fenced. */
void checkpoints_send_reset(Db *db, const PipelineSettings *pipeline, const char *table,
                            const TopicInfo *topic, const int64_t *offsets);

/* How many partitions the pipeline has known of, also if some were out of reach and have no
 * checkpoint yet. */
bool checkpoints_count_known(Db *db, const char *pipeline, int32_t *count, GError **error);

/* Fails with FAULT_OPERATOR if the checkpoints are of events that went into another table than the
 * target's. One that has been renamed or made anew is the same, and one that is gone does not
 * count. It works on any format of the tables. */
bool checkpoints_check_table(Db *db, const Target *target, GError **error);

/* Queues handing the positions, as they are, to another table. Their owners are fenced. */
void checkpoints_send_move(Db *db, const PipelineSettings *pipeline, const char *table);

/* What the connections that work under a claim are called in pg_stat_activity. */
char *checkpoints_label(const char *pipeline, int64_t claim);

/* Who takes partitions, and what it knows of their log. */
typedef struct {
    int64_t claim;
    const char *owner;
    const TopicInfo *topic;
    bool may_be_compacted;
} Claimant;

/* Takes those of the partitions, of int32_t, that have checkpoints, and returns these as no earlier
 * owner can change them any more. Ids that they lack are filled in for the next. */
GArray *checkpoints_claim(Db *db, const Target *target, const GArray *partitions,
                          const Claimant *claimant, GError **error);

/* The ledger of a store whose events come from Kafka. */
typedef struct {
    Ledger ledger;
    const PipelineSettings *pipeline;
    Ticket claims;
} CheckpointLedger;

CheckpointLedger checkpoints_ledger(const PipelineSettings *pipeline);
