/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a command to its handler. */
#include "face/mlx5/cmd/command.h"

static const QhcaMlx5Command *const command_tables[] = {
    qhca_mlx5_function_commands,
    qhca_mlx5_caps_commands,
    qhca_mlx5_domain_commands,
    qhca_mlx5_counter_commands,
    qhca_mlx5_eq_commands,
    qhca_mlx5_cq_commands,
    qhca_mlx5_key_commands,
    qhca_mlx5_dm_commands,
    qhca_mlx5_paging_commands,
    qhca_mlx5_srq_commands,
    qhca_mlx5_qp_commands,
    qhca_mlx5_qp_state_commands,
    qhca_mlx5_address_commands,
    qhca_mlx5_vport_commands,
    qhca_mlx5_vport_counter_commands,
    qhca_mlx5_register_commands,
    qhca_mlx5_eth_queue_commands,
    qhca_mlx5_rss_commands,
    qhca_mlx5_flow_table_commands,
    qhca_mlx5_flow_entry_commands,
    qhca_mlx5_flow_counter_commands,
    qhca_mlx5_flow_action_commands,
    qhca_mlx5_macsec_commands,
};

static const QhcaMlx5Command *find_command(uint16_t opcode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(command_tables); i++) {
        for (const QhcaMlx5Command *entry = command_tables[i]; entry->opcode;
             entry++) {
            if (entry->opcode == opcode) {
                return entry;
            }
        }
    }
    return NULL;
}

QhcaReason qhca_mlx5_dispatch(QhcaCard *card, const QhcaMlx5Call *call)
{
    const QhcaMlx5Command *command = find_command(call->opcode);

    if (!command) {
        return qhca_refuse(card, QHCA_REASON_CMD_UNKNOWN_OPCODE,
                           "the card does not carry out %s (0x%x)",
                           card->command.name, call->opcode);
    }
    if (!card->enabled && call->opcode != MLX5_CMD_OP_ENABLE_HCA) {
        return qhca_refuse(card, QHCA_REASON_CMD_NOT_ENABLED,
                           "%s came before ENABLE_HCA", card->command.name);
    }
    if (!qhca_mlx5(card)->common && !command->before_init) {
        return qhca_refuse(card, QHCA_REASON_CMD_NOT_ENABLED,
                           "%s came before INIT_HCA", card->command.name);
    }
    return command->handler(card, call);
}
