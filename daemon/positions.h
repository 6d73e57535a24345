/* Whether a pipeline's stored positions still belong to its topic, and its first ones. */
#pragma once

#include "daemon/postgres/checkpoints.h"

/* Whether the checkpoint was made from this very log. */
bool positions_are_of(const StoredCheckpoint *stored, const char *topic_name,
                      const TopicInfo *topic);

typedef enum {
    POSITIONS_CREATE,       /* partitions that have no checkpoint get one, if they are in reach */
    POSITIONS_CREATE_HASTY, /* likewise, but none that has one waits for a silent leader */
    POSITIONS_ONLY_CHECK,   /* nothing changes, and every partition must be in reach */
    POSITIONS_NOT_STORED,   /* likewise, and the daemon's tables do not exist yet */
} PositionsMode;

/* The log, as positions_prepare() has found it. */
typedef struct {
    LogExtent extent;
    bool may_be_compacted;
} LogFacts;

static inline void log_facts_clear(LogFacts *facts)
{
    log_extent_clear(&facts->extent);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogFacts, log_facts_clear)

/* Reads `facts`, and holds the checkpoints against them. Fails with FAULT_OPERATOR, naming the
 * remedy, if reading on could lose or repeat events. When creating, positions_check_retained() is
 * left to whoever claims a partition, since its present owner may have read what is gone. */
bool positions_prepare(Db *db, Cluster *cluster, const Target *target, PositionsMode mode,
                       LogFacts *facts, GError **error);

/* Fails likewise if Kafka has deleted what is not finished. The checkpoint must have been locked
 * and read after the extent, or it could be behind the log's start merely by being older. */
bool positions_check_retained(const PipelineSettings *pipeline, const Checkpoint *checkpoint,
                              const OffsetSet *finished, const LogExtent *extent, GError **error);

/* Sets a FAULT_OPERATOR that follows `cause` with the command that resolves it. Returns false. */
bool positions_demand_reset(const PipelineSettings *pipeline, const char *cause, GError **error);
