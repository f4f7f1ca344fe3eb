/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's port, as a NIC of QEMU's net layer. */
#include "qemu/osdep.h"
#include "net/eth.h"
#include "net/filter.h"
#include "qemu/main-loop.h"

#include "device.h"

static NetClientState *qhca_net_queue(QhcaDevice *s)
{
    return qemu_get_queue(s->net.nic);
}

static bool qhca_net_link_is_up(QhcaDevice *s)
{
    NetClientState *nc = qhca_net_queue(s);

    return !nc->link_down && !(nc->peer && nc->peer->link_down);
}

static void qhca_net_update_link(QhcaDevice *s)
{
    bool up = qhca_net_link_is_up(s);

    if (up != s->net.link_up) {
        s->net.link_up = up;
        qhca_set_link(s->card, up);
    }
}

/*
 * The net layer has sent or purged the frame that it had queued. This runs
 * outside the re-entrancy guard, and may run after the card has been reset.
 */
static void qhca_net_sent(NetClientState *nc, ssize_t length)
{
    QhcaDevice *s = qemu_get_nic_opaque(nc);

    s->net.tx_state = length ? QHCA_TX_SENT : QHCA_TX_PURGED;
    qhca_host_run_soon(s);
}

static bool qhca_net_offer(QhcaDevice *s, const uint8_t *frame, size_t length)
{
    return qemu_send_packet_async(qhca_net_queue(s), frame, (int)length,
                                  qhca_net_sent) != 0;
}

bool qhca_net_send(void *host, const uint8_t *frame, size_t length)
{
    QhcaDevice *s = host;
    QhcaNet *net = &s->net;
    uint8_t padded[ETH_ZLEN];
    size_t padded_length = sizeof(padded);

    /*
     * The card sends while a frame is blocked only if a reset has made it
     * forget that. Drop the new frame, or repeated resets could fill our
     * memory.
     */
    if (net->tx_state == QHCA_TX_QUEUED || net->tx_state == QHCA_TX_PURGED) {
        return false;
    }
    if (eth_pad_short_frame(padded, &padded_length, frame, length)) {
        frame = padded;
        length = padded_length;
    }
    if (qhca_net_offer(s, frame, length)) {
        return true;
    }
    net->tx_state = QHCA_TX_QUEUED;
    g_byte_array_set_size(net->blocked_frame, 0);
    g_byte_array_append(net->blocked_frame, frame, length);
    return false;
}

bool qhca_net_capturing(void *host)
{
    NetClientState *peer = qhca_net_queue(host)->peer;

    return peer && !QTAILQ_EMPTY(&peer->filters);
}

/*
 * Shows a looped-back frame to the filter-dump objects. Other filters would
 * pass it on to the link.
 */
void qhca_net_capture(void *host, const uint8_t *frame, size_t length)
{
    NetClientState *nc = qhca_net_queue(host);
    struct iovec iov = { .iov_base = (void *)frame, .iov_len = length };
    NetFilterState *filter;

    QTAILQ_FOREACH(filter, &nc->peer->filters, next) {
        if (object_dynamic_cast(OBJECT(filter), "filter-dump")) {
            qemu_netfilter_receive(filter, NET_FILTER_DIRECTION_RX, nc,
                                   QEMU_NET_PACKET_FLAG_RAW, &iov, 1, NULL);
        }
    }
}

/*
 * A stream back end may have written a part of the purged frame, and would
 * skip as many bytes of the next. It has to be given the same one again.
 */
static void qhca_net_resend(QhcaDevice *s)
{
    NetClientState *peer = qhca_net_queue(s)->peer;
    GByteArray *frame = s->net.blocked_frame;

    /* The back end's socket may have been replaced while the VM was stopped. */
    qemu_flush_queued_packets(peer);
    s->net.tx_state = qhca_net_offer(s, frame->data, frame->len) ?
                          QHCA_TX_SENT :
                          QHCA_TX_QUEUED;
}

/*
 * A socket back end that loses its peer stops polling for room to write, so it
 * would never take our queued frame unless we flush.
 */
static bool qhca_net_is_wedged(QhcaDevice *s)
{
    return s->net.tx_state == QHCA_TX_QUEUED &&
           qhca_net_queue(s)->peer->link_down;
}

void qhca_net_update(QhcaDevice *s)
{
    qhca_net_update_link(s);
    if (s->net.tx_state == QHCA_TX_PURGED) {
        qhca_net_resend(s);
    }
    if (qhca_net_is_wedged(s)) {
        qemu_flush_queued_packets(qhca_net_queue(s)->peer);
    }
    if (s->net.tx_state == QHCA_TX_SENT) {
        s->net.tx_state = QHCA_TX_READY;
        qhca_link_writable(s->card);
    }
}

static ssize_t qhca_net_receive(NetClientState *nc, const uint8_t *frame,
                                size_t length)
{
    QhcaDevice *s = qemu_get_nic_opaque(nc);

    /* libslirp and hubs answer from within our own send. */
    if (s->busy) {
        s->net.rx_held = true;
        return 0;
    }
    if (s->card) {
        qhca_host_enter(s);
        qhca_net_update_link(s);
        qhca_receive(s->card, frame, length);
        qhca_host_leave(s);
    }
    /* Returning 0 for an empty frame would stall the link. */
    return (ssize_t)MAX(length, 1);
}

void qhca_net_release_frames(QhcaDevice *s)
{
    if (s->net.rx_held) {
        s->net.rx_held = false;
        qemu_flush_queued_packets(qhca_net_queue(s));
    }
}

static void qhca_net_link_changed(NetClientState *nc)
{
    QhcaDevice *s = qemu_get_nic_opaque(nc);

    qemu_bh_schedule(s->bh);
}

/*
 * Socket back ends do not tell their NIC when they connect or disconnect. Both
 * happen in the main loop, so we check the link each time before that sleeps,
 * and need no timer.
 */
static void qhca_net_watch_link(Notifier *watch, void *data)
{
    QhcaDevice *s = container_of(watch, QhcaDevice, net.link_watch);
    const MainLoopPoll *poll = data;

    if (poll->state == MAIN_LOOP_POLL_FILL && runstate_is_running() &&
        (qhca_net_link_is_up(s) != s->net.link_up || qhca_net_is_wedged(s))) {
        qemu_bh_schedule(s->bh);
    }
}

/*
 * While the guest is suspended (ACPI S3), the net layer queues a received frame
 * and stops the back end. The queue must be flushed when the guest wakes.
 */
static void qhca_net_guest_woke(Notifier *wakeup, void *reason)
{
    QhcaDevice *s = container_of(wakeup, QhcaDevice, net.wakeup);

    s->net.rx_held = true;
    qemu_bh_schedule(s->bh);
}

/* QEMU announces this address after a migration, without asking the card. */
void qhca_net_set_mac(void *host, const uint8_t mac[6])
{
    QhcaDevice *s = host;

    memcpy(s->net.conf.macaddr.a, mac, ETH_ALEN);
    qemu_format_nic_info_str(qhca_net_queue(s), s->net.conf.macaddr.a);
}

static NetClientInfo qhca_net_info = {
    .type = NET_CLIENT_DRIVER_NIC,
    .size = sizeof(NICState),
    .receive = qhca_net_receive,
    .link_status_changed = qhca_net_link_changed,
};

void qhca_net_realize(QhcaDevice *s)
{
    DeviceState *dev = DEVICE(s);
    QhcaNet *net = &s->net;

    qemu_macaddr_default_if_unset(&net->conf.macaddr);
    memcpy(s->config.mac, net->conf.macaddr.a, ETH_ALEN);
    net->nic =
        qemu_new_nic(&qhca_net_info, &net->conf, object_get_typename(OBJECT(s)),
                     dev->id, &dev->mem_reentrancy_guard, s);
    qhca_net_set_mac(s, s->config.mac);

    net->blocked_frame = g_byte_array_new();
    net->link_up = true;
    net->link_watch.notify = qhca_net_watch_link;
    main_loop_poll_add_notifier(&net->link_watch);
    net->wakeup.notify = qhca_net_guest_woke;
    qemu_register_wakeup_notifier(&net->wakeup);
}

void qhca_net_unrealize(QhcaDevice *s)
{
    QhcaNet *net = &s->net;

    main_loop_poll_remove_notifier(&net->link_watch);
    notifier_remove(&net->wakeup);
    /* qemu_del_nic() purges only inbound frames, and frees conf's address. */
    qemu_purge_queued_packets(qhca_net_queue(s));
    qhca_net_set_mac(s, s->config.mac);
    qemu_del_nic(net->nic);
    g_byte_array_unref(net->blocked_frame);
}
