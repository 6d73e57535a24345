/* The daemon's errors, by what should be done about them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FAULT g_quark_from_static_string("coalesced")

typedef enum {
    FAULT_OUTAGE,   /* may pass: wait and try again */
    FAULT_MISMATCH, /* the settings do not fit the table: a mistake at first, an outage later */
    FAULT_TOPIC,    /* it, or a right to it, is missing: a mistake, though one worth waiting out */
    FAULT_STALE,    /* nothing is wrong, but what was loaded must be loaded again */
    FAULT_FENCED,   /* someone else has claimed our partitions */
    FAULT_OPERATOR, /* going on could lose or repeat events */
} Fault;

/* For `return FAIL(error, FAULT_..., format, ...)` in functions that report success. */
#define FAIL(error, fault, ...) (g_set_error(error, FAULT, fault, __VA_ARGS__), false)

enum {
    EXIT_USAGE = 2,
    EXIT_NEEDS_OPERATOR = 78,
};
