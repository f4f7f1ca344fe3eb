/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's port, between the card and one of the back ends. */
#include <linux/if_ether.h>

#include "server.h"

static const struct {
    const char *type;
    QhcaNetdev *(*open)(GPtrArray *options);
} back_ends[] = {
    { "stream", qhca_stream_open },
    { "tap", qhca_tap_open },
    { "user", qhca_user_open },
};

void qhca_net_open(QhcaServer *s, const char *options)
{
    g_autoptr(GPtrArray) words = qhca_keyval_split(options);
    g_autofree char *type = g_ptr_array_steal_index(words, 0);

    for (size_t i = 0; i < G_N_ELEMENTS(back_ends); i++) {
        if (g_str_equal(type, back_ends[i].type)) {
            s->net.netdev = back_ends[i].open(words);
        }
    }
    if (!s->net.netdev) {
        qhca_die("--netdev must be stream, tap or user, not '%s'", type);
    }
    if (words->len) {
        qhca_die("--netdev %s cannot take '%s'; see --help", type,
                 (char *)words->pdata[0]);
    }
    s->net.netdev->server = s;
    s->net.link_up = true;
}

static void qhca_net_update_link(QhcaServer *s)
{
    bool up = s->net.netdev->connected && !s->net.unplugged;

    if (up != s->net.link_up) {
        s->net.link_up = up;
        qhca_set_link(s->card, up);
    }
}

bool qhca_net_send(void *host, const uint8_t *frame, size_t length)
{
    QhcaServer *s = host;
    uint8_t padded[ETH_ZLEN] = { 0 };

    if (length < sizeof(padded)) {
        frame = memcpy(padded, frame, length);
        length = sizeof(padded);
    }
    qhca_pcap_add(&s->net, frame, length);
    return s->net.netdev->send(s->net.netdev, frame, length);
}

void qhca_net_receive(QhcaServer *s, const uint8_t *frame, size_t length)
{
    qhca_pcap_add(&s->net, frame, length);
    qhca_net_update_link(s);
    qhca_receive(s->card, frame, length);
}

void qhca_net_flush(QhcaServer *s)
{
    QhcaNet *net = &s->net;

    /* First, so that no frame that a peer has seen is missing in the file. */
    qhca_pcap_flush(net);
    if (net->netdev->flush) {
        net->netdev->flush(net->netdev);
    }
    qhca_net_update_link(s);
    if (net->writable) {
        net->writable = false;
        qhca_link_writable(s->card);
    }
}
