/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings, with their doorbell records and pages. */
#include "face/mlx5/state/state.h"
#include "face/mlx5/wqe.h"

static void code_shape(QhcaCodec *c, QhcaMlx5Ring *ring)
{
    QhcaMlx5RingInit init = {
        .log_entries = qhca_log2(ring->ring.entries),
        .log_stride = ring->log_stride,
        .record = ring->record,
        .uar = ring->uar,
    };

    qhca_codec_u8(c, &init.log_entries);
    qhca_codec_u8(c, &init.log_stride);
    qhca_codec_u64(c, &init.record);
    qhca_codec_u32(c, &init.uar);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_mlx5_shape_ring(c->card, &init, NULL, ring));
    }
}

static void code_body(QhcaCodec *c, QhcaMlx5Ring *ring)
{
    QhcaRingKind kind = ring->ring.use.kind;

    code_shape(c, ring);
    qhca_codec_pages(c, qhca_ring_context(&ring->ring), &ring->pages,
                     (uint64_t)ring->ring.entries << ring->log_stride);
    if (kind == QHCA_RING_SQ) {
        qhca_codec_u16(c, &ring->head);
    } else if (kind == QHCA_RING_SRQ) {
        ring->head = qhca_codec_count(c, ring->head, ring->ring.entries - 1);
    }
}

static void code_watch(QhcaCodec *c, QhcaMlx5Ring *ring)
{
    if (qhca_codec_timer(c, &ring->watch)) {
        qhca_codec_duration(c, &ring->watch_period_ns);
        qhca_codec_require(c, qhca_mlx5_restore_watch(ring),
                           "it looks for receives at an impossible period");
    }
}

/* Gives @ring when saving, and else an empty one. */
static QhcaMlx5Ring *begin(QhcaCodec *c, QhcaRingUse use, QhcaRing *ring)
{
    QhcaReason reason;

    return qhca_mlx5_ring(
        ring ? ring : qhca_mlx5_open_ring(c->card, use, NULL, NULL, &reason));
}

static QhcaRing *end(QhcaCodec *c, QhcaMlx5Ring *ring)
{
    if (!qhca_codec_ok(c)) {
        qhca_mlx5_close_ring(c->card, &ring->ring);
        return NULL;
    }
    return &ring->ring;
}

QhcaRing *qhca_mlx5_code_ring(QhcaCodec *c, QhcaRingUse use, QhcaRing *ring)
{
    QhcaMlx5Ring *own = begin(c, use, ring);
    bool of_qp = use.kind == QHCA_RING_SQ || use.kind == QHCA_RING_RQ;

    /* A QP may have been made without either queue. */
    if (!of_qp || qhca_codec_present(c, own->pages.count)) {
        code_body(c, own);
        if (use.kind == QHCA_RING_RQ) {
            code_watch(c, own);
        }
    }
    return end(c, own);
}
