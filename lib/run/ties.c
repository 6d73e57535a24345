#include "lib/run/ties.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A foreign key has two sides, whose events must keep their order only against the other side. A
 * unique index has one, which is its own opposite. */
typedef enum {
    SIDE_WRITES,
    SIDE_DELETES,
} Side;

typedef enum {
    TOKEN_ROW,
    TOKEN_VALUE,   /* an event of the side concerns this value */
    TOKEN_UNKNOWN, /* one concerns a value that it does not spell out */
    TOKEN_ANY,     /* either */
} TokenKind;

/* How much an event tells of what it does to a tie. */
typedef enum {
    SPELT_NOTHING,
    SPELT_IN_FULL,
    SPELT_IN_PART,
} Spelt;

enum {
    STAKES_PER_TIE = 2
};

/* Each list is of const PlanColumn, and leaves out what the plan does not write. */
typedef struct {
    const Tie *tie;
    GPtrArray *columns;
    GPtrArray *conditions;
    GPtrArray *referenced;
} BoundTie;

struct Ties {
    const Plan *plan;
    GArray *bound; /* of BoundTie */
    bool has_cascade;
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
    g_ptr_array_unref(tie->conditions);
    g_ptr_array_unref(tie->referenced);
}

Ties *ties_new(const Plan *plan)
{
    Ties *ties = g_new(Ties, 1);
    *ties = (Ties){plan, g_array_new(false, false, sizeof(BoundTie))};
    g_array_set_clear_func(ties->bound, bound_tie_clear);
    for (guint i = 0; plan->method->meets_rows && i < plan->table->ties->len; i++) {
        const Tie *tie = plan->table->ties->pdata[i];
        BoundTie bound = {tie, bind_names(plan, tie->columns), bind_names(plan, tie->conditions),
                          bind_names(plan, tie->referenced)};
        bool is_written = bound.columns->len || bound.conditions->len;
        /* Rows cannot collide in an index that has their whole key. */
        bool has_key = tie->is_plain && count_key_columns(bound.columns) == plan->key_count;
        bool meets_deletes = tie->referenced && spec_has_deletes(plan->spec);
        ties->has_cascade |= meets_deletes && tie->cascades;
        if ((is_written && !has_key) || meets_deletes)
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
    return 1 + STAKES_PER_TIE * (size_t)ties->bound->len;
}

bool ties_let_merge(const Ties *ties, const Step *one, const Step *other)
{
    return !ties->has_cascade || one->is_delete == other->is_delete;
}

Token token_of_key(const Key *key)
{
    return GSIZE_TO_POINTER(XXH3_64bits(key->bytes, key->identity_length));
}

static Token make_token(const Event *event, guint tie, Side side, TokenKind kind, const char *text,
                        size_t length)
{
    uint64_t seed = (uint64_t)event->message->partition << 32 | tie << 3 | side << 2 | kind;
    return GSIZE_TO_POINTER(XXH3_64bits_withSeed(text, length, seed));
}

/* Key columns count only if there are no others, since a row's key does not change. */
static bool changes_any(const GPtrArray *columns, const Step *step)
{
    for (guint i = 0; i < columns->len; i++) {
        const PlanColumn *column = columns->pdata[i];
        if (column->rule != RULE_KEY && step->slots[column->slot].kind != VALUE_ABSENT)
            return true;
    }
    return columns->len && count_key_columns(columns) == columns->len;
}

/* A column that the plan does not write is taken to have the same value in every row. */
static Spelt spell_values(const Plan *plan, const GPtrArray *columns, const Value *key,
                          const Step *step, GString *out)
{
    Spelt spelt = SPELT_IN_FULL;
    for (guint i = 0; i < columns->len; i++) {
        const PlanColumn *column = columns->pdata[i];
        bool is_key = column->rule == RULE_KEY;
        const Value *value = is_key ? &key[column - plan->columns] : &step->slots[column->slot];
        if (value->kind == VALUE_ABSENT ||
            (!is_key && column->rule != RULE_LAST && column->rule != RULE_FIRST)) {
            spelt = SPELT_IN_PART;
        } else if (value->kind == VALUE_NULL) {
            return SPELT_NOTHING;
        } else {
            size_t start = out->len;
            type_format(out, column->type, value);
            type_normalise(out, start, column->type);
            g_string_append_c(out, ',');
        }
    }
    g_string_ascii_down(out); /* for the commonest index on an expression, lower() */
    return spelt;
}

static Spelt spell(const Ties *ties, const BoundTie *bound, const Value *key, const Step *step,
                   GString *out)
{
    const Tie *tie = bound->tie;
    if (tie->referenced && !spec_has_deletes(ties->plan->spec))
        return SPELT_NOTHING;
    /* No event says which rows a cascade will reach. */
    if (tie->cascades)
        return step->is_delete ? SPELT_IN_PART : SPELT_IN_FULL;
    if (step->is_delete && !tie->referenced)
        return SPELT_NOTHING;
    if (step->is_delete)
        return count_key_columns(bound->referenced) == g_strv_length(tie->referenced)
                   ? spell_values(ties->plan, bound->referenced, key, step, out)
                   : SPELT_IN_PART;
    if (!changes_any(bound->columns, step) && !changes_any(bound->conditions, step))
        return SPELT_NOTHING;
    /* Otherwise a NULL equals nothing. */
    return tie->is_opaque ? SPELT_IN_PART
                          : spell_values(ties->plan, bound->columns, key, step, out);
}

/* Returns how many stakes the event has in the tie. */
static size_t find_stakes(const Ties *ties, guint index, const Event *event, const Value *key,
                          Stake *stakes)
{
    const BoundTie *bound = &g_array_index(ties->bound, BoundTie, index);
    g_autoptr(GString) text = g_string_new(NULL);
    Spelt spelt = spell(ties, bound, key, event->step, text);
    if (spelt == SPELT_NOTHING)
        return 0;

    Side own = event->step->is_delete ? SIDE_DELETES : SIDE_WRITES;
    Side other = bound->tie->referenced && own == SIDE_WRITES ? SIDE_DELETES : SIDE_WRITES;
    stakes[0] = (Stake){make_token(event, index, own, TOKEN_ANY, "", 0),
                        make_token(event, index, other, TOKEN_UNKNOWN, "", 0)};
    stakes[1] = spelt == SPELT_IN_FULL
                    ? (Stake){make_token(event, index, own, TOKEN_VALUE, text->str, text->len),
                              make_token(event, index, other, TOKEN_VALUE, text->str, text->len)}
                    : (Stake){make_token(event, index, own, TOKEN_UNKNOWN, "", 0),
                              make_token(event, index, other, TOKEN_ANY, "", 0)};
    return STAKES_PER_TIE;
}

size_t ties_find_stakes(const Ties *ties, const Event *event, Stake *stakes)
{
    Token row =
        make_token(event, 0, SIDE_WRITES, TOKEN_ROW, event->key.bytes, event->key.identity_length);
    stakes[0] = (Stake){row, row};
    if (!ties_exist(ties))
        return 1;

    const Plan *plan = ties->plan;
    g_autofree Value *key = g_new0(Value, plan->key_count);
    key_decode(plan, &event->key, key);
    size_t count = 1;
    for (guint i = 0; i < ties->bound->len; i++)
        count += find_stakes(ties, i, event, key, &stakes[count]);
    value_clear_all(key, plan->key_count);
    return count;
}
