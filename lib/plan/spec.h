/* What a pipeline's settings ask of the engine, before they meet the table.
 * Each member is the setting of that name; one that is not set is NULL or zero. */
#pragma once

#include "lib/event/convert.h"
#include "lib/plan/strategy.h"

#define NEVER INT64_MAX

#define DELETE_FALSE_HINT \
    "with delete = false, a delete is an event whose fields are those of the deleted row"

typedef enum {
    RULE_ADD,
    RULE_COUNT,
    RULE_LAST,
    RULE_FIRST,
    RULE_MIN,
    RULE_MAX,
    RULE_TOUCH,
    RULE_PATCH,
    RULE_UNION,
    RULE_KEY, /* not a merge rule: the column picks the row */
} Rule;

enum {
    MERGE_RULES = RULE_KEY
};

typedef enum {
    MISSING_INSERT,
    MISSING_IGNORE,
    MISSING_REJECT,
} Missing;

typedef enum {
    TOMBSTONES_REJECT,
    TOMBSTONES_DELETE,
    TOMBSTONES_IGNORE,
} Tombstones;

typedef enum {
    FORMAT_JSON,
    FORMAT_DEBEZIUM,
} Format;

typedef enum {
    UNKNOWN_FIELDS_UNSET,
    UNKNOWN_FIELDS_IGNORE,
    UNKNOWN_FIELDS_REJECT,
    UNKNOWN_FIELDS_WAIT,
} UnknownFields;

typedef struct {
    char *field;
    GStrv values;
} MatchSpec;

typedef struct {
    char *column;
    char *from;
    char *value; /* as JSON */
    MatchSpec match;
    TimeUnit unit;
    Truncation truncate;
    char *zone;
    bool round;
    char *default_sql;
} FieldSpec;

typedef struct {
    int attempts;
    int64_t backoff_us;
    int64_t constraints_us; /* or NEVER */
    int64_t give_up_us;     /* or NEVER */
} RetrySpec;

typedef struct {
    GStrv key;
    char *version; /* "" if waived */
    int64_t window_us;
    GStrv merge[MERGE_RULES];
    Missing missing;
    Tombstones tombstones;
    bool never_deletes; /* delete = false */
    RetrySpec retry;
    Strategy strategy;
    Format format;
    char *root;
    MatchSpec match;
    GPtrArray *fields; /* of FieldSpec */
    UnknownFields unknown_fields;
    GStrv ignore_fields;
    char *order;
    char *expect;
    char *dedupe_field;
    char *ids_column;
} Spec;

/* As the configuration spells it. */
const char *rule_name(Rule rule);

/* What ORMs call the column that they lock with. Ends with NULL. */
extern const char *const version_column_names[];

static inline bool spec_has_deletes(const Spec *spec)
{
    return !spec->never_deletes &&
           (spec->tombstones == TOMBSTONES_DELETE || spec->format == FORMAT_DEBEZIUM);
}

/* Whether a row of the table stands for a row of the source, and is deleted with it. */
static inline bool spec_mirrors_source(const Spec *spec)
{
    return spec_has_deletes(spec) && method_of(spec->strategy)->changes_rows;
}

/* Whether a delete's `order` value is stored. A tombstone has none. */
static inline bool spec_remembers_deletes(const Spec *spec)
{
    return spec->order && spec->format == FORMAT_DEBEZIUM && !spec->never_deletes;
}

/* How long a foreign-key or unique violation is retried. */
static inline int64_t spec_constraint_patience_us(const Spec *spec)
{
    return MIN(spec->retry.constraints_us, spec->retry.give_up_us);
}
