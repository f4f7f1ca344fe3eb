/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The capabilities for MACsec, and for the flow tables that it needs. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/macsec/macsec.h"

#define LOG_MIN_WINDOW 5
#define LOG_MAX_WINDOW 8

#define TABLES(name) \
    MLX5_AT(flow_table_nic_cap, caps, flow_table_properties_nic_##name)
#define SET(tables, field, value) \
    MLX5_SET(flow_table_prop_layout, tables, field, value)

static unsigned log_limit(const QhcaCard *card, QhcaMlx5Kind kind)
{
    return qhca_log2(qhca_mlx5_limit(card, kind));
}

static void fill_suites(const QhcaCard *card, uint8_t *caps)
{
    MLX5_SET(macsec_cap, caps, macsec_epn, 1);
    MLX5_SET(macsec_cap, caps, macsec_crypto_esp_aes_gcm_128_encrypt, 1);
    MLX5_SET(macsec_cap, caps, macsec_crypto_esp_aes_gcm_128_decrypt, 1);
    MLX5_SET(macsec_cap, caps, macsec_crypto_esp_aes_gcm_256_encrypt, 1);
    MLX5_SET(macsec_cap, caps, macsec_crypto_esp_aes_gcm_256_decrypt, 1);
    MLX5_SET(macsec_cap, caps, log_max_macsec_offload,
             log_limit(card, QHCA_MLX5_MACSEC_SA));
    MLX5_SET(macsec_cap, caps, min_log_macsec_full_replay_window,
             LOG_MIN_WINDOW);
    MLX5_SET(macsec_cap, caps, max_log_macsec_full_replay_window,
             LOG_MAX_WINDOW);
}

static void offer_assignments(const QhcaCard *card, uint8_t *tables)
{
    SET(tables, max_modify_header_actions, 1);
    SET(tables, log_max_modify_header_context,
        log_limit(card, QHCA_MLX5_ASSIGNMENT));
}

static void fill_tables(const QhcaCard *card, uint8_t *caps)
{
    MLX5_SET(flow_table_nic_cap, caps, max_encap_header_size,
             QHCA_SECTAG_BYTES + QHCA_SCI_BYTES);
    MLX5_SET(flow_table_nic_cap, caps, log_max_packet_reformat_context,
             log_limit(card, QHCA_MLX5_REFORMAT));

    SET(TABLES(receive), macsec_decrypt, 1);
    SET(TABLES(receive), reformat_remove_macsec, 1);
    offer_assignments(card, TABLES(receive));

    qhca_mlx5_table_caps(card, TABLES(transmit));
    SET(TABLES(transmit), macsec_encrypt, 1);
    SET(TABLES(transmit), reformat_add_macsec, 1);

    qhca_mlx5_table_caps(card, TABLES(receive_rdma));
    SET(TABLES(receive_rdma), table_miss_action_domain, 1);

    qhca_mlx5_table_caps(card, TABLES(transmit_rdma));
    offer_assignments(card, TABLES(transmit_rdma));
}

void qhca_mlx5_macsec_caps(const QhcaCard *card, unsigned group, uint8_t *caps)
{
    if (!qhca_mlx5_has_macsec(card)) {
        return;
    }
    if (group == MLX5_CAP_GENERAL) {
        MLX5_SET(cmd_hca_cap, caps, hca_cap_2, 1);
        MLX5_SET(cmd_hca_cap, caps, log_max_dek,
                 log_limit(card, QHCA_MLX5_ENCRYPTION_KEY));
        MLX5_SET64(cmd_hca_cap, caps, general_obj_types,
                   UINT64_C(1) << MLX5_GENERAL_OBJECT_TYPES_ENCRYPTION_KEY |
                       UINT64_C(1) << MLX5_GENERAL_OBJECT_TYPES_MACSEC);
    } else if (group == MLX5_CAP_GENERAL_2) {
        MLX5_SET(cmd_hca_cap_2, caps, flow_table_type_2_type,
                 MLX5_FT_NIC_RX_2_NIC_RX_RDMA | MLX5_FT_NIC_TX_RDMA_2_NIC_TX);
    } else if (group == MLX5_CAP_MACSEC) {
        fill_suites(card, caps);
    } else if (group == MLX5_CAP_FLOW_TABLE) {
        fill_tables(card, caps);
    }
}
