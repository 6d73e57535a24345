#include "lib/run/line.h"

/* A run looks at every event that is aside, so runs are spaced by their number. */
#define PAUSE_PER_EVENT_US 2

typedef struct {
    size_t events;
    size_t bytes_aside;
} KeyShare;

typedef struct {
    GPtrArray *events; /* that are not out */
    size_t bytes;
    int64_t due_us;
    int64_t timestamp_ms; /* of its oldest event; -1 if there is none */
    bool is_out;
} Part;

struct Line {
    const Plan *plan;
    bool is_tied;
    Part parts[LINE_PARTS];
    size_t waiting_bytes;
    bool is_sorted;    /* the part that is aside */
    int64_t rested_us; /* when it may next be taken */
    GHashTable *keys;  /* token_of_key() -> KeyShare */
    size_t keys_aside;
    GArray *partition_bytes; /* of size_t, by partition: what each has aside */
    GHashTable *held;        /* Token -> how many of the events that are aside hold it */
    Holdup holdup;
    Position holdup_at;
    StoreResult holdup_setback;
};

Line *line_new(const Plan *plan, const Ties *ties)
{
    Line *line = g_new0(Line, 1);
    line->plan = plan;
    line->is_tied = ties_exist(ties);
    line->partition_bytes = g_array_new(false, true, sizeof(size_t));
    for (LinePart part = 0; part < LINE_PARTS; part++)
        line->parts[part] = (Part){g_ptr_array_new(), .due_us = NEVER, .timestamp_ms = -1};
    line->keys = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    line->held = g_hash_table_new(NULL, NULL);
    return line;
}

void line_free(Line *line)
{
    for (LinePart part = 0; part < LINE_PARTS; part++)
        run_events_free(line->plan, line->parts[part].events);
    g_array_unref(line->partition_bytes);
    g_hash_table_unref(line->keys);
    g_hash_table_unref(line->held);
    holdup_clear(&line->holdup);
    g_free(line);
}

static void count_holds(Line *line, const RunEvent *event, int change)
{
    for (size_t i = 0; i < event->stake_count; i++) {
        Token token = event->stakes[i].holds;
        int holders = GPOINTER_TO_INT(g_hash_table_lookup(line->held, token)) + change;
        if (holders)
            g_hash_table_insert(line->held, token, GINT_TO_POINTER(holders));
        else
            g_hash_table_remove(line->held, token);
    }
}

/* Keeps the books as an event enters a part, for a `change` of 1, or leaves it, for -1. */
static void count(Line *line, LinePart part, const RunEvent *event, int change)
{
    size_t bytes = (size_t)change * event->bytes;
    line->parts[part].bytes += bytes;
    if (!event->step)
        return;
    Token key = token_of_key(&event->key);
    KeyShare *share = g_hash_table_lookup(line->keys, key);
    if (!share)
        g_hash_table_insert(line->keys, key, share = g_new0(KeyShare, 1));
    share->events += (size_t)change;
    if (part == LINE_ASIDE) {
        line->keys_aside -= share->bytes_aside > 0;
        share->bytes_aside += bytes;
        line->keys_aside += share->bytes_aside > 0;
        count_holds(line, event, change);
        guint partition = (guint)event->message.partition;
        g_array_set_size(line->partition_bytes, MAX(line->partition_bytes->len, partition + 1));
        g_array_index(line->partition_bytes, size_t, partition) += bytes;
    }
    if (share->events == 0)
        g_hash_table_remove(line->keys, key);
}

static void put(Part *part, RunEvent *event, int64_t due_us)
{
    g_ptr_array_add(part->events, event);
    part->due_us = MIN(part->due_us, due_us);
    part->timestamp_ms = message_earlier_ms(part->timestamp_ms, event->message.timestamp_ms);
}

void line_add_fresh(Line *line, RunEvent *event, int64_t due_us)
{
    count(line, LINE_FRESH, event, 1);
    put(&line->parts[LINE_FRESH], event, due_us);
    line->waiting_bytes += event->bytes;
}

void line_add_aside(Line *line, RunEvent *event, int64_t failing_since_us)
{
    event->failing_since_us = failing_since_us;
    count(line, LINE_ASIDE, event, 1);
    put(&line->parts[LINE_ASIDE], event, event->due_us);
    line->is_sorted = false;
}

int64_t line_next_due(const Line *line, LinePart part)
{
    const Part *own = &line->parts[part];
    return own->is_out ? NEVER : MAX(own->due_us, part == LINE_ASIDE ? line->rested_us : 0);
}

static bool is_behind_those_aside(const Line *line, const RunEvent *event)
{
    for (size_t i = 0; i < event->stake_count && g_hash_table_size(line->held); i++)
        if (g_hash_table_contains(line->held, event->stakes[i].needs))
            return true;
    return false;
}

static int compare_positions(gconstpointer left, gconstpointer right)
{
    return message_compare(&(*(const RunEvent *const *)left)->message,
                           &(*(const RunEvent *const *)right)->message);
}

GPtrArray *line_take(Line *line, LinePart part, Moment moment)
{
    Part *own = &line->parts[part];
    g_assert(!own->is_out);
    GPtrArray *events = own->events;
    *own = (Part){g_ptr_array_new(), own->bytes, NEVER, own->timestamp_ms, .is_out = true};
    if (part == LINE_FRESH) {
        line->waiting_bytes = 0;
    } else if (!line->is_sorted) {
        g_ptr_array_sort(events, compare_positions);
        line->is_sorted = true;
    }

    for (guint i = 0; i < events->len; i++) {
        RunEvent *event = events->pdata[i];
        event->state = RUN_UNTRIED;
        event->needs_trial = false;
        if (part == LINE_FRESH) {
            event->is_due = !is_behind_those_aside(line, event);
        } else {
            /* Those that met a locked table go on together, or children would precede parents. */
            event->is_due =
                event->due_us <= moment.now_us || event->retries.setback == STORE_STALLED;
            event->waited_us = moment.uptime_us - event->failing_since_us;
            event->must_wait = retries_must_wait(&event->retries, line->plan->spec);
        }
    }
    return events;
}

/* `event` may be NULL. One setback can be worded in several ways, which are no news. */
static void name_holdup(Line *line, const RunEvent *event)
{
    Position at =
        event ? (Position){event->message.partition, event->message.offset} : (Position){0};
    if (event && line->holdup.text && at.partition == line->holdup_at.partition &&
        at.offset == line->holdup_at.offset && event->retries.setback == line->holdup_setback)
        return;
    holdup_clear(&line->holdup);
    if (!event)
        return;
    line->holdup =
        holdup_new(line->plan, &event->key, at, event->refusal.reason, event->failing_since_us);
    line->holdup_at = at;
    line->holdup_setback = event->retries.setback;
}

/* Puts the events that stay aside before those that have joined them meanwhile. */
static void put_back(Line *line, GPtrArray *staying, bool has_advanced, Moment moment)
{
    Part *aside = &line->parts[LINE_ASIDE];
    GPtrArray *joined = aside->events;
    aside->events = g_ptr_array_sized_new(staying->len + joined->len);
    const RunEvent *longest = NULL;
    /* One that is behind another is due when that is done. */
    int64_t behind_due_us = has_advanced ? 0 : NEVER;
    for (guint i = 0; i < staying->len; i++) {
        RunEvent *event = staying->pdata[i];
        if (has_advanced && line->is_tied && event->retries.setback == STORE_UNMET)
            event->due_us = 0; /* what it lacked may have been among those that are done */
        bool is_behind = event->state == RUN_BEHIND;
        put(aside, event, is_behind ? behind_due_us : event->due_us);
        if (!is_behind && event->step && event->refusal.reason &&
            (!longest || event->failing_since_us < longest->failing_since_us))
            longest = event;
    }
    g_ptr_array_extend_and_steal(aside->events, joined);
    line->rested_us = moment.now_us + (int64_t)staying->len * PAUSE_PER_EVENT_US;

    name_holdup(line, longest);
}

/* Refused events fall due on a grid, so that many share a question to the store. */
static void back_off(const Line *line, RunEvent *event, int64_t now_us, GRand *jitter)
{
    StoreResult setback = event->retries.setback;
    int64_t pause_us =
        retries_note(&event->retries, line->plan->spec, setback, event->waited_us, jitter);
    int64_t grid_us =
        setback_is_refusal(setback) ? 1L << (g_bit_storage((gulong)pause_us / 2) - 1) : 1;
    event->due_us = (now_us + pause_us) / grid_us * grid_us;
}

void line_settle(Line *line, LinePart part, GPtrArray *events, Moment moment, GRand *jitter)
{
    Part *own = &line->parts[part];
    own->is_out = false;
    own->timestamp_ms =
        own->events->len ? ((const RunEvent *)own->events->pdata[0])->message.timestamp_ms : -1;

    g_autoptr(GPtrArray) staying = g_ptr_array_new();
    for (guint i = 0; i < events->len; i++) {
        RunEvent *event = events->pdata[i];
        if (event->state == RUN_FAILED)
            back_off(line, event, moment.now_us, jitter);
        if (event->state == RUN_DONE || part == LINE_FRESH)
            count(line, part, event, -1);
        if (event->state == RUN_DONE)
            run_event_free(line->plan, event);
        else if (part == LINE_FRESH)
            line_add_aside(line, event, moment.uptime_us);
        else
            g_ptr_array_add(staying, event);
    }
    if (part == LINE_ASIDE)
        put_back(line, staying, staying->len < events->len, moment);
    g_ptr_array_unref(events);
}

size_t line_bytes_aside(const Line *line, const Key *key)
{
    const KeyShare *share =
        line->keys_aside ? g_hash_table_lookup(line->keys, token_of_key(key)) : NULL;
    return share ? share->bytes_aside : 0;
}

size_t line_partition_bytes_aside(const Line *line, int32_t partition)
{
    const GArray *bytes = line->partition_bytes;
    return (guint)partition < bytes->len ? g_array_index(bytes, size_t, partition) : 0;
}

LineSize line_size(const Line *line)
{
    const Part *parts = line->parts;
    return (LineSize){
        .keys = g_hash_table_size(line->keys),
        .keys_aside = line->keys_aside,
        .waiting_bytes = line->waiting_bytes,
        .bytes = {parts[LINE_FRESH].bytes, parts[LINE_ASIDE].bytes},
        .oldest_timestamp_ms =
            message_earlier_ms(parts[LINE_FRESH].timestamp_ms, parts[LINE_ASIDE].timestamp_ms),
    };
}

const Holdup *line_holdup(const Line *line)
{
    return &line->holdup;
}
