/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for MACsec's keys, SAs and flow entries. */
#include "draft.h"

#define OBJECT_OFFSET MLX5_OFFSET(create_macsec_obj_in, macsec_object)
#define HEADER(field) FIELD(general_obj_in_cmd_hdr, field)
#define KEY(field) FIELD_AT(OBJECT_OFFSET, encryption_key_obj, field)
#define SA(field) FIELD_AT(OBJECT_OFFSET, macsec_offload_obj, field)
#define ASO(field)                                                        \
    FIELD_AT(OBJECT_OFFSET + MLX5_OFFSET(macsec_offload_obj, macsec_aso), \
             macsec_aso, field)
#define REFORMAT(field)                                    \
    FIELD_AT(MLX5_OFFSET(alloc_packet_reformat_context_in, \
                         packet_reformat_context),         \
             packet_reformat_context_in, field)
#define ACTION(layout, field)                                              \
    FIELD_AT(MLX5_OFFSET(alloc_modify_header_context_in, actions), layout, \
             field)

/* These objects are numbered from 1, and an input makes few of them. */
static uint32_t small_number(uint8_t choice)
{
    return 1 + choice % 8;
}

static const Sec *sec_of(const MlxDraft *draft)
{
    return &draft->side->mlx->sec;
}

static SecSa chosen_sa(const MlxDraft *draft)
{
    return draft->side->mlx->sas[draft->choice[0] % NUM_SAS];
}

static MlxCmd *create_key(MlxDraft *draft)
{
    SecSa sa = chosen_sa(draft);

    sa.values.key[0] ^= draft->choice[1];
    return sec_key_cmd(draft->drv, &sa.values);
}

static MlxCmd *create_sa(MlxDraft *draft)
{
    static const uint64_t numbers[] = { 1, 100, INT32_MAX, UINT32_MAX,
                                        UINT64_MAX };
    SecSa sa = chosen_sa(draft);

    sa.key = small_number(draft->choice[1]);
    sa.values.pn = PICK(numbers, draft->choice[2]);
    return sec_sa_cmd(sec_of(draft), &sa);
}

static MlxCmd *name_object(MlxDraft *draft)
{
    MlxCmd *cmd = sec_object_cmd(draft->drv, draft->opcode,
                                 draft->choice[1] % 2 ?
                                     MLX5_GENERAL_OBJECT_TYPES_ENCRYPTION_KEY :
                                     MLX5_GENERAL_OBJECT_TYPES_MACSEC,
                                 small_number(draft->choice[0]));

    MLX5_SET64(macsec_offload_obj, SEC_OBJECT(cmd->in), modify_field_select,
               draft->choice[2] % 4);
    return cmd;
}

static MlxCmd *alloc_reformat(MlxDraft *draft)
{
    SecSa sa = chosen_sa(draft);

    sa.values.flags ^= draft->choice[1];
    return sec_reformat_cmd(draft->drv, sa.transmits ? &sa.values : NULL);
}

static MlxCmd *alloc_assignment(MlxDraft *draft)
{
    static const uint8_t fields[] = { MLX5_ACTION_IN_FIELD_METADATA_REG_A,
                                      MLX5_ACTION_IN_FIELD_METADATA_REG_B,
                                      MLX5_ACTION_IN_FIELD_METADATA_REG_C_4,
                                      MLX5_ACTION_IN_FIELD_METADATA_REG_C_5 };

    return sec_assignment_cmd(draft->drv, PICK(fields, draft->choice[0]),
                              draft->choice[1]);
}

static MlxCmd *dealloc_context(MlxDraft *draft)
{
    return mlx_cmd_for(draft->drv, draft->opcode,
                       small_number(draft->choice[0]), 0, 0);
}

static SecTable chosen_table(uint8_t choice)
{
    return choice % SEC_NUM_TABLES;
}

/* The first entry of one of a table's three groups, or the second. */
static uint32_t chosen_index(uint8_t choice)
{
    return choice % 3 * SEC_GROUP_ENTRIES + choice / 3 % 2;
}

static MlxCmd *replacing(MlxCmd *entry, uint8_t choice)
{
    MLX5_SET(nop_in, entry->in, op_mod, choice % 2 == 0);
    return entry;
}

static MlxCmd *set_sa_entry(MlxDraft *draft)
{
    SecSa sa = chosen_sa(draft);

    sa.number += draft->choice[1] % 8;
    sa.sectag += draft->choice[1] / 8 % 4;
    return replacing(
        sec_sa_entry_cmd(sec_of(draft), &sa, draft->choice[2] % 2 == 0),
        draft->choice[3]);
}

static MlxCmd *set_address_entry(MlxDraft *draft)
{
    uint8_t gid[16];

    world_gid(draft->drv->station, (GID_MACSEC + draft->choice[0]) % NUM_GIDS,
              gid);
    return replacing(
        sec_address_cmd(sec_of(draft),
                        draft->choice[1] % 2 ? SEC_RDMA_RX : SEC_RDMA_TX, gid),
        draft->choice[3]);
}

static MlxCmd *set_plain_entry(MlxDraft *draft)
{
    static const uint8_t fates[] = { MLX5_FLOW_CONTEXT_ACTION_ALLOW,
                                     MLX5_FLOW_CONTEXT_ACTION_FWD_DEST,
                                     MLX5_FLOW_CONTEXT_ACTION_DROP };
    MlxCmd *cmd = sec_entry_cmd(sec_of(draft), chosen_table(draft->choice[0]),
                                chosen_index(draft->choice[1]));

    MLX5_SET(flow_context, NIC_FLOW(cmd), action,
             PICK(fates, draft->choice[2]));
    return replacing(cmd, draft->choice[3]);
}

static MlxCmd *delete_entry(MlxDraft *draft)
{
    return sec_delete_cmd(sec_of(draft), chosen_table(draft->choice[0]),
                          chosen_index(draft->choice[1]));
}

/* Either disconnects the root, or says what a miss does. */
static MlxCmd *change_table(MlxDraft *draft)
{
    SecTable table = chosen_table(draft->choice[0]);
    const uint32_t *tables = sec_of(draft)->tables;
    MlxCmd *cmd =
        nic_table_cmd(draft->nic, 0, tables[chosen_table(draft->choice[2])]);

    MLX5_SET(nop_in, cmd->in, opcode, draft->opcode);
    MLX5_SET(nop_in, cmd->in, op_mod, draft->choice[1] % 2);
    MLX5_SET(destroy_flow_table_in, cmd->in, table_id, tables[table]);
    MLX5_SET(modify_flow_table_in, cmd->in, modify_field_select,
             MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID);
    MLX5_SET(flow_table_context,
             MLX5_AT(modify_flow_table_in, cmd->in, flow_table_context),
             table_miss_action, draft->choice[1] % 3);
    return sec_typed(cmd, table);
}

static const MlxField object_fields[] = {
    HEADER(obj_type),
    HEADER(obj_id),
    HEADER(op_param),
    SA(modify_field_select),
    SA(confidentiality_en),
    SA(epn_en),
    SA(epn_overlap),
    SA(confidentiality_offset),
    SA(aso_return_reg),
    SA(epn_msb),
    SA(dekn),
    SA(sci),
    SA(macsec_aso_access_pd),
    SA(salt),
    ASO(valid),
    ASO(mode),
    ASO(window_size),
    ASO(hard_lifetime_arm),
    ASO(epn_event_arm),
    ASO(mode_parameter),
    { NULL },
};

static const MlxField entry_fields[] = {
    NAMED_TABLE,
    FIELD(set_fte_in, flow_index),
    FLOW(group_id),
    FLOW(action),
    FLOW(encrypt_decrypt_type),
    FLOW(encrypt_decrypt_obj_id),
    FLOW(packet_reformat_id),
    FLOW(modify_header_id),
    FLOW(destination_list_size),
    DESTINATION(destination_type),
    DESTINATION(destination_id),
    DESTINATION(destination_table_type),
    { NULL },
};

#define FORM(place, NAME, ...) \
    [MACSEC_##place] = { MLX5_CMD_OP_##NAME, 0, __VA_ARGS__ }

const MlxForm mlx_macsec_forms[NUM_MACSEC_COMMANDS] = {
    FORM(CREATE_KEY, CREATE_GENERAL_OBJECT, create_key,
         FIELDS(HEADER(obj_type), KEY(sw_wrapped), KEY(key_size),
                KEY(key_purpose))),
    FORM(CREATE_SA, CREATE_GENERAL_OBJECT, create_sa, object_fields),
    FORM(MODIFY_SA, MODIFY_GENERAL_OBJECT, name_object, object_fields),
    FORM(QUERY_SA, QUERY_GENERAL_OBJECT, name_object, object_fields),
    FORM(DESTROY_OBJECT, DESTROY_GENERAL_OBJECT, name_object, object_fields),
    FORM(ALLOC_REFORMAT, ALLOC_PACKET_REFORMAT_CONTEXT, alloc_reformat,
         FIELDS(REFORMAT(reformat_type), REFORMAT(reformat_param_0),
                REFORMAT(reformat_data_size), REFORMAT(reformat_data))),
    FORM(DEALLOC_REFORMAT, DEALLOC_PACKET_REFORMAT_CONTEXT, dealloc_context),
    FORM(ALLOC_ASSIGNMENT, ALLOC_MODIFY_HEADER_CONTEXT, alloc_assignment,
         FIELDS(FIELD(alloc_modify_header_context_in, table_type),
                FIELD(alloc_modify_header_context_in, num_of_actions),
                ACTION(set_action_in, action_type),
                ACTION(set_action_in, field), ACTION(set_action_in, offset),
                ACTION(set_action_in, length),
                ACTION(copy_action_in, dst_field))),
    FORM(DEALLOC_ASSIGNMENT, DEALLOC_MODIFY_HEADER_CONTEXT, dealloc_context),
    FORM(SET_SA_ENTRY, SET_FLOW_TABLE_ENTRY, set_sa_entry, entry_fields),
    FORM(SET_ADDRESS_ENTRY, SET_FLOW_TABLE_ENTRY, set_address_entry,
         entry_fields),
    FORM(SET_PLAIN_ENTRY, SET_FLOW_TABLE_ENTRY, set_plain_entry, entry_fields),
    FORM(DELETE_ENTRY, DELETE_FLOW_TABLE_ENTRY, delete_entry,
         FIELDS(NAMED_TABLE)),
    FORM(SET_ROOT, SET_FLOW_TABLE_ROOT, change_table, FIELDS(NAMED_TABLE)),
    FORM(MODIFY_TABLE, MODIFY_FLOW_TABLE, change_table, FIELDS(NAMED_TABLE)),
};
