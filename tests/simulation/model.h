/* What the manual promises of one event meeting one row. It shares no code with lib/. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One column per rule. Every value is a number, or is packed into one. */
enum {
    STOCK,  /* add; a smallint */
    HITS,   /* count */
    LABEL,  /* last */
    ORIGIN, /* first */
    LOW,    /* min */
    HIGH,   /* max */
    NOTES,  /* patch; a tree of nodes */
    TAGS,   /* union; each decimal digit is an element */
    RANK,   /* order */
    COLUMNS,
};

#define ABSENT INT64_MIN
#define SQL_NULL (INT64_MIN + 1)

/* A JSON document has four bits per node. The members "a" and "b" of node n are 2n+1 and 2n+2. */
enum {
    NODES = 7
};

enum {
    NODE_ABSENT,
    NODE_NULL,
    NODE_OBJECT,
    NODE_NUMBER, /* and anything higher: the node is that number */
};

static inline int node_get(int64_t tree, int node)
{
    return node < NODES ? (int)(tree >> 4 * node & 15) : NODE_ABSENT;
}

static inline int64_t node_make(int node, int kind)
{
    return (int64_t)kind << 4 * node;
}

typedef enum {
    VERDICT_APPLIED,
    VERDICT_NO_ROW_IGNORED,
    VERDICT_DUPLICATE,
    VERDICT_BEFORE_DELETE,
    /* The rest are dead letters. */
    VERDICT_MALFORMED,
    VERDICT_NO_ROW_REJECTED,
    VERDICT_WRONG_VERSION,
    VERDICT_OVERFLOW,
    VERDICT_BELOW_ZERO,
    VERDICTS,
} Verdict;

typedef struct {
    bool has[COLUMNS];
    int64_t defaults[COLUMNS]; /* SQL_NULL for none */
    int64_t first_version;
    int64_t largest_stock;
    Verdict if_missing; /* VERDICT_APPLIED inserts the row */
    bool forbids_negative_stock;
    bool expects;
    bool remembers_deletes;
    bool only_marks_keys;
} Rules;

typedef enum {
    EVENT_UPDATE,
    EVENT_DELETE,
    EVENT_MALFORMED,
    EVENT_PASSED_OVER, /* unmatched, or an ignored tombstone */
} EventKind;

typedef struct {
    EventKind kind;
    int key;
    int64_t cells[COLUMNS];
    int64_t expected_version;
    uint64_t id; /* one bit, or none */
} ModelEvent;

typedef struct {
    bool exists;
    int64_t cells[COLUMNS];
    int64_t version;    /* only `expects` advances it here: otherwise writes do, not events */
    int64_t deleted_at; /* or SQL_NULL */
} ModelRow;

/* `ids` has the bits of the events that have been applied. */
Verdict model_apply(const Rules *rules, ModelRow *row, const ModelEvent *event, uint64_t *ids);

bool model_rows_equal(const ModelRow *left, const ModelRow *right);
