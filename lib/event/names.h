/* Which of an object's fields feeds which column: the column of the same name or, failing that,
 * the only one that matches ignoring case and underscores. */
#pragma once

#include "lib/plan/plan.h"

typedef struct Names Names;

/* Hears once of each field name that feeds nothing, up to a thousand names. */
typedef struct {
    void (*ignored)(void *context, const char *name);
    void *context;
} NameListener;

Names *names_new(const Plan *plan, NameListener listener);
void names_free(Names *names);

/* Sets one field per plan column; `json` is NULL where the object has none.
 * Refuses an object in which two fields have an equal claim to a column. */
bool names_assign(Names *names, Field object, Field *fields, Refusal *refusal);

/* The name that the object gave to a field set by names_assign(). */
const char *names_spelling(Field field);
