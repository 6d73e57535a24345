/* The commands. Each returns its exit status. */
#pragma once

#include "daemon/fault.h"
#include "daemon/log.h"
#include "daemon/settings/settings.h"

/* The command line. What was not given is NULL or false. */
typedef struct {
    GStrv words; /* after the command's own */
    char *config;
    char *pipeline;
    char *database;
    char *table;
    char *topic;
    char *brokers;
    char *role;
    char *to;
    GStrv ids;
    char *sqlstate;
    char *since;
    int limit;
    gboolean drain;
    gboolean offline;
    gboolean json;
    gboolean yes;
    gboolean force;
    gboolean all;
    gboolean man;
} Arguments;

/* `settings` is the file, or NULL for a command that needs none. */
typedef int Command(const Arguments *arguments, const Settings *settings);

Command command_check;
Command command_init;
Command command_schema;
Command command_preview;
Command command_status;
Command command_dead_list;
Command command_dead_retry;
Command command_dead_drop;
Command command_offsets_reset;
Command command_offsets_rename;

/* common.c */

/* Log the message, and return the exit status that goes with it. */
int command_failed(const GError *error);
int command_misused(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The pipeline that --pipeline names, or the only one. Otherwise logs why not. */
const PipelineSettings *command_pipeline(const Arguments *arguments, const Settings *settings);

/* Reads an ISO 8601 time, or a duration before now, as microseconds since 1970. */
bool command_parse_time(const char *text, int64_t *time_us);
