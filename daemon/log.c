#include "daemon/log.h"

#include "lib/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define LIMIT_PERIOD_US G_TIME_SPAN_MINUTE
#define ERASE_LINE "\r\033[K"

enum {
    LINES_PER_PERIOD = 5,
    LONGEST_LINE = 4000,
};

typedef struct {
    int64_t period_start_us;
    uint64_t lines;
} Limit;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *limits; /* subject and format -> Limit */
static bool to_journal;
static bool with_time;
static bool shows_progress;

void log_as_daemon(void)
{
    struct stat stream;
    g_autofree char *identity =
        fstat(STDERR_FILENO, &stream) == 0
            ? g_strdup_printf("%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino)
            : NULL;
    to_journal = identity && g_strcmp0(identity, g_getenv("JOURNAL_STREAM")) == 0;
    with_time = !to_journal;
}

static void append_time(GString *line)
{
    int64_t now_us = g_get_real_time();
    time_t seconds = now_us / G_TIME_SPAN_SECOND;
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &utc));
    g_string_append_printf(line, "%s.%03dZ ", text, (int)(now_us / 1000 % 1000));
}

static void emit(int priority, const char *message)
{
    g_autoptr(GString) line = g_string_new(NULL);
    if (to_journal)
        g_string_append_printf(line, "<%d>", priority);
    if (with_time)
        append_time(line);
    if (!to_journal && priority <= LOG_WARNING)
        g_string_append(line, priority == LOG_WARNING ? "warning: " : "error: ");
    text_append_printable(line, message, strlen(message), LONGEST_LINE);

    pthread_mutex_lock(&mutex);
    fprintf(stderr, "%s%s\n", shows_progress ? ERASE_LINE : "", line->str);
    pthread_mutex_unlock(&mutex);
}

void log_line(int priority, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    emit(priority, message);
}

void log_lines(int priority, const GPtrArray *lines)
{
    for (guint i = 0; i < lines->len; i++)
        emit(priority, lines->pdata[i]);
}

/* Returns whether the line may be shown, and how many before it were not. */
static bool admit(const char *subject, const char *format, uint64_t *suppressed)
{
    g_autofree char *key = g_strconcat(subject, "\n", format, NULL);
    int64_t now_us = g_get_monotonic_time();
    pthread_mutex_lock(&mutex);
    if (!limits)
        limits = g_hash_table_new(g_str_hash, g_str_equal);
    Limit *limit = g_hash_table_lookup(limits, key);
    if (!limit)
        g_hash_table_insert(limits, g_steal_pointer(&key), limit = g_new0(Limit, 1));
    if (!limit->lines || now_us - limit->period_start_us >= LIMIT_PERIOD_US) {
        *suppressed = limit->lines - MIN(limit->lines, LINES_PER_PERIOD);
        *limit = (Limit){.period_start_us = now_us};
    }
    bool admitted = ++limit->lines <= LINES_PER_PERIOD;
    pthread_mutex_unlock(&mutex);
    return admitted;
}

void log_limited(int priority, const char *subject, const char *format, ...)
{
    uint64_t suppressed = 0;
    if (!admit(subject, format, &suppressed))
        return;
    g_autoptr(GString) message = g_string_new(subject);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(g_string_append(message, ": "), format, arguments);
    va_end(arguments);
    if (suppressed)
        g_string_append_printf(message, " (%" PRIu64 " more like this were not logged)",
                               suppressed);
    emit(priority, message->str);
}

void log_progress(const char *line)
{
    pthread_mutex_lock(&mutex);
    if (line || shows_progress)
        fprintf(stderr, ERASE_LINE "%s", line ? line : "");
    shows_progress = line != NULL;
    pthread_mutex_unlock(&mutex);
}
