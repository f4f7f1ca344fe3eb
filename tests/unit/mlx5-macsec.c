/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec on an mlx5 card, in the tables that Linux makes for it. */
#include "mlx5-macsec.h"

#define LAST_GROUP (2 * SEC_GROUP_ENTRIES)
#define ETHERTYPE_MACSEC 0x88e5
#define TCI_HAS_SCI 0x20
#define TCI_AN 0x03
#define IPV4_OFFSET 12

#define OUTER(match, field, value) \
    MLX5_SET(fte_match_set_lyr_2_4, match, field, value)
#define OUTER_AT(match, field) MLX5_AT(fte_match_set_lyr_2_4, match, field)
#define REGISTER(match, field, value) \
    MLX5_SET(fte_match_set_misc2,     \
             MLX5_AT(fte_match_param, match, misc_parameters_2), field, value)
#define SECTAG(match) MLX5_AT(fte_match_param, match, misc_parameters_5)
#define FLOW(cmd, field, value) \
    MLX5_SET(flow_context, NIC_FLOW(cmd), field, value)
#define ACTION(NAME) MLX5_FLOW_CONTEXT_ACTION_##NAME

static const struct {
    uint8_t type;
    uint8_t level;
    SecTable next;
} tables[SEC_NUM_TABLES] = {
    [SEC_TX_CHECK] = { MLX5_FLOW_TABLE_TYPE_NIC_TX, 1 },
    [SEC_TX_CRYPTO] = { MLX5_FLOW_TABLE_TYPE_NIC_TX, 0, SEC_TX_CHECK },
    [SEC_RDMA_TX] = { MLX5_FLOW_TABLE_TYPE_RDMA_TX, 9, SEC_TX_CRYPTO },
    [SEC_RDMA_CHECK] = { MLX5_FLOW_TABLE_TYPE_RDMA_RX, 1 },
    [SEC_RDMA_RX] = { MLX5_FLOW_TABLE_TYPE_RDMA_RX, 0, SEC_RDMA_CHECK },
    [SEC_RX_ROCE] = { MLX5_FLOW_TABLE_TYPE_NIC_RX, 2, SEC_RDMA_RX },
    [SEC_RX_CHECK] = { MLX5_FLOW_TABLE_TYPE_NIC_RX, 1, SEC_RX_ROCE },
    [SEC_RX_CRYPTO] = { MLX5_FLOW_TABLE_TYPE_NIC_RX, 0, SEC_RX_CHECK },
};

MlxCmd *sec_object_cmd(Drv *drv, unsigned opcode, unsigned type,
                       uint32_t number)
{
    MlxCmd *cmd = mlx_cmd(drv, opcode, MLX5_BYTES(create_encryption_key_in),
                          MLX5_BYTES(query_macsec_obj_out));

    MLX5_SET(general_obj_in_cmd_hdr, cmd->in, obj_type, type);
    MLX5_SET(general_obj_in_cmd_hdr, cmd->in, obj_id, number);
    return cmd;
}

MlxCmd *sec_key_cmd(Drv *drv, const Association *values)
{
    MlxCmd *cmd = SEC_OBJECT_CMD(drv, CREATE, ENCRYPTION_KEY, 0);
    uint8_t *key = SEC_OBJECT(cmd->in);

    MLX5_SET(encryption_key_obj, key, key_size, values->key_length == 32);
    MLX5_SET(encryption_key_obj, key, key_purpose,
             MLX5_GENERAL_OBJECT_TYPE_ENCRYPTION_KEY_PURPOSE_MACSEC);
    memcpy(MLX5_AT(encryption_key_obj, key, key) + 32 - values->key_length,
           values->key, values->key_length);
    return cmd;
}

MlxCmd *sec_sa_cmd(const Sec *sec, const SecSa *sa)
{
    const Association *values = &sa->values;
    MlxCmd *cmd = SEC_OBJECT_CMD(sec->nic->drv, CREATE, MACSEC, 0);
    uint8_t *object = SEC_OBJECT(cmd->in), *aso = SEC_ASO(cmd->in);
    uint8_t *sci = MLX5_AT(macsec_offload_obj, object, sci);
    uint8_t *salt = MLX5_AT(macsec_offload_obj, object, salt);

    MLX5_SET(macsec_offload_obj, object, confidentiality_en,
             !!(values->flags & QHCA_SECY_ENCRYPT));
    MLX5_SET(macsec_offload_obj, object, dekn, sa->key);
    MLX5_SET(macsec_offload_obj, object, aso_return_reg,
             MLX5_MACSEC_ASO_REG_C_4_5);
    MLX5_SET(macsec_offload_obj, object, macsec_aso_access_pd,
             sec->nic->pd->number);
    MLX5_SET(macsec_aso, aso, valid, 1);
    MLX5_SET(macsec_aso, aso, mode_parameter, values->pn);
    MLX5_SET(macsec_aso, aso, mode,
             sa->transmits ? MLX5_MACSEC_ASO_INC_SN :
                             !!(values->flags & QHCA_SECY_REPLAY_PROTECT));
    if (!(values->flags & QHCA_SECY_XPN)) {
        memcpy(sci, values->sci, sizeof(values->sci));
        return cmd;
    }
    MLX5_SET(macsec_offload_obj, object, epn_en, 1);
    MLX5_SET(macsec_offload_obj, object, epn_msb, values->pn >> 32);
    MLX5_SET(macsec_aso, aso, epn_event_arm, 1);
    memcpy(sci + 4, values->ssci, sizeof(values->ssci));
    memcpy(salt, values->salt + 8, 4);
    memcpy(salt + 4, values->salt + 4, 4);
    memcpy(salt + 8, values->salt, 4);
    return cmd;
}

MlxCmd *sec_reformat_cmd(Drv *drv, const Association *values)
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_ALLOC_PACKET_REFORMAT_CONTEXT,
                          MLX5_BYTES(alloc_packet_reformat_context_in) + 16, 0);
    uint8_t *context = SEC_REFORMAT(cmd);
    uint8_t *tag = MLX5_AT(packet_reformat_context_in, context, reformat_data);
    bool has_sci = !values || values->flags & QHCA_SECY_SEND_SCI;

    MLX5_SET(packet_reformat_context_in, context, reformat_type,
             values ? MLX5_REFORMAT_TYPE_ADD_MACSEC :
                      MLX5_REFORMAT_TYPE_DEL_MACSEC);
    MLX5_SET(packet_reformat_context_in, context, reformat_data_size,
             has_sci ? 16 : 8);
    if (values) {
        qhca_put_be16(tag, ETHERTYPE_MACSEC);
        tag[2] = values->an | (has_sci ? TCI_HAS_SCI : 0) |
                 (values->flags & QHCA_SECY_END_STATION ? 0x40 : 0) |
                 (values->flags & QHCA_SECY_ENCRYPT ? 0x0c : 0);
        memcpy(tag + 8, values->sci, sizeof(values->sci));
    }
    return cmd;
}

MlxCmd *sec_assignment_cmd(Drv *drv, unsigned field, uint32_t value)
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_ALLOC_MODIFY_HEADER_CONTEXT,
                          MLX5_BYTES(alloc_modify_header_context_in) +
                              MLX5_BYTES(set_action_in),
                          0);

    MLX5_SET(alloc_modify_header_context_in, cmd->in, num_of_actions, 1);
    MLX5_SET(set_action_in, SEC_ACTION(cmd), action_type, MLX5_ACTION_TYPE_SET);
    MLX5_SET(set_action_in, SEC_ACTION(cmd), field, field);
    MLX5_SET(set_action_in, SEC_ACTION(cmd), data, value);
    return cmd;
}

MlxCmd *sec_typed(MlxCmd *cmd, SecTable table)
{
    MLX5_SET(destroy_flow_table_in, cmd->in, table_type, tables[table].type);
    return cmd;
}

MlxCmd *sec_delete_cmd(const Sec *sec, SecTable table, uint32_t index)
{
    MlxCmd *cmd = nic_flow_cmd(sec->nic, MLX5_CMD_OP_DELETE_FLOW_TABLE_ENTRY,
                               sec->tables[table]);

    MLX5_SET(delete_fte_in, cmd->in, flow_index, index);
    return sec_typed(cmd, table);
}

MlxCmd *sec_entry_cmd(const Sec *sec, SecTable table, uint32_t index)
{
    SecTable next = tables[table].next;
    bool crosses = tables[next].type != tables[table].type;
    MlxCmd *cmd = nic_entry_cmd(
        sec->nic, sec->tables[table], index - index % SEC_GROUP_ENTRIES, index,
        crosses ? MLX5_IFC_FLOW_DESTINATION_TYPE_TABLE_TYPE : TO_TABLE,
        sec->tables[next]);

    MLX5_SET(dest_format_struct,
             MLX5_AT(flow_context, NIC_FLOW(cmd), destination),
             destination_table_type, tables[next].type);
    return sec_typed(cmd, table);
}

static MlxCmd *final_entry_cmd(const Sec *sec, SecTable table, uint32_t index,
                               unsigned action)
{
    MlxCmd *cmd = sec_entry_cmd(sec, table, index);

    FLOW(cmd, action, action);
    FLOW(cmd, destination_list_size, 0);
    return cmd;
}

void sec_assign(MlxCmd *entry, uint32_t context)
{
    FLOW(entry, modify_header_id, context);
    FLOW(entry, action,
         MLX5_GET(flow_context, NIC_FLOW(entry), action) | ACTION(MOD_HDR));
}

static uint32_t index_of(const SecSa *sa, bool with_sci)
{
    return sa->transmits ? 0 :
                           sa->values.an + (with_sci ? 0 : SEC_GROUP_ENTRIES);
}

MlxCmd *sec_sa_entry_cmd(const Sec *sec, const SecSa *sa, bool with_sci)
{
    MlxCmd *cmd =
        sec_entry_cmd(sec, sa->transmits ? SEC_TX_CRYPTO : SEC_RX_CRYPTO,
                      index_of(sa, with_sci));
    uint8_t *value = NIC_VALUE(cmd);

    FLOW(cmd, encrypt_decrypt_type,
         MLX5_FLOW_CONTEXT_ENCRYPT_DECRYPT_TYPE_MACSEC);
    FLOW(cmd, encrypt_decrypt_obj_id, sa->number);
    if (sa->transmits) {
        FLOW(cmd, action,
             ACTION(FWD_DEST) | ACTION(CRYPTO_ENCRYPT) |
                 ACTION(PACKET_REFORMAT));
        FLOW(cmd, packet_reformat_id, sa->sectag);
        REGISTER(value, metadata_reg_a, SEC_SENT_MARK);
        return cmd;
    }
    FLOW(cmd, action, ACTION(FWD_DEST) | ACTION(CRYPTO_DECRYPT));
    sec_assign(cmd, sec->mark_received);
    OUTER(value, ethertype, ETHERTYPE_MACSEC);
    memcpy(OUTER_AT(value, smac_47_16), sa->values.sci, 6);
    SECTAG(value)[2] = sa->values.an | (with_sci ? TCI_HAS_SCI : 0);
    memcpy(SECTAG(value) + 8, sa->values.sci, sizeof(sa->values.sci));
    return cmd;
}

static uint8_t *own_address(uint8_t *match, SecTable table)
{
    return table == SEC_RDMA_TX ? OUTER_AT(match, src_ipv4_src_ipv6) :
                                  OUTER_AT(match, dst_ipv4_dst_ipv6);
}

static bool is_ipv4(const uint8_t gid[16])
{
    return gid[0] == 0;
}

MlxCmd *sec_address_cmd(const Sec *sec, SecTable table, const uint8_t gid[16])
{
    MlxCmd *cmd =
        sec_entry_cmd(sec, table, is_ipv4(gid) ? 0 : SEC_GROUP_ENTRIES);

    OUTER(NIC_VALUE(cmd), ip_version, is_ipv4(gid) ? 4 : 6);
    memcpy(own_address(NIC_VALUE(cmd), table), gid, 16);
    if (table == SEC_RDMA_TX) {
        sec_assign(cmd, sec->mark_sent);
    }
    return cmd;
}

static void set_mask(uint8_t *mask, SecTable table, bool first_group)
{
    size_t skip = first_group ? IPV4_OFFSET : 0;

    switch (table) {
    case SEC_TX_CRYPTO:
        REGISTER(mask, metadata_reg_a, 0x3e);
        break;
    case SEC_RDMA_TX:
    case SEC_RDMA_RX:
        OUTER(mask, ip_version, UINT32_MAX);
        memset(own_address(mask, table) + skip, UINT8_MAX, 16 - skip);
        break;
    case SEC_RDMA_CHECK:
        REGISTER(mask, metadata_reg_c_5, UINT32_MAX);
        break;
    case SEC_RX_ROCE:
        OUTER(mask, udp_dport, UINT32_MAX);
        break;
    case SEC_RX_CRYPTO:
        OUTER(mask, ethertype, UINT32_MAX);
        SECTAG(mask)[2] = TCI_HAS_SCI | TCI_AN;
        memset(first_group ? SECTAG(mask) + 8 : OUTER_AT(mask, smac_47_16),
               UINT8_MAX, first_group ? 8 : 6);
        break;
    default:
        REGISTER(mask, macsec_syndrome, UINT32_MAX);
        REGISTER(mask, metadata_reg_c_4, UINT32_MAX);
        break;
    }
}

static void add_table(Sec *sec, SecTable table, uint32_t rest)
{
    bool goes_on = table == SEC_RX_CRYPTO || table == SEC_RX_ROCE;

    sec->tables[table] = mlx_make(sec_typed(
        nic_table_cmd(sec->nic, tables[table].level, goes_on ? rest : 0),
        table));
    for (uint32_t at = 0; at <= LAST_GROUP; at += SEC_GROUP_ENTRIES) {
        MlxCmd *group = nic_group_cmd(sec->nic, sec->tables[table], at,
                                      at + SEC_GROUP_ENTRIES - 1);

        MLX5_SET(create_flow_group_in, group->in, match_criteria_enable,
                 MLX5_MATCH_OUTER_HEADERS | MLX5_MATCH_MISC_PARAMETERS_2 |
                     MLX5_MATCH_MISC_PARAMETERS_5);
        if (at != LAST_GROUP) {
            set_mask(NIC_MASK(group), table, at == 0);
        }
        DRV_OK(mlx_run(sec_typed(group, table)));
    }
    /* Of each type, the last table to be made is the first to be walked. */
    DRV_OK(mlx_run(
        sec_typed(nic_flow_cmd(sec->nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT,
                               sec->tables[table]),
                  table)));
}

static void add_fixed_entries(const Sec *sec)
{
    MlxCmd *copy = sec_assignment_cmd(sec->nic->drv,
                                      MLX5_ACTION_IN_FIELD_METADATA_REG_B, 0);
    MlxCmd *counted[SEC_NUM_COUNTERS] = {
        final_entry_cmd(sec, SEC_TX_CHECK, 0, ACTION(ALLOW)),
        final_entry_cmd(sec, SEC_TX_CHECK, LAST_GROUP, ACTION(DROP)),
        sec_entry_cmd(sec, SEC_RX_CHECK, 0),
        final_entry_cmd(sec, SEC_RX_CHECK, LAST_GROUP, ACTION(DROP)),
    };
    MlxCmd *roce = sec_entry_cmd(sec, SEC_RX_ROCE, 0);
    MlxCmd *verified = final_entry_cmd(sec, SEC_RDMA_CHECK, 0, ACTION(ALLOW));

    FLOW(counted[SEC_RECEIVED], action,
         ACTION(FWD_DEST) | ACTION(PACKET_REFORMAT));
    FLOW(counted[SEC_RECEIVED], packet_reformat_id, sec->remove_sectag);
    for (unsigned i = 0; i < SEC_NUM_COUNTERS; i++) {
        nic_entry_count(counted[i], sec->counters[i]);
        DRV_OK(mlx_run(counted[i]));
    }
    MLX5_SET(set_action_in, SEC_ACTION(copy), action_type,
             MLX5_ACTION_TYPE_COPY);
    MLX5_SET(copy_action_in, SEC_ACTION(copy), dst_field,
             MLX5_ACTION_IN_FIELD_METADATA_REG_C_5);
    sec_assign(roce, mlx_make(copy));
    OUTER(NIC_VALUE(roce), udp_dport, ROCE_UDP_PORT);
    DRV_OK(mlx_run(roce));
    REGISTER(NIC_VALUE(verified), metadata_reg_c_5, SEC_RECEIVED_MARK);
    DRV_OK(mlx_run(verified));
    DRV_OK(mlx_run(
        final_entry_cmd(sec, SEC_RDMA_CHECK, LAST_GROUP, ACTION(DROP))));
    DRV_OK(mlx_run(
        final_entry_cmd(sec, SEC_TX_CRYPTO, LAST_GROUP, ACTION(ALLOW))));
}

void sec_open(Sec *sec, Nic *nic, uint32_t rest)
{
    Drv *drv = nic->drv;

    *sec = (Sec){ nic };
    sec->mark_sent = mlx_make(sec_assignment_cmd(
        drv, MLX5_ACTION_IN_FIELD_METADATA_REG_A, SEC_SENT_MARK));
    sec->mark_received = mlx_make(sec_assignment_cmd(
        drv, MLX5_ACTION_IN_FIELD_METADATA_REG_B, SEC_RECEIVED_MARK));
    sec->remove_sectag = mlx_make(sec_reformat_cmd(drv, NULL));
    for (unsigned i = 0; i < SEC_NUM_COUNTERS; i++) {
        sec->counters[i] = MLX_ALLOC(drv, ALLOC_FLOW_COUNTER);
    }
    for (SecTable table = 0; table < SEC_NUM_TABLES; table++) {
        add_table(sec, table, rest);
    }
    add_fixed_entries(sec);
}

SecSa sec_sa_new(const Sec *sec, Association values, bool transmits)
{
    SecSa sa = { values, transmits };

    sa.key = mlx_make(sec_key_cmd(sec->nic->drv, &values));
    sa.number = mlx_make(sec_sa_cmd(sec, &sa));
    if (transmits) {
        sa.sectag = mlx_make(sec_reformat_cmd(sec->nic->drv, &values));
    }
    return sa;
}

void sec_use(const Sec *sec, const SecSa *sa, bool used)
{
    SecTable table = sa->transmits ? SEC_TX_CRYPTO : SEC_RX_CRYPTO;

    for (int with_sci = sa->transmits; with_sci < 2; with_sci++) {
        DRV_OK(mlx_run(used ?
                           sec_sa_entry_cmd(sec, sa, with_sci) :
                           sec_delete_cmd(sec, table, index_of(sa, with_sci))));
    }
}

void sec_protect(const Sec *sec, const uint8_t gid[16], bool protect)
{
    static const SecTable both[] = { SEC_RDMA_TX, SEC_RDMA_RX };
    uint32_t index = is_ipv4(gid) ? 0 : SEC_GROUP_ENTRIES;

    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        DRV_OK(mlx_run(protect ? sec_address_cmd(sec, both[i], gid) :
                                 sec_delete_cmd(sec, both[i], index)));
    }
}

uint64_t sec_frames(const Sec *sec, SecCounter counter)
{
    MlxCmd *cmd = nic_counter_cmd(sec->nic, sec->counters[counter], 0);

    DRV_OK(mlx_run(cmd));
    return qhca_get_be64(
        MLX5_AT(query_flow_counter_out, cmd->out, flow_statistics));
}

MlxWqe sec_aso_wqe(uint32_t sa, struct qhca_sge sge, bool arms)
{
    MlxWqe wqe = mlx_wqe(MLX5_OPCODE_ACCESS_ASO, MLX5_WQE_CTRL_CQ_UPDATE, sa);
    uint8_t *segment = mlx_wqe_add(&wqe, MLX5_ASO_SEGMENT_BYTES);

    wqe.bytes[0] = MLX5_ASO_OPCODE_MODIFIER_MACSEC;
    qhca_put_be64(segment + MLX5_ASO_ADDRESS_OFFSET, sge.addr | MLX5_ASO_READS);
    qhca_put_be32(segment + MLX5_ASO_KEY_OFFSET, sge.lkey);
    if (arms) {
        qhca_put_be32(segment + MLX5_ASO_OPERATION_OFFSET,
                      MLX5_ASO_ALWAYS_SETS_BITS);
        qhca_put_be64(segment + MLX5_ASO_DATA_OFFSET, UINT64_C(1) << 54);
        qhca_put_be64(segment + MLX5_ASO_MASK_OFFSET, UINT64_C(1) << 54);
    }
    return wqe;
}

MlxWqe sec_send_wqe(const void *frame, size_t length)
{
    MlxWqe wqe = nic_wqe(MLX5_OPCODE_SEND, frame, length);

    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), flow_table_metadata,
             SEC_SENT_MARK);
    return wqe;
}
