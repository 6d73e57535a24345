/* Blocks of ids, reserved ahead of need for one connection. A block is committed before any of it
 * is used, and is dropped with its connection's store after any doubt. */
#pragma once

#include "daemon/postgres/db.h"
#include "lib/plan/table.h"

/* Adds a problem if there is to be a counter row, and it cannot give ids. Reserves nothing.
 * Call it last in a transaction, which it may spoil. */
bool ids_check_counter(Db *db, const IdSettings *ids, GPtrArray *problems, GError **error);

typedef struct IdPool IdPool;

IdPool *id_pool_new(const IdSettings *settings, const Column *column);
void id_pool_free(IdPool *pool);

/* Reserves until the pool holds `wanted` ids, in transactions of its own. It waits for the
 * counter's lock as db_limit_lock_wait() would. */
bool id_pool_fill(IdPool *pool, Db *db, size_t wanted, int lock_wait_ms, GError **error);

int64_t id_pool_take(IdPool *pool);

/* The ids taken since the last call were committed, or else go back to the pool. */
void id_pool_settle(IdPool *pool, bool committed);
