/* A session's side towards Kafka. It feeds the engine, makes sure that the log is still the same
 * one, and shows which partitions Kafka keeps waiting. Call from the session's thread. */
#pragma once

#include "daemon/run/session.h"

typedef struct Reading Reading;

/* Connects, for about that many partitions. It borrows the engine. */
Reading *reading_new(Owner *owner, Engine *engine, const LogFacts *facts, size_t partitions,
                     size_t memory_bytes, GError **error);
void reading_free(Reading *reading);

/* Adds a claimed partition, here and to the engine, which takes over `finished`. */
void reading_add(Reading *reading, const StoredCheckpoint *stored, OffsetSet *finished,
                 const LogFacts *facts);

/* For one that got no checkpoint, being out of reach. Reading fails as stale when it is back. */
void reading_await(Reading *reading, int32_t partition);

bool reading_start(Reading *reading, GError **error);

/* Feeds the engine some of what has arrived, unless it is full. Lowers `*next_us` if there may be
 * more. */
bool reading_step(Reading *reading, int64_t now_us, int64_t *next_us, GError **error);
