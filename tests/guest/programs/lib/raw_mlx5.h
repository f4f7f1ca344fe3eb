/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's own send ring on the mlx5 face, reached past the provider. */
#ifndef PROGRAMS_RAW_MLX5_H
#define PROGRAMS_RAW_MLX5_H

#include <infiniband/mlx5dv.h>

#include "pair.h"
#include "uar.h"

#define MLX_SEND_DOORBELL 0x800
#define MLX_SEGMENT_BYTES 16

/* A pair whose requester's send ring is written by hand, and only so. */
struct mlx_raw {
    struct pair pair;
    struct uar uar;
    struct mlx5dv_qp queue;
    uint16_t next; /* in blocks of MLX5_SEND_WQE_BB */
};

struct mlx_wqe {
    struct mlx5_wqe_ctrl_seg ctrl;
    union {
        struct {
            struct mlx5_wqe_raddr_seg remote;
            struct mlx5_wqe_data_seg data;
        };
        struct {
            struct mlx5_wqe_umr_ctrl_seg umr;
            uint8_t context[sizeof(struct mlx5_wqe_mkey_context_seg)];
            union {
                struct mlx5_wqe_umr_klm_seg entries[4];
                __be64 pages[8];
                struct mlx5_wqe_data_seg pointer; /* to either */
            };
        };
    };
};

/* What a UMR sets, as far as the mask says. */
struct mlx_change {
    uint32_t key;
    uint64_t mask;
    bool free;
    uint32_t pd;
    uint64_t addr;
    uint64_t length;
};

/* mlx5dv.h lacks these, since a process has no use for them. */
#define MLX_MASK_PAGE_SIZE (1 << 1)
#define MLX_MASK_PD (1 << 7)

uint32_t mlx_pd_number(struct ibv_pd *pd);
struct mlx_raw mlx_raw_new(const struct nic *nic);
void mlx_raw_reconnect(struct mlx_raw *raw);

/* These make signalled WQEs for the ring's next place. */
struct mlx_wqe mlx_write(const struct mlx_raw *raw, struct ibv_sge from,
                         struct target to);
/* With every right, and a list of this many bytes for the caller to fill. */
struct mlx_wqe mlx_umr(const struct mlx_raw *raw, struct mlx_change change,
                       size_t list_bytes);
/* Makes a UMR read its list from memory. */
void mlx_umr_point_at(struct mlx_wqe *wqe, struct ibv_sge list);

/* Sets the doorbell record, and rings. */
void mlx_raw_ring(const struct mlx_raw *raw, uint16_t producer);
/* Posts the blocks that the WQE claims, but no more than it has. */
void mlx_raw_post(struct mlx_raw *raw, const struct mlx_wqe *wqe);

#endif
