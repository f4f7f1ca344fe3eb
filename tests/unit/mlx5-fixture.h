/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tests of the mlx5 face share, beside fixture.h. */
#ifndef QHCA_TEST_MLX5_FIXTURE_H
#define QHCA_TEST_MLX5_FIXTURE_H

#include "fixture.h"
#include "mlx5.h"

/* One card, as after power-on. */
Sim *mlx_sim_new(QhcaConfig config);
/* Two cards, whose ends have connected QPs of this type. */
Pair *mlx_pair_new(enum qhca_qp_type type);
/* The same on one card, so that the ends are two processes of one guest. */
Pair *mlx_neighbours_new(void);
/* Gives the end of a kernel's user: in its PD, with a privileged RC QP. */
void mlx_connect_to_kernel(End *kernel, End *peer);

MlxWqe mlx_nop(void);
/* Posts signaled NOPs, which a QP in RTS completes at once. */
void mlx_post_nops(DrvQp *qp, uint64_t first_id, unsigned count);
/* Takes a QP through RESET to RTS, with itself as its peer. */
void mlx_restart_looped(DrvQp *qp);

/* Takes the QPs of both ends through RESET, and joins them again. */
void mlx_reconnect(const Pair *p);

/* On the UMR QP, which it restarts after a failure, as Linux does. */
enum qhca_reason mlx_change_key(const End *end, MlxUmr umr);
/* End a writes PATTERN all over a region of b. */
void mlx_check_reaches(const Pair *p, const DrvMr *mr);

uint64_t card_memory(const SimHost *host);
/* The JSON of a table of qhca_inspect(), which lives as long as the driver. */
const char *inspect_table(SimHost *host, const char *name);
void check_table_has(const char *where, SimHost *host, const char *name,
                     const char *format, ...) G_GNUC_PRINTF(4, 5);
#define EXPECT_IN_TABLE(host, name, ...) \
    check_table_has(G_STRLOC, host, name, __VA_ARGS__)

/* The card refuses once with this reason, while a statement runs and settles.
 */
#define EXPECT_REFUSAL(host, NAME, ...)                              \
    do {                                                             \
        uint64_t counted = SIM_REFUSALS(host, NAME);                 \
        __VA_ARGS__;                                                 \
        sim_settle((host)->sim);                                     \
        g_assert_cmpuint(SIM_REFUSALS(host, NAME), ==, counted + 1); \
    } while (0)

/* End b refuses a WRITE of a to this offset of a region. */
#define EXPECT_WRITE_REFUSED(p, region, at, NAME)                  \
    do {                                                           \
        EXPECT_REFUSAL((p)->b.host, NAME,                          \
                       MLX_POST((p)->a.qp, WRITE, .id = 1,         \
                                .remote = drv_remote(region, at),  \
                                .sge = drv_sge((p)->a.mr, 0, 1))); \
        DRV_EXPECT((p)->a.qp->send_cq, 1, REM_ACCESS_ERR);         \
        mlx_reconnect(p);                                          \
    } while (0)

/* @wanted is a QHCA_QPS_*, or MLX5_QP_STATE_SQER. */
#define EXPECT_MLX_STATE(qp, wanted) \
    g_assert_cmpuint(MLX5_GET(qpc, mlx_qp_query(qp), state), ==, wanted)
#define EXPECT_FIELD(layout, base, field, wanted) \
    g_assert_cmphex(MLX5_GET(layout, base, field), ==, wanted)

#define CQC(cmd) MLX5_AT(create_cq_in, (cmd)->in, cq_context)
#define QPC(cmd) MLX5_AT(create_qp_in, (cmd)->in, qpc)
#define MKC(cmd) MLX5_AT(create_mkey_in, (cmd)->in, memory_key_mkey_entry)

/* The card refuses a command in whose context one field has this value. */
#define EXPECT_REFUSED_WITH(cmd, layout, context, field, value, NAME) \
    do {                                                              \
        uint32_t old_value = MLX5_GET(layout, context, field);        \
        MLX5_SET(layout, context, field, value);                      \
        DRV_REFUSED(mlx_run(cmd), NAME);                              \
        MLX5_SET(layout, context, field, old_value);                  \
    } while (0)

#endif
