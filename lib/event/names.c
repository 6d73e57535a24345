#include "lib/event/names.h"

#include "lib/event/envelope.h"
#include "lib/text.h"

#include <string.h>

enum {
    MOST_IGNORED_NAMES = 1000,
    MOST_KEPT_NAMES = 10000,
    LONGEST_KEPT_NAME = 256,
    REMEMBERED_POSITIONS = 128,
    NO_COLUMN = -1,
};

/* What a field's name means to the plan. */
typedef struct {
    int column;
    bool is_exact;
    bool is_accounted_for; /* if no column takes it, it is still read, or dropped on purpose */
    bool is_unknown;       /* see Stray */
    Marker marker;
    uint64_t *count; /* NULL until it has been a stray */
    const char *text;
    size_t length;
} Name;

struct Names {
    const Plan *plan;
    FieldCounts *counts;
    GHashTable *known; /* text -> Name */
    GHashTable *loose; /* squeezed name -> Column, or NULL where several share it */
    Name unkept;       /* the last that was not worth remembering */
    /* Producers keep their fields in one order, which saves the hashing. */
    Name *at_position[REMEMBERED_POSITIONS];
};

Assignment assignment_new(const Plan *plan)
{
    return (Assignment){g_new0(Field, plan->column_count),
                        g_new0(const char *, plan->column_count)};
}

void assignment_clear(Assignment *assignment)
{
    g_free(assignment->fields);
    g_free(assignment->spellings);
    g_free(assignment->strays);
}

Names *names_new(const Plan *plan, FieldCounts *counts)
{
    Names *names = g_new0(Names, 1);
    names->plan = plan;
    names->counts = counts;
    names->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    names->loose = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plan->table->columns->len; i++) {
        Column *column = plan->table->columns->pdata[i];
        char *squeezed = text_squeeze(column->name);
        bool is_shared = g_hash_table_contains(names->loose, squeezed);
        g_hash_table_insert(names->loose, squeezed, is_shared ? NULL : column);
    }
    return names;
}

void names_free(Names *names)
{
    g_hash_table_unref(names->known);
    g_hash_table_unref(names->loose);
    g_free(names);
}

const Column *names_find_column(const Names *names, const char *name)
{
    const Column *exact = table_find_column(names->plan->table, name);
    g_autofree char *squeezed = exact ? NULL : text_squeeze(name);
    return exact ? exact : g_hash_table_lookup(names->loose, squeezed);
}

static int index_if_fed_by_name(const Plan *plan, const Column *column)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        const PlanColumn *bound = &plan->columns[i];
        for (size_t j = 0; bound->column == column && j < bound->source_count; j++)
            if (source_is_by_name(&bound->sources[j]))
                return (int)i;
    }
    return NO_COLUMN;
}

/* A column's field is not dropped for a name that is merely alike: "__deleted" spares "deleted". */
static bool is_dropped(const Plan *plan, const char *text, const Column *column)
{
    for (GStrv listed = plan->spec->ignore_fields; listed && *listed; listed++)
        if (column ? g_str_equal(*listed, text) || g_str_equal(*listed, column->name)
                   : text_names_are_alike(*listed, text))
            return true;
    return false;
}

static Name interpret(const Names *names, const char *text)
{
    const Plan *plan = names->plan;
    const Column *column = names_find_column(names, text);
    Name name = {
        .column = index_if_fed_by_name(plan, column),
        .is_exact = column && g_str_equal(column->name, text),
        .marker = debezium_marker(text),
    };
    name.is_unknown = name.column != NO_COLUMN || !column || !plan_fills(plan, column);
    name.is_accounted_for = name.marker == MARKER_DELETED || name.marker == MARKER_OPERATION ||
                            plan_points_at(plan, text);
    bool feeds_key = name.column != NO_COLUMN && (size_t)name.column < plan->key_count;
    if (!feeds_key && is_dropped(plan, text, column)) {
        name.column = NO_COLUMN;
        name.is_accounted_for = true;
    }
    return name;
}

static Name *learn(Names *names, const char *text, size_t length)
{
    bool is_plain = length <= LONGEST_KEPT_NAME && strlen(text) == length;
    Name name = is_plain ? interpret(names, text) : (Name){.column = NO_COLUMN, .is_unknown = true};
    bool has_many =
        g_hash_table_size(names->known) >= MOST_IGNORED_NAMES + names->plan->column_count;
    if (name.column == NO_COLUMN && (!is_plain || has_many)) {
        names->unkept = name;
        return &names->unkept;
    }
    /* There is no end to the loose spellings of a column's name. */
    if (g_hash_table_size(names->known) >= MOST_KEPT_NAMES) {
        g_hash_table_remove_all(names->known);
        memset(names->at_position, 0, sizeof names->at_position);
    }
    char *copy = g_strdup(text);
    name.text = copy;
    name.length = length;
    Name *kept = g_memdup2(&name, sizeof name);
    g_hash_table_insert(names->known, copy, kept);
    return kept;
}

/* The result lasts until the next search. */
static inline Name *search(Names *names, const char *text, size_t length)
{
    Name *name = strlen(text) == length ? g_hash_table_lookup(names->known, text) : NULL;
    return name ? name : learn(names, text, length);
}

static Name *look_up(Names *names, const char *text, size_t length, size_t position)
{
    Name **recent = &names->at_position[position % REMEMBERED_POSITIONS];
    if (*recent && (*recent)->length == length && memcmp((*recent)->text, text, length) == 0)
        return *recent;
    Name *name = search(names, text, length);
    *recent = name == &names->unkept ? NULL : name;
    return name;
}

static inline void add_stray(Names *names, Assignment *assignment, Name *name, const char *text,
                             yyjson_val *json)
{
    if (name->is_accounted_for || !names->counts)
        return;
    if (!name->count)
        name->count = field_counts_find(names->counts, text, strlen(text));
    if (assignment->stray_count == assignment->stray_capacity) {
        assignment->stray_capacity = 2 * assignment->stray_capacity + 1;
        assignment->strays = g_renew(Stray, assignment->strays, assignment->stray_capacity);
    }
    assignment->strays[assignment->stray_count++] =
        (Stray){text, json, name->count, name->is_unknown};
}

/* Of two fields for one column, one that has its exact name wins, and the other is a stray. */
static bool settle_rivals(Names *names, Assignment *assignment, Name *name, const char *text,
                          Field field, Refusal *refusal)
{
    int index = name->column;
    const char *column = names->plan->columns[index].column->name;
    const char *rival = assignment->spellings[index];
    if (g_str_equal(rival, column) == name->is_exact)
        return REFUSE(refusal, SQLSTATE_BAD_DATA,
                      "duplicate fields: \"%s\" and \"%s\" both feed column \"%s\"", rival, text,
                      column);
    if (!name->is_exact) {
        add_stray(names, assignment, name, text, field.json);
        return true;
    }
    add_stray(names, assignment, search(names, rival, strlen(rival)), rival,
              assignment->fields[index].json);
    assignment->fields[index] = field;
    assignment->spellings[index] = text;
    return true;
}

bool names_assign(Names *names, Field object, Assignment *assignment, Refusal *refusal)
{
    memset(assignment->fields, 0, names->plan->column_count * sizeof *assignment->fields);
    memset(assignment->markers, 0, sizeof assignment->markers);
    assignment->has_markers = false;
    assignment->stray_count = 0;
    MemberSchemas schemas =
        object.schema ? envelope_member_schemas(object.schema) : (MemberSchemas){0};
    yyjson_obj_iter members = yyjson_obj_iter_with(object.json);
    for (yyjson_val *key = NULL; (key = yyjson_obj_iter_next(&members));) {
        const char *text = yyjson_get_str(key);
        Name *name = look_up(names, text, yyjson_get_len(key), members.idx);
        Field field = {.json = yyjson_obj_iter_get_val(key)};
        if (name->marker != MARKER_NONE) {
            assignment->markers[name->marker] = field.json;
            assignment->has_markers = true;
        }
        if (name->column == NO_COLUMN) {
            add_stray(names, assignment, name, text, field.json);
            continue;
        }
        if (object.schema)
            field.schema = envelope_find_schema(&schemas, text);
        if (!assignment->fields[name->column].json) {
            assignment->fields[name->column] = field;
            assignment->spellings[name->column] = text;
        } else if (!settle_rivals(names, assignment, name, text, field, refusal)) {
            return false;
        }
    }
    return true;
}
