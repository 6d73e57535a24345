/* The statements that one connection has prepared, so that the server plans them seldom. Only for a
 * connection that is the server's own: behind a pooler, the next transaction has another session.
 */
#pragma once

#include "daemon/postgres/params.h"

typedef struct Prepared Prepared;

Prepared *prepared_new(void);
void prepared_free(Prepared *prepared);

/* Queues a statement as params_send() does, by name once it has come a few times. That may take
 * another request before it, with a result of its own: `*queued` counts them. */
bool prepared_send(Prepared *prepared, PGconn *connection, const char *sql, const Params *params,
                   bool binary, guint *queued);

/* After each sync, with its results: forgets what a failure kept from being prepared. */
void prepared_settle(Prepared *prepared, const GPtrArray *results);

/* The statement that is due before the next transaction, or NULL. A plan suits its table's size at
 * the time, so plans are dropped now and then. */
const char *prepared_take_upkeep(Prepared *prepared);
