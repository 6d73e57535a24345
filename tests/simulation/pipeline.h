/* A random pipeline and its events, each in two forms: the engine's and the model's. */
#pragma once

#include "lib/event/message.h"
#include "lib/merge/row.h"
#include "tests/simulation/model.h"
#include "tests/simulation/random.h"

enum {
    KEYS = 6,
    /* Labels that the database does not accept as they come. */
    LABEL_FORBIDDEN = 7,
    LABEL_LATE_PARENT = 8,
    LABEL_ORPHAN = 9,
};

/* A plan, and the same for the model. */
typedef struct {
    Plan *plan;
    Rules rules;
    int model_columns[1 + COLUMNS]; /* per plan column */
} Binding;

typedef struct {
    Spec spec;
    char *merged_names[COLUMNS][2];
    Table *table;
    Binding events;
    Binding deltas; /* has no plan unless the strategy is delta */
    int64_t next_versions[KEYS];
    int next_id;
} Pipeline;

extern const char *const column_names[COLUMNS];

void pipeline_init(Pipeline *pipeline, Random *random, Strategy strategy);
void pipeline_clear(Pipeline *pipeline);

/* The binding that writes to the table itself. */
static inline const Binding *pipeline_table_binding(const Pipeline *pipeline)
{
    return pipeline->deltas.plan ? &pipeline->deltas : &pipeline->events;
}

/* events.c */

/* An event and its message, which points into it. */
typedef struct {
    ModelEvent event;
    Message message;
    char key[2];
    char value[320];
} Record;

/* Leaves the message's position to the caller. One pipeline has ids for 64 events. */
void record_draw(Record *record, Pipeline *pipeline, Random *random, int key);

/* The event that folds a delta into its row. */
void record_from_delta(Record *record, const Rules *rules, int key, const ModelRow *delta);

int64_t cell_draw(Random *random, int column);
ModelRow row_draw(Random *random, const Rules *rules);

/* cells.c */

/* Writes JSON, and returns where it ends. */
char *cell_write_json(char *out, int column, int64_t cell);

/* What a store tells the engine, and no more than store.h promises. */
void cells_read_defaults(const Binding *binding, Defaults *defaults);
void cells_read_row(const Binding *binding, const ModelRow *stored, Row *row);

/* Does to `stored` what the engine asks of a store. */
void cells_write_row(const Binding *binding, const Row *row, ModelRow *stored);

/* Returns whether the stored row was as presumed. */
bool cells_write_unread_row(const Binding *binding, const Row *row, ModelRow *stored);

/* Adds to the model's row what follows from how it was written, not from its events. */
void cells_count_write(const Binding *binding, const Row *row, ModelRow *expected);
