/* What the engine needs of a database and of a log. PostgreSQL and Kafka stand behind these in
 * the daemon, and models of them in the simulation. */
#pragma once

#include "lib/event/message.h"
#include "lib/merge/row.h"
#include "lib/queue/progress.h"
#include "lib/queue/setback.h"

/* About all the rows of a transaction. */
typedef enum {
    GUESS_NONE,
    GUESS_MISSING,
    GUESS_PRESENT, /* only if the plan `can_write_unread`; the rows are then ROW_PRESUMED */
    GUESSES,
} Guess;

typedef struct {
    const Message *message;
    Refusal refusal;
} Letter;

/* A row that the store would refuse, as the transaction would leave it. */
typedef struct {
    size_t row;
    StoreResult result; /* a refusal */
    Refusal refusal;
    bool is_certain; /* otherwise it can delay the row, but makes no dead letter */
} Objection;

/* What a transaction adds to one partition's checkpoint. */
typedef struct {
    Checkpoint checkpoint; /* its base and witness replace lower ones */
    OffsetSet *finished;   /* must be kept until the base has passed all of it */
    int64_t claim;         /* set by the store: who holds the partition, or 0 for no one */
} Advance;

typedef struct {
    const Plan *plan;
    LockMode lock;
    Row *rows; /* in key order; only deltas may share a key */
    size_t row_count;
    /* Where the engine allows it, the store may guess instead of reading, provided that its write
     * fails if the guess is wrong. Then, or if the rows' changes do not fit the guess, the
     * transaction is run again. */
    bool may_guess;
    Guess guess;
    /* Where the plan reads documents, the store sets what they take, and answers STORE_OVERSIZED
     * instead of bringing much more than the limit. One row is never too large. */
    size_t document_bytes;
    size_t most_document_bytes;
    size_t cancelled_rows; /* set by the write: a trigger chose to drop their changes */
    Defaults defaults;
    GPtrArray *ids;        /* of Value: the dedupe ids to look up, and later those to record */
    GHashTable *taken_ids; /* of Value: those that have been applied */
    GArray *letters;       /* of Letter */
    GArray *advances;      /* of Advance, in partition order */
    GArray *objections;    /* of Objection, by row; NULL if the store is not to look for any */
    Refusal refusal;       /* set by the store with every result but STORE_OK */
} Transaction;

/* Whether every row is to be written in a way that would prove the guess. */
static inline bool transaction_fits(const Transaction *transaction, Guess guess)
{
    for (size_t i = 0; guess && i < transaction->row_count; i++) {
        const Row *row = &transaction->rows[i];
        if (guess == GUESS_MISSING ? !row->inserts || row->deletes
                                   : !row_changes_regardless(transaction->plan, row))
            return false;
    }
    return true;
}

typedef struct Store Store;

struct Store {
    /* Begins. Fills in the rows, the defaults and `taken_ids`. */
    StoreResult (*read)(Store *store, Transaction *transaction);
    /* Writes every row that is marked, the ids and the letters, and checks all constraints.
     * Last, it locks the advances' checkpoints, reports their claims, and adds to them. */
    StoreResult (*write)(Store *store, Transaction *transaction);
    /* STORE_OK, or STORE_FAILED if it may not have committed. */
    StoreResult (*commit)(Store *store, Transaction *transaction);
    /* Follows every read that is not followed by a commit. */
    void (*roll_back)(Store *store);
};

/* Offsets of one partition, in rising order, and who is to have their messages. */
typedef struct {
    int32_t partition;
    const int64_t *offsets;
    size_t count;
    void (*found)(void *context, size_t index, const Message *message);
    void *context;
} LogRequest;

typedef struct Log Log;

struct Log {
    /* Reads messages again. It passes over those that the log no longer has. */
    bool (*read)(Log *log, const LogRequest *request, Refusal *failure);
};
