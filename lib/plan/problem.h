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
void problems_add(GPtrArray *problems, bool is_fatal, const char *setting, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
bool problems_are_fatal(const GPtrArray *problems);
