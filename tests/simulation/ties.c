/* A unique index or a foreign key between the rows, as the database checks it. */
#include "tests/simulation/world.h"

#include <string.h>

static GStrv list_of(const char *name)
{
    return name ? g_strsplit(name, ",", -1) : NULL;
}

void ties_draw(void)
{
    Pipeline *pipeline = &world.pipeline;
    const Rules *rules = &pipeline->events.rules;
    RetrySpec *retry = &pipeline->spec.retry;
    bool can_tie = rules->has[LABEL] && rules->defaults[LABEL] == SQL_NULL;
    world.tie = can_tie && !one_in(3) ? (TieKind)draw(TIE_UNIQUE, TIE_PARENT) : TIE_NONE;
    /* Which of two rows gets a dedupe id depends on which is written first. */
    world.is_orderly = world.tie && !pipeline->spec.dedupe_field && !one_in(3);
    if (world.is_orderly) {
        world.partition_count = 1;
        retry->give_up_us = NEVER;
    }
    if (world.tie && retry->constraints_us == NEVER)
        retry->constraints_us = draw(0, 50) * MILLISECOND;
    if (world.tie && !world.hides_ties)
        table_add_tie(pipeline->table,
                      (Tie){.columns = list_of(column_names[LABEL]),
                            .referenced = list_of(world.tie == TIE_PARENT ? "id" : NULL),
                            .is_plain = world.tie == TIE_UNIQUE});
}

/* The other labels have constraints of their own. */
static bool is_tied(const ModelRow *row)
{
    return row->exists && row->cells[LABEL] >= 0 && row->cells[LABEL] < LABEL_FORBIDDEN;
}

bool ties_hold(const ModelRow *rows)
{
    unsigned taken = 0;
    for (int key = 0; key < KEYS && world.tie; key++) {
        if (!is_tied(&rows[key]))
            continue;
        int64_t label = rows[key].cells[LABEL];
        if (world.tie == TIE_UNIQUE ? taken >> label & 1 : label >= KEYS || !rows[label].exists)
            return false;
        taken |= 1U << label;
    }
    return true;
}

/* An index is checked at each row, and a foreign key at the end of each statement. */
bool ties_hold_in_writing(const Session *session, const Transaction *transaction)
{
    ModelRow rows[KEYS];
    memcpy(rows, world.database.rows, sizeof rows);
    for (int statement = 0; statement < 3; statement++) {
        for (size_t i = 0; i < transaction->row_count; i++) {
            const Row *row = &transaction->rows[i];
            if (!(bool[]){row->deletes, row->updates, row->inserts}[statement])
                continue;
            rows[key_of(row)] = statement ? session->rows_written[key_of(row)] : (ModelRow){0};
            if (world.tie == TIE_UNIQUE && !ties_hold(rows))
                return false;
        }
        if (!ties_hold(rows))
            return false;
    }
    return true;
}

void ties_draw_orderly(Record *record, int key)
{
    for (;;) {
        record_draw(record, &world.pipeline, &world.random, key);
        const ModelEvent *event = &record->event;
        ModelRow rows[KEYS];
        memcpy(rows, world.in_log_order, sizeof rows);
        if (event->kind != EVENT_PASSED_OVER)
            model_apply(&world.pipeline.events.rules, &rows[key], event, &(uint64_t){0});
        if (event->cells[LABEL] < LABEL_FORBIDDEN && ties_hold(rows)) {
            memcpy(world.in_log_order, rows, sizeof rows);
            return;
        }
    }
}
