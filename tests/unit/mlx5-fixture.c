/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tests of the mlx5 face share, beside fixture.h. */
#include "mlx5-fixture.h"

#include "core/card.h"
#include "fault.h"
#include "inspect/inspect.h"

#define SEED 1

Sim *mlx_sim_new(QhcaConfig config)
{
    config.face = QHCA_FACE_MLX5;
    return sim_new(1, &config, SEED);
}

Pair *mlx_pair_new(enum qhca_qp_type type)
{
    Pair *pair = pair_new_on(2, fixture_mlx5_config());

    pair_connect(pair, type, drv_default_attr());
    return pair;
}

Pair *mlx_neighbours_new(void)
{
    Pair *pair = pair_new_on(1, fixture_mlx5_config());

    pair_reconnect(pair);
    return pair;
}

void mlx_connect_to_kernel(End *kernel, End *peer)
{
    kernel->pd = mlx_kernel_pd(kernel->drv);
    kernel->qp =
        mlx_qp_new(kernel->pd, (DrvQpInit){ .flags = QHCA_QUEUE_PRIVILEGED });
    peer->qp = mlx_qp_new(peer->pd, (DrvQpInit){ 0 });
    drv_connect(kernel->qp, peer->qp, drv_default_attr());
}

MlxWqe mlx_nop(void)
{
    return mlx_wqe(MLX5_OPCODE_NOP, MLX5_WQE_CTRL_CQ_UPDATE, 0);
}

void mlx_post_nops(DrvQp *qp, uint64_t first_id, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        mlx_post_wqe(qp, mlx_nop(), first_id + i);
    }
}

void mlx_restart_looped(DrvQp *qp)
{
    mlx_qp_reset(qp);
    mlx_qp_start(qp,
                 drv_attr_to(drv_default_attr(), qp->drv->station, qp->number));
}

uint64_t card_memory(const SimHost *host)
{
    return host->card->memory_used;
}

const char *inspect_table(SimHost *host, const char *name)
{
    unsigned table = 0;
    char *json;

    while (!g_str_equal(qhca_inspect_name(table), name)) {
        table++;
    }
    json = qhca_inspect(host->card, table, 0);
    g_ptr_array_add(host->drv->owned, json);
    return json;
}

void check_table_has(const char *where, SimHost *host, const char *name,
                     const char *format, ...)
{
    const char *json = inspect_table(host, name);
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    if (!strstr(json, text)) {
        g_error("%s: no %s in %s", where, text, json);
    }
}

enum qhca_reason mlx_change_key(const End *end, MlxUmr umr)
{
    DrvQp *qp = mlx_umr_qp(end->drv);
    enum qhca_reason reason = mlx_umr(qp, umr);

    if (reason) {
        mlx_restart_looped(qp);
    }
    return reason;
}

void mlx_check_reaches(const Pair *p, const DrvMr *mr)
{
    drv_fill(mr->buf, 0, mr->buf->length, 0);
    for (uint64_t at = 0, part; at < mr->buf->length; at += part) {
        part = MIN(mr->buf->length - at, MR_BYTES);
        MLX_POST(p->a.qp, WRITE, .id = 1, .remote = drv_remote(mr, at),
                 .sge = drv_sge(p->a.mr, 0, part));
        DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
        DRV_EXPECT_BYTES(mr->buf, at, part, PATTERN);
    }
}

void mlx_reconnect(const Pair *p)
{
    mlx_qp_reset(p->a.qp);
    mlx_qp_reset(p->b.qp);
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
}
