#include "daemon/bell.h"

#include "daemon/pulse.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool bell_init(Bell *bell, GError **error)
{
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bell->fd >= 0 ||
           FAIL(error, FAULT_OUTAGE, "cannot open another file: %s", g_strerror(errno));
}

void bell_clear(Bell *bell)
{
    if (bell->fd >= 0)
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
    struct pollfd watched[] = {{bell ? bell->fd : -1, POLLIN, 0}, {fd, events, 0}};
    for (bool is_over = false; !is_over;) {
        int64_t now_us = g_get_monotonic_time();
        int64_t left_us = MAX(until_us, now_us) - now_us;
        int64_t wait_us = MIN(left_us, PULSE_EVERY_US);
        struct timespec timeout = {wait_us / G_TIME_SPAN_SECOND,
                                   wait_us % G_TIME_SPAN_SECOND * 1000};
        is_over = ppoll(watched, G_N_ELEMENTS(watched), &timeout, NULL) != 0 || wait_us == left_us;
        pulse_beat();
    }
}
