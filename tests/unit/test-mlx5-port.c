/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The vport, the registers and the port's counters of the mlx5 face. */
#include "mlx5-nic.h"

#define READ MLX5_ACCESS_REGISTER_IN_OP_MOD_READ
#define WRITE MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE
#define REGISTER(cmd) MLX5_AT(access_register_in, (cmd)->in, register_data)
#define VPORT(cmd) \
    MLX5_AT(modify_nic_vport_context_in, (cmd)->in, nic_vport_context)
#define SELECT(cmd, field)                                                  \
    MLX5_SET(modify_nic_vport_field_select,                                 \
             MLX5_AT(modify_nic_vport_context_in, (cmd)->in, field_select), \
             field, 1)

static MlxCmd *register_cmd(Nic *nic, uint16_t id, unsigned op_mod)
{
    size_t length = MLX5_BYTES(access_register_in) + MLX5_BYTES(ppcnt_reg);
    MlxCmd *cmd =
        mlx_cmd_for(nic->drv, MLX5_CMD_OP_ACCESS_REG, id, length, length);

    MLX5_SET(nop_in, cmd->in, op_mod, op_mod);
    return cmd;
}

static const uint8_t *answer(MlxCmd *cmd)
{
    DRV_OK(mlx_run(cmd));
    return MLX5_AT(access_register_out, cmd->out, register_data);
}

static void set_status(Nic *nic, unsigned status)
{
    MlxCmd *cmd = register_cmd(nic, MLX5_REG_PAOS, WRITE);

    MLX5_SET(paos_reg, REGISTER(cmd), ase, 1);
    MLX5_SET(paos_reg, REGISTER(cmd), admin_status, status);
    g_assert_cmpuint(MLX5_GET(paos_reg, answer(cmd), admin_status), ==, status);
}

static bool is_up(Nic *nic)
{
    MlxCmd *cmd = mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_VPORT_STATE, 0, 0);

    DRV_OK(mlx_run(cmd));
    return MLX5_GET(query_vport_state_out, cmd->out, state);
}

static void test_link(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ 0 });

    set_status(nic, MLX5_PORT_DOWN);
    MLX_EXPECT_EVENT(nic->drv, PORT_CHANGE, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    g_assert_false(is_up(nic));
    nic_inject(nic, &frame);
    NIC_DONE(&nic->sq, nic_post(nic, &nic->sq, nic_send_wqe(nic, &frame)));
    g_assert_cmpuint(SIM_REFUSALS(nic->host, PORT_DISABLED), ==, 2);

    set_status(nic, MLX5_PORT_UP);
    MLX_EXPECT_EVENT(nic->drv, PORT_CHANGE, MLX5_PORT_CHANGE_SUBTYPE_ACTIVE);
    g_assert_true(is_up(nic));
    qhca_set_link(nic->host->card, false);
    MLX_EXPECT_EVENT(nic->drv, PORT_CHANGE, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    g_assert_false(is_up(nic));
}

static void test_mtu(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *cmd = register_cmd(nic, MLX5_REG_PMTU, WRITE);
    NicFrame frame = nic_frame((NicPacket){ .length = 9216 - 28 });

    MLX5_SET(pmtu_reg, REGISTER(cmd), admin_mtu, 9216 + 23);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
    MLX5_SET(pmtu_reg, REGISTER(cmd), admin_mtu, 68 + 21);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
    nic_inject(nic, &frame);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, FRAME_TOO_LONG), ==, 1);

    MLX5_SET(pmtu_reg, REGISTER(cmd), admin_mtu, 9216 + 22);
    g_assert_cmpuint(MLX5_GET(pmtu_reg, answer(cmd), oper_mtu), ==, 9216 + 22);
    nic_receive(nic, &nic->rq, &frame);
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &frame));
    nic_expect_sent(nic, &frame);
}

static void test_bad_registers(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *cmd = register_cmd(nic, MLX5_REG_PPCNT, READ);

    NIC_REFUSED(nic, register_cmd(nic, 0x9999, READ), FEATURE_DISABLED);
    NIC_REFUSED(nic, register_cmd(nic, MLX5_REG_PPCNT, WRITE),
                FEATURE_DISABLED);
    NIC_REFUSED(nic, register_cmd(nic, MLX5_REG_PTYS, WRITE), FEATURE_DISABLED);
    MLX5_SET(ppcnt_reg, REGISTER(cmd), grp, MLX5_PER_PRIORITY_COUNTERS_GROUP);
    MLX5_SET(ppcnt_reg, REGISTER(cmd), prio_tc, 8);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);

    cmd = register_cmd(nic, MLX5_REG_PFCC, WRITE);
    MLX5_SET(pfcc_reg, REGISTER(cmd), pprx, 1);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
    MLX5_SET(paos_reg, REGISTER(cmd), local_port, 2);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
}

static void test_cable(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *cmd = register_cmd(nic, MLX5_REG_MCIA, READ);

    MLX5_SET(mcia_reg, REGISTER(cmd), i2c_device_address, 0x50);
    MLX5_SET(mcia_reg, REGISTER(cmd), size, 129);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
    MLX5_SET(mcia_reg, REGISTER(cmd), device_address, 148);
    MLX5_SET(mcia_reg, REGISTER(cmd), size, 109);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
    MLX5_SET(mcia_reg, REGISTER(cmd), size, 108);
    g_assert_cmpmem(MLX5_AT(mcia_reg, answer(cmd), dwords), 5, "qhca ", 5);
}

static void test_firmware(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *cmd = register_cmd(nic, MLX5_REG_MCQI, READ);
    uint32_t revision = mlx_reg_read(nic->drv, MLX5_OFFSET(init_seg, fw_rev));

    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
    MLX5_SET(mcqi_reg, REGISTER(cmd), info_type, 1);
    g_assert_cmphex(
        MLX5_GET(mcqi_version, MLX5_AT(mcqi_reg, answer(cmd), data), version),
        ==, revision << 24 | (revision & 0xff0000));
}

static void test_lists(void)
{
    g_autoptr(Nic) nic = nic_new();
    size_t fixed = MLX5_BYTES(query_nic_vport_context_out);
    MlxCmd *query =
        mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, 0, fixed + 16);
    MlxCmd *cmd = nic_list_cmd(nic, MLX5_NVPRT_LIST_TYPE_UC, 2048);
    uint64_t before = nic_memory_used(nic);

    DRV_OK(mlx_run(cmd));
    g_assert_cmpuint(nic_memory_used(nic), >, before);
    DRV_OK(mlx_run(query));
    g_assert_cmphex(qhca_get_be64(query->out + fixed + 8), ==, 0x020000000101);

    MLX5_SET(nic_vport_context, VPORT(cmd), allowed_list_size, 2049);
    NIC_REFUSED(nic, cmd, CMD_BAD_LENGTH);
    NIC_REFUSED(nic, nic_list_cmd(nic, 3, 1), CMD_BAD_PARAMETER);
    MLX5_SET(query_nic_vport_context_in, query->in, allowed_list_type, 3);
    NIC_REFUSED(nic, query, CMD_BAD_PARAMETER);

    cmd = nic_list_cmd(nic, MLX5_NVPRT_LIST_TYPE_UC, 0);
    SELECT(cmd, mtu);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
    MLX5_SET(query_nic_vport_context_in, cmd->in, other_vport, 1);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
    DRV_OK(mlx_run(nic_list_cmd(nic, MLX5_NVPRT_LIST_TYPE_UC, 0)));
    g_assert_cmpuint(nic_memory_used(nic), ==, before);
}

/* The card knows its own broadcasts, when a link hands them back, by that. */
static void test_first_address_is_own(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ 0 });

    qhca_put_bytes(frame.bytes, "\xff\xff\xff\xff\xff\xff\2\0\0\0\1\0", 12);
    nic_receive(nic, &nic->rq, &frame);
    DRV_OK(mlx_run(nic_list_cmd(nic, MLX5_NVPRT_LIST_TYPE_UC, 2)));
    nic_inject(nic, &frame);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, OWN_ECHO), ==, 1);
}

static const uint8_t *port_counters(Nic *nic, unsigned group, unsigned priority)
{
    MlxCmd *cmd = register_cmd(nic, MLX5_REG_PPCNT, READ);

    MLX5_SET(ppcnt_reg, REGISTER(cmd), grp, group);
    MLX5_SET(ppcnt_reg, REGISTER(cmd), prio_tc, priority);
    return MLX5_AT(ppcnt_reg, answer(cmd), counter_set);
}

static void test_counters(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *vport = mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_VPORT_COUNTER, 0,
                            MLX5_BYTES(query_vport_counter_out));
    NicFrame small = nic_frame((NicPacket){ 0 });
    NicFrame tagged = nic_frame(
        (NicPacket){ .tag_type = 0x8100, .tci = 5 << 13, .length = 954 });
    const uint8_t *set;

    memset(small.bytes, 0xff, 6);
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &small));
    nic_receive(nic, &nic->rq, &tagged);
    nic_inject(nic, &tagged);

    DRV_OK(mlx_run(vport));
#define EXPECT_VPORT(field, frames, bytes)                                   \
    set = MLX5_AT(query_vport_counter_out, vport->out, field);               \
    g_assert_cmpuint(MLX5_GET64(traffic_counter, set, packets), ==, frames); \
    g_assert_cmpuint(MLX5_GET64(traffic_counter, set, octets), ==, bytes)
    EXPECT_VPORT(transmitted_eth_broadcast, 1, 42);
    EXPECT_VPORT(transmitted_eth_multicast, 0, 0);
    EXPECT_VPORT(received_eth_unicast, 1, 1000);
    EXPECT_VPORT(received_errors, 1, 1000);

    set = port_counters(nic, MLX5_IEEE_802_3_COUNTERS_GROUP, 0);
    g_assert_cmpuint(MLX5_GET64(eth_802_3_cntrs_grp_data_layout, set,
                                a_octets_transmitted_ok_high),
                     ==, 64);
    set = port_counters(nic, MLX5_PER_PRIORITY_COUNTERS_GROUP, 5);
    g_assert_cmpuint(
        MLX5_GET64(eth_per_prio_grp_data_layout, set, rx_octets_high), ==,
        2 * 1004);
}

/* The last size of each class, and the first of the next. */
static void test_size_classes(void)
{
    static const uint16_t ends[] = {
        64, 127, 255, 511, 1023, 1518, 2047, 4095
    };
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ 0 });
    const uint8_t *sizes;

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(ends); i++) {
        frame.length = ends[i / 2] + i % 2 - 4;
        nic_inject(nic, &frame);
    }
    sizes = MLX5_AT(eth_2819_cntrs_grp_data_layout,
                    port_counters(nic, MLX5_RFC_2819_COUNTERS_GROUP, 0),
                    ether_stats_pkts64octets_high);
    for (size_t i = 0; i <= G_N_ELEMENTS(ends); i++) {
        g_assert_cmpuint(qhca_get_be64(sizes + 8 * i), ==,
                         i % G_N_ELEMENTS(ends) ? 2 : 1);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-port/link", test_link);
    g_test_add_func("/mlx5-port/mtu", test_mtu);
    g_test_add_func("/mlx5-port/bad-registers", test_bad_registers);
    g_test_add_func("/mlx5-port/cable", test_cable);
    g_test_add_func("/mlx5-port/firmware", test_firmware);
    g_test_add_func("/mlx5-port/lists", test_lists);
    g_test_add_func("/mlx5-port/first-address-is-own",
                    test_first_address_is_own);
    g_test_add_func("/mlx5-port/counters", test_counters);
    g_test_add_func("/mlx5-port/size-classes", test_size_classes);
    return g_test_run();
}
