#include "daemon/postgres/ids.h"

#include "lib/plan/problem.h"

#include <inttypes.h>

typedef struct {
    int64_t next;
    int64_t last;
} Block;

struct IdPool {
    const IdSettings *settings;
    const Column *column;
    GArray *blocks;
    size_t size;
    size_t block_size; /* as last seen; 0 before the first */
    /* How far the open transaction has got. */
    guint spent_blocks;
    int64_t spent_of_next;
    size_t taken;
};

bool ids_check_counter(Db *db, const IdSettings *ids, GPtrArray *problems, GError **error)
{
    if (!ids->table)
        return true;
    g_autofree char *next = sql_identifier(ids->next_column);
    g_autofree char *name = sql_identifier(ids->name_column);
    g_autofree char *sql = g_strdup_printf(
        "SELECT count(*) = 1 AND count(%s + 1) = 1 FROM %s WHERE %s = $1", next, ids->table, name);
    g_autoptr(GError) failure = NULL;
    g_autoptr(PGresult) found = db_query(db, &failure, sql, ids->name, NULL);
    if (!found && !db_failure(db)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (!found)
        problems_add(problems, "ids", "%s", failure->message);
    else if (!db_flag(found, 0, 0))
        problems_add(problems, "ids.name",
                     "%s needs one row with %s = '%s' and the next free id in %s", ids->table, name,
                     ids->name, next);
    return true;
}

IdPool *id_pool_new(const IdSettings *settings, const Column *column)
{
    return g_memdup2(&(IdPool){settings, column, g_array_new(false, false, sizeof(Block))},
                     sizeof(IdPool));
}

void id_pool_free(IdPool *pool)
{
    if (pool)
        g_array_unref(pool->blocks);
    g_free(pool);
}

static Ticket send_reservation(const IdSettings *ids, Db *db, size_t blocks)
{
    if (ids->sequence)
        return db_send_text(db,
                            "SELECT (r).* FROM (SELECT " OURS "reserve_ids($2, optimizer => $3) r "
                            "FROM generate_series(1, $1::int) OFFSET 0) blocks",
                            db_digits((int64_t)blocks).text, ids->sequence,
                            ids->optimizer == OPTIMIZER_POOLED ? "pooled" : "pooled-lo", NULL);
    return db_send_text(db, "SELECT * FROM " OURS "reserve_ids($1, $2, $3, $4, $5)", ids->table,
                        ids->name, ids->name_column, ids->next_column,
                        db_digits((int64_t)blocks * ids->block).text, NULL);
}

bool id_pool_fill(IdPool *pool, Db *db, size_t wanted, int lock_wait_ms, GError **error)
{
    const IdSettings *settings = pool->settings;
    while (pool->size < wanted) {
        size_t block_size = settings->sequence ? pool->block_size : (size_t)settings->block;
        size_t blocks = block_size ? (wanted - pool->size + block_size - 1) / block_size : 2;
        db_begin(db);
        db_limit_lock_wait(db, lock_wait_ms);
        Ticket ticket = send_reservation(settings, db, blocks);
        if (!db_commit(db, error)) {
            g_prefix_error(error, "cannot reserve ids: ");
            db_roll_back(db);
            return false;
        }

        const PGresult *reserved = db_result(db, ticket);
        for (int row = 0; row < PQntuples(reserved); row++) {
            Block block = {db_integer(reserved, row, 0), db_integer(reserved, row, 1)};
            if (block.last > pool->column->type->highest.integer)
                return FAIL(error, FAULT_OUTAGE, "id %" PRId64 " does not fit column \"%s\" (%s)",
                            block.last, pool->column->name, pool->column->type->display);
            g_array_append_val(pool->blocks, block);
            pool->block_size = (size_t)(block.last - block.next) + 1;
            pool->size += pool->block_size;
        }
    }
    return true;
}

int64_t id_pool_take(IdPool *pool)
{
    g_assert(pool->taken < pool->size);
    const Block *block = &g_array_index(pool->blocks, Block, pool->spent_blocks);
    int64_t id = block->next + pool->spent_of_next++;
    if (id == block->last) {
        pool->spent_blocks++;
        pool->spent_of_next = 0;
    }
    pool->taken++;
    return id;
}

void id_pool_settle(IdPool *pool, bool committed)
{
    if (committed) {
        g_array_remove_range(pool->blocks, 0, pool->spent_blocks);
        if (pool->spent_of_next)
            g_array_index(pool->blocks, Block, 0).next += pool->spent_of_next;
        pool->size -= pool->taken;
    }
    pool->spent_blocks = 0;
    pool->spent_of_next = 0;
    pool->taken = 0;
}
