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

typedef struct {
    int column;
    bool is_exact;
    size_t length;
    char text[];
} Name;

struct Names {
    const Plan *plan;
    NameListener listener;
    GHashTable *known; /* text -> Name */
    GHashTable *loose; /* squeezed name -> Column, or NULL where several share it */
    /* Producers keep their fields in one order, which saves the hashing. */
    const Name *at_position[REMEMBERED_POSITIONS];
};

static char *squeeze(const char *name)
{
    char *squeezed = g_utf8_strdown(name, -1);
    char *out = squeezed;
    for (const char *at = squeezed; *at; at++)
        if (*at != '_')
            *out++ = *at;
    *out = '\0';
    return squeezed;
}

Names *names_new(const Plan *plan, NameListener listener)
{
    Names *names = g_new0(Names, 1);
    names->plan = plan;
    names->listener = listener;
    names->known = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    names->loose = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plan->table->columns->len; i++) {
        Column *column = plan->table->columns->pdata[i];
        char *squeezed = squeeze(column->name);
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

static int index_if_fed_by_name(const Plan *plan, const Column *column)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        const PlanColumn *bound = &plan->columns[i];
        for (size_t j = 0; bound->column == column && j < bound->source_count; j++)
            if (!bound->sources[j].from && bound->sources[j].constant.kind == VALUE_ABSENT)
                return (int)i;
    }
    return NO_COLUMN;
}

/* Returns NULL for a name that feeds nothing and is not worth remembering. */
static const Name *learn(Names *names, const char *text, size_t length)
{
    if (length > LONGEST_KEPT_NAME)
        return NULL;
    const Plan *plan = names->plan;
    const Column *exact = table_find_column(plan->table, text);
    g_autofree char *squeezed = squeeze(text);
    int column =
        index_if_fed_by_name(plan, exact ? exact : g_hash_table_lookup(names->loose, squeezed));
    if (column == NO_COLUMN) {
        if (g_hash_table_size(names->known) >= MOST_IGNORED_NAMES + plan->column_count)
            return NULL;
        if (names->listener.ignored && !g_hash_table_contains(plan->pointed_at, text))
            names->listener.ignored(names->listener.context, text);
    }
    /* There is no end to the loose spellings of a column's name. */
    if (g_hash_table_size(names->known) >= MOST_KEPT_NAMES) {
        g_hash_table_remove_all(names->known);
        memset(names->at_position, 0, sizeof names->at_position);
    }
    Name *name = g_malloc(sizeof *name + length + 1);
    *name = (Name){column, exact != NULL, length};
    memcpy(name->text, text, length + 1);
    g_hash_table_insert(names->known, name->text, name);
    return name;
}

static const Name *look_up(Names *names, yyjson_val *key, size_t position)
{
    const char *text = yyjson_get_str(key);
    size_t length = yyjson_get_len(key);
    const Name **recent = &names->at_position[position % REMEMBERED_POSITIONS];
    if (*recent && (*recent)->length == length && memcmp((*recent)->text, text, length) == 0)
        return *recent;
    if (strlen(text) != length)
        return NULL;
    *recent = g_hash_table_lookup(names->known, text);
    if (!*recent)
        *recent = learn(names, text, length);
    return *recent;
}

const char *names_spelling(Field field)
{
    return yyjson_get_str(field.json - 1); /* yyjson lays each value right after its name */
}

bool names_assign(Names *names, Field object, Field *fields, Refusal *refusal)
{
    const Plan *plan = names->plan;
    memset(fields, 0, plan->column_count * sizeof *fields);
    yyjson_arr_iter schemas = yyjson_arr_iter_with(yyjson_obj_get(object.schema, "fields"));
    yyjson_obj_iter members = yyjson_obj_iter_with(object.json);
    for (yyjson_val *key = NULL; (key = yyjson_obj_iter_next(&members));) {
        const Name *name = look_up(names, key, members.idx);
        if (!name || name->column == NO_COLUMN)
            continue;

        Field *field = &fields[name->column];
        if (field->json) {
            const char *column = plan->columns[name->column].column->name;
            bool rival_is_exact = g_str_equal(names_spelling(*field), column);
            if (rival_is_exact == name->is_exact)
                return REFUSE(refusal, SQLSTATE_BAD_DATA,
                              "duplicate fields: \"%s\" and \"%s\" both feed column \"%s\"",
                              names_spelling(*field), name->text, column);
            if (rival_is_exact)
                continue;
        }
        field->json = yyjson_obj_iter_get_val(key);
        if (object.schema)
            field->schema = envelope_find_schema(&schemas, name->text);
    }
    return true;
}
