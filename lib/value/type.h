/* A column's type, as far as the engine must understand it. A domain is its base type. */
#pragma once

#include "lib/value/value.h"

typedef enum {
    TYPE_INTEGER,
    TYPE_NUMERIC,
    TYPE_FLOAT,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMPTZ,
    TYPE_BOOLEAN,
    TYPE_UUID,
    TYPE_BYTEA,
    /* From here on a Value holds the text that PostgreSQL will read. */
    TYPE_TEXT,
    TYPE_TIMETZ,
    TYPE_INTERVAL,
    TYPE_JSON,
    TYPE_HSTORE,
    TYPE_ARRAY,
    TYPE_TIME_RANGE, /* a range or multirange of dates or timestamps */
    TYPE_COMPOSITE,
    /* From here on that text is the event's own. */
    TYPE_BITS,
    TYPE_MONEY,
    TYPE_OTHER,
} TypeKind;

/* Which letters compare as equal in either case. */
typedef enum {
    CASE_MATTERS,
    CASE_IGNORED_IN_ASCII,
    CASE_IGNORED,
} CaseRule;

typedef struct Type {
    TypeKind kind;
    char *sql;     /* its name in SQL, without a length that a cast would cut to */
    char *display; /* with the length, for messages */
    uint32_t oid;  /* and that of an array of it; the engine only carries these */
    uint32_t array_oid;
    int width;      /* bytes of an integer or float */
    bool has_scale; /* whether decimals are limited; always so for integers */
    int scale;      /* decimals of a number, or of a time's seconds */
    Value lowest;   /* the range of a number; absent if it has none */
    Value highest;
    size_t max_characters; /* of text; 0 for no limit */
    size_t max_bytes;
    bool is_padded; /* trailing spaces mean nothing */
    CaseRule case_rule;
    char delimiter;       /* between array elements of this type */
    struct Type *element; /* of an array or range */
    GArray *members;      /* of a composite: its Members */
} Type;

typedef struct {
    char *name;
    Type *type;
} Member;

enum {
    UUID_BYTES = 16
};

/* Describes the type that the catalog calls `name` ("int4", "varchar") with a type modifier, or
 * -1 for none. An unknown name gives TYPE_OTHER. `sql` and `display` start as `name`. */
Type *type_new(const char *name, int modifier);

/* An array, or a range or multirange, of `element`, which it takes over. */
Type *type_new_array(Type *element);
Type *type_new_range(Type *element);

/* A composite with no members yet. Adding one takes over its type. */
Type *type_new_composite(void);
void type_add_member(Type *composite, const char *name, Type *type);

void type_free(Type *type);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Type, type_free)

static inline bool type_is_number(const Type *type)
{
    return type->kind <= TYPE_FLOAT;
}

static inline bool type_is_time(const Type *type)
{
    return type->kind >= TYPE_DATE && type->kind <= TYPE_TIMESTAMPTZ;
}

/* Whether number_compare() orders its values. */
static inline bool type_is_ordered(const Type *type)
{
    return type_is_number(type) || type_is_time(type);
}

/* Whether PostgreSQL would read some part of its literal in the server's zone or date style. */
bool type_holds_times(const Type *type);

/* Whether a finite number is within the type's range. */
bool type_holds(const Type *type, const Value *number);

/* Appends the text from which PostgreSQL reads `value`, which must be set. */
void type_format(GString *out, const Type *type, const Value *value);

/* Whether equal values can be written in different ways, like 1.0 and 1. */
bool type_has_spellings(const Type *type);

/* Rewrites a value's text, from `start` to the end, as the one spelling of all that equal it. */
void type_normalise(GString *text, size_t start, const Type *type);
