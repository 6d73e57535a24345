/* The events are applied to the rows as they stand, by the code that the daemon uses, through a
 * store that reads and then writes nothing. */
#include "daemon/commands/commands.h"
#include "daemon/postgres/store.h"
#include "lib/text.h"
#include "lib/write/order.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    Store store;
    Store *reader;
    Refusal *refusals; /* per message */
} DryStore;

static StoreResult dry_read(Store *store, Transaction *transaction)
{
    Store *reader = ((DryStore *)store)->reader;
    StoreResult result = reader->read(reader, transaction);
    return result == STORE_OK || result == STORE_OVERSIZED || result == STORE_REFUSED
               ? result
               : STORE_FAILED;
}

static StoreResult dry_write(Store *store, Transaction *transaction)
{
    for (guint i = 0; i < transaction->letters->len; i++) {
        const Letter *letter = &g_array_index(transaction->letters, Letter, i);
        refusal_copy(&((DryStore *)store)->refusals[letter->message->offset], &letter->refusal);
    }
    return STORE_OK;
}

static void dry_roll_back(Store *store)
{
    Store *reader = ((DryStore *)store)->reader;
    reader->roll_back(reader);
}

static StoreResult dry_commit(Store *store, Transaction *transaction G_GNUC_UNUSED)
{
    dry_roll_back(store);
    return STORE_OK;
}

/* Each message's offset is its line number. */
static GArray *read_lines(FILE *input)
{
    GArray *messages = g_array_new(false, false, sizeof(Message));
    g_array_set_clear_func(messages, (GDestroyNotify)message_clear);
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = 0;
    for (int64_t number = 1; (length = getline(&line, &capacity, input)) >= 0; number++) {
        size_t start = text_mark_length(line, (size_t)length);
        if (start + strspn(line + start, " \t\r\n") == (size_t)length)
            continue;
        Message message = message_copy(
            &(Message){.offset = number, .value = line, .value_length = (size_t)length});
        g_array_append_val(messages, message);
    }
    free(line);
    return messages;
}

static void print_changes(const Batch *batch, const Refusal *refusals)
{
    g_autoptr(GPtrArray) applied = g_ptr_array_new();
    for (guint i = 0; i < batch->events->len; i++)
        if (run_event_has_row(batch->events->pdata[i]) && !refusals[i].reason)
            g_ptr_array_add(applied, batch->events->pdata[i]);
    sort_by_key(applied, run_event_key);

    RunEvent **events = (RunEvent **)applied->pdata;
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint start = 0, end = 0; start < applied->len; start = end) {
        const Key *key = &events[start]->key;
        Change *change = change_new(batch->plan);
        for (; end < applied->len && key_compare(&events[end]->key, key) == 0; end++)
            change_add(batch->plan, change, events[end]->step, &events[end]->message);
        change_describe(g_string_truncate(line, 0), batch->plan, key, change);
        puts(line->str);
        change_free(batch->plan, change);
    }
}

static void print_refusal(int64_t line_number, const Refusal *refusal)
{
    g_autoptr(GString) reason = g_string_new(NULL);
    json_append_string(reason, refusal->reason, strlen(refusal->reason));
    printf("{\"line\": %" PRId64 ", \"refused\": %s, \"sqlstate\": \"%s\"}\n", line_number,
           reason->str, refusal->sqlstate);
}

static void note_ignored(void *context G_GNUC_UNUSED, const char *name,
                         uint64_t values G_GNUC_UNUSED)
{
    log_line(LOG_NOTICE, "field \"%s\" feeds no column and is ignored", name);
}

static void print_outcome(const Batch *batch, const GArray *messages, const Refusal *refusals)
{
    print_changes(batch, refusals);
    for (guint i = 0; i < messages->len; i++)
        if (refusals[i].reason)
            print_refusal(g_array_index(messages, Message, i).offset, &refusals[i]);
    fflush(stdout);

    const Tally *tally = &batch->tally;
    log_line(LOG_INFO,
             "%u events: %" PRIu64 " applied in %" PRIu64 " row writes, %" PRIu64
             " refused, %" PRIu64
             " skipped (nothing was written, so only the bounds of sums were checked, "
             "not other constraints or triggers)",
             messages->len, tally->applied, tally->rows_written, tally->dead_letters,
             messages->len - tally->applied - tally->dead_letters);
}

static int preview(Db *db, const Target *target, const GArray *messages)
{
    g_autoptr(Ties) ties = ties_new(target->plan);
    g_autoptr(Batch) batch =
        batch_from_messages(target->plan, ties, (const Message *)messages->data, messages->len,
                            &(CountListener){.ignored = note_ignored});
    g_autoptr(Store) reader = store_new(db, target, target->plan, NULL);
    g_autofree Refusal *refusals = g_new0(Refusal, messages->len);
    DryStore dry = {{dry_read, dry_write, dry_commit, dry_roll_back}, reader, refusals};
    batch->lock = LOCK_NONE;
    batch_write(batch, &dry.store, NULL);

    if (batch->result == BATCH_OK)
        print_outcome(batch, messages, refusals);
    else
        log_line(LOG_ERR, "%s", batch->failure.reason);
    for (guint i = 0; i < messages->len; i++)
        refusal_clear(&refusals[i]);
    return batch->result == BATCH_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_preview(const Arguments *arguments, const Settings *settings)
{
    const PipelineSettings *pipeline = command_pipeline(arguments, settings);
    if (!pipeline)
        return EXIT_USAGE;
    if (!pipeline->topic)
        return command_misused("pipeline %s has no topic, and so no events", pipeline->name);
    g_autoptr(Db) db = db_new(&settings->database, "coalesced preview", NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Target) target = target_load(db, pipeline, NULL, &error);
    if (!target)
        return command_failed(error);

    const char *file = arguments->words[0];
    FILE *input = file && !g_str_equal(file, "-") ? fopen(file, "re") : stdin;
    g_autoptr(GArray) messages = input ? read_lines(input) : NULL;
    bool is_read = input && !ferror(input);
    if (!is_read)
        log_line(LOG_ERR, "cannot read %s: %s", file ? file : "the input", g_strerror(errno));
    if (input)
        fclose(input);
    return is_read ? preview(db, target, messages) : EXIT_FAILURE;
}
