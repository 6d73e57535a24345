#include "daemon/commands/commands.h"
#include "lib/value/iso8601.h"

#include <string.h>

int command_failed(const GError *error)
{
    log_line(LOG_ERR, "%s", error->message);
    return error->code == FAULT_OPERATOR || error->code == FAULT_MISMATCH ||
                   error->code == FAULT_TOPIC
               ? EXIT_NEEDS_OPERATOR
               : EXIT_FAILURE;
}

int command_misused(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_line(LOG_ERR, "%s", message);
    return EXIT_USAGE;
}

const PipelineSettings *command_pipeline(const Arguments *arguments, const Settings *settings)
{
    if (!arguments->pipeline && settings->pipelines->len == 1)
        return settings->pipelines->pdata[0];
    const PipelineSettings *found =
        arguments->pipeline ? settings_find_pipeline(settings, arguments->pipeline) : NULL;
    if (found)
        return found;

    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < settings->pipelines->len; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               ((const PipelineSettings *)settings->pipelines->pdata[i])->name);
    if (arguments->pipeline)
        command_misused("%s has no pipeline \"%s\"; it has %s", settings->file, arguments->pipeline,
                        names->str);
    else
        command_misused("choose one of %s with --pipeline", names->str);
    return NULL;
}

bool command_parse_time(const char *text, int64_t *time_us)
{
    int64_t ago_us = 0;
    if (settings_parse_duration(text, &ago_us)) {
        *time_us = MAX(g_get_real_time() - ago_us, 0);
        return true;
    }
    IsoTime time;
    g_auto(Refusal) refusal = {0};
    if (!iso8601_parse_timestamp(text, strlen(text), &time, &refusal))
        return false;
    *time_us = CLAMP(time.wall_us, UNIX_EPOCH_US, LATEST_US / 2) - time.offset_us - UNIX_EPOCH_US;
    *time_us = MAX(*time_us, 0);
    return true;
}
