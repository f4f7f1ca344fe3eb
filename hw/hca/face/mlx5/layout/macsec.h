/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec: its capabilities, keys and SAs, and the WQE that reads an SA. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_MACSEC_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_MACSEC_H

#include "face/mlx5/layout/field.h"

enum {
    MLX5_CAP_MACSEC = 0x1f,
    MLX5_CAP_GENERAL_2 = 0x20,
    MLX5_FT_NIC_RX_2_NIC_RX_RDMA = 0x1,
    MLX5_FT_NIC_TX_RDMA_2_NIC_TX = 0x2,

    /* Each is also the number of its bit in general_obj_types. */
    MLX5_GENERAL_OBJECT_TYPES_ENCRYPTION_KEY = 0xc,
    MLX5_GENERAL_OBJECT_TYPES_MACSEC = 0x27,

    MLX5_GENERAL_OBJECT_TYPE_ENCRYPTION_KEY_KEY_SIZE_256 = 1,
    MLX5_GENERAL_OBJECT_TYPE_ENCRYPTION_KEY_PURPOSE_MACSEC = 4,

    MLX5_MACSEC_ASO_REPLAY_PROTECTION = 1,
    MLX5_MACSEC_ASO_INC_SN = 2,
    MLX5_MACSEC_ASO_REG_C_4_5 = 2,
    MLX5_MODIFY_MACSEC_BITMASK_EPN_OVERLAP = 0x1,
    MLX5_MODIFY_MACSEC_BITMASK_EPN_MSB = 0x2,

    MLX5_ETH_WQE_FT_META_MACSEC = 0x2,
};

MLX5_FIELD(cmd_hca_cap, hca_cap_2, 0x20, 1);
MLX5_FIELD(cmd_hca_cap, general_obj_types, 0x400, 64);
MLX5_FIELD(cmd_hca_cap, log_max_dek, 0x5b3, 5);

MLX5_LAYOUT(cmd_hca_cap_2, 0x800);
MLX5_FIELD(cmd_hca_cap_2, flow_table_type_2_type, 0x1a0, 8);

MLX5_LAYOUT(macsec_cap, 0x800);
MLX5_FIELD(macsec_cap, macsec_epn, 0x0, 1);
MLX5_FIELD(macsec_cap, macsec_crypto_esp_aes_gcm_256_encrypt, 0x3, 1);
MLX5_FIELD(macsec_cap, macsec_crypto_esp_aes_gcm_128_encrypt, 0x4, 1);
MLX5_FIELD(macsec_cap, macsec_crypto_esp_aes_gcm_256_decrypt, 0x5, 1);
MLX5_FIELD(macsec_cap, macsec_crypto_esp_aes_gcm_128_decrypt, 0x6, 1);
MLX5_FIELD(macsec_cap, log_max_macsec_offload, 0xb, 5);
MLX5_FIELD(macsec_cap, min_log_macsec_full_replay_window, 0x20, 8);
MLX5_FIELD(macsec_cap, max_log_macsec_full_replay_window, 0x28, 8);

MLX5_LAYOUT(general_obj_in_cmd_hdr, 0x80);
MLX5_FIELD(general_obj_in_cmd_hdr, obj_type, 0x30, 16);
MLX5_FIELD(general_obj_in_cmd_hdr, obj_id, 0x40, 32);
MLX5_FIELD(general_obj_in_cmd_hdr, op_param, 0x60, 32);

MLX5_LAYOUT(general_obj_out_cmd_hdr, 0x80);
MLX5_FIELD(general_obj_out_cmd_hdr, obj_id, 0x40, 32);

MLX5_LAYOUT(create_encryption_key_in, 0x1080);
MLX5_FIELD(create_encryption_key_in, encryption_key_object, 0x80, 4096);

MLX5_LAYOUT(encryption_key_obj, 0x1000);
MLX5_FIELD(encryption_key_obj, sw_wrapped, 0x48, 1);
MLX5_FIELD(encryption_key_obj, key_size, 0x54, 4);
MLX5_FIELD(encryption_key_obj, key_purpose, 0x5c, 4);
MLX5_FIELD(encryption_key_obj, key, 0x200, 1024);

/* MODIFY_GENERAL_OBJECT has the same input. */
MLX5_LAYOUT(create_macsec_obj_in, 0x480);
MLX5_FIELD(create_macsec_obj_in, macsec_object, 0x80, 1024);

MLX5_LAYOUT(query_macsec_obj_out, 0x480);
MLX5_FIELD(query_macsec_obj_out, macsec_object, 0x80, 1024);

MLX5_LAYOUT(macsec_offload_obj, 0x400);
MLX5_FIELD(macsec_offload_obj, modify_field_select, 0x0, 64);
MLX5_FIELD(macsec_offload_obj, confidentiality_en, 0x40, 1);
MLX5_FIELD(macsec_offload_obj, epn_en, 0x42, 1);
MLX5_FIELD(macsec_offload_obj, epn_overlap, 0x43, 1);
MLX5_FIELD(macsec_offload_obj, confidentiality_offset, 0x46, 2);
MLX5_FIELD(macsec_offload_obj, aso_return_reg, 0x4c, 4);
MLX5_FIELD(macsec_offload_obj, epn_msb, 0x60, 32);
MLX5_FIELD(macsec_offload_obj, dekn, 0x88, 24);
MLX5_FIELD(macsec_offload_obj, sci, 0xc0, 64);
MLX5_FIELD(macsec_offload_obj, macsec_aso_access_pd, 0x108, 24);
MLX5_FIELD(macsec_offload_obj, salt, 0x180, 96);
MLX5_FIELD(macsec_offload_obj, macsec_aso, 0x200, 512);

/* The part of an SA that changes with its frames. */
MLX5_LAYOUT(macsec_aso, 0x200);
MLX5_FIELD(macsec_aso, valid, 0x0, 1);
MLX5_FIELD(macsec_aso, mode, 0x2, 2);
MLX5_FIELD(macsec_aso, window_size, 0x4, 2);
MLX5_FIELD(macsec_aso, soft_lifetime_arm, 0x6, 1);
MLX5_FIELD(macsec_aso, hard_lifetime_arm, 0x7, 1);
MLX5_FIELD(macsec_aso, remove_flow_enable, 0x8, 1);
MLX5_FIELD(macsec_aso, epn_event_arm, 0x9, 1);
MLX5_FIELD(macsec_aso, mode_parameter, 0xe0, 32);

/* The segment of an ACCESS_ASO WQE, in bytes, and the values that it holds. */
enum {
    MLX5_ASO_SEGMENT_BYTES = 48,
    MLX5_ASO_ADDRESS_OFFSET = 0,
    MLX5_ASO_KEY_OFFSET = 8,
    MLX5_ASO_OPERATION_OFFSET = 12,
    MLX5_ASO_DATA_OFFSET = 32,
    MLX5_ASO_MASK_OFFSET = 40,

    MLX5_ASO_OPCODE_MODIFIER_MACSEC = 5,
    MLX5_ASO_READS = 0x1, /* in the address */
    /* Two conditions that always hold; the bits go into the first 8 bytes. */
    MLX5_ASO_ALWAYS_SETS_BITS = 0x110000,
};

#endif
