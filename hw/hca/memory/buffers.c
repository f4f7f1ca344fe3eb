/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scatter and gather. Each packet checks its keys again. */
#include "memory/buffers.h"

/* The part of one SGE that a range touches. */
typedef struct QhcaPiece {
    const QhcaSge *sge;
    uint32_t offset;
    uint32_t length;
} QhcaPiece;

typedef struct QhcaWalk {
    const QhcaSge *next;
    const QhcaSge *end;
    uint32_t skip;
    uint32_t left;
} QhcaWalk;

static QhcaWalk walk_over(const QhcaBuffers *buffers, uint32_t offset,
                          uint32_t length)
{
    return (QhcaWalk){ buffers->sges, buffers->sges + buffers->count, offset,
                       length };
}

static bool next_piece(QhcaWalk *walk, QhcaPiece *piece)
{
    while (walk->left && walk->next < walk->end) {
        const QhcaSge *sge = walk->next++;

        if (walk->skip < sge->length) {
            *piece = (QhcaPiece){ sge, walk->skip,
                                  MIN(walk->left, sge->length - walk->skip) };
            walk->skip = 0;
            walk->left -= piece->length;
            return true;
        }
        walk->skip -= sge->length;
    }
    return false;
}

static QhcaReason check_piece(QhcaCard *card, const QhcaBuffers *buffers,
                              const QhcaPiece *piece, uint32_t rights,
                              QhcaSpan *span)
{
    /* From the SGE's start, so that adding the offset cannot wrap. */
    QhcaReason reason =
        qhca_key_check(card, &buffers->who, piece->sge->key, piece->sge->addr,
                       (uint64_t)piece->offset + piece->length, rights, span);

    if (!reason) {
        span->offset += piece->offset;
        span->ahead = piece->sge->length - piece->offset;
    }
    return reason;
}

QhcaReason qhca_buffers_check(QhcaCard *card, const QhcaBuffers *buffers,
                              uint32_t offset, uint32_t length, uint32_t rights)
{
    QhcaWalk walk = walk_over(buffers, offset, length);
    QhcaReason reason = QHCA_OK;
    QhcaPiece piece;
    QhcaSpan span;

    while (!reason && next_piece(&walk, &piece)) {
        reason = check_piece(card, buffers, &piece, rights, &span);
    }
    return reason;
}

QhcaReason qhca_buffers_gather(QhcaCard *card, const QhcaBuffers *buffers,
                               uint32_t offset, uint8_t *data, uint32_t length)
{
    QhcaWalk walk = walk_over(buffers, offset, length);
    QhcaReason reason = QHCA_OK;
    QhcaPiece piece;
    QhcaSpan span;

    while (!reason && next_piece(&walk, &piece)) {
        reason = check_piece(card, buffers, &piece, 0, &span);
        if (!reason) {
            reason =
                qhca_span_read(card, &buffers->who, &span, data, piece.length);
        }
        data += piece.length;
    }
    return reason;
}

QhcaReason qhca_buffers_view(QhcaCard *card, const QhcaBuffers *buffers,
                             uint32_t offset, uint32_t length, QhcaView *views,
                             unsigned room, uint32_t *count)
{
    QhcaWalk walk = walk_over(buffers, offset, length);
    QhcaReason reason;
    QhcaPiece piece;
    QhcaSpan span;

    *count = 0;
    if (!next_piece(&walk, &piece) || walk.left) {
        return QHCA_OK;
    }
    reason = check_piece(card, buffers, &piece, 0, &span);
    if (!reason) {
        *count = qhca_span_view(card, &span, length, views, room);
    }
    return reason;
}

QhcaReason qhca_buffers_scatter(QhcaCard *card, const QhcaBuffers *buffers,
                                uint32_t offset, const uint8_t *data,
                                uint32_t length, bool ends_message)
{
    QhcaWalk walk = walk_over(buffers, offset, length);
    QhcaReason reason = QHCA_OK;
    QhcaPiece piece;
    QhcaSpan span;

    /* A bad key in a later SGE must not leave bytes in an earlier one. */
    if (buffers->count > 1) {
        reason = qhca_buffers_check(card, buffers, offset, length,
                                    QHCA_ACCESS_LOCAL_WRITE);
    }
    while (!reason && next_piece(&walk, &piece)) {
        reason =
            check_piece(card, buffers, &piece, QHCA_ACCESS_LOCAL_WRITE, &span);
        if (!reason) {
            reason = qhca_span_write(card, &buffers->who, &span, data,
                                     piece.length, ends_message && !walk.left);
        }
        data += piece.length;
    }
    return reason;
}
