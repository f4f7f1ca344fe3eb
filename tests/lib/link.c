/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The link between two simulated hosts. */
#include "sim.h"

static GByteArray *copy_frame(const uint8_t *data, size_t length)
{
    /* Exactly sized, so that ASan sees a read past the end. */
    return g_byte_array_new_take(g_memdup2(data, length), length);
}

static void free_frame(void *frame)
{
    g_byte_array_unref(frame);
}

void sim_inject(SimHost *host, const uint8_t *frame, size_t length)
{
    g_autofree uint8_t *copy = g_memdup2(frame, length);

    qhca_receive(host->card, length ? copy : frame, length);
}

GByteArray *sim_take_frame(SimHost *host)
{
    return g_queue_pop_head(&host->tx.captured);
}

bool sim_link_release_delayed(SimHost *host)
{
    SimLink *link = &host->tx;
    bool any = link->delayed.length;

    while (link->delayed.length) {
        g_queue_push_tail(&link->frames, g_queue_pop_tail(&link->delayed));
    }
    return any;
}

bool sim_link_send(SimHost *host, const uint8_t *data, size_t length)
{
    SimLink *link = &host->tx;
    GByteArray *frame = copy_frame(data, length);

    if (link->full) {
        g_error("the card sends on a full link");
    }
    link->sent++;
    if (link->capturing) {
        g_queue_push_tail(&link->captured, copy_frame(data, length));
    }
    switch (host->hooks.frame ? host->hooks.frame(host, frame) : SIM_PASS) {
    case SIM_DUPLICATE:
        g_queue_push_tail(&link->frames, g_byte_array_ref(frame));
        G_GNUC_FALLTHROUGH;
    case SIM_PASS:
        g_queue_push_tail(&link->frames, frame);
        sim_link_release_delayed(host);
        break;
    case SIM_DELAY:
        g_queue_push_tail(&link->delayed, frame);
        break;
    case SIM_DROP:
        free_frame(frame);
        break;
    }
    link->full = link->frames.length >= link->capacity;
    return !link->full;
}

bool sim_link_deliver(SimHost *host, unsigned limit)
{
    Sim *sim = host->sim;
    SimHost *peer = &sim->host[host == sim->host];
    SimLink *link = &host->tx;
    unsigned count = link->stalled ? 0 : MIN(link->frames.length, limit);

    for (unsigned i = 0; i < count; i++) {
        g_autoptr(GByteArray) frame = g_queue_pop_head(&link->frames);

        if (peer->card) {
            qhca_receive(peer->card, frame->data, frame->len);
        }
    }
    if (link->full && link->frames.length < link->capacity) {
        link->full = false;
        qhca_link_writable(host->card);
        return true;
    }
    return count;
}

void sim_link_clear(SimLink *link)
{
    g_queue_clear_full(&link->frames, free_frame);
    g_queue_clear_full(&link->delayed, free_frame);
    g_queue_clear_full(&link->captured, free_frame);
}
