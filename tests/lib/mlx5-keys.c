/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The keys of an mlx5 card, and UMR, which changes them. */
#include "mlx5.h"

#define PAGES_PER_OCTOWORD 2
#define LIST_ALIGNMENT 8 /* pages */
#define KEYS_ALIGNMENT 4
#define PAGE_PRESENT 0x3

#define MASK_RANGE \
    (MLX5_MKEY_MASK_START_ADDR | MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_PAGE_SIZE)
#define MASK_REGISTRATION \
    (MASK_RANGE | MLX_MASK_RIGHTS | MLX5_MKEY_MASK_KEY | MLX5_MKEY_MASK_FREE)

static void set_rights(uint8_t *mkc, uint32_t access)
{
    MLX5_SET(mkc, mkc, lw, !!(access & QHCA_ACCESS_LOCAL_WRITE));
    MLX5_SET(mkc, mkc, rw, !!(access & QHCA_ACCESS_REMOTE_WRITE));
    MLX5_SET(mkc, mkc, rr, !!(access & QHCA_ACCESS_REMOTE_READ));
    MLX5_SET(mkc, mkc, a, !!(access & QHCA_ACCESS_REMOTE_ATOMIC));
}

static uint8_t *mkc_of(const MlxCmd *cmd)
{
    return MLX5_AT(create_mkey_in, cmd->in, memory_key_mkey_entry);
}

static MlxCmd *key_cmd(DrvPd *pd, unsigned mode, const DrvBuf *buf,
                       uint32_t access)
{
    MlxCmd *cmd = mlx_cmd_with_pages(pd->drv, MLX5_CMD_OP_CREATE_MKEY,
                                     MLX5_BYTES(create_mkey_in), buf);

    MLX5_SET(mkc, mkc_of(cmd), pd, pd->number);
    MLX5_SET(mkc, mkc_of(cmd), access_mode_1_0, mode);
    MLX5_SET(mkc, mkc_of(cmd), access_mode_4_2, mode >> 2);
    MLX5_SET(mkc, mkc_of(cmd), mkey_7_0, ++pd->drv->mlx->next_tag);
    set_rights(mkc_of(cmd), access);
    return cmd;
}

MlxCmd *mlx_physical_key_cmd(DrvPd *pd, uint32_t access)
{
    MlxCmd *cmd = key_cmd(pd, MLX5_MKC_ACCESS_MODE_PA, NULL, access);

    MLX5_SET(mkc, mkc_of(cmd), length64, 1);
    return cmd;
}

MlxCmd *mlx_indirect_key_cmd(DrvPd *pd, unsigned mode, uint32_t entries)
{
    MlxCmd *cmd = key_cmd(pd, mode, NULL, 0);

    MLX5_SET(mkc, mkc_of(cmd), free, 1);
    MLX5_SET(mkc, mkc_of(cmd), umr_en, 1);
    MLX5_SET(mkc, mkc_of(cmd), translations_octword_size, entries);
    return cmd;
}

MlxCmd *mlx_free_key_cmd(DrvPd *pd, uint32_t max_pages)
{
    return mlx_indirect_key_cmd(pd, MLX5_MKC_ACCESS_MODE_MTT,
                                (max_pages + 1) / PAGES_PER_OCTOWORD);
}

MlxCmd *mlx_window_cmd(DrvPd *pd, unsigned type)
{
    MlxCmd *cmd =
        mlx_indirect_key_cmd(pd, MLX5_MKC_ACCESS_MODE_KLMS, KEYS_ALIGNMENT);

    MLX5_SET(mkc, mkc_of(cmd), en_rinval, type == 2);
    return cmd;
}

MlxCmd *mlx_dm_key_cmd(DrvPd *pd, uint64_t address, uint64_t length,
                       uint32_t access)
{
    MlxCmd *cmd = key_cmd(pd, MLX5_MKC_ACCESS_MODE_MEMIC, NULL, access);

    MLX5_SET64(mkc, mkc_of(cmd), start_addr, address);
    MLX5_SET64(mkc, mkc_of(cmd), len, length);
    return cmd;
}

MlxCmd *mlx_filled_key_cmd(DrvPd *pd, const DrvBuf *buf, uint32_t access)
{
    MlxCmd *cmd = key_cmd(pd, MLX5_MKC_ACCESS_MODE_MTT, buf, access);

    MLX5_SET64(mkc, mkc_of(cmd), start_addr, DRV_IOVA + buf->offset);
    MLX5_SET64(mkc, mkc_of(cmd), len, buf->length);
    MLX5_SET(mkc, mkc_of(cmd), log_page_size, buf->page_shift);
    return cmd;
}

uint32_t mlx_key_make(MlxCmd *cmd)
{
    return mlx_make(cmd) << 8 | MLX5_GET(mkc, mkc_of(cmd), mkey_7_0);
}

DrvPd *mlx_kernel_pd(Drv *drv)
{
    Mlx *mlx = drv->mlx;

    if (!mlx->kernel_pd) {
        mlx->kernel_pd = mlx_pd_new(drv, mlx->uar);
        mlx->physical_key = mlx_key_make(
            mlx_physical_key_cmd(mlx->kernel_pd, QHCA_ACCESS_LOCAL_WRITE));
    }
    return mlx->kernel_pd;
}

DrvQp *mlx_umr_qp(Drv *drv)
{
    Mlx *mlx = drv->mlx;

    if (!mlx->umr_qp) {
        mlx->umr_qp =
            mlx_qp_new(mlx_kernel_pd(drv),
                       (DrvQpInit){ MLX_QP_UMR, QHCA_QUEUE_PRIVILEGED });
        mlx_qp_start(mlx->umr_qp, drv_default_attr());
    }
    return mlx->umr_qp;
}

static MlxUmr registration(uint32_t key, const DrvBuf *buf, uint32_t access)
{
    mlx_kernel_pd(buf->drv);
    return (MlxUmr){
        .key = key,
        .flags = MLX5_UMR_CHECK_NOT_FREE,
        .mask = MASK_REGISTRATION,
        .access = access,
        .iova = DRV_IOVA + buf->offset,
        .length = buf->length,
        .page_shift = buf->page_shift,
        .pages = buf->pages,
        .count = buf->count,
        .list_key = buf->drv->mlx->physical_key,
    };
}

MlxUmr mlx_umr_register(DrvPd *pd, uint32_t key, const DrvBuf *buf,
                        uint32_t access)
{
    MlxUmr umr = registration(key, buf, access);

    umr.mask |= MLX5_MKEY_MASK_PD;
    umr.pd = pd->number;
    return umr;
}

MlxUmr mlx_umr_revoke(Drv *drv, uint32_t key)
{
    MlxUmr umr = mlx_umr_invalidate(key);

    umr.mask |= MLX5_MKEY_MASK_PD;
    umr.pd = mlx_kernel_pd(drv)->number;
    return umr;
}

MlxUmr mlx_umr_fast_register(uint32_t key, const DrvBuf *buf, uint32_t access)
{
    MlxUmr umr = registration(key, buf, access);

    umr.flags |= buf->count <= LIST_ALIGNMENT ? MLX5_UMR_INLINE : 0;
    umr.mask |= MLX5_MKEY_MASK_EN_RINVAL | MLX5_MKEY_MASK_SMALL_FENCE;
    umr.peer_may_invalidate = true;
    return umr;
}

MlxUmr mlx_umr_invalidate(uint32_t key)
{
    return (MlxUmr){ key, MLX5_UMR_INLINE, MLX5_MKEY_MASK_FREE, .free = true };
}

MlxUmr mlx_umr_update(Drv *drv, uint32_t key, uint32_t first, uint32_t count)
{
    mlx_kernel_pd(drv);
    return (MlxUmr){ key,
                     MLX5_UMR_CHECK_FREE,
                     .first_page = first,
                     .count = count,
                     .list_key = drv->mlx->physical_key,
                     .on_demand = true };
}

MlxUmr mlx_umr_list(Drv *drv, uint32_t key, uint64_t iova,
                    const struct qhca_sge *keys, uint32_t count,
                    uint32_t access)
{
    MlxUmr umr = mlx_umr_update(drv, key, 0, count);

    umr.flags = MLX5_UMR_CHECK_NOT_FREE |
                (count <= KEYS_ALIGNMENT ? MLX5_UMR_INLINE : 0);
    umr.mask = MASK_REGISTRATION | MLX5_MKEY_MASK_EN_RINVAL;
    umr.peer_may_invalidate = true;
    umr.access = access;
    umr.iova = iova;
    umr.keys = keys;
    for (uint32_t i = 0; i < count; i++) {
        umr.length += keys[i].length;
    }
    return umr;
}

MlxUmr mlx_umr_bind(uint32_t key, unsigned type, const struct qhca_sge *range,
                    uint32_t access)
{
    MlxUmr umr = {
        .key = key,
        .flags = MLX5_UMR_INLINE | MLX5_UMR_TRANSLATION_OFFSET_EN,
        .mask = MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_KEY |
                (type == 2 ? MLX5_MKEY_MASK_QPN : 0),
        .free = !range,
    };

    if (range) {
        umr.flags |= type == 2 ? MLX5_UMR_CHECK_NOT_FREE : 0;
        umr.mask |= (MLX_MASK_RIGHTS & ~MLX5_MKEY_MASK_LR) |
                    MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_START_ADDR;
        umr.access = access;
        umr.iova = access & QHCA_ACCESS_ZERO_BASED ? 0 : range->addr;
        umr.length = range->length;
        umr.keys = range;
        umr.count = 1;
    }
    return umr;
}

static void encode_item(const MlxUmr *umr, uint32_t i, uint8_t *item)
{
    if (umr->keys) {
        MLX5_SET(klm, item, bcount, umr->keys[i].length);
        MLX5_SET(klm, item, key, umr->keys[i].lkey);
        MLX5_SET64(klm, item, va, umr->keys[i].addr);
    } else {
        qhca_put_be64(item,
                      umr->pages[i] | (umr->on_demand ? 0 : PAGE_PRESENT));
    }
}

static void add_list(Drv *drv, const MlxUmr *umr, uint8_t *control, MlxWqe *wqe)
{
    size_t size = umr->keys ? MLX5_BYTES(klm) : sizeof(uint64_t);
    uint32_t offset = umr->first_page * size / MLX5_SEND_WQE_DS;
    uint32_t length = (umr->count * size + MLX5_SEND_WQE_BB - 1) /
                      MLX5_SEND_WQE_BB * MLX5_SEND_WQE_BB;
    uint8_t *list = g_malloc0(length);

    for (uint32_t i = 0; i < umr->count; i++) {
        encode_item(umr, i, list + i * size);
    }
    MLX5_SET(wqe_umr_ctrl_seg, control, xlt_octowords,
             length / MLX5_SEND_WQE_DS);
    MLX5_SET(wqe_umr_ctrl_seg, control, xlt_offset, offset);
    MLX5_SET(wqe_umr_ctrl_seg, control, xlt_offset_47_16, offset >> 16);
    if (umr->flags & MLX5_UMR_INLINE) {
        memcpy(mlx_wqe_add(wqe, length), list, length);
    } else {
        mlx_wqe_add_sge(wqe, (struct qhca_sge){ drv_mem_dup(drv, list, length),
                                                length, umr->list_key });
    }
    g_free(list);
}

MlxWqe mlx_encode_umr(Drv *drv, const MlxUmr *umr)
{
    MlxWqe wqe = mlx_wqe(MLX5_OPCODE_UMR, MLX5_WQE_CTRL_CQ_UPDATE, umr->key);
    uint8_t *control = mlx_wqe_add(&wqe, MLX5_BYTES(wqe_umr_ctrl_seg));
    uint8_t *mkc = mlx_wqe_add(&wqe, MLX5_BYTES(mkc));

    MLX5_SET(wqe_umr_ctrl_seg, control, flags,
             umr->flags |
                 (umr->first_page ? MLX5_UMR_TRANSLATION_OFFSET_EN : 0));
    MLX5_SET64(wqe_umr_ctrl_seg, control, mkey_mask, umr->mask);
    MLX5_SET(mkc, mkc, free, umr->free);
    MLX5_SET(mkc, mkc, en_rinval, umr->peer_may_invalidate);
    MLX5_SET(mkc, mkc, mkey_7_0, umr->key);
    MLX5_SET(mkc, mkc, pd, umr->pd);
    MLX5_SET64(mkc, mkc, start_addr, umr->iova);
    MLX5_SET64(mkc, mkc, len, umr->length);
    MLX5_SET(mkc, mkc, length64, umr->spans_list);
    MLX5_SET(mkc, mkc, log_page_size, umr->page_shift);
    set_rights(mkc, umr->access);
    if (umr->count) {
        add_list(drv, umr, control, &wqe);
    }
    return wqe;
}

void mlx_post_umr(DrvQp *qp, MlxUmr umr)
{
    mlx_post_wqe(qp, mlx_encode_umr(qp->drv, &umr), MLX_UMR_ID);
}

enum qhca_reason mlx_umr(DrvQp *qp, MlxUmr umr)
{
    struct qhca_cqe cqe;

    mlx_post_umr(qp, umr);
    g_assert_true(drv_wait(qp->send_cq, &cqe));
    g_assert_cmphex(cqe.wr_id, ==, MLX_UMR_ID);
    return cqe.reason;
}

DrvMr *mlx_mr_register(DrvPd *pd, DrvBuf *buf, uint32_t access)
{
    DrvMr *mr = drv_own(pd->drv, sizeof(*mr));
    DrvQp *qp = mlx_umr_qp(pd->drv);

    *mr = (DrvMr){ buf, mlx_key_make(mlx_free_key_cmd(qp->pd, buf->count)),
                   DRV_IOVA + buf->offset };
    DRV_OK(mlx_umr(qp, mlx_umr_register(pd, mr->key, buf, access)));
    return mr;
}
