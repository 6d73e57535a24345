#include "daemon/metrics.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>

enum {
    MOST_CONNECTIONS = 64,
    IDLE_TIMEOUT_S = 120,
};

struct Metrics {
    struct MHD_Daemon *server;
    ReportSource source;
    void *context;
};

/* The host, which may be empty, is at 1 and the port at 2. NULL if it is not an address. */
static GStrv split_address(const char *address)
{
    GStrv parts = g_regex_split_simple("^(?|\\[([[:xdigit:]:.]+)\\]|([\\w.-]*)):(\\d+)\\z", address,
                                       G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3 ||
        !g_ascii_string_to_unsigned(parts[2], 10, 1, UINT16_MAX, NULL, NULL))
        g_clear_pointer(&parts, g_strfreev);
    return parts;
}

bool metrics_is_valid_address(const char *address)
{
    g_auto(GStrv) parts = split_address(address);
    return parts != NULL;
}

static unsigned write_health(GString *out, const GArray *reports)
{
    for (guint i = 0; i < reports->len; i++) {
        const Report *report = &g_array_index(reports, Report, i);
        if (report->state >= STATE_WAITING)
            g_string_append_printf(out, "%s: %s: %s\n", report->name, state_name(report->state),
                                   report->cause);
    }
    if (out->len)
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    g_string_append(out, "ok\n");
    return MHD_HTTP_OK;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version G_GNUC_UNUSED,
                              const char *upload G_GNUC_UNUSED, size_t *upload_size G_GNUC_UNUSED,
                              void **request G_GNUC_UNUSED)
{
    const Metrics *metrics = context;
    g_autoptr(GArray) reports = metrics->source(metrics->context);
    g_autoptr(GString) page = g_string_new(NULL);
    unsigned status = MHD_HTTP_OK;
    if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD)) {
        status = MHD_HTTP_METHOD_NOT_ALLOWED;
    } else if (g_str_equal(url, "/metrics")) {
        metrics_write(page, reports);
    } else if (g_str_equal(url, "/healthz")) {
        status = write_health(page, reports);
    } else {
        status = MHD_HTTP_NOT_FOUND;
        g_string_append(page, "There are /metrics and /healthz.\n");
    }

    struct MHD_Response *response =
        MHD_create_response_from_buffer(page->len, page->str, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

Metrics *metrics_start(const char *address, ReportSource source, void *context, GError **error)
{
    g_auto(GStrv) parts = split_address(address);
    struct addrinfo *found = NULL;
    int failure =
        getaddrinfo(*parts[1] ? parts[1] : NULL, parts[2],
                    &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, &found);
    Metrics *metrics = g_memdup2(&(Metrics){NULL, source, context}, sizeof(Metrics));
    if (!failure) {
        unsigned family = found->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0;
        metrics->server = MHD_start_daemon(
            MHD_USE_AUTO_INTERNAL_THREAD | family, 0, NULL, NULL, answer, metrics,
            MHD_OPTION_SOCK_ADDR, found->ai_addr, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
            MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    }
    if (!metrics->server) {
        g_set_error(error, FAULT, FAULT_OUTAGE, "metrics.listen: cannot listen on %s: %s", address,
                    failure ? gai_strerror(failure) : g_strerror(errno));
        g_clear_pointer(&metrics, g_free);
    }
    if (found)
        freeaddrinfo(found);
    return metrics;
}

void metrics_stop(Metrics *metrics)
{
    MHD_stop_daemon(metrics->server);
    g_free(metrics);
}
