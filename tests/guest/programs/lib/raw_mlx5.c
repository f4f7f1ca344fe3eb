/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "raw_mlx5.h"

#define SEGMENTS_MASK 0x3f
#define LOG_PAGE_BYTES 12
#define NO_QP 0xffffff00

uint32_t mlx_pd_number(struct ibv_pd *pd)
{
    struct mlx5dv_pd numbers = {};

    MUST(mlx5dv_init_obj(&(struct mlx5dv_obj){ .pd = { pd, &numbers } },
                         MLX5DV_OBJ_PD));
    return numbers.pdn;
}

struct mlx_raw mlx_raw_new(const struct nic *nic)
{
    struct mlx_raw raw = {
        .pair = pair_on(nic, (struct qp_shape){}, &default_path),
        .uar = uar_of(nic),
    };
    struct mlx5dv_obj object = { .qp = { raw.pair.requester.qp, &raw.queue } };

    MUST(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP));
    CHECK(raw.queue.bf.reg == raw.uar.page + MLX_SEND_DOORBELL);
    return raw;
}

void mlx_raw_reconnect(struct mlx_raw *raw)
{
    pair_reconnect(&raw->pair, &default_path);
    raw->next = 0;
}

static struct mlx_wqe start_wqe(const struct mlx_raw *raw, uint8_t opcode,
                                size_t length, uint32_t key)
{
    struct mlx_wqe wqe;

    memset(&wqe, 0, sizeof(wqe));
    mlx5dv_set_ctrl_seg(&wqe.ctrl, raw->next, opcode, 0,
                        raw->pair.requester.qp->qp_num, MLX5_WQE_CTRL_CQ_UPDATE,
                        length / MLX_SEGMENT_BYTES, 0, htobe32(key));
    return wqe;
}

struct mlx_wqe mlx_write(const struct mlx_raw *raw, struct ibv_sge from,
                         struct target to)
{
    struct mlx_wqe wqe =
        start_wqe(raw, MLX5_OPCODE_RDMA_WRITE,
                  offsetof(struct mlx_wqe, data) + sizeof(wqe.data), 0);

    wqe.remote.raddr = htobe64(to.addr);
    wqe.remote.rkey = htobe32(to.rkey);
    mlx5dv_set_data_seg(&wqe.data, from.length, from.lkey, from.addr);
    return wqe;
}

struct mlx_wqe mlx_umr(const struct mlx_raw *raw, struct mlx_change change,
                       size_t list_bytes)
{
    struct mlx_wqe wqe =
        start_wqe(raw, MLX5_OPCODE_UMR,
                  offsetof(struct mlx_wqe, entries) + list_bytes, change.key);
    const struct mlx5_wqe_mkey_context_seg context = {
        .free = change.free ? MLX5_WQE_MKEY_CONTEXT_FREE : 0,
        .access_flags = MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC |
                        MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE |
                        MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ |
                        MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_LOCAL_WRITE,
        .qpn_mkey = htobe32(NO_QP | (change.key & UINT8_MAX)),
        .flags_pd = htobe32(change.pd),
        .start_addr = htobe64(change.addr),
        .len = htobe64(change.length),
        .log_page_size = LOG_PAGE_BYTES,
    };

    wqe.umr.flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE;
    wqe.umr.klm_octowords = htobe16(list_bytes / MLX_SEGMENT_BYTES);
    wqe.umr.mkey_mask = htobe64(change.mask);
    memcpy(wqe.context, &context, sizeof(context));
    return wqe;
}

void mlx_umr_point_at(struct mlx_wqe *wqe, struct ibv_sge list)
{
    wqe->umr.flags &= ~MLX5_WQE_UMR_CTRL_FLAG_INLINE;
    wqe->umr.klm_octowords = htobe16(list.length / MLX_SEGMENT_BYTES);
    mlx5dv_set_data_seg(&wqe->pointer, list.length, list.lkey, list.addr);
}

void mlx_raw_ring(const struct mlx_raw *raw, uint16_t producer)
{
    uint64_t number = raw->pair.requester.qp->qp_num;

    __atomic_store_n(&raw->queue.dbrec[MLX5_SND_DBR], htobe32(producer),
                     __ATOMIC_RELEASE);
    uar_store(&raw->uar, (struct doorbell){ MLX_SEND_DOORBELL, sizeof(number) },
              htobe64(number << 8));
}

void mlx_raw_post(struct mlx_raw *raw, const struct mlx_wqe *wqe)
{
    size_t length =
        (size_t)(be32toh(wqe->ctrl.qpn_ds) & SEGMENTS_MASK) * MLX_SEGMENT_BYTES;
    size_t done = 0;

    do {
        size_t block = raw->next++ % raw->queue.sq.wqe_cnt;

        memcpy((uint8_t *)raw->queue.sq.buf + block * MLX5_SEND_WQE_BB,
               (const uint8_t *)wqe + done, MLX5_SEND_WQE_BB);
        done += MLX5_SEND_WQE_BB;
    } while (done < MIN(length, sizeof(*wqe)));
    mlx_raw_ring(raw, raw->next);
}
