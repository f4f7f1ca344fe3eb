/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The windows, indirect keys, device memory and page faults of the scene. */
#include "face/mlx5/mlx5.h"
#include "memory/key.h"
#include "mlx5-scene.h"

#define SLOT_SHIFT 15
#define SLOT_PAGES 8
#define SLOT 5

static void add_windows(DrvQp *qp, const DrvMr *changeable)
{
    Drv *drv = qp->drv;
    DrvMr device = { 0 };
    const DrvMr *regions[] = { changeable, &device };

    DRV_OK(mlx_run(mlx_dm_alloc_cmd(drv, QHCA_MLX5_DM_OFFSET, 128)));
    device.key = mlx_key_make(
        mlx_dm_key_cmd(qp->pd, QHCA_MLX5_DM_OFFSET + 64, 64, DRV_ACCESS_ALL));
    for (unsigned type = 1; type <= 2; type++) {
        struct qhca_sge range = drv_sge(regions[type - 1], 8, 32);

        DRV_OK(
            mlx_umr(qp, mlx_umr_bind(mlx_key_make(mlx_window_cmd(qp->pd, type)),
                                     type, &range, QHCA_ACCESS_REMOTE_WRITE)));
    }
    mlx_make(mlx_window_cmd(qp->pd, 2));
}

static void add_list(MlxScene *scene)
{
    Nic *nic = &scene->nic;
    const struct qhca_sge pieces[] = { nic_sge(nic, scene->peer.payload, 100),
                                       nic_sge(nic, scene->peer.payload, 3) };
    uint32_t key = mlx_key_make(
        mlx_indirect_key_cmd(nic->pd, MLX5_MKC_ACCESS_MODE_KLMS, 4));

    DRV_OK(
        mlx_umr(mlx_umr_qp(nic->drv), mlx_umr_list(nic->drv, key, DRV_IOVA,
                                                   pieces, 2, DRV_ACCESS_ALL)));
}

/* One slot has a region, of which only the first page is there. */
static DrvMr add_directory(DrvPd *pd)
{
    Drv *drv = pd->drv;
    DrvMr child = { drv_buf_new(drv, SLOT_PAGES * DRV_PAGE, 0),
                    mlx_key_make(mlx_free_key_cmd(pd, SLOT_PAGES)),
                    SLOT << SLOT_SHIFT };
    const uint64_t pages[SLOT_PAGES] = { child.buf->pages[0] |
                                         QHCA_PAGE_FLAGS };
    struct qhca_sge slots[8] = { [SLOT] = drv_sge(&child, 0, 0) };
    MlxUmr umr = mlx_umr_register(pd, child.key, child.buf, DRV_ACCESS_ALL);

    umr.iova = child.iova;
    umr.pages = pages;
    umr.on_demand = true;
    DRV_OK(mlx_umr(mlx_umr_qp(drv), umr));
    umr = mlx_umr_list(
        drv,
        mlx_key_make(mlx_indirect_key_cmd(pd, MLX5_MKC_ACCESS_MODE_KSM, 8)), 0,
        slots, 8, DRV_ACCESS_ALL);
    umr.page_shift = SLOT_SHIFT;
    umr.spans_list = true;
    DRV_OK(mlx_umr(mlx_umr_qp(drv), umr));
    return (DrvMr){ .key = umr.key, .iova = child.iova };
}

void mlx_scene_add_memory(MlxScene *scene)
{
    End *end = &scene->peer.card;
    DrvQp *qp = scene_qp_new(end->pd, (DrvQpInit){ 0 }, PEER_QPN + 6);
    DrvMr implicit = add_directory(end->pd);

    add_windows(qp, end->mr);
    add_list(scene);
    mlx_paging_eq_new(end->drv);
    MLX_POST(qp, SEND, .id = 1, .sge = drv_sge(&implicit, DRV_PAGE - 4, 8));
    drv_settle(end->drv);
    g_assert_cmpuint(SIM_COUNTER(end->host, PAGE_FAULTS), ==, 1);
}

static void use_keys_of(QhcaCard *card, QhcaKind kind, QhcaQp *qp)
{
    g_autoptr(GPtrArray) keys = qhca_table_list(card, kind);

    for (unsigned i = 0; i < keys->len; i++) {
        const QhcaMpt *key = keys->pdata[i];
        QhcaAccessor who = { .qp = qp,
                             .pd = key->pd->object.number,
                             .privileged = true,
                             .side = QHCA_RESPONDER,
                             .action = "a test" };
        uint8_t bytes[8] = { 0 };
        QhcaSpan span;

        if (!qhca_key_check(card, &who, qhca_mpt_key(key),
                            key->iova + key->length - sizeof(bytes),
                            sizeof(bytes), QHCA_ACCESS_REMOTE_WRITE, &span)) {
            qhca_span_read(card, &who, &span, bytes, sizeof(bytes));
        }
    }
}

void mlx_scene_use_keys(Peer *scene)
{
    QhcaCard *card = scene->card.host->card;

    if (qhca_is_running(card) && qhca_table_count(card, QHCA_OBJECT_QP)) {
        QhcaQp *qp = qhca_table_first(card, QHCA_OBJECT_QP);

        use_keys_of(card, QHCA_OBJECT_MR, qp);
        use_keys_of(card, QHCA_OBJECT_MW, qp);
    }
}
