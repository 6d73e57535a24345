/* Whether a pipeline's stored positions still belong to its topic, and its first ones. */
#pragma once

#include "daemon/postgres/checkpoints.h"

/* Whether the checkpoint was made from this very log. */
bool positions_are_of(const StoredCheckpoint *stored, const char *topic_name,
                      const TopicInfo *topic);

typedef enum {
    POSITIONS_CREATE,     /* partitions that have no checkpoint get one */
    POSITIONS_ONLY_CHECK, /* nothing changes */
    POSITIONS_NOT_STORED, /* likewise, and the daemon's tables do not exist yet */
} PositionsMode;

/* Reads `extent`, and holds the checkpoints against it. Fails with FAULT_OPERATOR, naming the
 * remedy, if reading on could lose or repeat events. */
bool positions_prepare(Db *db, Cluster *cluster, const Target *target, PositionsMode mode,
                       LogExtent *extent, GError **error);

/* Sets a FAULT_OPERATOR that follows `cause` with the command that resolves it. Returns false. */
bool positions_demand_reset(const PipelineSettings *pipeline, const char *cause, GError **error);
