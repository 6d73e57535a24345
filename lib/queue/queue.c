#include "lib/queue/queue.h"

#include "lib/prefetch.h"
#include "lib/queue/key_index.h"

#include <string.h>

/* What a key costs beyond its own structures: its place in the hash table at the worst moment,
 * the allocator's rounding, and a Trouble with its place in a lane. */
enum {
    ENTRY_OVERHEAD_BYTES = 96,
    TROUBLE_BYTES = 192,
};

/* One change of a key. It is one block with its first step and the key's bytes, since a backlog
 * holds millions. The index has a key's newest change; only its oldest is ever given out. */
struct Entry {
    Key key; /* first, so that the index leads to the entry */
    uint32_t hash;
    bool is_behind; /* another change of its key */
    bool is_ripe;   /* its window is over */
    bool is_closed; /* to new events, above all while it is being written */
    Entry *next;    /* of its key */
    Entry *older;   /* of any key */
    Entry *newer;
    int64_t due_us; /* the end of its window, and once it is ripe, its time in a lane */
    int64_t timestamp_ms;
    Trouble *trouble;
    Change change; /* last, since its first step follows it */
};

struct Queue {
    const Plan *plan;
    size_t change_limit;
    KeyIndex entries;
    /* All windows are equal, so the order of arrival is the order of falling due. */
    Entry *oldest;
    Entry *newest;
    Entry *next_due;
    GSequence *lanes[LANES]; /* entries that are due again, by time */
    size_t troubled_keys;
    size_t bytes;
};

static size_t entry_bytes(const Entry *entry)
{
    return sizeof *entry + entry->key.length + ENTRY_OVERHEAD_BYTES + change_bytes(&entry->change);
}

Queue *queue_new(const Plan *plan, size_t change_limit)
{
    Queue *queue = g_new0(Queue, 1);
    queue->plan = plan;
    queue->change_limit = change_limit;
    key_index_init(&queue->entries);
    for (Lane lane = 0; lane < LANES; lane++)
        queue->lanes[lane] = g_sequence_new(NULL);
    return queue;
}

static void forget_trouble(Queue *queue, Entry *entry)
{
    if (!entry->trouble)
        return;
    g_clear_pointer(&entry->trouble->waits, g_array_unref);
    g_clear_pointer(&entry->trouble, g_free);
    queue->troubled_keys--;
    queue->bytes -= TROUBLE_BYTES;
}

/* `previous` is the change of its key that it is behind, or NULL. */
static void drop(Queue *queue, Entry *entry, Entry *previous)
{
    if (previous)
        previous->next = entry->next;
    if (!entry->next)
        key_index_replace(&queue->entries, &entry->key, entry->hash, (Key *)previous);
    if (queue->next_due == entry)
        queue->next_due = entry->newer;
    *(entry->older ? &entry->older->newer : &queue->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &queue->newest) = entry->older;

    forget_trouble(queue, entry);
    queue->bytes -= entry_bytes(entry);
    change_clear(queue->plan, &entry->change);
    g_free(entry);
}

void queue_free(Queue *queue)
{
    while (queue->oldest)
        drop(queue, queue->oldest, NULL);
    g_assert(queue->bytes == 0);
    key_index_clear(&queue->entries);
    for (Lane lane = 0; lane < LANES; lane++)
        g_sequence_free(queue->lanes[lane]);
    g_free(queue);
}

/* `previous` is the key's newest change so far, or NULL. */
static Entry *add_entry(Queue *queue, const Key *key, uint32_t hash, Entry *previous)
{
    size_t size = offsetof(Entry, change) + change_size(queue->plan);
    Entry *entry = g_malloc0(size + key->length);
    entry->key = *key;
    entry->key.bytes = memcpy((char *)entry + size, key->bytes, key->length);
    entry->hash = hash;
    entry->is_behind = previous != NULL;
    if (previous) {
        previous->next = entry;
        key_index_replace(&queue->entries, &previous->key, hash, &entry->key);
    } else {
        key_index_add(&queue->entries, &entry->key, hash);
    }

    entry->older = queue->newest;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = entry;
    queue->newest = entry;
    if (!queue->next_due)
        queue->next_due = entry;
    queue->bytes += entry_bytes(entry);
    return entry;
}

static bool has_room(const Queue *queue, const Entry *entry)
{
    return entry->change.is_unmerged || entry->change.step_bytes < queue->change_limit;
}

static void add_event(Queue *queue, const Event *event, uint32_t hash, int64_t now_us)
{
    Entry *entry = (Entry *)key_index_find(&queue->entries, &event->key, hash);
    if (!entry || entry->is_closed || !has_room(queue, entry)) {
        entry = add_entry(queue, &event->key, hash, entry);
        entry->due_us = now_us + queue->plan->spec->window_us;
        entry->timestamp_ms = event->message->timestamp_ms;
    }
    queue->bytes -= change_bytes(&entry->change);
    change_add(queue->plan, &entry->change, event->step, event->message);
    queue->bytes += change_bytes(&entry->change);
}

void queue_add(Queue *queue, const Event *events, size_t count, int64_t now_us)
{
    g_assert(count <= DECODER_PLACES);
    uint32_t hashes[DECODER_PLACES];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = key_index_hash(&queue->entries, &events[i].key);
        key_index_prefetch(&queue->entries, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        prefetch(key_index_guess(&queue->entries, hashes[i]), ENTRY_START_BYTES);
    for (size_t i = 0; i < count; i++)
        add_event(queue, &events[i], hashes[i], now_us);
}

static int compare_due(gconstpointer left, gconstpointer right, gpointer unused G_GNUC_UNUSED)
{
    int64_t times[] = {((const Entry *)left)->due_us, ((const Entry *)right)->due_us};
    return (times[0] > times[1]) - (times[0] < times[1]);
}

static void schedule(Queue *queue, Entry *entry, Lane lane, int64_t due_us)
{
    entry->due_us = due_us;
    g_sequence_insert_sorted(queue->lanes[lane], entry, compare_due, NULL);
}

static Entry *first_scheduled(const Queue *queue, Lane lane)
{
    GSequence *scheduled = queue->lanes[lane];
    return g_sequence_is_empty(scheduled) ? NULL
                                          : g_sequence_get(g_sequence_get_begin_iter(scheduled));
}

int64_t queue_next_due(const Queue *queue, Lane lane)
{
    const Entry *entry = first_scheduled(queue, lane);
    int64_t due_us = entry ? entry->due_us : NEVER;
    if (lane == LANE_PROMPT && queue->next_due)
        due_us = MIN(due_us, queue->next_due->due_us);
    return due_us;
}

static Entry *take_fresh(Queue *queue, int64_t due_us)
{
    while (queue->next_due && queue->next_due->due_us <= due_us) {
        Entry *entry = queue->next_due;
        entry->is_ripe = true;
        queue->next_due = entry->newer;
        if (!entry->is_behind)
            return entry;
    }
    return NULL;
}

Entry *queue_take(Queue *queue, Lane lane, int64_t due_us)
{
    Entry *entry = first_scheduled(queue, lane);
    if (entry && entry->due_us <= due_us)
        g_sequence_remove(g_sequence_get_begin_iter(queue->lanes[lane]));
    else
        entry = lane == LANE_PROMPT ? take_fresh(queue, due_us) : NULL;
    if (entry)
        entry->is_closed = true;
    return entry;
}

void queue_finish(Queue *queue, Entry *entry)
{
    Entry *next = entry->next;
    if (next && entry->trouble && entry->trouble->waits->len)
        next->trouble = g_steal_pointer(&entry->trouble);
    drop(queue, entry, NULL);
    if (!next)
        return;
    next->is_behind = false;
    if (next->is_ripe)
        schedule(queue, next, LANE_PROMPT, next->due_us);
}

void queue_return(Queue *queue, Entry *entry, uint64_t finished, bool is_stuck, Lane lane,
                  int64_t due_us)
{
    Change *change = &entry->change;
    g_assert(finished == 0 || change->is_unmerged);
    queue->bytes -= change_bytes(change);
    if (finished)
        positions_drop_first(&change->positions, finished);
    while (is_stuck && entry->next && has_room(queue, entry)) {
        change_absorb(queue->plan, change, &entry->next->change);
        drop(queue, entry->next, entry);
    }
    queue->bytes += change_bytes(change);
    entry->is_closed = !is_stuck;
    schedule(queue, entry, lane, due_us);
}

void queue_prefetch(const Queue *queue, const Entry *entry)
{
    key_index_prefetch(&queue->entries, entry->hash);
}

const Key *entry_key(const Entry *entry)
{
    return &entry->key;
}

Change *entry_change(Entry *entry)
{
    return &entry->change;
}

uint64_t entry_events(const Entry *entry)
{
    uint64_t events = 0;
    for (; entry; entry = entry->next)
        events += entry->change.positions.count;
    return events;
}

bool entry_is_overgrown(const Entry *entry)
{
    return entry->next && entry->next->next;
}

Trouble *entry_trouble(Queue *queue, Entry *entry, bool create)
{
    if (!entry->trouble && create) {
        entry->trouble = g_new0(Trouble, 1);
        entry->trouble->waits = g_array_new(false, false, sizeof(Wait));
        queue->troubled_keys++;
        queue->bytes += TROUBLE_BYTES;
    }
    return entry->trouble;
}

Entry *queue_oldest_troubled(const Queue *queue)
{
    /* Any before it are being written, or are about to be. */
    Entry *entry = queue->troubled_keys ? queue->oldest : NULL;
    while (entry && !entry->trouble)
        entry = entry->newer;
    return entry;
}

QueueSize queue_size(const Queue *queue)
{
    return (QueueSize){
        .keys = queue->entries.count,
        .troubled_keys = queue->troubled_keys,
        .bytes = queue->bytes,
        .oldest_timestamp_ms = queue->oldest ? queue->oldest->timestamp_ms : -1,
    };
}
