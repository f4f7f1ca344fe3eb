/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native face's part of the saved state. */
#include "face/native/native.h"
#include "face/native/operations.h"
#include "face/native/ring.h"
#include "state/codec.h"

void qhca_native_code_function(QhcaCodec *c)
{
    QhcaCommandQueue *cmdq = &qhca_native(c->card)->cmdq;

    qhca_codec_u64(c, &cmdq->addr);
    qhca_codec_u32(c, &cmdq->entries);
    qhca_codec_u32(c, &cmdq->producer);
    qhca_codec_u32(c, &cmdq->consumer);
    qhca_codec_bool(c, &cmdq->hung);
    if (c->version >= 3) {
        qhca_codec_bool(c, &cmdq->begun);
        qhca_codec_bool(c, &cmdq->armed);
        qhca_codec_events(c, &cmdq->events, QHCA_EVENT_COMMAND,
                          QHCA_EVENT_COMMAND);
    }
    qhca_codec_require(
        c, !cmdq->entries || qhca_cmdq_is_possible(cmdq->addr, cmdq->entries),
        "the command queue is impossible, by its size or address");
    qhca_codec_at_most(c, "what waits in the command queue",
                       cmdq->producer - cmdq->consumer, cmdq->entries);
}

static void code_eth_ring(QhcaCodec *c, QhcaEthRing *ring)
{
    qhca_codec_u64(c, &ring->addr);
    ring->entries = qhca_codec_count(c, ring->entries, QHCA_ETH_MAX_ENTRIES);
    qhca_codec_u32(c, &ring->producer);
    qhca_codec_u32(c, &ring->consumer);
    qhca_codec_require(c,
                       qhca_is_power_of_2(ring->entries) &&
                           ring->addr % QHCA_ETH_DESC_BYTES == 0 &&
                           ring->producer - ring->consumer <= ring->entries,
                       "an Ethernet ring is impossible");
}

void qhca_native_code_ethernet(QhcaCodec *c)
{
    QhcaEth *eth = &qhca_native(c->card)->eth;

    if (qhca_codec_present(c, eth->tx.entries)) {
        code_eth_ring(c, &eth->tx);
        code_eth_ring(c, &eth->rx);
        qhca_codec_bool(c, &eth->tx_incomplete);
        qhca_codec_bool(c, &eth->tx_discarding);
        qhca_codec_bool(c, &eth->armed);
        qhca_codec_bool(c, &eth->completed);
    }
}

QhcaRing *qhca_native_code_ring(QhcaCodec *c, QhcaRingUse use, QhcaRing *ring)
{
    QhcaRingLimits limits = qhca_ring_limits(c->card, use.kind);
    QhcaNativeRing shape =
        ring ? *qhca_native_ring(ring) : (QhcaNativeRing){ 0 };
    QhcaNativeRing *native;

    qhca_codec_u32(c, &shape.ring.first_index);
    qhca_codec_u8(c, &shape.log_entries);
    qhca_codec_u8(c, &shape.log_stride);
    if (!qhca_codec_require(c,
                            shape.log_entries < 32 &&
                                1U << shape.log_entries <= limits.max_entries &&
                                shape.log_stride >= limits.min_log_stride &&
                                shape.log_stride <= limits.max_log_stride,
                            "a ring's size is impossible")) {
        return NULL;
    }
    native =
        ring ? qhca_native_ring(ring) :
               qhca_ring_new(c->card, use, shape.log_entries, shape.log_stride);
    native->ring.first_index = shape.ring.first_index;
    qhca_codec_pages(c, qhca_ring_context(&native->ring), &native->pages,
                     qhca_ring_bytes(shape.log_entries, shape.log_stride));
    if (!qhca_codec_require(c, native->pages.offset % QHCA_RING_ALIGNMENT == 0,
                            "a ring is not aligned")) {
        qhca_native_close_ring(c->card, &native->ring);
        return NULL;
    }
    return &native->ring;
}
