/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libslirp's network, with the addresses that QEMU's "user" back end has. */
#include <arpa/inet.h>
#include <libslirp.h>
#include <linux/if_ether.h>

#include "server.h"

#define MAX_WAITING_FRAMES 4096
#define FRAMES_PER_TURN 64

typedef struct QhcaUserTimer {
    SlirpTimerCb callback;
    void *opaque;
    int64_t deadline_ns;
} QhcaUserTimer;

typedef struct QhcaUser {
    QhcaNetdev netdev;
    Slirp *slirp;
    GPtrArray *timers;
    GQueue frames; /* GBytes: libslirp answers from within the card's send */
    bool has_input;
} QhcaUser;

static const struct {
    int slirp;
    int poll;
} event_bits[] = {
    { SLIRP_POLL_IN, POLLIN },   { SLIRP_POLL_OUT, POLLOUT },
    { SLIRP_POLL_PRI, POLLPRI }, { SLIRP_POLL_ERR, POLLERR },
    { SLIRP_POLL_HUP, POLLHUP },
};

static ssize_t user_queue_frame(const void *frame, size_t length, void *opaque)
{
    QhcaUser *user = opaque;

    if (user->frames.length < MAX_WAITING_FRAMES) {
        size_t padded = MAX(length, ETH_ZLEN);
        void *copy = memcpy(g_malloc0(padded), frame, length);

        g_queue_push_tail(&user->frames, g_bytes_new_take(copy, padded));
    }
    return length;
}

static int64_t user_clock_ns(void *opaque)
{
    return qhca_clock_ns();
}

static void *user_timer_new(SlirpTimerCb callback, void *argument, void *opaque)
{
    QhcaUser *user = opaque;
    QhcaUserTimer *timer = g_new(QhcaUserTimer, 1);

    *timer = (QhcaUserTimer){ callback, argument, QHCA_NO_DEADLINE };
    g_ptr_array_add(user->timers, timer);
    return timer;
}

static void user_timer_free(void *timer, void *opaque)
{
    QhcaUser *user = opaque;

    g_ptr_array_remove(user->timers, timer);
}

static void user_timer_mod(void *timer, int64_t deadline_ms, void *opaque)
{
    ((QhcaUserTimer *)timer)->deadline_ns = deadline_ms * QHCA_NS_PER_MS;
}

static void user_ignore_guest_error(const char *text, void *opaque)
{
}

/* Each turn of the loop asks libslirp for its descriptors anyway. */
static void user_ignore_fd(int fd, void *opaque)
{
}

static void user_ignore_notice(void *opaque)
{
}

static const SlirpCb user_callbacks = {
    .send_packet = user_queue_frame,
    .guest_error = user_ignore_guest_error,
    .clock_get_ns = user_clock_ns,
    .timer_new = user_timer_new,
    .timer_free = user_timer_free,
    .timer_mod = user_timer_mod,
    .register_poll_fd = user_ignore_fd,
    .unregister_poll_fd = user_ignore_fd,
    .notify = user_ignore_notice,
};

static bool user_send(QhcaNetdev *netdev, const uint8_t *frame, size_t length)
{
    QhcaUser *user = (QhcaUser *)netdev;

    slirp_input(user->slirp, frame, length);
    user->has_input = true;
    return true;
}

static int user_wait_for_fd(int fd, int wanted, void *wait)
{
    int events = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(event_bits); i++) {
        events |= wanted & event_bits[i].slirp ? event_bits[i].poll : 0;
    }
    return qhca_wait_for_fd(wait, fd, events);
}

static int user_events(int slot, void *wait)
{
    int seen = qhca_wait_events(wait, slot);
    int events = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(event_bits); i++) {
        events |= seen & event_bits[i].poll ? event_bits[i].slirp : 0;
    }
    return events;
}

static void user_prepare(QhcaNetdev *netdev, QhcaWait *wait)
{
    QhcaUser *user = (QhcaUser *)netdev;
    uint32_t timeout_ms = UINT32_MAX;

    slirp_pollfds_fill(user->slirp, &timeout_ms, user_wait_for_fd, wait);
    /* Frames that waited for an ARP reply leave only at the next dispatch. */
    if (user->frames.length || user->has_input) {
        timeout_ms = 0;
    }
    qhca_wait_until(wait, qhca_clock_ns() + timeout_ms * QHCA_NS_PER_MS);
    for (unsigned i = 0; i < user->timers->len; i++) {
        const QhcaUserTimer *timer = user->timers->pdata[i];

        qhca_wait_until(wait, timer->deadline_ns);
    }
}

static void user_dispatch(QhcaNetdev *netdev, const QhcaWait *wait)
{
    QhcaUser *user = (QhcaUser *)netdev;

    user->has_input = false;
    slirp_pollfds_poll(user->slirp, false, user_events, (void *)wait);
    for (unsigned i = 0; i < user->timers->len; i++) {
        QhcaUserTimer *timer = user->timers->pdata[i];

        if (timer->deadline_ns <= qhca_clock_ns()) {
            timer->deadline_ns = QHCA_NO_DEADLINE;
            timer->callback(timer->opaque);
        }
    }
    for (unsigned i = 0; i < FRAMES_PER_TURN && user->frames.length; i++) {
        g_autoptr(GBytes) frame = g_queue_pop_head(&user->frames);

        qhca_net_receive(netdev->server, g_bytes_get_data(frame, NULL),
                         g_bytes_get_size(frame));
    }
}

/* An empty text is 0.0.0.0: any of the host's, or the guest's first lease. */
static struct in_addr user_parse_ipv4(const char *text)
{
    struct in_addr address = { 0 };

    if (*text && !inet_pton(AF_INET, text, &address)) {
        qhca_die("'hostfwd': '%s' is no IPv4 address", text);
    }
    return address;
}

static void user_forward(QhcaUser *user, const char *rule)
{
    enum {
        PROTOCOL = 1,
        HOST,
        HOST_PORT,
        GUEST,
        GUEST_PORT,
        END,
        NUM_PARTS
    };
    g_auto(GStrv) parts = g_regex_split_simple(
        "^(tcp|udp|):([0-9.]*):([0-9]+)-([0-9.]*):([0-9]+)$", rule, G_REGEX_RAW,
        0);

    if (g_strv_length(parts) != NUM_PARTS) {
        qhca_die("'hostfwd' must be like tcp:127.0.0.1:2222-:22, not '%s'",
                 rule);
    }
    if (slirp_add_hostfwd(
            user->slirp, g_str_equal(parts[PROTOCOL], "udp"),
            user_parse_ipv4(parts[HOST]),
            qhca_keyval_number("hostfwd", parts[HOST_PORT], UINT16_MAX),
            user_parse_ipv4(parts[GUEST]),
            qhca_keyval_number("hostfwd", parts[GUEST_PORT], UINT16_MAX)) < 0) {
        qhca_die("cannot forward %s: %s", rule, g_strerror(errno));
    }
}

QhcaNetdev *qhca_user_open(GPtrArray *options)
{
    QhcaUser *user = g_new0(QhcaUser, 1);
    SlirpConfig config = {
        .version = 1,
        .restricted = qhca_keyval_take_bool(options, "restrict", false),
        .in_enabled = true,
        .vnetwork = user_parse_ipv4("10.0.2.0"),
        .vnetmask = user_parse_ipv4("255.255.255.0"),
        .vhost = user_parse_ipv4("10.0.2.2"),
        .vnameserver = user_parse_ipv4("10.0.2.3"),
        .vdhcp_start = user_parse_ipv4("10.0.2.15"),
        .in6_enabled = qhca_keyval_take_bool(options, "ipv6", true),
        .vprefix_len = 64,
    };
    char *rule;

    inet_pton(AF_INET6, "fec0::", &config.vprefix_addr6);
    inet_pton(AF_INET6, "fec0::2", &config.vhost6);
    inet_pton(AF_INET6, "fec0::3", &config.vnameserver6);
    user->netdev = (QhcaNetdev){ .send = user_send,
                                 .prepare = user_prepare,
                                 .dispatch = user_dispatch,
                                 .connected = true };
    user->timers = g_ptr_array_new_with_free_func(g_free);
    user->slirp = slirp_new(&config, &user_callbacks, user);
    while ((rule = qhca_keyval_take(options, "hostfwd"))) {
        user_forward(user, rule);
        g_free(rule);
    }
    return &user->netdev;
}
