/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The link beneath the port. */
#include "port/link.h"

#include "port/impair.h"
#include "port/state.h"

bool qhca_link_is_up(const QhcaCard *card)
{
    return card->port->link.carrier && !card->port->link.flapped;
}

static void change_link(QhcaCard *card, bool *field, bool value)
{
    bool was_up = qhca_link_is_up(card);

    *field = value;
    /* A socket link is down until it connects; no driver saw that. */
    if (qhca_link_is_up(card) != was_up && card->enabled) {
        card->counters[QHCA_COUNTER_LINK_DOWNED] += was_up;
        qhca_event_raise(card, &card->port->events, QHCA_EVENT_PORT_CHANGE);
    }
}

void qhca_port_set_link(QhcaCard *card, bool up)
{
    change_link(card, &card->port->link.carrier, up);
}

void qhca_link_set_flapped(QhcaCard *card, bool flapped)
{
    change_link(card, &card->port->link.flapped, flapped);
}

void qhca_port_writable(QhcaCard *card)
{
    card->port->link.full = false;
}

static bool passes_frames(const QhcaCard *card)
{
    return card->port->flags & QHCA_PORT_ENABLED && qhca_link_is_up(card);
}

QhcaReason qhca_link_check(QhcaCard *card)
{
    if (passes_frames(card)) {
        return QHCA_OK;
    }
    if (!qhca_link_is_up(card)) {
        return qhca_refuse(card, QHCA_REASON_LINK_DOWN,
                           "a frame was lost: the link is down");
    }
    /* Quietly, since neighbours talk while this guest boots. */
    return qhca_refuse_quietly(card, QHCA_REASON_PORT_DISABLED, 0);
}

bool qhca_link_has_room(const QhcaCard *card)
{
    /* A dead link loses frames at once, so that retries run out. */
    return !passes_frames(card) ||
           (!card->port->link.full && !qhca_fault_throttled(card));
}

bool qhca_port_link_blocked(const QhcaCard *card)
{
    return !qhca_link_has_room(card) || qhca_fault_backlogged(card);
}

void qhca_link_send(QhcaCard *card, const uint8_t *frame, size_t length)
{
    uint8_t padded[QHCA_MIN_FRAME_BYTES] = { 0 };

    if (length < sizeof(padded)) {
        frame = memcpy(padded, frame, length);
        length = sizeof(padded);
    }
    if (!card->ops->send_frame(card->host, frame, length)) {
        card->port->link.full = true;
        card->counters[QHCA_COUNTER_LINK_WAITS]++;
    }
    qhca_fault_pace(card, length);
}
