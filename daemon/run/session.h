/* A worker's hold on its partitions: from claiming them until a rebalance, or any doubt.
 * Nothing outlives it but what was committed, so opening the next one is at once start-up,
 * recovery, failover and the answer to a changed table. */
#pragma once

#include "daemon/run/pipeline.h"

typedef struct Session Session;

/* Whose session it is. */
typedef struct {
    Pipeline *pipeline;
    size_t part;             /* on the board */
    char *name;              /* as status shows the owner */
    Bell wake;               /* rings when session_step() has something to do */
    bool has_failed_to_read; /* so the next session waits for every leader to tell why */
} Owner;

/* Makes the tables ready and checks the positions, without claiming anything. */
bool session_prepare(Owner *owner, GError **error);

/* Does that again, claims the partitions, of int32_t, and starts to read them. */
Session *session_open(Owner *owner, const GArray *partitions, GError **error);

/* Reads, merges and hands out batches for a moment. Lowers `*next_us` to when it should be called
 * again if the bell does not ring. After a failure, the session can only be closed. */
bool session_step(Session *session, int64_t *next_us, GError **error);

/* Whether it has written events, or has had none to write for a while. Merely opening does not
 * show that an outage is over: the privilege to insert may still be missing. */
bool session_is_proven(const Session *session);

/* Why it can write nothing for now, although it need not start afresh; or NULL. */
const char *session_stall(const Session *session);

/* Stops reading and writes what is queued, for as long as that gets anywhere. */
void session_flush(Session *session, int64_t longest_us);

/* The stored bases, for the caller to free. */
PartitionList *session_positions(const Session *session);

/* Drops what is still queued. It will be read again. */
void session_close(Session *session);
