/*
 * Runs one prepared statement over and over: the most that any client of PostgreSQL could reach.
 *
 * Each row of a file in COPY's binary format holds the parameters of one transaction, so nothing is
 * left to parse, merge or encode. Prints "ready" once connected, and starts at a line of input.
 */
#include "tests/tools/client.h"

#include <libpq-fe.h>
#include <stdio.h>

enum {
    COPY_HEADER_BYTES = 19,
    COPY_TRAILER = -1,
    MAX_PARAMETERS = 64,
};

typedef struct {
    int count;
    const char *values[MAX_PARAMETERS];
    int lengths[MAX_PARAMETERS];
    int formats[MAX_PARAMETERS];
} Parameters;

static GMutex next_row_lock;
static const char *next_row;

/* Reads a signed big-endian integer, and moves past it. */
static int read_integer(const char **cursor, size_t bytes)
{
    int value = (unsigned char)**cursor > INT8_MAX ? -1 : 0;
    while (bytes--)
        value = value * 256 + (unsigned char)*(*cursor)++;
    return value;
}

static gboolean take_row(Parameters *row)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&next_row_lock);
    const char *cursor = next_row;
    row->count = read_integer(&cursor, sizeof(int16_t));
    if (row->count == COPY_TRAILER)
        return FALSE;
    g_assert(row->count <= MAX_PARAMETERS);
    for (int i = 0; i < row->count; i++) {
        row->lengths[i] = read_integer(&cursor, sizeof(int32_t));
        row->values[i] = cursor;
        row->formats[i] = 1;
        cursor += row->lengths[i];
    }
    next_row = cursor;
    return TRUE;
}

static void insist(PGconn *connection, PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        die("%s", PQerrorMessage(connection));
    PQclear(result);
}

static PGconn *connect_and_prepare(const char *url, const char *statement)
{
    PGconn *connection = PQconnectdb(url);
    insist(connection, PQexec(connection, "SET plan_cache_mode = force_generic_plan"));
    insist(connection, PQprepare(connection, "", statement, 0, NULL));
    return connection;
}

static void *send_rows(void *connection)
{
    Parameters row;
    while (take_row(&row))
        insist(connection,
               PQexecPrepared(connection, "", row.count, row.values, row.lengths, row.formats, 0));
    PQfinish(connection);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        die("usage: send-statements URL STATEMENT FILE CONNECTIONS");
    g_autofree char *rows = NULL;
    GError *error = NULL;
    if (!g_file_get_contents(argv[3], &rows, NULL, &error))
        die("%s", error->message);
    next_row = rows + COPY_HEADER_BYTES;

    g_autoptr(GPtrArray) connections = g_ptr_array_new();
    for (gint64 left = g_ascii_strtoll(argv[4], NULL, 10); left > 0; left--)
        g_ptr_array_add(connections, connect_and_prepare(argv[1], argv[2]));
    g_print("ready\n");
    getchar();

    g_autoptr(GPtrArray) senders = g_ptr_array_new();
    for (guint i = 0; i < connections->len; i++)
        g_ptr_array_add(senders, g_thread_new("sender", send_rows, connections->pdata[i]));
    for (guint i = 0; i < senders->len; i++)
        g_thread_join(senders->pdata[i]);
    return 0;
}
