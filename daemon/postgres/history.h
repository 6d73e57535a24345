/* What is remembered of past events: the ids that `dedupe` has seen, and the `order` values of
 * deletes. Each send queues statements on a transaction's connection. */
#pragma once

#include "daemon/postgres/db.h"
#include "lib/write/store.h"

#define SEEN_IDS_INDEX "seen_ids_pkey"

typedef struct {
    Ticket ids;
    Ticket deletes;
} HistoryLookup;

HistoryLookup history_send_lookup(Db *db, const PipelineSettings *pipeline,
                                  const Transaction *transaction);

/* Sets the transaction's `taken_ids` and each row's `deleted_at`. */
void history_take_lookup(Db *db, const PipelineSettings *pipeline, HistoryLookup lookup,
                         Transaction *transaction);

/* An id that another transaction recorded meanwhile violates SEEN_IDS_INDEX. */
void history_send_records(Db *db, const PipelineSettings *pipeline, const Transaction *transaction);

/* Deletes some of what has expired, in a transaction of its own, and says if there may be more. */
bool history_expire(Db *db, const PipelineSettings *pipeline, bool *has_more, GError **error);
