/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The vport, the counters of frames, and the next hops. */
#include "face/mlx5/eth/port.h"

#include "face/mlx5/state/state.h"

/* All that a command's field can count. */
#define MAX_LIST_ENTRIES \
    ((1U << MLX5_nic_vport_context_allowed_list_size_BITS) - 1)

static void code_list(QhcaCodec *c, QhcaMlx5List *list)
{
    uint32_t count = qhca_codec_count(c, list->count, MAX_LIST_ENTRIES);
    size_t bytes = (size_t)count * QHCA_MLX5_LIST_ENTRY_BYTES;
    g_autofree uint8_t *loaded = c->loading ? g_malloc(bytes) : NULL;

    qhca_codec_bytes(c, c->loading ? loaded : list->entries, bytes);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_mlx5_list_set(c->card, list, loaded, count));
    }
}

static void code_vport(QhcaCodec *c, QhcaMlx5Vport *vport)
{
    qhca_codec_bool(c, &vport->roce_enabled);
    qhca_codec_bool(c, &vport->all_unicast);
    qhca_codec_bool(c, &vport->all_multicast);
    qhca_codec_bool(c, &vport->promiscuous);
    qhca_codec_bytes(c, vport->node_description,
                     sizeof(vport->node_description));
    for (unsigned type = 0; type < QHCA_MLX5_NUM_LISTS; type++) {
        code_list(c, &vport->lists[type]);
    }
}

static void code_next_hop(QhcaCodec *c, QhcaMlx5NextHop *hop)
{
    if (!qhca_codec_present(c, !QHCA_IS_ZERO(hop->mac))) {
        return;
    }
    qhca_codec_bytes(c, hop->address, sizeof(hop->address));
    qhca_codec_bytes(c, hop->mac, sizeof(hop->mac));
    hop->vlan_id = qhca_codec_count(c, hop->vlan_id, QHCA_VLAN_ID_MASK);
    qhca_codec_require(c, qhca_mac_is_station(hop->mac),
                       "its MAC is zero or a group's");
}

void qhca_mlx5_code_port(QhcaCodec *c)
{
    QhcaMlx5Eth *eth = &qhca_mlx5(c->card)->eth;

    code_vport(c, &eth->vport);
    qhca_codec_port_statistics(c);
    for (unsigned i = 0; i < G_N_ELEMENTS(eth->next_hops); i++) {
        qhca_codec_enter(c, "next hop", i);
        code_next_hop(c, &eth->next_hops[i]);
    }
}
