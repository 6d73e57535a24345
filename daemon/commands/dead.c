#include "daemon/commands/dead.h"

#include "daemon/commands/output.h"
#include "daemon/postgres/schema.h"

#include <inttypes.h>
#include <string.h>

#define ISO_8601 "YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\""

enum {
    DROPPED_PER_STATEMENT = 50000
};

static bool append_ids(GString *filter, GStrv lists)
{
    g_autofree char *all = g_strjoinv(",", lists);
    g_auto(GStrv) ids = g_strsplit(all, ",", -1);
    g_string_append(filter, " AND id IN (NULL");
    for (GStrv id = ids; *id; id++) {
        gint64 number = 0;
        if (!g_ascii_string_to_signed(g_strstrip(*id), 10, 0, INT64_MAX, &number, NULL)) {
            command_misused("--id: \"%s\" is not a dead letter's id", *id);
            return false;
        }
        g_string_append_printf(filter, ", %" PRId64, number);
    }
    g_string_append_c(filter, ')');
    return true;
}

char *dead_filter(const Arguments *arguments)
{
    g_autoptr(GString) filter = g_string_new("true");
    if (arguments->pipeline) {
        g_autofree char *name = sql_literal(arguments->pipeline);
        g_string_append_printf(filter, " AND pipeline = %s", name);
    }
    if (arguments->ids && !append_ids(filter, arguments->ids))
        return NULL;
    if (arguments->sqlstate) {
        if (!g_regex_match_simple("^[[:alnum:]]{2}([[:alnum:]]{3})?\\z", arguments->sqlstate,
                                  G_REGEX_RAW, 0)) {
            command_misused("--sqlstate takes a code such as 23514, or a class such as 23");
            return NULL;
        }
        g_autofree char *code = g_ascii_strup(arguments->sqlstate, -1);
        g_string_append_printf(filter, " AND sqlstate LIKE '%s%%'", code);
    }
    int64_t since_us = 0;
    if (arguments->since && !command_parse_time(arguments->since, &since_us)) {
        command_misused("--since takes a duration such as 2h, or a time such as 2027-01-31T12:00Z");
        return NULL;
    }
    if (arguments->since)
        g_string_append_printf(filter, " AND failed_at >= to_timestamp(%" PRId64 " / 1e6)",
                               since_us);
    return g_strdup(filter->str);
}

bool dead_begin(Db *db, const Settings *settings, bool *exists, GError **error)
{
    int format = 0;
    db_begin(db);
    bool is_read = schema_read_format(db, &settings->database, &format, error);
    *exists = format > 0;
    return is_read;
}

/* JSON can hold only text, so other bytes stay in base64, under a name that says so. A table
 * escapes them. */
static void decode_bytes(Output *output, Node *letter, const char *name, const char *encoded_name,
                         bool for_json)
{
    const char *encoded = yyjson_mut_get_str(yyjson_mut_obj_get(letter, encoded_name));
    gsize length = 0;
    g_autofree char *bytes = encoded ? (char *)g_base64_decode(encoded, &length) : NULL;
    if (for_json && bytes && !g_utf8_validate_len(bytes, length, NULL))
        return;
    yyjson_mut_obj_add_val(output, letter, name,
                           bytes ? yyjson_mut_strncpy(output, bytes, length)
                                 : yyjson_mut_null(output));
    yyjson_mut_obj_remove_key(letter, encoded_name);
}

int command_dead_list(const Arguments *arguments, const Settings *settings)
{
    g_autofree char *filter = dead_filter(arguments);
    if (!filter)
        return EXIT_USAGE;
    g_autofree char *sql = g_strdup_printf(
        "SELECT id, pipeline, topic, kafka_partition AS partition, kafka_offset AS offset, "
        "to_char(kafka_timestamp AT TIME ZONE 'UTC', $2) AS timestamp, "
        "to_char(failed_at AT TIME ZONE 'UTC', $2) AS failed_at, sqlstate, reason, "
        "translate(encode(message_key, 'base64'), chr(10), '') AS key_base64, "
        "translate(encode(%s, 'base64'), chr(10), '') AS value_base64 "
        "FROM (SELECT * FROM " OURS "dead_letters WHERE %s ORDER BY id DESC "
        "LIMIT nullif($1::int, 0)) newest ORDER BY id",
        arguments->json ? "message_value" : "substr(message_value, 1, 1000)", filter);

    g_autoptr(Db) db = db_new(&settings->database, "coalesced dead", NULL);
    g_autoptr(GError) error = NULL;
    bool exists = false;
    g_autoptr(PGresult) found =
        dead_begin(db, settings, &exists, &error) && exists
            ? db_query(db, &error, sql, db_digits(MAX(arguments->limit, 0)).text, ISO_8601, NULL)
            : NULL;
    if (error)
        return command_failed(error);

    g_autoptr(Output) output = output_new(true);
    output_rows(output, output->root, found);
    yyjson_mut_arr_iter letters = yyjson_mut_arr_iter_with(output->root);
    for (Node *letter = NULL; (letter = yyjson_mut_arr_iter_next(&letters));) {
        decode_bytes(output, letter, "key", "key_base64", arguments->json);
        decode_bytes(output, letter, "value", "value_base64", arguments->json);
    }
    if (arguments->json)
        output_print_json(output);
    else if (PQntuples(found))
        output_print_table(output->root,
                           "id pipeline partition offset failed_at value sqlstate reason");
    else
        output_print_line("No dead letters.");
    if (PQntuples(found) && PQntuples(found) == arguments->limit)
        log_line(LOG_NOTICE, "These are the newest %d; --limit 0 lists all.", arguments->limit);
    return EXIT_SUCCESS;
}

int command_dead_drop(const Arguments *arguments, const Settings *settings)
{
    if (!arguments->all && !arguments->pipeline && !arguments->ids && !arguments->sqlstate &&
        !arguments->since)
        return command_misused(
            "choose with --pipeline, --id, --sqlstate or --since, or give --all");
    g_autofree char *filter = dead_filter(arguments);
    if (!filter)
        return EXIT_USAGE;
    g_autofree char *sql =
        g_strdup_printf("WITH dropped AS (DELETE FROM " OURS
                        "dead_letters WHERE id = ANY (ARRAY(SELECT id FROM " OURS
                        "dead_letters WHERE %s AND id > $1 ORDER BY id LIMIT %d)) RETURNING id) "
                        "SELECT count(*), max(id) FROM dropped",
                        filter, DROPPED_PER_STATEMENT);

    g_autoptr(Db) db = db_new(&settings->database, "coalesced dead", NULL);
    g_autoptr(GError) error = NULL;
    int64_t dropped = 0;
    bool has_more = false;
    dead_begin(db, settings, &has_more, &error);
    for (int64_t after = INT64_MIN; has_more && !error;) {
        db_begin(db);
        Ticket ticket = db_send_text(db, sql, db_digits(after).text, NULL);
        if (!db_commit(db, &error))
            break;
        int64_t count = db_integer(db_result(db, ticket), 0, 0);
        after = db_integer(db_result(db, ticket), 0, 1);
        dropped += count;
        has_more = count == DROPPED_PER_STATEMENT;
    }
    if (error)
        return command_failed(error);
    output_print_line(arguments->json ? "{\"dropped\": %" PRId64 "}"
                                      : "Dropped %" PRId64 " dead letter(s).",
                      dropped);
    return EXIT_SUCCESS;
}
