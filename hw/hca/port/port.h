/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port, as the layers above see it. */
#ifndef QHCA_HCA_PORT_PORT_H
#define QHCA_HCA_PORT_PORT_H

#include "wire/frame.h"
#include "wire/packet.h"

/* A packet that has passed the port's checks, and is for the transport. */
typedef struct QhcaReceived {
    QhcaPacket packet;
    QhcaArrival arrival;
} QhcaReceived;

/* An address vector, as a face has decoded it. */
typedef struct QhcaAv {
    uint8_t type; /* QHCA_AV_ROCE */
    bool has_reserved_bits;
    uint8_t sl;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint32_t flow_label;
    uint16_t gid_index;
    uint16_t udp_source_port;
    uint8_t dmac[QHCA_MAC_BYTES];
    uint8_t dgid[QHCA_GID_BYTES];
} QhcaAv;

/* These set and clear card->port. A reset keeps only the link's state. */
void qhca_port_new(QhcaCard *card);
void qhca_port_reset(QhcaCard *card);
void qhca_port_free(QhcaCard *card);

/* What the host says of the link. */
void qhca_port_writable(QhcaCard *card);
void qhca_port_set_link(QhcaCard *card, bool up);

/* Validates an address vector, and binds it to its GID entry as that is now. */
QhcaReason qhca_path_bind(QhcaCard *card, const QhcaAv *av, QhcaPath *path);
QhcaAv qhca_path_describe(const QhcaPath *path);

/* The largest path MTU that fits the port's Ethernet MTU. */
uint32_t qhca_port_active_mtu(const QhcaCard *card);

/* The link, or a rate limit, has said "wait". */
bool qhca_port_link_blocked(const QhcaCard *card);
/* The link is not blocked, and one more packet could loop back. */
bool qhca_port_can_send(const QhcaCard *card);

/* How many packets on @path may be coalesced now: 1 unless they loop back. */
uint32_t qhca_port_coalescing_room(QhcaCard *card, const QhcaPath *path);

/*
 * Room for QHCA_MAX_VIEWS of the next packet, which is coalesced. NULL if its
 * payload has to be copied.
 */
QhcaView *qhca_port_view_buffer(QhcaCard *card);
/* A train of 64 KiB that begins within a page of 4 KiB touches so many. */
#define QHCA_MAX_VIEWS (64 / 4 + 1)

/* Room for the next packet's payload, which is then sent without a copy. */
uint8_t *qhca_port_payload_buffer(QhcaCard *card);

/*
 * Sends one packet, after qhca_port_can_send(); its payload is in the buffer.
 * A packet for this card waits in a slot, for qhca_transport_receive_looped().
 *
 * A refusal means that the path cannot carry the packet: its entry is gone, it
 * has no usable SA, or the packet is too long. A packet that a down link, a
 * fault or the flow tables lose is counted, and is no refusal.
 */
QhcaReason qhca_port_send(QhcaCard *card, const QhcaPath *path,
                          const QhcaPacket *packet);

/* Room for the next Ethernet frame, of up to qhca_port_max_frame() bytes. */
uint8_t *qhca_port_frame_buffer(QhcaCard *card);
/* Any process could otherwise speak for a connection, by a UDP socket. */
QhcaReason qhca_port_refuse_forgery(QhcaCard *card, const uint8_t *bytes,
                                    size_t length);

/* How a frame is to leave. All zero: in clear, if the flow tables let it. */
typedef struct QhcaFrameRoute {
    const uint16_t *secy; /* under the SecY of this index */
    uint32_t metadata;    /* without that, these two are as in port/egress.h */
    bool needs_macsec;
} QhcaFrameRoute;

/* Sends the frame in that buffer, which has at least an Ethernet header. */
QhcaReason qhca_port_send_frame(QhcaCard *card, size_t length,
                                const QhcaFrameRoute *route);

#endif
