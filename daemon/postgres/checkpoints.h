/* The stored positions of a pipeline. Call these in a transaction. */
#pragma once

#include "daemon/kafka/cluster.h"
#include "daemon/postgres/store.h"

typedef struct {
    Checkpoint checkpoint;
    char *owner; /* NULL if it was never claimed */
    char *topic;
    char *topic_id;
    char *cluster_id;
} StoredCheckpoint;

/* Of StoredCheckpoint, by rising partition. With `lock`, their owners wait for our transaction. */
GArray *checkpoints_read(Db *db, const char *pipeline, bool lock, GError **error);

/* All that is finished at and above a checkpoint's base. */
OffsetSet *checkpoints_read_finished(Db *db, const char *pipeline, const Checkpoint *checkpoint,
                                     GError **error);

/* Queues setting the position of each partition for which `offsets` is not negative. Whatever was
 * stored for it is forgotten, and its owner is fenced. */
void checkpoints_send_reset(Db *db, const PipelineSettings *pipeline, const char *table,
                            const TopicInfo *topic, const int64_t *offsets);

/* What the connections that work under a claim are called in pg_stat_activity. */
char *checkpoints_label(const char *pipeline, int64_t claim);

/* Takes the partitions, of int32_t, and returns their StoredCheckpoints as no earlier owner can
 * change them any more. */
GArray *checkpoints_claim(Db *db, const Target *target, const GArray *partitions, int64_t claim,
                          const char *owner, GError **error);

/* The ledger of a store whose events come from Kafka. */
typedef struct {
    Ledger ledger;
    const PipelineSettings *pipeline;
    Ticket claims;
} CheckpointLedger;

CheckpointLedger checkpoints_ledger(const PipelineSettings *pipeline);
