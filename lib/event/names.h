/* Which of an object's fields feeds which column: the column of the same name or, failing that,
 * the only one that matches ignoring case and underscores. */
#pragma once

#include "lib/event/debezium.h"
#include "lib/event/field_counts.h"

typedef struct Names Names;

/* A field that feeds nothing, and is not dropped on purpose. */
typedef struct {
    const char *name;
    yyjson_val *json;
    uint64_t *count;
    bool is_unknown; /* otherwise it names a column that is filled in another way */
} Stray;

/* An object's fields, sorted by what they are for. It borrows from the object. */
typedef struct {
    Field *fields;          /* per plan column; `json` is NULL where the object has none */
    const char **spellings; /* likewise, the name that the object gave to the field */
    Stray *strays;
    size_t stray_count;
    size_t stray_capacity;
    yyjson_val *markers[MARKERS];
    bool has_markers;
} Assignment;

Assignment assignment_new(const Plan *plan);
void assignment_clear(Assignment *assignment);

/* `counts` holds the strays' counters. If it is NULL, strays are not listed. */
Names *names_new(const Plan *plan, FieldCounts *counts);
void names_free(Names *names);

/* Refuses an object in which two fields have an equal claim to a column. */
bool names_assign(Names *names, Field object, Assignment *assignment, Refusal *refusal);

/* The column of the table, merged or not, that a field of this name is meant for; or NULL. */
const Column *names_find_column(const Names *names, const char *name);
