/* Why an event cannot be applied: what its dead letter will say. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The daemon's own refusals carry the code that PostgreSQL gives to the same fault. */
#define SQLSTATE_NO_DATA "02000"
#define SQLSTATE_EVENT_LOST "02001"
#define SQLSTATE_NO_CONNECTION "08006"
#define SQLSTATE_SEVERAL_ROWS "21000"
#define SQLSTATE_BAD_DATA "22000"
#define SQLSTATE_TOO_LONG "22001"
#define SQLSTATE_OUT_OF_RANGE "22003"
#define SQLSTATE_MISSING_VALUE "22004"
#define SQLSTATE_BAD_TIME "22007"
#define SQLSTATE_BAD_CHARACTER "22021"
#define SQLSTATE_BAD_SYNTAX "22P02"
#define SQLSTATE_FOREIGN_KEY "23503"
#define SQLSTATE_CHECK_VIOLATION "23514"
#define SQLSTATE_WRONG_VERSION "40001"
#define SQLSTATE_LIMIT_EXCEEDED "54000"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_TIMED_OUT "57014"

/* Blames the set-up, not the event: the connector's or our own. Every message like it would fail,
 * so the pipeline waits instead of making them dead letters. */
#define SQLSTATE_UNFIT "55000"

typedef struct {
    char sqlstate[6];
    char *reason; /* owned; printable UTF-8 */
} Refusal;

/* Replaces what `refusal` says. The arguments may point into its old reason. */
void refusal_set(Refusal *refusal, const char *sqlstate, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* For `return REFUSE(...)` in functions that report success. */
#define REFUSE(...) (refusal_set(__VA_ARGS__), false)

void refusal_copy(Refusal *to, const Refusal *from);
void refusal_clear(Refusal *refusal);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Refusal, refusal_clear)
