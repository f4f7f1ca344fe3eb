/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Address vectors. */
#include "face/native/av.h"

QhcaAv qhca_av_decode(const struct qhca_av *raw)
{
    QhcaAv av = {
        .type = raw->type,
        .has_reserved_bits = !QHCA_IS_ZERO(raw->reserved),
        .sl = raw->sl,
        .traffic_class = raw->traffic_class,
        .hop_limit = raw->hop_limit,
        .flow_label = GUINT32_FROM_LE(raw->flow_label),
        .gid_index = GUINT16_FROM_LE(raw->gid_index),
        .udp_source_port = GUINT16_FROM_LE(raw->udp_source_port),
    };

    memcpy(av.dmac, raw->dmac, sizeof(av.dmac));
    memcpy(av.dgid, raw->dgid, sizeof(av.dgid));
    return av;
}

struct qhca_av qhca_av_encode(const QhcaAv *av)
{
    struct qhca_av raw = {
        .type = av->type,
        .sl = av->sl,
        .traffic_class = av->traffic_class,
        .hop_limit = av->hop_limit,
        .flow_label = GUINT32_TO_LE(av->flow_label),
        .gid_index = GUINT16_TO_LE(av->gid_index),
        .udp_source_port = GUINT16_TO_LE(av->udp_source_port),
    };

    memcpy(raw.dmac, av->dmac, sizeof(raw.dmac));
    memcpy(raw.dgid, av->dgid, sizeof(raw.dgid));
    return raw;
}
