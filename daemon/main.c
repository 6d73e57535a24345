/* The command line. */
#include "daemon/commands/commands.h"
#include "daemon/postgres/db.h"
#include "daemon/run/supervisor.h"
#include "lib/text.h"

#include <stdio.h>
#include <string.h>

#define DEAD_FILTERS "pipeline id sqlstate since json"

enum {
    DEFAULT_LIST_LIMIT = 100
};

static int command_run(const Arguments *arguments, const Settings *settings)
{
    return supervise(settings, arguments->drain);
}

static int command_settings(const Arguments *arguments, const Settings *unread G_GNUC_UNUSED)
{
    g_autoptr(GString) reference = g_string_new(NULL);
    settings_write_reference(reference, arguments->man);
    fputs(reference->str, stdout);
    return EXIT_SUCCESS;
}

typedef struct {
    const char *name;
    Command *run;
    bool needs_settings;
    const char *operands; /* each is one word */
    const char *options;
    const char *summary;
    const char *examples;
} CommandInfo;

static const CommandInfo commands[] = {
    {"run", command_run, true, "", "drain", "Run the pipelines in the foreground.",
     "coalesced run -c coalesced.conf\ncoalesced run --drain"},
    {"check", command_check, false, "", "offline json",
     "Find the mistakes in the file, then against the database and Kafka.",
     "coalesced check\ncoalesced check --offline -c new.conf"},
    {"init", command_init, false, "", "database table topic brokers",
     "Print a configuration for a table; -c is not used.",
     "coalesced init --database postgresql:///blog --table post_stats --topic post-events"},
    {"schema", command_schema, true, "", "role database",
     "Print the daemon's DDL, and the least grants for a role.",
     "coalesced schema --role coalesced | psql blog"},
    {"preview", command_preview, true, "[FILE]", "pipeline",
     "Show what events, one JSON object a line, would change. Triggers are not run.",
     "echo '{\"post_id\": 7, \"likes\": 1}' | coalesced preview --pipeline post_stats"},
    {"status", command_status, true, "", "pipeline json",
     "Show each pipeline's state, lag and partitions.",
     "coalesced status\ncoalesced status --json"},
    {"dead list", command_dead_list, true, "", DEAD_FILTERS " limit", "List dead letters.",
     "coalesced dead list --since 2h\ncoalesced dead list --id 17 --json"},
    {"dead retry", command_dead_retry, true, "", DEAD_FILTERS " force",
     "Apply dead letters, and remove those that succeed.",
     "coalesced dead retry --pipeline post_stats --sqlstate 23503"},
    {"dead drop", command_dead_drop, true, "", DEAD_FILTERS " all", "Remove dead letters.",
     "coalesced dead drop --id 17,18"},
    {"offsets reset", command_offsets_reset, true, "", "pipeline to yes json",
     "Move a pipeline's position, after showing what that skips or repeats.",
     "coalesced offsets reset --pipeline post_stats --to 2027-01-31T12:00Z\n"
     "coalesced offsets reset --pipeline post_stats --to group:old-consumer --yes"},
    {"offsets rename", command_offsets_rename, true, "OLD NEW", "",
     "Hand a pipeline's position to a new name.", "coalesced offsets rename post_stats posts"},
    {"settings", command_settings, false, "", "man", "Print the reference of all settings.",
     "coalesced settings"},
};

static Arguments given = {.limit = DEFAULT_LIST_LIMIT};

/* As file names, values are taken as the bytes that they are, whatever the locale. */
#define TEXT G_OPTION_ARG_FILENAME
#define FLAG G_OPTION_ARG_NONE
static const GOptionEntry options[] = {
    {"config", 'c', 0, TEXT, &given.config, "Instead of " DEFAULT_SETTINGS_FILE, "FILE"},
    {"drain", 0, 0, FLAG, &given.drain, "Exit once all that is in the topics now is written"},
    {"offline", 0, 0, FLAG, &given.offline, "Check only the file"},
    {"database", 0, 0, TEXT, &given.database, "The database to connect to", "URL"},
    {"table", 0, 0, TEXT, &given.table, "The table, spelled as in SQL", "NAME"},
    {"topic", 0, 0, TEXT, &given.topic, "Instead of the table's name", "NAME"},
    {"brokers", 0, 0, TEXT, &given.brokers, "Instead of localhost:9092", "LIST"},
    {"role", 0, 0, TEXT, &given.role, "Add the grants for this role", "ROLE"},
    {"pipeline", 0, 0, TEXT, &given.pipeline, "The pipeline", "NAME"},
    {"id", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.ids, "Only these", "ID,ID"},
    {"sqlstate", 0, 0, TEXT, &given.sqlstate, "Only this code or class", "CODE"},
    {"since", 0, 0, TEXT, &given.since, "Only since an ISO 8601 time, or a duration ago", "TIME"},
    {"limit", 0, 0, G_OPTION_ARG_INT, &given.limit, "The newest N (100); 0 for all", "N"},
    {"force", 0, 0, FLAG, &given.force, "Also those that could overwrite newer data"},
    {"all", 0, 0, FLAG, &given.all, "All of them, with no filter"},
    {"to", 0, 0, TEXT, &given.to, "earliest, latest, current, a time, or group:NAME", "WHERE"},
    {"yes", 0, 0, FLAG, &given.yes, "Do it"},
    {"json", 0, 0, FLAG, &given.json, "Print JSON"},
    {"man", 0, 0, FLAG, &given.man, "As scdoc, for the manual page"},
};

/* All that was written for each option that takes one value. GLib alone would keep the last. */
static GStrv written[G_N_ELEMENTS(options)];

static GOptionEntry collecting_repeats(size_t index)
{
    GOptionEntry option = options[index];
    if (option.arg == TEXT || option.arg == G_OPTION_ARG_INT) {
        option.arg = G_OPTION_ARG_FILENAME_ARRAY;
        option.arg_data = &written[index];
    }
    return option;
}

/* Returns the exit status of a misuse, or EXIT_SUCCESS. */
static int take_value(const GOptionEntry *option, GStrv values)
{
    for (GStrv other = values + 1; *other; other++)
        if (!g_str_equal(*other, values[0]))
            return command_misused(
                "--%s is given more than once, but takes one value; %s", option->long_name,
                option->arg_data == &given.config ? "put all pipelines in one file"
                                                  : "run the command once for each");
    gint64 number = 0;
    if (option->arg == TEXT)
        *(char **)option->arg_data = values[0];
    else if (g_ascii_string_to_signed(values[0], 10, INT_MIN, INT_MAX, &number, NULL))
        *(int *)option->arg_data = (int)number;
    else
        return command_misused("--%s takes a whole number, not \"%s\"", option->long_name,
                               values[0]);
    return EXIT_SUCCESS;
}

static void print_overview(FILE *out)
{
    fputs("coalesced merges update events from Kafka and writes each PostgreSQL row once per "
          "window.\n\nUsage:\n  coalesced COMMAND [-c FILE] [OPTION...]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-16s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  coalesced init --database postgresql:///blog --table post_stats > coalesced.conf\n"
          "  coalesced check -c coalesced.conf\n"
          "  coalesced run -c coalesced.conf\n\n"
          "`coalesced COMMAND --help` has a command's options; --version prints the release.\n"
          "Exit status: 0 done, 1 failed, 2 usage, 78 needs an operator.\n",
          out);
}

/* Returns the command that the words after the program's name begin with, and how many it takes. */
static const CommandInfo *find_command(char **words, int *length)
{
    g_autofree char *two = words[0] && words[1] ? g_strjoin(" ", words[0], words[1], NULL) : NULL;
    for (size_t i = 0; words[0] && i < G_N_ELEMENTS(commands); i++) {
        *length = strchr(commands[i].name, ' ') ? 2 : 1;
        if (g_strcmp0(commands[i].name, *length == 2 ? two : words[0]) == 0)
            return &commands[i];
    }
    return NULL;
}

static bool is_help(const char *word)
{
    return word && g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, word);
}

static int run_no_command(char **words)
{
    if (!words[0] || is_help(words[0]) || is_help(words[1])) {
        print_overview(words[0] ? stdout : stderr);
        return words[0] ? EXIT_SUCCESS : EXIT_USAGE;
    }
    if (g_str_equal(words[0], "--version") || g_str_equal(words[0], "-V")) {
        puts("coalesced " COALESCED_VERSION);
        return EXIT_SUCCESS;
    }

    const char *names[G_N_ELEMENTS(commands) + 1] = {0};
    g_autoptr(GString) family = g_string_new(NULL);
    g_autofree char *prefix = g_strconcat(words[0], " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        names[i] = commands[i].name;
        if (g_str_has_prefix(names[i], prefix))
            g_string_append_printf(family, "%s%s", family->len ? ", " : "", names[i]);
    }
    const char *nearest = text_nearest(words[0], names);
    if (family->len)
        return command_misused("choose one of: %s", family->str);
    if (nearest)
        return command_misused("unknown command \"%s\"; did you mean \"%s\"?", words[0], nearest);
    return command_misused("the first word must be a command; see coalesced --help");
}

static GOptionContext *describe_options(const CommandInfo *command)
{
    GOptionContext *context = g_option_context_new(command->operands);
    g_auto(GStrv) allowed = g_strsplit(command->options, " ", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (i == 0 || g_strv_contains((const char *const *)allowed, options[i].long_name))
            g_option_context_add_main_entries(context, (GOptionEntry[]){collecting_repeats(i), {0}},
                                              NULL);

    g_autoptr(GString) examples = g_string_new("Examples:\n");
    g_string_replace(g_string_append(examples, command->examples), "\n", "\n  ", 0);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, examples->str);
    g_option_context_set_help_enabled(context, false);
    return context;
}

static int run_command(const CommandInfo *command)
{
    if (given.database && !db_is_valid_url(given.database))
        return command_misused("--database " INVALID_URL_HINT);
    if (!given.config)
        given.config = g_strdup(DEFAULT_SETTINGS_FILE);
    if (command->run == command_run)
        log_as_daemon();
    if (!command->needs_settings)
        return command->run(&given, NULL);

    g_autoptr(GPtrArray) mistakes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Settings) settings = settings_load(given.config, true, mistakes);
    log_lines(LOG_ERR, mistakes);
    return settings ? command->run(&given, settings) : EXIT_NEEDS_OPERATOR;
}

static int parse_and_run(const CommandInfo *command, int count, char **words)
{
    g_autofree char *name = g_strconcat("coalesced ", command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = describe_options(command);
    for (int i = 1; i < count; i++) {
        if (*words[i] == '-' && is_help(words[i])) {
            g_autofree char *help = g_option_context_get_help(context, true, NULL);
            fputs(help, stdout);
            return EXIT_SUCCESS;
        }
    }

    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, &count, &words, &error))
        return command_misused("%s; see %s --help", error->message, name);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (written[i] && take_value(&options[i], written[i]) != EXIT_SUCCESS)
            return EXIT_USAGE;
    g_auto(GStrv) operands = g_strsplit(command->operands, " ", -1);
    if ((guint)count - 1 > g_strv_length(operands))
        return command_misused("too many arguments; a file goes after -c, and other values after "
                               "their options; see %s --help",
                               name);
    words[count] = NULL;
    given.words = words + 1;
    return run_command(command);
}

int main(int argc, char **argv)
{
    int length = 0;
    const CommandInfo *command = find_command(argv + 1, &length);
    int status =
        command ? parse_and_run(command, argc - length, argv + length) : run_no_command(argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_line(LOG_ERR, "cannot write the output");
        return EXIT_FAILURE;
    }
    return status;
}
