/* One line per message on standard error, with its priority if that is the journal.
 * Whatever the arguments hold, the line is inert text. Any thread may log. */
#pragma once

#include <glib.h>
#include <syslog.h>

/* Adds the time to each line, unless the journal will. For a process that stays. */
void log_as_daemon(void);

void log_line(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Logs each of the strings. */
void log_lines(int priority, const GPtrArray *lines);

/* Logs "subject: message", but only a few times a minute for each subject and format. */
void log_limited(int priority, const char *subject, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Shows a line that is redrawn in place, below the log. NULL removes it. */
void log_progress(const char *line);
