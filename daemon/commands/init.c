#include "daemon/commands/commands.h"
#include "daemon/postgres/advice.h"
#include "daemon/postgres/catalog.h"
#include "lib/plan/plan.h"

#include <stdio.h>
#include <string.h>

enum {
    COMMENT_WIDTH = 90
};

/* A string as libconfig reads it, with nothing in it that a terminal would obey. */
static void append_quoted(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++) {
        if (g_ascii_iscntrl(*text))
            g_string_append_printf(out, "\\x%02x", *text);
        else
            g_string_append_printf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    }
    g_string_append_c(out, '"');
}

static void append_setting(GString *out, const char *before, const char *text, const char *after)
{
    append_quoted(g_string_append(out, before), text);
    g_string_append(out, after);
}

static void append_list(GString *out, const char *name, const char *const *items,
                        const char *comment)
{
    g_string_append_printf(out, "%s = [ ", name);
    for (const char *const *item = items; *item; item++)
        append_setting(out, item == items ? "" : ", ", *item, "");
    g_string_append_printf(out, " ];  # %s\n", comment);
}

/* The URL as keywords, less its secrets; or NULL if it has none. */
static char *without_secrets(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    GString *keywords = g_string_new(NULL);
    bool has_secrets = false;
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        bool is_secret = *option->dispchar == '*';
        has_secrets |= option->val && is_secret;
        if (!option->val || is_secret)
            continue;
        g_autoptr(GString) value = g_string_new(option->val);
        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "'", "\\'", 0);
        g_string_append_printf(keywords, "%s%s='%s'", keywords->len ? " " : "", option->keyword,
                               value->str);
    }
    PQconninfoFree(options);
    return g_string_free(keywords, !has_secrets);
}

static void append_servers(GString *out, const Arguments *arguments)
{
    g_autofree char *public_url = without_secrets(arguments->database);
    append_setting(out, "kafka = { brokers = ",
                   arguments->brokers ? arguments->brokers : "localhost:9092", "; };\n\n");
    append_setting(out, "database = {\n  url = ", public_url ? public_url : arguments->database,
                   ";\n");
    if (public_url)
        g_string_append(out, "  # The password is left out. Put it in a file, and name that here:\n"
                             "  # password_file = \"database-password\";\n");
    g_string_append(out, "};\n\n# metrics = { listen = \"127.0.0.1:9464\"; };\n\n");
}

static bool is_in_key(const Column *column, GStrv key)
{
    return g_strv_contains((const char *const *)key, column->name);
}

static const char *comment_on_key(const Table *table, GStrv key)
{
    return column_is_serial(table_find_column(table, key[0]))
               ? "a serial: if events do not carry it, name a unique index's columns instead"
               : "from the event's fields, or else from the message key";
}

static const Column *guess_version(const Table *table, GStrv key)
{
    const Column *version = NULL;
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = table->columns->pdata[i];
        if (g_strv_contains(version_column_names, column->name) &&
            column->type->kind == TYPE_INTEGER && !column->is_computed && !is_in_key(column, key))
            version = column;
    }
    return version;
}

/* RULE_KEY for a column that is best left alone. */
static Rule guess_rule(const Column *column)
{
    const char *fallback = column->default_sql ? column->default_sql : "";
    if (column->is_computed || column_is_serial(column))
        return RULE_KEY;
    if (type_is_time(column->type) &&
        g_regex_match_simple("^(updated|modified)", column->name, G_REGEX_CASELESS, 0))
        return RULE_TOUCH;
    if (type_is_time(column->type) && *fallback && g_str_has_prefix(column->name, "created"))
        return RULE_KEY;
    bool starts_at_zero = g_regex_match_simple("^0(\\.0*)?$", fallback, 0, 0);
    return type_is_number(column->type) && starts_at_zero ? RULE_ADD : RULE_LAST;
}

static void append_merge(GString *out, const Table *table, GStrv key, const Column *version)
{
    static const char *const comments[MERGE_RULES] = {
        [RULE_ADD] = "events hold an amount; count counts them",
        [RULE_LAST] = "events hold the new value",
        [RULE_TOUCH] = "set to the time of the write",
    };
    g_string_append(out,
                    "\n    # These rules are guesses from the columns' types and defaults: check "
                    "each.\n    # The others are count, first, min, max, patch and union.\n"
                    "    merge = {\n");
    for (Rule rule = 0; rule < RULE_KEY; rule++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, true);
        for (guint i = 0; i < table->columns->len; i++) {
            const Column *column = table->columns->pdata[i];
            if (column != version && guess_rule(column) == rule && !is_in_key(column, key))
                g_ptr_array_add(names, column->name);
        }
        if (names->len)
            append_list(g_string_append(out, "      "), rule_name(rule),
                        (const char *const *)names->pdata, comments[rule]);
    }
    g_string_append(out, "    };\n");
}

/* A paragraph of comment. `text` has no line breaks. */
static void append_comment(GString *out, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    size_t width = 0;
    for (GStrv word = words; *word; word++) {
        if (word == words || width + strlen(*word) > COMMENT_WIDTH) {
            g_string_append(out, "\n    #");
            width = 0;
        }
        g_string_append_printf(out, " %s", *word);
        width += 1 + strlen(*word);
    }
    g_string_append_c(out, '\n');
}

/* The version is among the columns that have a rule. */
static void append_advice(GString *out, Db *db, const Table *table, GStrv key)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = table->columns->pdata[i];
        if (guess_rule(column) != RULE_KEY && !is_in_key(column, key))
            g_ptr_array_add(columns, column->name);
    }
    g_autoptr(GPtrArray) lines = advice_on_updates(db, table->name, columns);
    for (guint i = 0; i < lines->len; i++) {
        g_autofree char *text = g_strconcat("Advice: ", lines->pdata[i], ".", NULL);
        append_comment(out, text);
    }
}

static void append_pipeline(GString *out, const Arguments *arguments, Db *db,
                            const Catalog *catalog)
{
    const Table *table = catalog->table;
    GStrv key = table->unique_keys->pdata[0];
    g_autofree char *name = g_strcanon(g_strdup(catalog->name), NAME_CHARACTERS, '_');
    append_setting(out, "pipelines = (\n  {\n    name = ", name,
                   ";  # keep it: the stored position goes by this name\n");
    append_setting(out, "    topic = ", arguments->topic ? arguments->topic : name, ";\n");
    append_setting(out, "    table = ", table->name, ";\n");
    append_list(g_string_append(out, "    "), "key", (const char *const *)key,
                comment_on_key(table, key));

    const Column *version = guess_version(table, key);
    if (version)
        append_setting(out, "    version = ", version->name,
                       ";  # each write checks it and adds one\n");
    g_string_append(out,
                    "    window = \"1s\";  # how long a row's events are merged before a write\n");
    append_merge(out, table, key, version);
    append_advice(out, db, table, key);
    g_string_append(
        out,
        "\n    # A field feeds the column of its name, and others are ignored. To rename one:\n"
        "    # fields = ( { column = \"balance\"; from = \"/amount\"; } );\n"
        "\n    # missing = \"insert\";     # no such row: insert, ignore or reject\n"
        "    # tombstones = \"reject\";  # null value: delete, ignore or reject\n"
        "  }\n);\n");
}

int command_init(const Arguments *arguments, const Settings *unread G_GNUC_UNUSED)
{
    if (!arguments->database || !arguments->table)
        return command_misused("init needs --database URL and --table NAME");
    g_autoptr(Settings) defaults = settings_new();
    defaults->database.url = g_strdup(arguments->database);
    g_autoptr(Db) db = db_new(&defaults->database, "coalesced init", NULL);
    g_autoptr(GError) error = NULL;
    db_begin(db);
    g_autoptr(Catalog) catalog = catalog_load(db, arguments->table, &error);
    if (catalog && catalog->table->unique_keys->len == 0)
        g_set_error(&error, FAULT, FAULT_MISMATCH,
                    "%s has no primary key or unique index, so events cannot name a row; add one",
                    catalog->table->name);
    if (!catalog || error)
        return command_failed(error);

    g_autoptr(GString) out =
        g_string_new("# See coalesced.conf(5). After a change, run: coalesced check\n\n");
    append_servers(out, arguments);
    append_pipeline(out, arguments, db, catalog);
    fputs(out->str, stdout);
    return EXIT_SUCCESS;
}
