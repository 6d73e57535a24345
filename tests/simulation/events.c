#include "tests/simulation/pipeline.h"

#include <string.h>

static int64_t draw_tree(Random *random, int node)
{
    if (node >= NODES)
        return 0;
    if (random_between(random, 0, node ? 1 : 7) == 0)
        return node_make(node, random_between(random, node ? NODE_ABSENT : NODE_NUMBER, 4));
    int64_t first = draw_tree(random, 2 * node + 1);
    return node_make(node, NODE_OBJECT) | first | draw_tree(random, 2 * node + 2);
}

int64_t cell_draw(Random *random, int column)
{
    int64_t tags = 0;
    switch (column) {
    case STOCK:
        return random_between(random, -5, 6) * (random_one_in(random, 12) ? 6000 : 1);
    case NOTES:
        return draw_tree(random, 0);
    case TAGS:
        for (int count = random_between(random, 0, 3); count > 0; count--)
            tags = tags * 10 + random_between(random, 1, 6);
        return tags;
    default:
        return random_between(random, 0, LABEL_FORBIDDEN - 1);
    }
}

ModelRow row_draw(Random *random, const Rules *rules)
{
    ModelRow row = {.version = rules->first_version, .deleted_at = SQL_NULL};
    row.exists = !random_one_in(random, 3);
    for (int i = 0; i < COLUMNS; i++)
        row.cells[i] = rules->has[i] && !random_one_in(random, 4) ? cell_draw(random, i) : SQL_NULL;
    if (row.cells[STOCK] != SQL_NULL)
        row.cells[STOCK] = random_between(random, 0, 9);
    return row;
}

static char *write_member(char *out, const char *name, int column, int64_t cell)
{
    return cell_write_json(stpcpy(stpcpy(stpcpy(out, ",\""), name), "\":"), column, cell);
}

static char *write_row(char *out, const ModelEvent *event, bool has_key)
{
    out = stpcpy(out, "{\"unused\":0");
    if (has_key)
        out = write_member(out, "id", LABEL, event->key);
    for (int i = 0; i < COLUMNS; i++)
        if (event->cells[i] != ABSENT)
            out = write_member(out, column_names[i], i, event->cells[i]);
    return out;
}

static void begin(Record *record, int key)
{
    record->event = (ModelEvent){.key = key};
    for (int i = 0; i < COLUMNS; i++)
        record->event.cells[i] = ABSENT;
    record->key[0] = (char)('0' + key);
    record->message = (Message){.leader_epoch = -1, .key = record->key, .key_length = 1};
}

static void end(Record *record, char *out)
{
    record->message.value = record->value;
    record->message.value_length = (size_t)(stpcpy(out, "}") - record->value);
}

void record_from_delta(Record *record, const Rules *rules, int key, const ModelRow *delta)
{
    begin(record, key);
    for (int i = 0; i < COLUMNS; i++)
        if (rules->has[i])
            record->event.cells[i] = delta->cells[i];
    end(record, write_row(record->value, &record->event, true));
}

static void draw_cells(ModelEvent *event, const Pipeline *pipeline, Random *random)
{
    const Rules *rules = &pipeline->events.rules;
    for (int i = 0; i < RANK; i++) {
        if (i == HITS || !rules->has[i] || random_one_in(random, 3))
            continue;
        event->cells[i] = random_one_in(random, 8) ? SQL_NULL : cell_draw(random, i);
    }
    if (rules->has[STOCK] && !rules->has[HITS] && event->cells[STOCK] == ABSENT)
        event->cells[STOCK] = SQL_NULL; /* an event must feed some column */
    if (rules->has[HITS])
        event->cells[HITS] = 1;

    const RetrySpec *retry = &pipeline->spec.retry;
    bool waits_for_ever = retry->constraints_us == NEVER && retry->give_up_us == NEVER;
    if (rules->has[LABEL] && random_one_in(random, 8))
        event->cells[LABEL] = random_between(random, LABEL_FORBIDDEN,
                                             waits_for_ever ? LABEL_LATE_PARENT : LABEL_ORPHAN);
}

static char *draw_envelope(char *out, ModelEvent *event, Pipeline *pipeline, Random *random)
{
    const Spec *spec = &pipeline->spec;
    if (spec->dedupe_field) {
        int id = pipeline->next_id++;
        if (random_one_in(random, 4))
            id = random_between(random, MAX(id - 4, 0), id);
        event->id = UINT64_C(1) << id;
        out = write_member(out, "uid", LABEL, id);
    }
    if (spec->expect && event->kind == EVENT_UPDATE) {
        int64_t *next = &pipeline->next_versions[event->key];
        event->expected_version =
            random_one_in(random, 5) ? random_between(random, 0, 3) : (*next)++;
        out = write_member(out, "expect", LABEL, event->expected_version);
    }
    if (spec->match.field) {
        bool is_wanted = !random_one_in(random, 5);
        event->kind = is_wanted ? event->kind : EVENT_PASSED_OVER;
        out = stpcpy(out, is_wanted ? ",\"type\":\"wanted\"" : ",\"type\":\"other\"");
    }
    return out;
}

void record_draw(Record *record, Pipeline *pipeline, Random *random, int key)
{
    static const EventKind tombstone_kinds[] = {[TOMBSTONES_REJECT] = EVENT_MALFORMED,
                                                [TOMBSTONES_DELETE] = EVENT_DELETE,
                                                [TOMBSTONES_IGNORE] = EVENT_PASSED_OVER};
    const Spec *spec = &pipeline->spec;
    ModelEvent *event = &record->event;
    bool is_change_event = spec->format == FORMAT_DEBEZIUM;
    begin(record, key);
    if (random_one_in(random, 40)) {
        event->kind = EVENT_MALFORMED;
        end(record, stpcpy(record->value, "{\"id\":"));
        return;
    }
    bool deletes = random_one_in(random, 7);
    if (deletes)
        pipeline->next_versions[key] = pipeline->events.rules.first_version;
    if (deletes && (!is_change_event || random_one_in(random, 4))) {
        event->kind = is_change_event ? EVENT_PASSED_OVER : tombstone_kinds[spec->tombstones];
        return;
    }

    event->kind = deletes ? EVENT_DELETE : EVENT_UPDATE;
    if (!deletes)
        draw_cells(event, pipeline, random);
    if (spec->order)
        event->cells[RANK] = cell_draw(random, RANK);
    char *out = record->value;
    if (is_change_event)
        out = stpcpy(out, deletes ? "{\"op\":\"d\",\"before\":" : "{\"op\":\"u\",\"after\":");
    out = write_row(out, event, !random_one_in(random, 4));
    end(record, draw_envelope(stpcpy(out, is_change_event ? "}" : ""), event, pipeline, random));
}
