#include "lib/queue/queue.h"

#include "lib/queue/key_index.h"

#include <string.h>

/* What a key costs beyond its own structures: its place in the hash table at the worst moment,
 * the allocator's rounding, and a Trouble with its place in a lane. */
enum {
    ENTRY_OVERHEAD_BYTES = 64,
    TROUBLE_BYTES = 192,
};

typedef struct Pending {
    GList by_age; /* `data` is the Entry */
    struct Pending *next;
    int64_t due_us;
    int64_t timestamp_ms;
    bool is_ripe;   /* it fell due behind another change of its key */
    bool is_closed; /* to new events, above all while it is being written */
    Change change;
} Pending;

struct Entry {
    IndexedKey indexed;
    bool is_busy; /* taken, or scheduled in a lane */
    Pending *oldest;
    Pending *newest;
    int64_t due_us;
    Trouble *trouble;
    char key_bytes[];
};

struct Queue {
    const Plan *plan;
    size_t change_limit;
    KeyIndex entries;
    /* All windows are equal, so the order of arrival is the order of falling due. */
    GQueue by_age;
    GList *next_due;
    GSequence *lanes[LANES]; /* entries that are due again, by time */
    size_t troubled_keys;
    size_t bytes;
};

static size_t entry_bytes(const Entry *entry)
{
    return sizeof *entry + entry->indexed.key.length + ENTRY_OVERHEAD_BYTES;
}

static Pending *pending_of(GList *link)
{
    return (Pending *)link;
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

/* Frees the change at `*link`, and the entry if it has no other. Returns whether it has. */
static bool drop(Queue *queue, Entry *entry, Pending **link)
{
    Pending *pending = *link;
    *link = pending->next;
    if (entry->newest == pending)
        entry->newest = entry->oldest;
    if (queue->next_due == &pending->by_age)
        queue->next_due = pending->by_age.next;
    g_queue_unlink(&queue->by_age, &pending->by_age);
    queue->bytes -= sizeof *pending + change_bytes(&pending->change);
    change_clear(queue->plan, &pending->change);
    g_free(pending);
    if (entry->oldest)
        return true;

    forget_trouble(queue, entry);
    key_index_remove(&queue->entries, &entry->indexed);
    queue->bytes -= entry_bytes(entry);
    g_free(entry);
    return false;
}

void queue_free(Queue *queue)
{
    while (queue->by_age.head) {
        Entry *entry = queue->by_age.head->data;
        drop(queue, entry, &entry->oldest);
    }
    g_assert(queue->bytes == 0);
    key_index_clear(&queue->entries);
    for (Lane lane = 0; lane < LANES; lane++)
        g_sequence_free(queue->lanes[lane]);
    g_free(queue);
}

static Entry *find_or_add_entry(Queue *queue, const Key *key)
{
    uint64_t hash = 0;
    Entry *entry = (Entry *)key_index_find(&queue->entries, key, &hash);
    if (entry)
        return entry;
    entry = g_malloc(sizeof *entry + key->length);
    *entry = (Entry){.indexed = {*key, hash}};
    entry->indexed.key.bytes = memcpy(entry->key_bytes, key->bytes, key->length);
    key_index_add(&queue->entries, &entry->indexed);
    queue->bytes += entry_bytes(entry);
    return entry;
}

static bool has_room(const Queue *queue, const Pending *pending)
{
    return pending->change.is_unmerged || pending->change.step_bytes < queue->change_limit;
}

void queue_add(Queue *queue, const Event *event, const Message *message, int64_t now_us)
{
    Entry *entry = find_or_add_entry(queue, &event->key);
    Pending *pending = entry->newest;
    if (!pending || pending->is_closed || !has_room(queue, pending)) {
        pending = g_new(Pending, 1);
        *pending = (Pending){
            .by_age.data = entry,
            .due_us = now_us + queue->plan->spec->window_us,
            .timestamp_ms = message->timestamp_ms,
        };
        *(entry->newest ? &entry->newest->next : &entry->oldest) = pending;
        entry->newest = pending;
        g_queue_push_tail_link(&queue->by_age, &pending->by_age);
        if (!queue->next_due)
            queue->next_due = &pending->by_age;
        queue->bytes += sizeof *pending;
    }
    queue->bytes -= change_bytes(&pending->change);
    change_add(queue->plan, &pending->change, event->step, message);
    queue->bytes += change_bytes(&pending->change);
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
        due_us = MIN(due_us, pending_of(queue->next_due)->due_us);
    return due_us;
}

static Entry *take_fresh(Queue *queue, int64_t due_us)
{
    while (queue->next_due && pending_of(queue->next_due)->due_us <= due_us) {
        Entry *entry = queue->next_due->data;
        pending_of(queue->next_due)->is_ripe = true;
        queue->next_due = queue->next_due->next;
        if (!entry->is_busy)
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
        entry->is_busy = entry->oldest->is_closed = true;
    return entry;
}

void queue_finish(Queue *queue, Entry *entry)
{
    if (!drop(queue, entry, &entry->oldest))
        return;
    if (entry->trouble && entry->trouble->waits->len == 0)
        forget_trouble(queue, entry);
    entry->is_busy = entry->oldest->is_ripe;
    if (entry->is_busy)
        schedule(queue, entry, LANE_PROMPT, entry->oldest->due_us);
}

void queue_return(Queue *queue, Entry *entry, uint64_t finished, bool is_stuck, Lane lane,
                  int64_t due_us)
{
    Pending *pending = entry->oldest;
    Change *change = &pending->change;
    g_assert(finished == 0 || change->is_unmerged);
    queue->bytes -= change_bytes(change);
    if (finished)
        positions_drop_first(&change->positions, finished);
    while (is_stuck && pending->next && has_room(queue, pending)) {
        queue->bytes -= change_bytes(&pending->next->change);
        change_absorb(queue->plan, change, &pending->next->change);
        drop(queue, entry, &pending->next);
    }
    queue->bytes += change_bytes(change);
    pending->is_closed = !is_stuck;
    schedule(queue, entry, lane, due_us);
}

const Key *entry_key(const Entry *entry)
{
    return &entry->indexed.key;
}

Change *entry_change(const Entry *entry)
{
    return &entry->oldest->change;
}

uint64_t entry_events(const Entry *entry)
{
    uint64_t events = 0;
    for (const Pending *pending = entry->oldest; pending; pending = pending->next)
        events += pending->change.positions.count;
    return events;
}

bool entry_is_overgrown(const Entry *entry)
{
    return entry->oldest->next && entry->oldest->next->next;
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

QueueSize queue_size(const Queue *queue)
{
    GList *oldest = queue->by_age.head;
    return (QueueSize){
        .keys = queue->entries.count,
        .troubled_keys = queue->troubled_keys,
        .bytes = queue->bytes,
        .oldest_timestamp_ms = oldest ? pending_of(oldest)->timestamp_ms : -1,
    };
}
