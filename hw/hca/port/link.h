/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The link beneath the port. */
#ifndef QHCA_HCA_PORT_LINK_H
#define QHCA_HCA_PORT_LINK_H

#include "core/base.h"

bool qhca_link_is_up(const QhcaCard *card);
void qhca_link_set_flapped(QhcaCard *card, bool flapped);

/* Refuses, on behalf of one frame, if the link is down or the port disabled. */
QhcaReason qhca_link_check(QhcaCard *card);
/* Neither the host nor a rate limit has said "wait". */
bool qhca_link_has_room(const QhcaCard *card);
/* After both of the above. */
void qhca_link_send(QhcaCard *card, const uint8_t *frame, size_t length);

#endif
