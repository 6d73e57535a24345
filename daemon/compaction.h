/* Whether a pipeline can do with only the last event of each key, which is all that Kafka's
 * compaction promises to keep. */
#pragma once

#include "daemon/kafka/cluster.h"

/* The setting that needs earlier events too, or NULL. */
const char *compaction_spoils(const Spec *spec);

/* Fails with FAULT_OPERATOR if the topic is compacted and that spoils the pipeline. One that it
 * would not spoil does without an answer from Kafka. */
bool compaction_check(Cluster *cluster, const PipelineSettings *pipeline, bool *may_be_compacted,
                      GError **error);
