/* Mistakes in the settings, collected so that all of them are reported at once. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *setting; /* such as "merge.add" or "fields.2.column" */
    char *message;
    bool is_fatal; /* otherwise the pipeline can run, but some events will be refused */
} Problem;

GPtrArray *problems_new(void);

/* Adds a fatal problem, and returns it. */
Problem *problems_add(GPtrArray *problems, const char *setting, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

bool problems_are_fatal(const GPtrArray *problems);
