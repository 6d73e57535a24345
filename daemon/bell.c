#include "daemon/bell.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

void bell_init(Bell *bell)
{
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell->fd < 0)
        g_error("eventfd: %s", g_strerror(errno));
    atomic_init(&bell->is_rung, false);
}

void bell_clear(Bell *bell)
{
    close(bell->fd);
}

void bell_ring(Bell *bell)
{
    bell->is_rung = true;
    eventfd_write(bell->fd, 1);
}

void bell_silence(Bell *bell)
{
    eventfd_t rings = 0;
    bell->is_rung = false;
    eventfd_read(bell->fd, &rings);
}

bool bell_is_rung(const Bell *bell)
{
    return bell && bell->is_rung;
}

void bell_wait(const Bell *bell, int fd, short events, int64_t until_us)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t wait_us = MAX(until_us, now_us) - now_us;
    struct timespec timeout = {wait_us / G_TIME_SPAN_SECOND, wait_us % G_TIME_SPAN_SECOND * 1000};
    struct pollfd watched[] = {{bell ? bell->fd : -1, POLLIN, 0}, {fd, events, 0}};
    ppoll(watched, G_N_ELEMENTS(watched), &timeout, NULL);
}
