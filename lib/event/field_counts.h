/* How often fields were ignored and columns fed. Together they show a field that was renamed. */
#pragma once

#include "lib/plan/plan.h"

/* The name under which ignored fields are counted once there are too many names. */
#define OTHER_FIELDS "(others)"

enum {
    MOST_COUNTED_FIELDS = 100
};

/* A null is not a value, and is never counted. The names last until the callback returns. */
typedef struct {
    /* For each field that has had a value and fed nothing. Its name is made printable. */
    void (*ignored)(void *context, const char *field, uint64_t values);
    /* For each merged column that events feed, also one that has had no value. May be NULL. */
    void (*fed)(void *context, const char *column, uint64_t values);
    void *context;
} CountListener;

typedef struct {
    const Plan *plan;
    uint64_t *fed;       /* per plan column */
    GHashTable *ignored; /* printable name -> uint64_t */
} FieldCounts;

FieldCounts field_counts_new(const Plan *plan);
void field_counts_clear(FieldCounts *counts);

/* The counter of an ignored field. It stays in its place. */
uint64_t *field_counts_find(FieldCounts *counts, const char *name, size_t length);

/* Hands over the counts, and starts them again. */
void field_counts_take(FieldCounts *counts, CountListener listener);
