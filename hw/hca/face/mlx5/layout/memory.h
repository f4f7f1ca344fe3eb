/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device memory and on-demand paging. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_MEMORY_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_MEMORY_H

#include "face/mlx5/layout/field.h"

MLX5_LAYOUT(device_mem_cap, 0x800);
MLX5_FIELD(device_mem_cap, memic, 0x0, 1);
MLX5_FIELD(device_mem_cap, log_min_memic_alloc_size, 0x2b, 5);
MLX5_FIELD(device_mem_cap, log_max_memic_addr_alignment, 0x38, 8);
MLX5_FIELD(device_mem_cap, memic_bar_start_addr, 0x40, 64);
MLX5_FIELD(device_mem_cap, memic_bar_size, 0x80, 32);
MLX5_FIELD(device_mem_cap, max_memic_size, 0xa0, 32);

MLX5_LAYOUT(alloc_memic_in, 0x100);
MLX5_FIELD(alloc_memic_in, log_memic_addr_alignment, 0x78, 8);
MLX5_FIELD(alloc_memic_in, range_start_addr, 0x80, 64);
MLX5_FIELD(alloc_memic_in, range_size, 0xc0, 32);
MLX5_FIELD(alloc_memic_in, memic_size, 0xe0, 32);

MLX5_LAYOUT(alloc_memic_out, 0x80);
MLX5_FIELD(alloc_memic_out, memic_start_addr, 0x40, 64);

MLX5_LAYOUT(dealloc_memic_in, 0x100);
MLX5_FIELD(dealloc_memic_in, memic_start_addr, 0x80, 64);

MLX5_LAYOUT(odp_scheme_cap, 0x200);
MLX5_FIELD(odp_scheme_cap, rc_odp_caps, 0x80, 32);
MLX5_FIELD(odp_scheme_cap, ud_odp_caps, 0xc0, 32);
MLX5_FIELD(odp_scheme_cap, xrc_odp_caps, 0xe0, 32);

MLX5_LAYOUT(odp_per_transport_service_cap, 0x20);
MLX5_FIELD(odp_per_transport_service_cap, send, 0x0, 1);
MLX5_FIELD(odp_per_transport_service_cap, receive, 0x1, 1);
MLX5_FIELD(odp_per_transport_service_cap, write, 0x2, 1);
MLX5_FIELD(odp_per_transport_service_cap, read, 0x3, 1);
MLX5_FIELD(odp_per_transport_service_cap, atomic, 0x4, 1);
MLX5_FIELD(odp_per_transport_service_cap, srq_receive, 0x5, 1);

MLX5_LAYOUT(query_special_contexts_out, 0x100);
MLX5_FIELD(query_special_contexts_out, null_mkey, 0x80, 32);

MLX5_LAYOUT(page_fault_resume_in, 0x80);
MLX5_FIELD(page_fault_resume_in, page_fault_info, 0x40, 64);

MLX5_LAYOUT(trans_page_fault_info, 0x40);
MLX5_FIELD(trans_page_fault_info, error, 0x0, 1);
MLX5_FIELD(trans_page_fault_info, page_fault_type, 0x5, 3);
MLX5_FIELD(trans_page_fault_info, fault_token, 0x28, 24);

enum {
    MLX5_PFAULT_SUBTYPE_RDMA = 1,

    MLX5_PFAULT_REQUESTOR = 0x1,
    MLX5_PFAULT_WRITE = 0x2,
    MLX5_PFAULT_RDMA = 0x4,

    /* Bytes into the data of an EQE of that subtype. */
    MLX5_PFAULT_KEY_OFFSET = 4,
    MLX5_PFAULT_LENGTH_OFFSET = 12,
    MLX5_PFAULT_ADDRESS_OFFSET = 16,
    MLX5_PFAULT_TOKEN_OFFSET = 24, /* with the type in its high byte */
};

#endif
