#include "lib/run/holds.h"

/* Who holds one token. */
typedef struct {
    const RunEvent *first;
    const RunEvent *other; /* the first that is of another row; or NULL */
} Holders;

struct Holds {
    GHashTable *holders; /* Token -> Holders */
    GHashTable *firsts;  /* partition -> RunEvent */
};

Holds *holds_new(void)
{
    Holds *holds = g_new(Holds, 1);
    *holds = (Holds){g_hash_table_new_full(NULL, NULL, NULL, g_free), g_hash_table_new(NULL, NULL)};
    return holds;
}

void holds_free(Holds *holds)
{
    g_hash_table_unref(holds->holders);
    g_hash_table_unref(holds->firsts);
    g_free(holds);
}

/* `earlier` may be NULL. */
static bool precedes(const RunEvent *earlier, const RunEvent *later)
{
    return earlier && message_compare(&earlier->message, &later->message) < 0;
}

static bool share_a_row(const RunEvent *left, const RunEvent *right)
{
    return left->stakes[0].holds == right->stakes[0].holds;
}

static void add_holder(Holders *holders, const RunEvent *event)
{
    if (!precedes(holders->first, event)) {
        if (holders->first && !share_a_row(holders->first, event))
            holders->other = holders->first;
        holders->first = event;
    } else if (!share_a_row(holders->first, event) && !precedes(holders->other, event)) {
        holders->other = event;
    }
}

void holds_set_aside(Holds *holds, RunEvent *event, RunState state)
{
    event->state = state;
    if (holds_is_first(holds, event))
        g_hash_table_insert(holds->firsts, GINT_TO_POINTER(event->message.partition), event);
    for (size_t i = 0; i < event->stake_count; i++) {
        Token token = event->stakes[i].holds;
        Holders *holders = g_hash_table_lookup(holds->holders, token);
        if (!holders)
            g_hash_table_insert(holds->holders, token, holders = g_new0(Holders, 1));
        add_holder(holders, event);
    }
}

bool holds_block(const Holds *holds, const RunEvent *event)
{
    for (size_t i = 0; i < event->stake_count && g_hash_table_size(holds->holders); i++) {
        const Holders *holders = g_hash_table_lookup(holds->holders, event->stakes[i].needs);
        if (holders && precedes(holders->first, event))
            return true;
    }
    return false;
}

bool holds_block_across_rows(const Holds *holds, const RunEvent *event)
{
    for (size_t i = 0; i < event->stake_count; i++) {
        const Holders *holders = g_hash_table_lookup(holds->holders, event->stakes[i].needs);
        if (holders &&
            precedes(share_a_row(holders->first, event) ? holders->other : holders->first, event))
            return true;
    }
    return false;
}

bool holds_is_first(const Holds *holds, const RunEvent *event)
{
    return !precedes(g_hash_table_lookup(holds->firsts, GINT_TO_POINTER(event->message.partition)),
                     event);
}
