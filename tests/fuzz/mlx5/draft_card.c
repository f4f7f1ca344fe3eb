/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for the function, its port and its counters. */
#include "draft.h"

#define REGISTER_BYTES MLX5_BYTES(ppcnt_reg) /* of the longest */
#define REG(layout, field) \
    FIELD_AT(MLX5_OFFSET(access_register_in, register_data), layout, field)
#define CAP(layout, field) \
    FIELD_AT(MLX5_OFFSET(set_hca_cap_in, capability), layout, field)
#define ADDRESS(field)                                                         \
    FIELD_AT(MLX5_OFFSET(set_roce_address_in, roce_address), roce_addr_layout, \
             field)
#define VPORT(field)                                                      \
    FIELD_AT(MLX5_OFFSET(modify_nic_vport_context_in, nic_vport_context), \
             nic_vport_context, field)
#define OTHER_VPORT FIELD(query_nic_vport_context_in, other_vport)

static MlxCmd *query_caps(MlxDraft *draft)
{
    MlxCmd *cmd = mlx_draft_cmd(draft, 0, MLX5_BYTES(query_hca_cap_out));

    MLX5_SET(nop_in, cmd->in, op_mod, draft->choice[0] % 32 << 1 | 1);
    return cmd;
}

static MlxCmd *set_caps(MlxDraft *draft)
{
    MlxCmd *cmd = mlx_draft_cmd(draft, MLX5_BYTES(set_hca_cap_in), 0);

    MLX5_SET(nop_in, cmd->in, op_mod, draft->choice[0] % 8 << 1);
    return cmd;
}

static MlxCmd *set_issi(MlxDraft *draft)
{
    MlxCmd *cmd = mlx_draft_cmd(draft, 0, 0);

    MLX5_SET(set_issi_in, cmd->in, current_issi, 1);
    return cmd;
}

static MlxCmd *set_address(MlxDraft *draft)
{
    static const uint8_t no_address[16];
    unsigned index = draft->choice[0] % 8;

    return draft->choice[1] % 2 ? mlx_gid_cmd(draft->drv, index, no_address) :
                                  mlx_world_gid_cmd(draft->drv, index);
}

static MlxCmd *query_counters(MlxDraft *draft)
{
    MlxCmd *cmd =
        mlx_cmd(draft->drv, draft->opcode, MLX5_BYTES(query_q_counter_in),
                MLX5_BYTES(query_vport_counter_out));

    if (draft->object) {
        MLX5_SET(query_q_counter_in, cmd->in, counter_set_id,
                 draft->object->number);
    }
    return cmd;
}

static MlxCmd *query_vport(MlxDraft *draft)
{
    MlxCmd *cmd = mlx_draft_cmd(
        draft, 0, MLX5_BYTES(query_nic_vport_context_out) + draft->choice[1]);

    MLX5_SET(query_nic_vport_context_in, cmd->in, allowed_list_type,
             draft->choice[0]);
    return cmd;
}

static MlxCmd *modify_vport(MlxDraft *draft)
{
    MlxCmd *cmd = nic_list_cmd(draft->nic, draft->choice[0] % 4,
                               (draft->choice[1] + 1) % 80);
    uint8_t *select =
        MLX5_AT(modify_nic_vport_context_in, cmd->in, field_select);

    MLX5_SET(modify_nic_vport_field_select, select, mtu, draft->choice[2]);
    MLX5_SET(modify_nic_vport_field_select, select, promisc,
             draft->choice[2] >> 1);
    MLX5_SET(modify_nic_vport_field_select, select, roce_en,
             draft->choice[2] >> 2);
    MLX5_SET(nic_vport_context,
             MLX5_AT(modify_nic_vport_context_in, cmd->in, nic_vport_context),
             mtu, 1522);
    return cmd;
}

static void fill_register(unsigned id, uint8_t *reg, uint8_t choice)
{
    switch (id) {
    case MLX5_REG_PAOS:
        MLX5_SET(paos_reg, reg, ase, 1);
        MLX5_SET(paos_reg, reg, admin_status, MLX5_PORT_DOWN - choice % 2);
        break;
    case MLX5_REG_PMTU:
        MLX5_SET(pmtu_reg, reg, admin_mtu, 600 + choice * 40);
        break;
    case MLX5_REG_PTYS:
        MLX5_SET(ptys_reg, reg, proto_mask, MLX5_PTYS_EN);
        MLX5_SET(ptys_reg, reg, eth_proto_admin, choice ? choice : UINT32_MAX);
        break;
    case MLX5_REG_PPCNT:
        MLX5_SET(ppcnt_reg, reg, grp, choice);
        break;
    case MLX5_REG_PDDR:
        MLX5_SET(pddr_reg, reg, page_select, 1);
        break;
    case MLX5_REG_MCIA:
        MLX5_SET(mcia_reg, reg, i2c_device_address, 0x50);
        MLX5_SET(mcia_reg, reg, device_address, choice);
        MLX5_SET(mcia_reg, reg, size, 48);
        break;
    case MLX5_REG_MCQI:
        MLX5_SET(mcqi_reg, reg, info_type, 1);
        break;
    default:
        break;
    }
}

static MlxCmd *access_register(MlxDraft *draft)
{
    static const uint16_t ids[] = {
        MLX5_REG_PAOS,  MLX5_REG_PMTU, MLX5_REG_PTYS, MLX5_REG_PFCC,
        MLX5_REG_PPCNT, MLX5_REG_PDDR, MLX5_REG_PMLP, MLX5_REG_MCIA,
        MLX5_REG_MCAM,  MLX5_REG_MCQS, MLX5_REG_MCQI, MLX5_REG_NODE_DESC,
    };
    size_t length = MLX5_BYTES(access_register_in) + REGISTER_BYTES;
    MlxCmd *cmd = mlx_draft_cmd(draft, length, length);

    MLX5_SET(nop_in, cmd->in, op_mod,
             draft->choice[1] % 2 ? MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE :
                                    MLX5_ACCESS_REGISTER_IN_OP_MOD_READ);
    MLX5_SET(access_register_in, cmd->in, register_id,
             PICK(ids, draft->choice[0]));
    fill_register(PICK(ids, draft->choice[0]),
                  MLX5_AT(access_register_in, cmd->in, register_data),
                  draft->choice[2]);
    return cmd;
}

static const MlxField register_fields[] = {
    OP_MOD,
    FIELD(access_register_in, register_id),
    REG(paos_reg, local_port),
    REG(paos_reg, admin_status),
    REG(paos_reg, ase),
    REG(ptys_reg, proto_mask),
    REG(ptys_reg, an_disable_admin),
    REG(pfcc_reg, pptx),
    REG(ppcnt_reg, prio_tc),
    REG(pddr_reg, page_select),
    REG(mcia_reg, size),
    REG(mcia_reg, device_address),
    REG(mcqs_reg, component_index),
    { NULL },
};

const MlxForm mlx_card_forms[] = {
    { MLX5_CMD_OP_NOP },
    { MLX5_CMD_OP_QUERY_HCA_CAP, 0, query_caps,
      FIELDS(OP_MOD, FIELD(query_hca_cap_in, other_function)) },
    { MLX5_CMD_OP_SET_HCA_CAP, 0, set_caps,
      FIELDS(FIELD(set_hca_cap_in, other_function),
             CAP(cmd_hca_cap, log_uar_page_sz),
             CAP(atomic_caps, atomic_req_8B_endianness_mode)) },
    { MLX5_CMD_OP_ENABLE_HCA, 0, NULL,
      FIELDS(FIELD(enable_hca_in, function_id)) },
    { MLX5_CMD_OP_DISABLE_HCA, 0, NULL,
      FIELDS(FIELD(enable_hca_in, function_id)) },
    { MLX5_CMD_OP_INIT_HCA },
    { MLX5_CMD_OP_TEARDOWN_HCA, 0, NULL, FIELDS(OP_MOD) },
    { MLX5_CMD_OP_QUERY_ISSI },
    { MLX5_CMD_OP_SET_ISSI, 0, set_issi,
      FIELDS(FIELD(set_issi_in, current_issi)) },
    { MLX5_CMD_OP_QUERY_PAGES },
    { MLX5_CMD_OP_MANAGE_PAGES, 0, NULL,
      FIELDS(FIELD(manage_pages_in, input_num_entries)) },
    { MLX5_CMD_OP_QUERY_ADAPTER },
    { MLX5_CMD_OP_QUERY_SPECIAL_CONTEXTS },
    { MLX5_CMD_OP_SET_ROCE_ADDRESS, 0, set_address,
      FIELDS(FIELD(set_roce_address_in, roce_address_index),
             ADDRESS(source_l3_address), ADDRESS(vlan_valid), ADDRESS(vlan_id),
             ADDRESS(source_mac_47_32), ADDRESS(roce_version)) },
    { MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY, 0, NULL,
      FIELDS(FIELD(query_hca_vport_pkey_in, pkey_index)) },
    { MLX5_CMD_OP_QUERY_VPORT_STATE, 0, NULL, FIELDS(OTHER_VPORT) },
    { MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, 0, query_vport,
      FIELDS(OTHER_VPORT) },
    { MLX5_CMD_OP_MODIFY_NIC_VPORT_CONTEXT, 0, modify_vport,
      FIELDS(OTHER_VPORT, FIELD(modify_nic_vport_context_in, field_select),
             VPORT(mtu), VPORT(allowed_list_size), VPORT(promisc_all),
             VPORT(roce_en)) },
    { MLX5_CMD_OP_QUERY_VPORT_COUNTER, 0, query_counters,
      FIELDS(OTHER_VPORT, FIELD(query_vport_counter_in, clear)) },
    { MLX5_CMD_OP_QUERY_VNIC_ENV, 0, query_counters, FIELDS(OTHER_VPORT) },
    { MLX5_CMD_OP_ALLOC_Q_COUNTER, .makes = OF(POOL_COUNTER_SET) },
    { MLX5_CMD_OP_DEALLOC_Q_COUNTER, OF(POOL_COUNTER_SET) },
    { MLX5_CMD_OP_QUERY_Q_COUNTER, OF(POOL_COUNTER_SET), query_counters,
      FIELDS(OTHER_VPORT, FIELD(query_q_counter_in, clear),
             FIELD(query_q_counter_in, counter_set_id)) },
    { MLX5_CMD_OP_ACCESS_REG, 0, access_register, register_fields },
    { MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN, .makes = OF(POOL_DOMAIN) },
    { MLX5_CMD_OP_DEALLOC_TRANSPORT_DOMAIN, OF(POOL_DOMAIN) },
    { 0 },
};
