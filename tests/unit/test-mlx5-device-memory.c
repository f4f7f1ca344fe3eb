/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device memory on the mlx5 face, which lies in BAR 0. */
#include "face/mlx5/objects.h"
#include "memory/dm.h"
#include "mlx5-fixture.h"
#include "scene.h"

#define START QHCA_MLX5_DM_OFFSET
#define BLOCK (START + 2 * DRV_PAGE)
#define LENGTH (DRV_PAGE + 64)
#define WORD UINT64_C(0x1122334455667788)

static uint64_t bar_read(const End *end, uint64_t address)
{
    return qhca_bar_read(end->host->card, 0, address, sizeof(uint64_t));
}

static void bar_write(const End *end, uint64_t address, uint64_t value)
{
    qhca_bar_write(end->host->card, 0, address, value, sizeof(value));
}

static void test_carries_data(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    MlxCmd *alloc = mlx_dm_alloc_cmd(p->b.drv, BLOCK, LENGTH);
    DrvMr mr = { 0 };

    DRV_OK(mlx_run(alloc));
    g_assert_cmphex(MLX5_GET64(alloc_memic_out, alloc->out, memic_start_addr),
                    ==, BLOCK);
    mr.key = mlx_key_make(
        mlx_dm_key_cmd(p->b.pd, BLOCK + DRV_PAGE + 8, 56, DRV_ACCESS_ALL));
    write_u64(p->a.mr->buf, 0, WORD);
    MLX_POST(p->a.qp, WRITE, .id = 1, .remote = drv_remote(&mr, 8),
             .sge = drv_sge(p->a.mr, 0, 8));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    state_check_round_trip(p->b.host);
    g_assert_cmphex(bar_read(&p->b, BLOCK + DRV_PAGE + 16), ==, WORD);
    bar_write(&p->b, BLOCK + DRV_PAGE + 8, ~WORD);
    MLX_POST(p->a.qp, READ, .id = 2, .remote = drv_remote(&mr, 0),
             .sge = drv_sge(p->a.mr, 0, 8));
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    g_assert_cmphex(read_u64(p->a.mr->buf, 0), ==, ~WORD);
    EXPECT_WRITE_REFUSED(p, &mr, 56, KEY_OUT_OF_RANGE);

    DRV_REFUSED(mlx_run(mlx_dm_free_cmd(p->b.drv, BLOCK)), CMD_OBJECT_BUSY);
    DRV_OK(MLX_ON(p->b.drv, DESTROY_MKEY, mr.key >> 8));
    DRV_OK(mlx_run(mlx_dm_free_cmd(p->b.drv, BLOCK)));
    EXPECT_REFUSAL(p->b.host, DM_BAD_ACCESS, bar_read(&p->b, BLOCK));
    DRV_OK(mlx_run(alloc));
    g_assert_cmphex(bar_read(&p->b, BLOCK + DRV_PAGE + 16), ==, 0);
}

static void test_blocks_share_no_page(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    Drv *drv = p->a.drv;
    MlxCmd *cmd = mlx_dm_alloc_cmd(drv, START, 64);

    DRV_OK(mlx_run(mlx_dm_alloc_cmd(drv, BLOCK, LENGTH)));
    DRV_REFUSED(mlx_run(mlx_dm_alloc_cmd(drv, BLOCK, 64)), CMD_BAD_PARAMETER);
    DRV_REFUSED(mlx_run(mlx_dm_alloc_cmd(drv, BLOCK + DRV_PAGE, 64)),
                CMD_BAD_PARAMETER);
    DRV_REFUSED(mlx_run(mlx_dm_alloc_cmd(drv, BLOCK - DRV_PAGE, LENGTH)),
                CMD_BAD_PARAMETER);
    DRV_REFUSED(mlx_run(mlx_dm_alloc_cmd(drv, START + 64, 64)),
                CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, alloc_memic_in, cmd->in, range_size, 64,
                        CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, alloc_memic_in, cmd->in, memic_size, LENGTH,
                        CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, alloc_memic_in, cmd->in, memic_size, 0,
                        CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, alloc_memic_in, cmd->in, log_memic_addr_alignment,
                        7, CMD_BAD_PARAMETER);
    DRV_OK(mlx_run(mlx_dm_alloc_cmd(drv, START, 2 * DRV_PAGE)));
}

static void test_key_stays_in_its_block(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();

    DRV_OK(mlx_run(mlx_dm_alloc_cmd(p->a.drv, BLOCK, LENGTH)));
    DRV_REFUSED(mlx_run(mlx_dm_key_cmd(p->a.pd, BLOCK + 1, LENGTH, 0)),
                CMD_BAD_PARAMETER);
    DRV_REFUSED(mlx_run(mlx_dm_key_cmd(p->a.pd, BLOCK - 1, 1, 0)),
                CMD_NO_SUCH_OBJECT);
    DRV_REFUSED(
        mlx_run(mlx_dm_key_cmd(p->a.pd, BLOCK + (UINT64_C(1) << 32), 1, 0)),
        CMD_NO_SUCH_OBJECT);
    DRV_REFUSED(mlx_run(mlx_dm_free_cmd(p->a.drv, 0)), CMD_NO_SUCH_OBJECT);
}

/* Linux lets one start where its block ends, and so where another's starts. */
static void test_empty_region_pins_nothing(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr empty = { 0 };

    DRV_OK(mlx_run(mlx_dm_alloc_cmd(p->b.drv, BLOCK, LENGTH)));
    empty.key = mlx_key_make(mlx_dm_key_cmd(p->b.pd, BLOCK, 0, DRV_ACCESS_ALL));
    DRV_OK(mlx_run(mlx_dm_free_cmd(p->b.drv, BLOCK)));
    state_check_round_trip(p->b.host);
    EXPECT_WRITE_REFUSED(p, &empty, 0, KEY_OUT_OF_RANGE);
}

static void check_size(uint32_t kib, uint32_t bytes)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Pair) p = NULL;
    Drv *drv;

    config.dm_kib = kib;
    p = pair_new_on(1, config);
    drv = p->a.drv;
    EXPECT_FIELD(device_mem_cap, mlx_caps(drv, MLX5_CAP_DEV_MEM),
                 memic_bar_size, bytes);
    DRV_REFUSED(mlx_run(mlx_dm_alloc_cmd(drv, START, bytes + 64)),
                CMD_OBJECT_LIMIT);
    DRV_REFUSED(mlx_run(mlx_dm_alloc_cmd(drv, START - DRV_PAGE, 64)),
                CMD_OBJECT_LIMIT);
    DRV_OK(mlx_run(mlx_dm_alloc_cmd(drv, START, bytes)));
    bar_write(&p->a, START + bytes - 8, WORD);
    g_assert_cmphex(bar_read(&p->a, START + bytes - 8), ==, WORD);
}

static void test_properties(void)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Pair) p = NULL;

    check_size(64, 64 << 10);
    check_size(4096, QHCA_MLX5_MAX_DM_BYTES);
    config.features &= ~(uint64_t)QHCA_FEATURE_DEVICE_MEMORY;
    p = pair_new_on(1, config);
    EXPECT_FIELD(cmd_hca_cap, mlx_caps(p->a.drv, MLX5_CAP_GENERAL),
                 device_memory, 0);
    DRV_REFUSED(mlx_run(mlx_dm_alloc_cmd(p->a.drv, START, 64)),
                FEATURE_DISABLED);
}

static void test_saved_block(void)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Pair) p = NULL;
    QhcaDm *block;

    config.dm_kib = 4096;
    p = pair_new_on(1, config);
    DRV_OK(mlx_run(mlx_dm_alloc_cmd(p->a.drv, START, 64)));
    block = qhca_dm_at(p->a.host->card, 0);
    STATE_REFUSED(p->a.host, block->object.number, QHCA_MLX5_MAX_DM_BYTES,
                  "beyond this face's");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-device-memory/carries-data", test_carries_data);
    g_test_add_func("/mlx5-device-memory/blocks-share-no-page",
                    test_blocks_share_no_page);
    g_test_add_func("/mlx5-device-memory/key-stays-in-its-block",
                    test_key_stays_in_its_block);
    g_test_add_func("/mlx5-device-memory/properties", test_properties);
    g_test_add_func("/mlx5-device-memory/saved-block", test_saved_block);
    g_test_add_func("/mlx5-device-memory/empty-region-pins-nothing",
                    test_empty_region_pins_nothing);
    return g_test_run();
}
