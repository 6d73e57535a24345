/* Runs the real engine against a simulated log, database and clock, one world per seed. */
#include "tests/simulation/world.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SEEDS_THAT_REACH_EVERY_MARK = 2000
};

static const char *const mark_texts[] = {
#define AS_TEXT(name, text) text,
    FOR_EACH_MARK(AS_TEXT)
#undef AS_TEXT
};

static uint64_t mark_counts[MARKS];
static char replay_hint[64];
static size_t replay_hint_length;

void mark(Mark reached)
{
    trace("  (%s)", mark_texts[reached]);
    mark_counts[reached]++;
}

static void print_line(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

static void print_line(const char *format, va_list arguments)
{
    printf("%10.3f ms  ", (double)scheduler_now_us() / MILLISECOND);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

void trace(const char *format, ...)
{
    if (!world.is_tracing)
        return;
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

static void exit_with_hint(int signal_number G_GNUC_UNUSED)
{
    _exit(write(STDOUT_FILENO, replay_hint, replay_hint_length) < 0 ? 2 : 1);
}

void violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    abort();
}

static bool report_marks(void)
{
    bool has_all = true;
    for (Mark i = 0; i < MARKS; i++) {
        printf("%12" PRIu64 "  %s\n", mark_counts[i], mark_texts[i]);
        has_all &= mark_counts[i] > 0;
    }
    return has_all;
}

static bool parse_arguments(int argc, char **argv, gint64 *first, guint64 *count)
{
    gboolean traces = false;
    gboolean has_no_fence = false;
    gboolean has_one_offset = false;
    gboolean hides_ties = false;
    const GOptionEntry entries[] = {
        {"first", 0, 0, G_OPTION_ARG_INT64, first, "Start from this seed (1)", "SEED"},
        {"trace", 0, 0, G_OPTION_ARG_NONE, &traces, "Print all that happens"},
        {"no-fence", 0, 0, G_OPTION_ARG_NONE, &has_no_fence, "Sabotage: ignore claims"},
        {"one-offset", 0, 0, G_OPTION_ARG_NONE, &has_one_offset, "Sabotage: store bases alone"},
        {"hide-ties", 0, 0, G_OPTION_ARG_NONE, &hides_ties, "Sabotage: fold tied rows by key"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("SEEDS");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 2 ||
        !g_ascii_string_to_unsigned(argv[1], 10, 1, INT64_MAX, count, NULL)) {
        g_autofree char *help = g_option_context_get_help(context, true, NULL);
        fputs(help, stderr);
        return false;
    }
    world.is_tracing = traces;
    world.has_no_fence = has_no_fence;
    world.has_one_offset = has_one_offset;
    world.hides_ties = hides_ties;
    return true;
}

int main(int argc, char **argv)
{
    gint64 first = 1;
    guint64 count = 0;
    if (!parse_arguments(argc, argv, &first, &count))
        return 2;

    signal(SIGABRT, exit_with_hint);
    world_init();
    for (uint64_t seed = (uint64_t)first; seed - (uint64_t)first < count; seed++) {
        replay_hint_length =
            (size_t)snprintf(replay_hint, sizeof replay_hint,
                             "To replay: simulate --trace --first %" PRIu64 " 1\n", seed);
        world_run(seed);
    }
    world_clear();

    if (count >= SEEDS_THAT_REACH_EVERY_MARK && !report_marks()) {
        puts("Some of these were never reached.");
        return 1;
    }
    printf("%" PRIu64 " seeds from %" PRId64 " kept the promise.\n", count, first);
    return 0;
}
