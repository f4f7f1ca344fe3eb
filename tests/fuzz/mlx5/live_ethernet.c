/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The Ethernet of the live state. As in Linux, a frame passes a table of a
 * process's flows, then those of VLANs, of MACs and of traffic types.
 */
#include "side.h"

#define HASH_ADDRESSES (MLX5_HASH_FIELD_SEL_SRC_IP | MLX5_HASH_FIELD_SEL_DST_IP)
#define HASH_PORTS (MLX5_HASH_FIELD_SEL_L4_SPORT | MLX5_HASH_FIELD_SEL_L4_DPORT)
#define PROTOCOL_TCP 6
#define PROTOCOL_UDP 17

#define MATCH(match, field, value) \
    MLX5_SET(fte_match_set_lyr_2_4, match, field, value)
#define DMAC(match) MLX5_AT(fte_match_set_lyr_2_4, match, dmac_47_16)

/* In the order of their pool, which is from the last level to the first. */
enum {
    TABLE_REST,
    TABLE_TYPES,
    TABLE_MACS,
    TABLE_VLANS,
    TABLE_FLOWS,
    NUM_TABLES,
};

DrvQp *mlx_add_raw_queue(Side *side, unsigned pool, NicQueue queue)
{
    DrvQp *qp = drv_own(side->drv, sizeof(*qp));

    *(pool == POOL_SQ ? &qp->sq : &qp->rq) = queue.ring;
    qp->number = queue.number;
    side_add(side, pool, (Object){ qp->number, queue.cq->uar, .qp = qp });
    side_add_cq(side, queue.cq);
    return qp;
}

static NicQueue add_rq(Side *side, NicQueue rq, unsigned key)
{
    DrvQp *qp = mlx_add_raw_queue(side, POOL_RQ, rq);
    const Object *region = SIDE_PICK(side, MR, key);

    side_add(side, POOL_TIR, (Object){ rq.tir });
    mlx_post_recv(qp, 0, drv_sge(region->mr, 0, region->length));
    mlx_post_recv(qp, 0, drv_sge(region->mr, 0, region->length));
    return rq;
}

void mlx_set_hash(uint8_t *tirc, unsigned kind)
{
    uint8_t *select = MLX5_AT(tirc, tirc, rx_hash_field_selector_outer);

    MLX5_SET(tirc, tirc, rx_hash_fn,
             kind & 1 ? MLX5_RX_HASH_FN_INVERTED_XOR8 :
                        MLX5_RX_HASH_FN_TOEPLITZ);
    MLX5_SET(tirc, tirc, rx_hash_symmetric, kind >> 1);
    MLX5_SET(tirc, tirc, self_lb_block, kind);
    MLX5_SET(rx_hash_field_select, select, l3_prot_type, kind);
    MLX5_SET(rx_hash_field_select, select, l4_prot_type, kind ^ kind >> 2);
    MLX5_SET(rx_hash_field_select, select, selected_fields,
             HASH_ADDRESSES |
                 (kind & 8 ? MLX5_HASH_FIELD_SEL_IPSEC_SPI : HASH_PORTS));
    for (unsigned i = 0; i < MLX5_tirc_rx_hash_toeplitz_key_BITS / 8; i++) {
        MLX5_AT(tirc, tirc, rx_hash_toeplitz_key)[i] = drv_pattern_byte(1, i);
    }
}

static uint32_t add_rss_tir(Side *side, unsigned kind)
{
    MlxCmd *cmd = nic_tir_cmd(&side->mlx->nic, 0);
    uint32_t tir;

    MLX5_SET(tirc, NIC_CONTEXT(cmd), disp_type, MLX5_TIRC_DISP_TYPE_INDIRECT);
    MLX5_SET(tirc, NIC_CONTEXT(cmd), indirect_table,
             side_pick(side, POOL_RQT, 0)->number);
    mlx_set_hash(NIC_CONTEXT(cmd), kind);
    tir = mlx_make(cmd);
    side_add(side, POOL_TIR, (Object){ tir });
    return tir;
}

void mlx_set_mask(uint8_t *match, unsigned table)
{
    switch (table % NUM_TABLES) {
    case TABLE_TYPES:
        MATCH(match, ip_version, UINT32_MAX);
        MATCH(match, ip_protocol, UINT32_MAX);
        break;
    case TABLE_MACS:
        memset(DMAC(match), UINT8_MAX, 6);
        break;
    case TABLE_VLANS:
        MATCH(match, cvlan_tag, 1);
        MATCH(match, first_vid, UINT32_MAX);
        break;
    case TABLE_FLOWS:
        MATCH(match, udp_dport, UINT32_MAX);
        break;
    default:
        break;
    }
}

static uint32_t add_table(Side *side, unsigned which, uint32_t on_miss)
{
    Nic *nic = &side->mlx->nic;
    uint32_t table =
        mlx_make(nic_table_cmd(nic, 2 * (NUM_TABLES - which), on_miss));
    MlxCmd *group = nic_group_cmd(nic, table, 0, GROUP_ENTRIES - 1);

    mlx_set_mask(NIC_MASK(group), which);
    DRV_OK(mlx_run(group));
    side_add(side, POOL_TABLE, (Object){ table });
    return table;
}

void mlx_count_entry(MlxCmd *cmd, uint32_t counter)
{
    uint8_t *flow = NIC_FLOW(cmd);
    size_t count = MLX5_GET(flow_context, flow, destination_list_size);
    uint8_t *item = MLX5_AT(flow_context, flow, destination) +
                    count * MLX5_BYTES(dest_format_struct);

    MLX5_SET(flow_context, flow, action,
             MLX5_FLOW_CONTEXT_ACTION_FWD_DEST |
                 MLX5_FLOW_CONTEXT_ACTION_COUNT);
    MLX5_SET(flow_context, flow, flow_counter_list_size, 1);
    MLX5_SET(flow_counter_list, item, flow_counter_id, counter);
}

static void add_tables(Side *side, uint32_t user_tir)
{
    Nic *nic = &side->mlx->nic;
    uint32_t types = add_table(side, TABLE_TYPES, nic->table);
    uint32_t macs = add_table(side, TABLE_MACS, 0);
    uint32_t vlans = add_table(side, TABLE_VLANS, 0);
    uint32_t flows = add_table(side, TABLE_FLOWS, vlans);
    MlxCmd *entries[] = {
        nic_entry_cmd(nic, types, 0, 0, TO_TIR, add_rss_tir(side, 0)),
        nic_entry_cmd(nic, types, 0, 1, TO_TIR, add_rss_tir(side, 3)),
        nic_entry_cmd(nic, macs, 0, 0, TO_TABLE, types),
        nic_entry_cmd(nic, macs, 0, 1, TO_TABLE, types),
        nic_entry_cmd(nic, vlans, 0, 0, TO_TABLE, macs),
        nic_entry_cmd(nic, vlans, 0, 1, TO_TABLE, macs),
        nic_entry_cmd(nic, flows, 0, 0, TO_TIR, user_tir),
        nic_entry_cmd(nic, flows, 0, 1, TO_TIR, 0),
    };

    MATCH(NIC_VALUE(entries[0]), ip_version, 4);
    MATCH(NIC_VALUE(entries[0]), ip_protocol, PROTOCOL_TCP);
    MATCH(NIC_VALUE(entries[1]), ip_version, 6);
    MATCH(NIC_VALUE(entries[1]), ip_protocol, PROTOCOL_UDP);
    drv_station_mac(side->drv->station, DMAC(NIC_VALUE(entries[2])));
    memset(DMAC(NIC_VALUE(entries[3])), UINT8_MAX, 6);
    MATCH(NIC_VALUE(entries[5]), cvlan_tag, 1);
    MATCH(NIC_VALUE(entries[5]), first_vid, world_vlan(GID_VLAN));
    MATCH(NIC_VALUE(entries[6]), udp_dport, FIRST_PORT + 1);
    MLX5_SET(flow_context, NIC_FLOW(entries[6]), flow_tag, FIRST_PORT);
    MATCH(NIC_VALUE(entries[7]), udp_dport, FIRST_PORT + 2);
    MLX5_SET(flow_context, NIC_FLOW(entries[7]), action,
             MLX5_FLOW_CONTEXT_ACTION_DROP);
    mlx_count_entry(entries[6], side_pick(side, POOL_FLOW_COUNTER, 0)->number);
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        DRV_OK(mlx_run(entries[i]));
    }
    DRV_OK(mlx_run(nic_flow_cmd(nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, flows)));
}

void mlx_add_ethernet(Side *side, DrvPd *user)
{
    Nic *nic = &side->mlx->nic;
    NicQueue spread[2];
    uint32_t user_tir;

    nic_open(nic, side->drv->opaque);
    side_add(side, POOL_COUNTER_SET, (Object){ nic->counter_set });
    side_add(side, POOL_DOMAIN, (Object){ nic->domain });
    side_add(side, POOL_FLOW_COUNTER,
             (Object){ MLX_ALLOC(side->drv, ALLOC_FLOW_COUNTER) });
    side_add(side, POOL_TIS, (Object){ nic->tis });
    side_add(side, POOL_TABLE, (Object){ nic->table });
    mlx_wind_up(mlx_add_raw_queue(side, POOL_SQ, nic->sq), nic->sq.cq);
    mlx_add_raw_queue(side, POOL_SQ, nic_sq_new(nic, user, nic->tis));
    mlx_add_raw_queue(side, POOL_SQ, nic_sq_new(nic, nic->pd, 0));
    spread[0] = add_rq(side, nic->rq, KEY_PHYSICAL);
    user_tir = add_rq(side, nic_rq_new(nic, user), KEY_MAIN).tir;
    spread[1] = add_rq(side, nic_rq_new(nic, nic->pd), KEY_KERNEL);
    side_add(side, POOL_RQT,
             (Object){ mlx_make(nic_rqt_cmd(nic, 8, 4, spread, 2)) });
    add_tables(side, user_tir);
    DRV_OK(mlx_run(nic_list_cmd(nic, MLX5_NVPRT_LIST_TYPE_MC, 2)));
}
