/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames that are not RDMA, as the layers above see them. */
#ifndef QHCA_HCA_ETHERNET_ETHERNET_H
#define QHCA_HCA_ETHERNET_ETHERNET_H

#include "memory/key.h"
#include "port/steer.h"

/*
 * Steers a frame from the link to raw packet QPs, or on to the face. But once
 * flow tables have taken MACsec off, it may turn out to be for the transport.
 */
QhcaDestination qhca_ethernet_receive(QhcaCard *card, QhcaInbound *in);
/* The same for a frame that @sender sends. Returns whether anyone gets it. */
bool qhca_ethernet_loop_back(QhcaCard *card, const QhcaQp *sender,
                             const QhcaFrame *frame);

/* It names no QP, so an absent page is an error: frames wait for nothing. */
static inline QhcaAccessor qhca_frame_accessor(const QhcaQp *qp,
                                               const char *action)
{
    return (QhcaAccessor){
        .queue_kind = "QP",
        .queue_number = qp->object.number,
        .pd = qp->pd ? qp->pd->object.number : 0, /* which no key has */
        .privileged = qp->privileged,
        .action = action,
    };
}

/* How many frames a SEND of a raw packet QP makes. */
static inline uint32_t qhca_frames_of(const QhcaSendWqe *wqe)
{
    uint32_t payload = wqe->length - wqe->header_bytes;

    return wqe->frame.mss && payload ? (payload - 1) / wqe->frame.mss + 1 : 1;
}

/*
 * Sends the frame of that @index, after qhca_port_can_send(), and returns how
 * many frames are done with. It fails the WQE only if its buffers are wrong.
 * What the port will not carry is counted and lost, as a frame that was queued
 * before the MTU fell.
 */
uint32_t qhca_ethernet_send(QhcaCard *card, const QhcaQp *qp, QhcaSendWqe *wqe,
                            uint32_t index);

#endif
