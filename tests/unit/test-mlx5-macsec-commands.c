/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec on the mlx5 face: what its commands and its saved state refuse. */
#include "face/mlx5/macsec/macsec.h"
#include "mlx5-macsec-fixture.h"
#include "scene.h"

#define ACTION(NAME) MLX5_FLOW_CONTEXT_ACTION_##NAME
#define LACKS(cmd, layout, context, field, value) \
    EXPECT_REFUSED_WITH(cmd, layout, context, field, value, FEATURE_DISABLED)

static void test_bad_keys(Secured *s, const void *unused)
{
    MlxCmd *cmd = sec_key_cmd(s->drv, &s->tx.values);

    LACKS(cmd, general_obj_in_cmd_hdr, cmd->in, obj_type, 0x13);
    LACKS(cmd, general_obj_in_cmd_hdr, cmd->in, op_param, 1 << 24);
    LACKS(cmd, encryption_key_obj, SEC_OBJECT(cmd->in), key_purpose, 1);
    LACKS(cmd, encryption_key_obj, SEC_OBJECT(cmd->in), key_size, 2);
    LACKS(cmd, encryption_key_obj, SEC_OBJECT(cmd->in), sw_wrapped, 1);
    NIC_REFUSED(s->nic,
                SEC_OBJECT_CMD(s->drv, QUERY, ENCRYPTION_KEY, s->tx.key),
                FEATURE_DISABLED);
    NIC_REFUSED(s->nic,
                SEC_OBJECT_CMD(s->drv, DESTROY, ENCRYPTION_KEY, s->tx.key),
                CMD_OBJECT_BUSY);
    for (unsigned i = 2; i < QHCA_MLX5_MAX_ENCRYPTION_KEYS; i++) {
        s->rx.key = mlx_make(cmd);
    }
    NIC_REFUSED(s->nic, cmd, CMD_OBJECT_LIMIT);
    /* The highest number has a SecY too. */
    DRV_OK(mlx_run(sec_sa_cmd(&s->sec, &s->rx)));
    state_check_round_trip(s->host);
}

static void test_bad_sas(Secured *s, const void *unused)
{
    SecSa sa = { association(1, 1, 0), true };
    MlxCmd *modify = SEC_OBJECT_CMD(s->drv, MODIFY, MACSEC, s->tx.number);
    MlxCmd *cmd;

    NIC_REFUSED(s->nic, sec_sa_cmd(&s->sec, &sa), CMD_NO_SUCH_OBJECT);
    sa.key = mlx_make(sec_key_cmd(s->drv, &sa.values));
    cmd = sec_sa_cmd(&s->sec, &sa);
    LACKS(cmd, macsec_offload_obj, SEC_OBJECT(cmd->in), confidentiality_offset,
          1);
    LACKS(cmd, macsec_offload_obj, SEC_OBJECT(cmd->in), aso_return_reg, 1);
    LACKS(cmd, macsec_aso, SEC_ASO(cmd->in), valid, 0);
    LACKS(cmd, macsec_aso, SEC_ASO(cmd->in), mode, 3);
    LACKS(cmd, macsec_aso, SEC_ASO(cmd->in), hard_lifetime_arm, 1);
    EXPECT_REFUSED_WITH(cmd, macsec_aso, SEC_ASO(cmd->in), mode_parameter, 0,
                        CMD_BAD_PARAMETER);
    DRV_OK(mlx_run(cmd));
    MLX5_SET64(macsec_offload_obj, SEC_OBJECT(modify->in), modify_field_select,
               4);
    NIC_REFUSED(s->nic, modify, FEATURE_DISABLED);
    NIC_REFUSED(s->nic, SEC_OBJECT_CMD(s->drv, DESTROY, MACSEC, s->tx.number),
                CMD_OBJECT_BUSY);
    NIC_REFUSED(s->nic, SEC_OBJECT_CMD(s->drv, DESTROY, MACSEC, 0),
                CMD_NO_SUCH_OBJECT);
}

static void test_bad_contexts(Secured *s, const void *unused)
{
    MlxCmd *cmd = sec_reformat_cmd(s->drv, &s->tx.values);
    uint8_t *context = SEC_REFORMAT(cmd);

    LACKS(cmd, packet_reformat_context_in, context, reformat_type, 0);
    LACKS(cmd, packet_reformat_context_in, context, reformat_param_0, 2);
    EXPECT_REFUSED_WITH(cmd, packet_reformat_context_in, context,
                        reformat_data_size, 8, CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, packet_reformat_context_in, context, reformat_data,
                        0x8100, CMD_BAD_PARAMETER);
    MLX5_AT(packet_reformat_context_in, context, reformat_data)[2] |= 0x80;
    NIC_REFUSED(s->nic, cmd, CMD_BAD_PARAMETER);

    cmd = sec_assignment_cmd(s->drv, MLX5_ACTION_IN_FIELD_METADATA_REG_B, 1);
    LACKS(cmd, alloc_modify_header_context_in, cmd->in, num_of_actions, 2);
    LACKS(cmd, alloc_modify_header_context_in, cmd->in, table_type, 4);
    LACKS(cmd, set_action_in, SEC_ACTION(cmd), action_type, 2);
    LACKS(cmd, set_action_in, SEC_ACTION(cmd), field, 1);
    LACKS(cmd, set_action_in, SEC_ACTION(cmd), length, 8);
    EXPECT_REFUSED_WITH(cmd, set_action_in, SEC_ACTION(cmd), field,
                        MLX5_ACTION_IN_FIELD_METADATA_REG_C_4,
                        CMD_BAD_PARAMETER);
    DRV_REFUSED(MLX_ON(s->drv, DEALLOC_PACKET_REFORMAT_CONTEXT, s->tx.sectag),
                CMD_OBJECT_BUSY);
    DRV_REFUSED(
        MLX_ON(s->drv, DEALLOC_MODIFY_HEADER_CONTEXT, s->sec.mark_received),
        CMD_OBJECT_BUSY);
}

#define BAD_ENTRY(cmd, field, value, NAME) \
    EXPECT_REFUSED_WITH(cmd, flow_context, NIC_FLOW(cmd), field, value, NAME)

static void test_bad_entries(Secured *s, const void *unused)
{
    MlxCmd *tx = sec_sa_entry_cmd(&s->sec, &s->tx, true);
    MlxCmd *rx = sec_sa_entry_cmd(&s->sec, &s->rx, true);
    MlxCmd *rdma = sec_entry_cmd(&s->sec, SEC_RDMA_TX, 0);
    Association in_clear = s->tx.values;

    in_clear.flags ^= QHCA_SECY_ENCRYPT;
    sec_use(&s->sec, &s->tx, false);
    sec_use(&s->sec, &s->rx, false);
    BAD_ENTRY(tx, encrypt_decrypt_type, 0, FEATURE_DISABLED);
    BAD_ENTRY(tx, encrypt_decrypt_obj_id, 99, CMD_NO_SUCH_OBJECT);
    BAD_ENTRY(tx, encrypt_decrypt_obj_id, s->rx.number, CMD_BAD_PARAMETER);
    BAD_ENTRY(tx, action, ACTION(ALLOW) | ACTION(CRYPTO_ENCRYPT),
              CMD_BAD_PARAMETER);
    BAD_ENTRY(tx, action, ACTION(ALLOW) | ACTION(CRYPTO_DECRYPT),
              FEATURE_DISABLED);
    BAD_ENTRY(tx, packet_reformat_id, s->sec.remove_sectag, CMD_BAD_PARAMETER);
    BAD_ENTRY(tx, packet_reformat_id,
              mlx_make(sec_reformat_cmd(s->drv, &in_clear)), CMD_BAD_PARAMETER);
    BAD_ENTRY(rx, encrypt_decrypt_obj_id, 0, CMD_NO_SUCH_OBJECT);
    BAD_ENTRY(rx, encrypt_decrypt_obj_id, s->tx.number, CMD_BAD_PARAMETER);
    BAD_ENTRY(rx, action, ACTION(ALLOW), CMD_BAD_PARAMETER);
    MLX5_SET(flow_context, NIC_FLOW(rx), packet_reformat_id, s->tx.sectag);
    BAD_ENTRY(rx, action, ACTION(DROP) | ACTION(PACKET_REFORMAT),
              CMD_BAD_PARAMETER);
    MLX5_SET(flow_context, NIC_FLOW(rdma), packet_reformat_id, s->tx.sectag);
    BAD_ENTRY(rdma, action, ACTION(ALLOW) | ACTION(PACKET_REFORMAT),
              CMD_BAD_PARAMETER);
    nic_entry_add(rdma, TO_TIR, s->nic->rq.tir);
    NIC_REFUSED(s->nic, rdma, CMD_BAD_PARAMETER);
}

static void test_domains(Secured *s, const void *unused)
{
    const uint32_t *tables = s->sec.tables;
    MlxCmd *back = sec_entry_cmd(&s->sec, SEC_TX_CRYPTO, 1);
    uint8_t *to = MLX5_AT(flow_context, NIC_FLOW(back), destination);

    MLX5_SET(dest_format_struct, to, destination_id, tables[SEC_RDMA_TX]);
    NIC_REFUSED(s->nic, back, CMD_NO_SUCH_OBJECT);
    MLX5_SET(dest_format_struct, to, destination_type,
             MLX5_IFC_FLOW_DESTINATION_TYPE_TABLE_TYPE);
    MLX5_SET(dest_format_struct, to, destination_table_type,
             MLX5_FLOW_TABLE_TYPE_RDMA_TX);
    NIC_REFUSED(s->nic, back, CMD_BAD_PARAMETER);
    NIC_REFUSED(s->nic,
                nic_flow_cmd(s->nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT,
                             tables[SEC_TX_CRYPTO]),
                CMD_NO_SUCH_OBJECT);
    NIC_REFUSED(s->nic, nic_table_cmd(s->nic, 0, tables[SEC_RDMA_RX]),
                CMD_NO_SUCH_OBJECT);
}

static void test_switched_off(void)
{
    QhcaConfig config = fixture_mlx5_config();
    Association values = association(1, 0, 0);
    g_autoptr(Nic) nic = NULL;

    config.features &= ~QHCA_FEATURE_MACSEC;
    nic = nic_new_with(config);
    EXPECT_FIELD(cmd_hca_cap, mlx_caps(nic->drv, MLX5_CAP_GENERAL), log_max_dek,
                 0);
    NIC_REFUSED(nic, sec_key_cmd(nic->drv, &values), FEATURE_DISABLED);
    NIC_REFUSED(nic, sec_reformat_cmd(nic->drv, &values), FEATURE_DISABLED);
    NIC_REFUSED(nic, sec_typed(nic_table_cmd(nic, 0, 0), SEC_TX_CRYPTO),
                FEATURE_DISABLED);
}

static bool state_holds(const Secured *s, const Association *values)
{
    g_autoptr(GBytes) stream = state_save(s->host->card);

    return memmem(g_bytes_get_data(stream, NULL), g_bytes_get_size(stream),
                  values->key, values->key_length);
}

static void test_keys_go(Secured *s, const void *unused)
{
    MlxCmd *query = SEC_OBJECT_CMD(s->drv, QUERY, MACSEC, s->tx.number);

    DRV_OK(mlx_run(query));
    g_assert_null(memmem(query->out, query->out_length, s->tx.values.key, 4));
    EXPECT_IN_TABLE(s->host, "macsec", "\"tx-sa\"");
    EXPECT_IN_TABLE(s->host, "macsec", "\"rx-sa\"");
    sec_use(&s->sec, &s->tx, false);
    DRV_OK(mlx_run(SEC_OBJECT_CMD(s->drv, DESTROY, MACSEC, s->tx.number)));
    g_assert_true(state_holds(s, &s->tx.values));
    DRV_OK(mlx_run(SEC_OBJECT_CMD(s->drv, DESTROY, ENCRYPTION_KEY, s->tx.key)));
    g_assert_false(state_holds(s, &s->tx.values));
    g_assert_true(state_holds(s, &s->rx.values));
    qhca_reset(s->host->card);
    g_assert_false(state_holds(s, &s->rx.values));
    g_assert_cmpuint(nic_memory_used(s->nic), ==, 0);
}

static void test_bad_state(Secured *s, const void *unused)
{
    QhcaCard *card = s->host->card;
    QhcaSecy *secy = qhca_secy_find(card, s->tx.key);
    QhcaMlx5Sa *sa = qhca_mlx5_find(card, QHCA_MLX5_MACSEC_SA, s->rx.number);
    QhcaFlowAssignment *assignment =
        qhca_mlx5_find(card, QHCA_MLX5_ASSIGNMENT, s->sec.mark_sent);
    QhcaFlowReformat *reformat =
        qhca_mlx5_find(card, QHCA_MLX5_REFORMAT, s->tx.sectag);
    QhcaFlowTable **roots = card->steering.roots;

#define REFUSED(field, value, complaint) \
    STATE_REFUSED(s->host, field, value, complaint)
    REFUSED(secy->encoding_sa, 1, "not just one SA");
    REFUSED(secy->tx_sas[0].cipher, NULL, "not just one SA");
    REFUSED(secy->tx_sas[0].secret.key[0], ~s->tx.values.key[0],
            "the key of its number");
    REFUSED(sa->flow.secy, s->tx.key, "another SA's");
    REFUSED(sa->flow.secy, 99, "is missing");
    REFUSED(assignment->target, QHCA_NUM_REGISTERS, "register to set");
    REFUSED(assignment->source, QHCA_NUM_REGISTERS, "register to copy");
    REFUSED(reformat->sectag.tci, 0x80, "its version");
    REFUSED(reformat->adds, false, "without adding a SecTAG");
    REFUSED(roots[QHCA_FLOW_SEND]->domain, QHCA_NUM_FLOW_DOMAINS,
            "exceeds its limit");
    REFUSED(roots[QHCA_FLOW_RDMA_RECEIVE], roots[QHCA_FLOW_RECEIVE],
            "of another domain");
    REFUSED(card->port->gids.entries[0].secy, s->tx.key, "entry is impossible");
}

#define ADD(name, test) ADD_SECURED("/mlx5-macsec-commands/" name, NULL, test)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("bad-keys", test_bad_keys);
    ADD("bad-sas", test_bad_sas);
    ADD("bad-contexts", test_bad_contexts);
    ADD("bad-entries", test_bad_entries);
    ADD("domains", test_domains);
    ADD("keys-go", test_keys_go);
    ADD("bad-state", test_bad_state);
    g_test_add_func("/mlx5-macsec-commands/switched-off", test_switched_off);
    return g_test_run();
}
