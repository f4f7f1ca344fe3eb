/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue of the mlx5 face, its chains of blocks, and its events. */
#include "mlx5-fixture.h"

#define SLOTS 32
#define LONG_BYTES 2000 /* four blocks */

/* Its commands are polled. */
static Sim *polled_new(void)
{
    Sim *sim = mlx_sim_new(fixture_config());

    mlx_start_function(sim->host->drv);
    return sim;
}

/* ALLOC_XRCD takes any lengths, and the card's memory shows whether it ran. */
static MlxCmd *stage_long(Drv *drv)
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_ALLOC_XRCD, LONG_BYTES, LONG_BYTES);

    mlx_cmd_stage(cmd, 0);
    return cmd;
}

static uint8_t *slot_of(SimHost *host, const MlxCmd *cmd)
{
    return sim_ram(host, cmd->slot, MLX5_BYTES(cmd_layout));
}

static uint8_t *block_of(SimHost *host, uint64_t chain, uint64_t index)
{
    return sim_ram(host, chain + index * MLX_BLOCK_SPACING,
                   MLX5_BYTES(cmd_prot_block));
}

static enum qhca_reason run_staged(SimHost *host, MlxCmd *cmd)
{
    uint64_t before = card_memory(host);
    enum qhca_reason reason;

    mlx_cmd_ring(host->drv, 1);
    reason = mlx_cmd_collect(cmd);
    g_assert_cmpint(card_memory(host) == before, ==, reason != QHCA_OK);
    return reason;
}

static void test_unknown_commands(void)
{
    g_autoptr(Sim) sim = polled_new();
    Drv *drv = sim->host->drv;

    DRV_REFUSED(MLX_ON(drv, CREATE_DCT, 0), CMD_UNKNOWN_OPCODE);
    g_assert_cmphex(drv->mlx->status, ==, MLX5_CMD_STAT_BAD_OP_ERR);
    EXPECT_IN_TABLE(sim->host, "refusals", "does not carry out CREATE_DCT");
    DRV_REFUSED(mlx_run(mlx_cmd(drv, 0, 0, 0)), CMD_UNKNOWN_OPCODE);
    DRV_REFUSED(mlx_run(mlx_cmd(drv, 0xffff, 0, 0)), CMD_UNKNOWN_OPCODE);
}

static void test_bad_lengths(void)
{
    static const uint32_t lengths[] = { 0, 7, 2 << 20, UINT32_MAX };
    g_autoptr(Sim) sim = polled_new();
    SimHost *host = sim->host;

    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        MlxCmd *cmd = stage_long(host->drv);

        MLX5_SET(cmd_layout, slot_of(host, cmd), inlen, lengths[i]);
        DRV_REFUSED(run_staged(host, cmd), CMD_BAD_LENGTH);
        cmd = stage_long(host->drv);
        MLX5_SET(cmd_layout, slot_of(host, cmd), outlen, lengths[i]);
        DRV_REFUSED(run_staged(host, cmd), CMD_BAD_LENGTH);
    }
    g_assert_cmphex(host->drv->mlx->status, ==, MLX5_CMD_STAT_BAD_INP_LEN_ERR);
    DRV_OK(run_staged(host, stage_long(host->drv)));
}

/* The card allocates as much as a command claims, so even a sound chain ends.
 */
static void test_longest_input(void)
{
    g_autoptr(Sim) sim = polled_new();
    Drv *drv = sim->host->drv;
    const uint8_t *caps = mlx_caps(drv, MLX5_CAP_GENERAL);
    /* The page list of the largest CQ, with entries of 128 bytes. */
    size_t list = (size_t)(128 << MLX5_GET(cmd_hca_cap, caps, log_max_cq_sz)) /
                  DRV_PAGE * sizeof(uint64_t);

    DRV_OK(mlx_run(
        mlx_cmd(drv, MLX5_CMD_OP_NOP, MLX5_BYTES(create_cq_in) + list, 0)));
    DRV_REFUSED(mlx_run(mlx_cmd(drv, MLX5_CMD_OP_NOP, 2 * list, 0)),
                CMD_BAD_LENGTH);
    DRV_REFUSED(mlx_run(mlx_cmd(drv, MLX5_CMD_OP_NOP, 0, list)),
                CMD_BAD_LENGTH);
}

static void test_bad_chains(void)
{
    g_autoptr(Sim) sim = polled_new();
    SimHost *host = sim->host;

    for (unsigned output = 0; output < 2; output++) {
        MlxCmd *cmd = stage_long(host->drv);
        const uint64_t *chain = output ? &cmd->out_blocks : &cmd->in_blocks;

        MLX5_SET64(cmd_prot_block, block_of(host, *chain, 2), next, *chain);
        DRV_REFUSED(run_staged(host, cmd), CMD_BAD_LENGTH);
        mlx_cmd_stage(cmd, 0);
        MLX5_SET64(cmd_prot_block, block_of(host, *chain, 2), next, SIM_NO_RAM);
        DRV_REFUSED(run_staged(host, cmd), DMA_FAILED);
        g_assert_cmphex(host->drv->mlx->status, ==, MLX5_CMD_STAT_INT_ERR);
        mlx_cmd_stage(cmd, 0);
        MLX5_SET64(cmd_prot_block, block_of(host, *chain, 2), next,
                   UINT64_MAX - 8);
        DRV_REFUSED(run_staged(host, cmd), DMA_FAILED);
        /* The last link is never followed. */
        mlx_cmd_stage(cmd, 0);
        MLX5_SET64(cmd_prot_block, block_of(host, *chain, 3), next, *chain);
        DRV_OK(run_staged(host, cmd));
    }
}

/* What lies beyond the input's length reads as zero, in slot and block. */
static void test_short_input(void)
{
    g_autoptr(Sim) sim = polled_new();
    SimHost *host = sim->host;
    MlxCmd *cmd = mlx_cmd(host->drv, MLX5_CMD_OP_SET_HCA_CAP, LONG_BYTES, 0);
    uint8_t *caps = MLX5_AT(set_hca_cap_in, cmd->in, capability);
    const uint32_t lengths[] = {
        MLX5_AT(cmd_hca_cap, caps, log_uar_page_sz) - cmd->in,
        MLX5_OFFSET(set_hca_cap_in, other_function),
    };

    MLX5_SET(cmd_hca_cap, caps, log_uar_page_sz, 4);
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        MLX5_SET(set_hca_cap_in, cmd->in, other_function, i);
        DRV_REFUSED(mlx_run(cmd), FEATURE_DISABLED);
        mlx_cmd_stage(cmd, 0);
        MLX5_SET(cmd_layout, slot_of(host, cmd), inlen, lengths[i]);
        mlx_cmd_ring(host->drv, 1);
        DRV_OK(mlx_cmd_collect(cmd));
    }
}

static void test_output_of_any_length(void)
{
    static const size_t lengths[] = { 16, 17, 528, 529, 4112, 10000 };
    g_autoptr(Sim) sim = polled_new();
    Drv *drv = sim->host->drv;
    uint8_t wanted[10000] = { 0 };

    memcpy(MLX5_AT(query_hca_cap_out, wanted, capability),
           mlx_caps(drv, MLX5_CAP_GENERAL), MLX5_BYTES(cmd_hca_cap));
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_QUERY_HCA_CAP, 0, lengths[i]);

        memset(cmd->out, 0xff, lengths[i]);
        DRV_OK(mlx_run(cmd));
        g_assert_cmpmem(cmd->out, lengths[i], wanted, lengths[i]);
    }
}

static void test_queue_without_ram(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Drv *drv = sim->host->drv;

    mlx_reg_write(drv, MLX5_OFFSET(init_seg, cmdq_addr_l_sz), SIM_NO_RAM);
    EXPECT_REFUSAL(sim->host, DMA_FAILED, mlx_cmd_ring(drv, UINT32_MAX));
    EXPECT_IN_TABLE(sim->host, "card", "\"state\":\"fatal\"");
    check_idle(sim);
    mlx_start_function(drv);
}

/* The slots that the events so far report, of which none may come twice. */
static uint32_t take_reported(MlxEq *eq)
{
    uint8_t eqe[MLX_ENTRY_BYTES];
    uint32_t all = 0;

    while (mlx_poll_event(eq, eqe)) {
        uint32_t slots = MLX5_GET(eqe_cmd, MLX5_AT(eqe, eqe, data), vector);

        EXPECT_FIELD(eqe, eqe, type, MLX5_EVENT_TYPE_CMD);
        g_assert_true(slots && !(slots & all));
        all |= slots;
    }
    return all;
}

/* The EQ is too small to give each an event, and one slice to run them all. */
static void test_all_slots_at_once(void)
{
    g_autoptr(Sim) sim = polled_new();
    Drv *drv = sim->host->drv;
    MlxCmd *cmds[SLOTS];
    MlxEq *eq;

    drv->log_eq_entries = 1;
    eq = mlx_eq_new(drv, 1U << MLX5_EVENT_TYPE_CMD, MLX_CONTROL_VECTOR);
    for (unsigned i = 0; i < SLOTS; i++) {
        cmds[i] = mlx_cmd(drv, MLX5_CMD_OP_ALLOC_XRCD, 256 << 10, 0);
        mlx_cmd_stage(cmds[i], i);
    }
    mlx_cmd_ring(drv, UINT32_MAX);
    g_assert_true(sim->host->scheduled);
    for (unsigned i = 0; i < SLOTS; i++) {
        DRV_OK(mlx_cmd_collect(cmds[i]));
    }
    EXPECT_IN_TABLE(sim->host, "xrcd", "\"total\":%u}", SLOTS);
    g_assert_cmphex(take_reported(eq), ==, UINT32_MAX);
    g_assert_cmpuint(sim->host->interrupts[MLX_CONTROL_VECTOR], >, 0);
}

/* Linux would crash on one. */
static void test_no_spare_event(void)
{
    g_autoptr(Sim) sim = polled_new();
    SimHost *host = sim->host;
    Drv *drv = host->drv;
    MlxEq *eq = mlx_eq_new(drv, 1U << MLX5_EVENT_TYPE_CMD, MLX_CONTROL_VECTOR);
    MlxCmd *nop = mlx_cmd(drv, MLX5_CMD_OP_NOP, 0, 0);

    g_assert_cmphex(take_reported(eq), ==, 0);
    mlx_cmd_stage(nop, 3);
    mlx_cmd_ring(drv, 1 << 3);
    g_assert_cmphex(take_reported(eq), ==, 1 << 3);
    /* A slot that the card has given back, and one of another type. */
    EXPECT_REFUSAL(host, DOORBELL_NOTHING_NEW, mlx_cmd_ring(drv, 1 << 3));
    mlx_cmd_stage(nop, 3);
    MLX5_SET(cmd_layout, slot_of(host, nop), type, 0);
    EXPECT_REFUSAL(host, DOORBELL_NOTHING_NEW, mlx_cmd_ring(drv, 1 << 3));
    g_assert_cmphex(take_reported(eq), ==, 0);

    DRV_OK(MLX_ON(drv, DESTROY_EQ, eq->number));
    DRV_OK(MLX_ON(drv, NOP, 0));
    g_assert_cmphex(take_reported(eq), ==, 0);
    eq = mlx_eq_new(drv, 1U << MLX5_EVENT_TYPE_CMD, MLX_CONTROL_VECTOR);
    g_assert_cmphex(take_reported(eq), ==, 0);
}

/* A full EQ owes an event when it is destroyed, which its successor lacks. */
static void test_owed_event_goes_with_its_eq(void)
{
    g_autoptr(Sim) sim = polled_new();
    Drv *drv = sim->host->drv;
    MlxEq *eq;

    drv->log_eq_entries = 0;
    eq = mlx_eq_new(drv, 1U << MLX5_EVENT_TYPE_CMD, MLX_CONTROL_VECTOR);
    DRV_OK(MLX_ON(drv, NOP, 0));
    DRV_OK(MLX_ON(drv, NOP, 0));
    DRV_OK(MLX_ON(drv, DESTROY_EQ, eq->number));
    eq = mlx_eq_new(drv, 1U << MLX5_EVENT_TYPE_CMD, MLX_CONTROL_VECTOR);
    mlx_cmd_stage(mlx_cmd(drv, MLX5_CMD_OP_NOP, 0, 0), 1);
    mlx_cmd_ring(drv, 1 << 1);
    g_assert_cmphex(take_reported(eq), ==, 1 << 1);
}

static void test_faults(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Drv *drv = sim->host->drv;

    sim_start(sim);
    add_fault(sim->host, "fail-command,command=alloc-xrcd,nth=2");
    add_fault(sim->host, "hang-command,command=nop,nth=1");
    DRV_OK(MLX_ON(drv, ALLOC_XRCD, 0));
    DRV_REFUSED(MLX_ON(drv, ALLOC_XRCD, 0), INJECTED_FAULT);
    EXPECT_IN_TABLE(sim->host, "xrcd", "\"total\":1}");
    DRV_REFUSED(MLX_ON(drv, NOP, 0), CARD_FATAL);
    DRV_REFUSED(MLX_ON(drv, ALLOC_XRCD, 0), CARD_FATAL);
    MLX_EXPECT_NO_EVENT(drv->mlx->commands);
    check_idle(sim);
    sim_start(sim);
    DRV_OK(MLX_ON(drv, NOP, 0));
}

static void test_waits_while_paused(void)
{
    g_autoptr(Sim) sim = polled_new();
    MlxCmd *cmd = stage_long(sim->host->drv);

    qhca_set_paused(sim->host->card, true);
    DRV_REFUSED(run_staged(sim->host, cmd), CARD_FATAL);
    qhca_set_paused(sim->host->card, false);
    DRV_OK(mlx_cmd_collect(cmd));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-commands/unknown-commands", test_unknown_commands);
    g_test_add_func("/mlx5-commands/bad-lengths", test_bad_lengths);
    g_test_add_func("/mlx5-commands/longest-input", test_longest_input);
    g_test_add_func("/mlx5-commands/bad-chains", test_bad_chains);
    g_test_add_func("/mlx5-commands/short-input", test_short_input);
    g_test_add_func("/mlx5-commands/output-of-any-length",
                    test_output_of_any_length);
    g_test_add_func("/mlx5-commands/queue-without-ram", test_queue_without_ram);
    g_test_add_func("/mlx5-commands/all-slots-at-once", test_all_slots_at_once);
    g_test_add_func("/mlx5-commands/no-spare-event", test_no_spare_event);
    g_test_add_func("/mlx5-commands/owed-event-goes-with-its-eq",
                    test_owed_event_goes_with_its_eq);
    g_test_add_func("/mlx5-commands/faults", test_faults);
    g_test_add_func("/mlx5-commands/waits-while-paused",
                    test_waits_while_paused);
    return g_test_run();
}
