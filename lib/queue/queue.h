/* The per-key delay queue. A key's change falls due one window after its first event, and one
 * change of a key is out being written at a time. */
#pragma once

#include "lib/merge/change.h"
#include "lib/queue/setback.h"

/* Work is kept apart by how long it may take, so that a troubled key delays only its like. */
typedef enum {
    LANE_PROMPT,  /* first attempts */
    LANE_RETRY,   /* after a conflict */
    LANE_WAIT,    /* after `retry.attempts` conflicts: waits for the lock */
    LANE_ISOLATE, /* reads refused changes again, and runs their events in order */
    LANES,
} Lane;

typedef struct Queue Queue;
typedef struct Entry Entry;

/* This much of an entry holds its change and a short first step, and is worth prefetching. */
enum {
    ENTRY_START_BYTES = 320
};

/* The key's oldest `events` events have been failing since `since_us`. */
typedef struct {
    uint64_t events;
    int64_t since_us;
} Wait;

/* What a key has been through since it was last written. */
typedef struct {
    Retries retries;
    GArray *waits; /* of Wait, oldest first */
} Trouble;

/* A change that outgrows `change_limit` bytes of steps is followed by another. */
Queue *queue_new(const Plan *plan, size_t change_limit);
void queue_free(Queue *queue);

/* Adds up to DECODER_PLACES events in order. Several at once share their waits for memory. */
void queue_add(Queue *queue, const Event *events, size_t count, int64_t now_us);

/* When the lane next has a key, or NEVER. */
int64_t queue_next_due(const Queue *queue, Lane lane);

/* Takes out a key that is due by `due_us`, or returns NULL. Its change stays as it is until the
 * key is given back by one of the next two. */
Entry *queue_take(Queue *queue, Lane lane, int64_t due_us);

/* The whole change is finished, or has left the queue. The entry is freed. */
void queue_finish(Queue *queue, Entry *entry);

/* The first `finished` events have left the queue, and the rest are due again. If the key
 * `is_stuck`, its later events join them. Otherwise those stay apart, and are spared being read
 * again. */
void queue_return(Queue *queue, Entry *entry, uint64_t finished, bool is_stuck, Lane lane,
                  int64_t due_us);

/* Says that the key will be given back soon. */
void queue_prefetch(const Queue *queue, const Entry *entry);

const Key *entry_key(const Entry *entry);
Change *entry_change(Entry *entry);

/* Of all its key's changes. */
uint64_t entry_events(const Entry *entry);

/* Whether its key has filled more than one change. */
bool entry_is_overgrown(const Entry *entry);

/* NULL if the key has had none, unless `create`. */
Trouble *entry_trouble(Queue *queue, Entry *entry, bool create);

/* Of the keys that have had trouble, the one that has been queued for longest; or NULL. */
Entry *queue_oldest_troubled(const Queue *queue);

typedef struct {
    size_t keys;
    size_t troubled_keys;
    size_t bytes;
    int64_t oldest_timestamp_ms; /* of the event that was read first; -1 if there is none */
} QueueSize;

QueueSize queue_size(const Queue *queue);
