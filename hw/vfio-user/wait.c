/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The main loop's wait. GLib's would round the card's timers to milliseconds,
 * and libslirp wants the descriptors gathered anew for each turn.
 */
#include "util.h"

void qhca_wait_clear(QhcaWait *wait)
{
    if (!wait->fds) {
        wait->fds = g_array_new(false, false, sizeof(struct pollfd));
    }
    g_array_set_size(wait->fds, 0);
    wait->deadline_ns = INT64_MAX;
}

int qhca_wait_for_fd(QhcaWait *wait, int fd, int events)
{
    struct pollfd entry = { .fd = fd, .events = events };

    g_array_append_val(wait->fds, entry);
    return wait->fds->len - 1;
}

void qhca_wait_until(QhcaWait *wait, int64_t deadline_ns)
{
    wait->deadline_ns = MIN(wait->deadline_ns, deadline_ns);
}

void qhca_wait(QhcaWait *wait)
{
    int64_t left_ns = wait->deadline_ns - qhca_clock_ns();
    struct timespec timeout = { 0 };

    if (left_ns > 0) {
        timeout.tv_sec = left_ns / QHCA_NS_PER_SECOND;
        timeout.tv_nsec = left_ns % QHCA_NS_PER_SECOND;
    }
    if (ppoll((struct pollfd *)wait->fds->data, wait->fds->len,
              wait->deadline_ns == INT64_MAX ? NULL : &timeout, NULL) < 0 &&
        errno != EINTR) {
        qhca_die("cannot wait: %s", g_strerror(errno));
    }
}

int qhca_wait_events(const QhcaWait *wait, int slot)
{
    return g_array_index(wait->fds, struct pollfd, slot).revents;
}
