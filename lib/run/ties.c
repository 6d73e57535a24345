#include "lib/run/ties.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef enum {
    TOKEN_ROW,
    TOKEN_VALUE,     /* taken in a unique index, or deleted from under a foreign key */
    TOKEN_REFERENCE, /* to a value, by a foreign key */
} TokenKind;

/* Each list is of const PlanColumn, and leaves out what the plan does not write. */
typedef struct {
    GPtrArray *columns;
    GPtrArray *referenced; /* NULL unless it is a foreign key */
    bool cascades;
} BoundTie;

struct Ties {
    const Plan *plan;
    GArray *bound; /* of BoundTie */
};

static GPtrArray *bind_names(const Plan *plan, GStrv names)
{
    GPtrArray *columns = g_ptr_array_new();
    for (; names && *names; names++)
        for (size_t i = 0; i < plan->column_count; i++)
            if (g_str_equal(plan->columns[i].column->name, *names))
                g_ptr_array_add(columns, &plan->columns[i]);
    return columns;
}

static size_t count_key_columns(const GPtrArray *columns)
{
    size_t count = 0;
    for (guint i = 0; i < columns->len; i++)
        count += ((const PlanColumn *)columns->pdata[i])->rule == RULE_KEY;
    return count;
}

static void bound_tie_clear(gpointer data)
{
    BoundTie *tie = data;
    g_ptr_array_unref(tie->columns);
    g_clear_pointer(&tie->referenced, g_ptr_array_unref);
}

Ties *ties_new(const Plan *plan)
{
    Ties *ties = g_new(Ties, 1);
    *ties = (Ties){plan, g_array_new(false, false, sizeof(BoundTie))};
    g_array_set_clear_func(ties->bound, bound_tie_clear);
    for (guint i = 0; !plan->is_blind && i < plan->table->ties->len; i++) {
        const Tie *tie = plan->table->ties->pdata[i];
        BoundTie bound = {bind_names(plan, tie->columns),
                          tie->referenced ? bind_names(plan, tie->referenced) : NULL,
                          tie->cascades};
        g_autoptr(GPtrArray) conditions = bind_names(plan, tie->conditions);
        bool is_written = bound.columns->len || conditions->len;
        /* Rows cannot collide in an index that has their whole key. */
        bool has_key = tie->is_plain && count_key_columns(bound.columns) == plan->key_count;
        if ((is_written && !has_key) || (bound.referenced && spec_has_deletes(plan->spec)))
            g_array_append_val(ties->bound, bound);
        else
            bound_tie_clear(&bound);
    }
    return ties;
}

void ties_free(Ties *ties)
{
    g_array_unref(ties->bound);
    g_free(ties);
}

bool ties_exist(const Ties *ties)
{
    return ties->bound->len > 0;
}

size_t ties_most_stakes(const Ties *ties)
{
    return 1 + ties->bound->len;
}

Token token_of_key(const Key *key)
{
    return GSIZE_TO_POINTER(XXH3_64bits(key->bytes, key->identity_length));
}

static Token make_token(const Event *event, TokenKind kind, guint tie, const char *text,
                        size_t length)
{
    uint64_t seed = (uint64_t)event->message->partition << 32 | tie << 2 | kind;
    return GSIZE_TO_POINTER(XXH3_64bits_withSeed(text, length, seed));
}

/* Spells what the event gives those columns. Returns false if it leaves them as they are, or sets
 * one to NULL, which equals nothing. */
static bool spell_values(const Plan *plan, const GPtrArray *columns, const Value *key,
                         const Step *step, GString *out)
{
    bool changes_them = columns->len && count_key_columns(columns) == columns->len;
    g_string_truncate(out, 0);
    for (guint i = 0; i < columns->len; i++) {
        const PlanColumn *column = columns->pdata[i];
        bool is_key = column->rule == RULE_KEY;
        if (!is_key && column->rule != RULE_LAST && column->rule != RULE_FIRST)
            continue;
        const Value *value = is_key ? &key[column - plan->columns] : &step->slots[column->slot];
        if (value->kind == VALUE_NULL)
            return false;
        if (value->kind == VALUE_ABSENT)
            continue;
        size_t start = out->len;
        type_format(out, column->type, value);
        type_normalise(out, start, column->type);
        g_string_append_c(out, ',');
        changes_them |= !is_key;
    }
    g_string_ascii_down(out); /* for the commonest index on an expression, lower() */
    return changes_them;
}

/* Returns whether the event has a stake in the tie. */
static bool find_stake(const Ties *ties, guint index, const Event *event, const Value *key,
                       Stake *stake)
{
    const BoundTie *tie = &g_array_index(ties->bound, BoundTie, index);
    bool is_delete = event->step->is_delete;
    const GPtrArray *columns = is_delete ? tie->referenced : tie->columns;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!columns || (!spell_values(ties->plan, columns, key, event->step, text) && !tie->cascades))
        return false;

    Token value = make_token(event, TOKEN_VALUE, index, text->str, text->len);
    /* No event says which rows a cascade will reach, so such a delete waits for them all. */
    Token reference =
        make_token(event, TOKEN_REFERENCE, index, text->str, tie->cascades ? 0 : text->len);
    if (!tie->referenced)
        *stake = (Stake){value, value};
    else
        *stake = is_delete ? (Stake){value, reference} : (Stake){reference, value};
    return true;
}

size_t ties_find_stakes(const Ties *ties, const Event *event, Stake *stakes)
{
    Token row = make_token(event, TOKEN_ROW, 0, event->key.bytes, event->key.identity_length);
    stakes[0] = (Stake){row, row};
    if (!ties_exist(ties))
        return 1;

    const Plan *plan = ties->plan;
    g_autofree Value *key = g_new0(Value, plan->key_count);
    key_decode(plan, &event->key, key);
    size_t count = 1;
    for (guint i = 0; i < ties->bound->len; i++)
        count += find_stake(ties, i, event, key, &stakes[count]);
    value_clear_all(key, plan->key_count);
    return count;
}
