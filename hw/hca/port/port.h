/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port, as the rest of the card sees it. */
#ifndef QHCA_HCA_PORT_PORT_H
#define QHCA_HCA_PORT_PORT_H

#include "qhca/wqe.h"
#include "wire/packet.h"

/* These set and clear card->port. A reset keeps only the link's state. */
void qhca_port_new(QhcaCard *card);
void qhca_port_reset(QhcaCard *card);
void qhca_port_free(QhcaCard *card);

/* From the host, through hca.c. A frame comes only to a running card. */
void qhca_port_receive(QhcaCard *card, const uint8_t *frame, size_t length);
void qhca_port_writable(QhcaCard *card);
void qhca_port_set_link(QhcaCard *card, bool up);

/* A write to one of the QHCA_REG_ETH_* registers of a running card. */
void qhca_eth_write_register(QhcaCard *card, unsigned offset, uint32_t value);

/*
 * The port's own work, such as the Ethernet transmit ring. It has none while
 * that work waits for the link. Running it handles at most @budget frames.
 */
bool qhca_port_has_work(const QhcaCard *card);
void qhca_port_run(QhcaCard *card, unsigned budget);

/* Validates an address vector, and binds it to its GID entry's present life. */
QhcaReason qhca_path_bind(QhcaCard *card, const struct qhca_av *av,
                          QhcaPath *path);
void qhca_path_describe(const QhcaPath *path, struct qhca_av *av);

/* The largest path MTU that fits the port's Ethernet MTU. */
uint32_t qhca_port_active_mtu(const QhcaCard *card);

/* The link, or a rate limit, has said "wait". */
bool qhca_port_link_blocked(const QhcaCard *card);
/* The link is not blocked, and one more packet could loop back. */
bool qhca_port_can_send(const QhcaCard *card);

/* The packets that the next train on @path may have: 1 unless it loops back. */
uint32_t qhca_port_coalescing_room(QhcaCard *card, const QhcaPath *path);

/* Room for the next packet's payload, which is then sent without a copy. */
uint8_t *qhca_port_payload_buffer(QhcaCard *card);

/*
 * Sends one packet, after qhca_port_can_send(); its payload is in the buffer.
 * It never calls the transport. A refusal means that the path cannot carry the
 * packet: its entry is gone, it has no usable SA, or the packet is too long. A
 * packet that a down link or a fault loses is counted, and is no refusal.
 */
QhcaReason qhca_port_send(QhcaCard *card, const QhcaPath *path,
                          const QhcaPacket *packet);

/* Hands the looped-back packets to the transport. Called after each turn. */
void qhca_port_deliver_loopback(QhcaCard *card);

/* Supplied by the transport. This one never sends. */
void qhca_transport_receive(QhcaCard *card, const QhcaPacket *packet,
                            const QhcaArrival *arrival);
bool qhca_mcast_joined(const QhcaCard *card,
                       const uint8_t group[QHCA_GID_BYTES]);

#endif
