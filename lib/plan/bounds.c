#include "lib/plan/bounds.h"

#include "lib/value/number.h"

#include <string.h>

/* How the column may stand to a constant, as a set. */
enum {
    BELOW = 1,
    EQUAL = 2,
    ABOVE = 4,
    ANY_ORDER = BELOW | EQUAL | ABOVE,
};

/* A comparison, or two conditions joined. NULL is the condition that always holds. */
typedef struct Condition {
    struct Condition *left;
    struct Condition *right;
    bool needs_both;
    unsigned allowed;
    Value constant;
} Condition;

struct Bounds {
    const Check *check;
    Condition *condition;
    Bounds *next;
};

typedef struct {
    const char *name;
    const Type *type;
} Subject;

static void condition_free(Condition *condition)
{
    if (!condition)
        return;
    condition_free(condition->left);
    condition_free(condition->right);
    value_clear(&condition->constant);
    g_free(condition);
}

static Condition *join(Condition *left, Condition *right, bool needs_both)
{
    if (left && right)
        return g_memdup2(&(Condition){.left = left, .right = right, .needs_both = needs_both},
                         sizeof(Condition));
    Condition *remaining = left ? left : right;
    if (!needs_both)
        g_clear_pointer(&remaining, condition_free);
    return remaining;
}

/* The first `needle` outside quotes and brackets. A closing bracket is outside its own pair. */
static char *find_outermost(char *text, const char *needle)
{
    int depth = 0;
    char quote = '\0';
    for (char *at = text; *at; at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else if (!quote) {
            depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
            if (depth == 0 && g_str_has_prefix(at, needle))
                return at;
        }
    }
    return NULL;
}

/* Ends `text` at `separator` and returns what follows it, or NULL. */
static char *split(char *text, const char *separator)
{
    char *found = find_outermost(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(separator);
}

static char *unwrap(char *text)
{
    for (char *close = NULL; *text == '(' && (close = find_outermost(text, ")")) && !close[1];) {
        *close = '\0';
        text++;
    }
    return text;
}

static bool is_subject(const Subject *subject, const char *operand)
{
    g_autofree char *copy = g_strdup(operand);
    char *text = unwrap(copy);
    const char *cast = split(text, "::");
    if (cast)
        return (g_str_equal(cast, subject->type->sql) || g_str_equal(cast, "numeric") ||
                g_str_equal(cast, "double precision")) &&
               is_subject(subject, text);

    g_autoptr(GString) quoted = g_string_new(subject->name);
    g_string_replace(quoted, "\"", "\"\"", 0);
    g_string_append_c(g_string_prepend_c(quoted, '"'), '"');
    return g_str_equal(text, quoted->str) ||
           (g_str_equal(text, subject->name) && !g_ascii_isdigit(*text));
}

static bool parse_constant(char *text, Value *constant)
{
    static const char *const integers[] = {"smallint", "integer", "bigint", NULL};
    text = unwrap(text);
    const char *cast = split(text, "::");
    if (!cast) {
        size_t quotes = *text == '\'' && strlen(text) >= 2;
        return number_parse(constant, text + quotes, strlen(text) - 2 * quotes) == NUMBER_OK;
    }
    if (!parse_constant(text, constant))
        return false;
    if (g_str_equal(cast, "double precision")) {
        value_set_real(constant, number_to_real(constant));
        return true;
    }
    return g_str_equal(cast, "numeric") || (g_strv_contains(integers, cast) && !constant->scale);
}

static Condition *compare_with(char *operand, unsigned allowed)
{
    Condition *condition = g_new0(Condition, 1);
    condition->allowed = allowed;
    if (!parse_constant(operand, &condition->constant))
        g_clear_pointer(&condition, condition_free);
    return condition;
}

/* IN and NOT IN are printed as "= ANY (ARRAY[1, 2])" and "<> ALL (ARRAY[1, 2])". */
static Condition *compare_with_list(char *list, unsigned allowed, bool needs_all)
{
    char *rest = split(list, ", ");
    Condition *first = compare_with(list, allowed);
    return rest ? join(first, compare_with_list(rest, allowed, needs_all), needs_all) : first;
}

static Condition *parse_comparison(const Subject *subject, char *text, bool negated)
{
    static const struct {
        const char *symbol;
        unsigned allowed;
        unsigned mirrored;
    } operators[] = {
        {" < ", BELOW, ABOVE}, {" <= ", BELOW | EQUAL, ABOVE | EQUAL},
        {" > ", ABOVE, BELOW}, {" >= ", ABOVE | EQUAL, BELOW | EQUAL},
        {" = ", EQUAL, EQUAL}, {" <> ", BELOW | ABOVE, BELOW | ABOVE},
    };
    unsigned flip = negated ? ANY_ORDER : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        char *right = split(text, operators[i].symbol);
        if (!right)
            continue;
        if (is_subject(subject, right))
            return compare_with(text, operators[i].mirrored ^ flip);
        if (!is_subject(subject, text))
            return NULL;
        bool is_all = g_str_has_prefix(right, "ALL (ARRAY[");
        if ((is_all || g_str_has_prefix(right, "ANY (ARRAY[")) && g_str_has_suffix(right, "])")) {
            right[strlen(right) - 2] = '\0';
            return compare_with_list(strchr(right, '[') + 1, operators[i].allowed ^ flip,
                                     is_all != negated);
        }
        return compare_with(right, operators[i].allowed ^ flip);
    }
    /* A sum is never NULL. */
    const char *rest = split(text, negated ? " IS NOT NULL" : " IS NULL");
    char zero[] = "0";
    return rest && !*rest && is_subject(subject, text) ? compare_with(zero, 0) : NULL;
}

/* Negation is pushed down to the comparisons, so that what is not understood stays true. */
static Condition *parse(const Subject *subject, char *text, bool negated)
{
    text = unwrap(text);
    char *right = split(text, " OR ");
    bool is_and = !right;
    if (right || (right = split(text, " AND ")))
        return join(parse(subject, text, negated), parse(subject, right, negated),
                    is_and != negated);
    if (g_str_has_prefix(text, "NOT "))
        return parse(subject, text + strlen("NOT "), !negated);
    return parse_comparison(subject, text, negated);
}

Bounds *bounds_new(const Table *table, const Column *column)
{
    Bounds *bounds = NULL;
    for (guint i = table->checks->len; i-- > 0;) {
        const Check *check = table->checks->pdata[i];
        if (check->column && !g_str_equal(check->column, column->name))
            continue;
        Subject subject = {check->column ? "VALUE" : column->name, column->type};
        g_autofree char *text = g_strdup(check->expression);
        Condition *condition = parse(&subject, text, false);
        if (condition)
            bounds = g_memdup2(&(Bounds){check, condition, bounds}, sizeof(Bounds));
    }
    return bounds;
}

void bounds_free(Bounds *bounds)
{
    if (!bounds)
        return;
    bounds_free(bounds->next);
    condition_free(bounds->condition);
    g_free(bounds);
}

static bool holds_throughout(const Condition *condition, const Value *low, const Value *high)
{
    if (condition->left) {
        bool left = holds_throughout(condition->left, low, high);
        return left == condition->needs_both ? holds_throughout(condition->right, low, high) : left;
    }
    int from = number_compare(low, &condition->constant);
    int to = number_compare(high, &condition->constant);
    return (from >= 0 || condition->allowed & BELOW) && (to <= 0 || condition->allowed & ABOVE) &&
           (from > 0 || to < 0 || condition->allowed & EQUAL);
}

const Check *bounds_find_broken(const Bounds *bounds, const Value *low, const Value *high)
{
    for (; bounds; bounds = bounds->next)
        if (!holds_throughout(bounds->condition, low, high))
            return bounds->check;
    return NULL;
}
