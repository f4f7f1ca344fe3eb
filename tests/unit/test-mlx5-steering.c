/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The flow tables of the mlx5 face. */
#include "mlx5-nic.h"

#define MAX_GROUPS 1024
#define MAX_ENTRIES (1 << 17)
#define TABLE_SIZE (1 << 16)
#define MISC_AT MLX5_fte_match_param_misc_parameters_AT

#define MATCH(match, field, value) \
    MLX5_SET(fte_match_set_lyr_2_4, match, field, value)

static uint32_t root_new(Nic *nic, unsigned level, uint32_t on_miss)
{
    uint32_t table = mlx_make(nic_table_cmd(nic, level, on_miss));

    DRV_OK(mlx_run(nic_flow_cmd(nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, table)));
    return table;
}

static MlxCmd *to_rq(Nic *nic, uint32_t table, uint32_t group, uint32_t index)
{
    return nic_entry_cmd(nic, table, group, index, TO_TIR, nic->rq.tir);
}

static MlxCmd *delete_cmd(Nic *nic, uint32_t table, uint32_t index)
{
    MlxCmd *cmd = nic_flow_cmd(nic, MLX5_CMD_OP_DELETE_FLOW_TABLE_ENTRY, table);

    MLX5_SET(delete_fte_in, cmd->in, flow_index, index);
    return cmd;
}

static MlxCmd *miss_cmd(Nic *nic, uint32_t table, uint32_t on_miss)
{
    MlxCmd *cmd = nic_table_cmd(nic, 0, on_miss);

    MLX5_SET(nop_in, cmd->in, opcode, MLX5_CMD_OP_MODIFY_FLOW_TABLE);
    MLX5_SET(destroy_flow_table_in, cmd->in, table_id, table);
    MLX5_SET(modify_flow_table_in, cmd->in, modify_field_select,
             MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID);
    return cmd;
}

static void expect_filtered(Nic *nic, NicFrame frame)
{
    uint64_t before = SIM_REFUSALS(nic->host, ETH_FILTERED);

    nic_inject(nic, &frame);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, ETH_FILTERED), ==, before + 1);
}

/* Gives the flow tag. */
static uint32_t expect_passed(Nic *nic, NicFrame frame)
{
    return MLX5_GET(cqe64, nic_receive(nic, &nic->rq, &frame), sop_drop_qpn);
}

/* A table that matches one field, which the byte at @at of the frame is in. */
static void check_field(Nic *nic, NicPacket packet, unsigned field_at,
                        unsigned bits, uint32_t value, size_t at, uint8_t flip)
{
    uint32_t table = root_new(nic, 0, 0);
    MlxCmd *cmd = nic_group_cmd(nic, table, 0, 0);
    NicFrame frame = nic_frame(packet);

    MLX5_SET(create_flow_group_in, cmd->in, match_criteria_enable,
             1 << field_at / MISC_AT);
    qhca_mlx5_set(NIC_MASK(cmd), field_at, bits, UINT32_MAX);
    cmd = to_rq(nic, table, mlx_make(cmd), 0);
    qhca_mlx5_set(NIC_VALUE(cmd), field_at, bits, value);
    DRV_OK(mlx_run(cmd));
    expect_passed(nic, frame);
    frame.bytes[at] ^= flip;
    expect_filtered(nic, frame);
}

#define AT(field) MLX5_fte_match_set_lyr_2_4_##field##_AT
#define FIELD(field) AT(field), MLX5_fte_match_set_lyr_2_4_##field##_BITS

static void test_fields(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicPacket udp = { .source_port = 1000, .dest_port = 2000 };
    NicPacket tcp6 = {
        .ipv6 = true, .tcp = true, .source_port = 1000, .dest_port = 2000
    };
    NicPacket tagged = { .tag_type = 0x8100, .tci = 0xb021 };
    NicPacket service = { .tag_type = 0x88a8, .tci = 0x21 };

    check_field(nic, udp, AT(dmac_47_16) + 32, 16, 1, 5, 0x80);
    check_field(nic, udp, AT(smac_47_16) + 32, 16, 2, 11, 0x80);
    check_field(nic, tagged, FIELD(ethertype), 0x0800, 17, 6);
    check_field(nic, tagged, FIELD(first_prio), 5, 14, 0x20);
    check_field(nic, tagged, FIELD(first_cfi), 1, 14, 0x10);
    check_field(nic, tagged, FIELD(first_vid), 0x21, 14, 0x08);
    check_field(nic, tagged, FIELD(cvlan_tag), 1, 12, 1);
    check_field(nic, service, FIELD(svlan_tag), 1, 12, 1);
    check_field(nic, udp, FIELD(ip_version), 4, 13, 6);
    check_field(nic, udp, FIELD(ip_protocol), 17, 23, 1);
    check_field(nic, udp, FIELD(ip_dscp), 0, 15, 0x04);
    check_field(nic, udp, FIELD(ip_ecn), 0, 15, 0x02);
    check_field(nic, udp, FIELD(frag), 0, 21, 1);
    check_field(nic, udp, FIELD(ttl_hoplimit), 64, 22, 1);
    check_field(nic, udp, AT(src_ipv4_src_ipv6) + 96, 32, 0x0a000002, 26, 1);
    check_field(nic, udp, AT(dst_ipv4_dst_ipv6) + 96, 32, 0x0a000001, 30, 1);
    check_field(nic, udp, FIELD(udp_sport), 1000, 34, 1);
    check_field(nic, udp, FIELD(udp_dport), 2000, 36, 1);
    check_field(nic, tcp6, FIELD(ip_version), 6, 13, 1);
    check_field(nic, tcp6, FIELD(ip_dscp), 0, 15, 0x40);
    check_field(nic, tcp6, FIELD(ip_ecn), 0, 15, 0x10);
    check_field(nic, tcp6, FIELD(ttl_hoplimit), 64, 21, 1);
    check_field(nic, tcp6, AT(src_ipv4_src_ipv6), 32, 0xfd000000, 22, 1);
    check_field(nic, tcp6, FIELD(tcp_sport), 1000, 54, 1);
    check_field(nic, tcp6, FIELD(tcp_dport), 2000, 56, 1);
    check_field(nic, tcp6, AT(tcp_flags) + 1, 8, 0, 67, 2);
    check_field(nic, tcp6,
                MISC_AT + MLX5_fte_match_set_misc_outer_ipv6_flow_label_AT, 20,
                0, 17, 1);

    /* The last of these has a service tag, which is not "no tag". */
    check_field(nic, udp, FIELD(cvlan_tag), 0, 12, 0x08 ^ 0x81);
    expect_filtered(nic, nic_frame(service));
}

static void add_port(Nic *nic, uint32_t table, uint32_t group, uint32_t index,
                     uint16_t port)
{
    MlxCmd *cmd = to_rq(nic, table, group, index);

    MATCH(NIC_VALUE(cmd), udp_dport, port);
    MLX5_SET(flow_context, NIC_FLOW(cmd), flow_tag, index);
    DRV_OK(mlx_run(cmd));
}

static void test_lowest_index_wins(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ .dest_port = 7 });
    uint32_t table = root_new(nic, 0, 0);
    uint32_t rest = mlx_make(nic_group_cmd(nic, table, 100, 100));
    MlxCmd *cmd = nic_group_cmd(nic, table, 10, 19);
    uint32_t ports;

    MATCH(NIC_MASK(cmd), udp_dport, UINT16_MAX);
    ports = mlx_make(cmd);
    add_port(nic, table, rest, 100, 99);
    add_port(nic, table, ports, 15, 7);
    add_port(nic, table, ports, 12, 7);
    add_port(nic, table, ports, 10, 8);
    g_assert_cmpuint(expect_passed(nic, frame), ==, 12);
    DRV_OK(mlx_run(delete_cmd(nic, table, 12)));
    g_assert_cmpuint(expect_passed(nic, frame), ==, 15);
    DRV_OK(mlx_run(delete_cmd(nic, table, 15)));
    g_assert_cmpuint(expect_passed(nic, frame), ==, 100);
}

static void test_chain(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ 0 });
    uint32_t middle = mlx_make(nic_table_cmd(nic, 1, nic->table));
    uint32_t root = root_new(nic, 0, 0);
    MlxCmd *entry =
        nic_entry_cmd(nic, root, mlx_make(nic_group_cmd(nic, root, 0, 0)), 0,
                      TO_TABLE, middle);

    expect_filtered(nic, frame);
    DRV_OK(mlx_run(miss_cmd(nic, root, middle)));
    g_assert_cmpuint(expect_passed(nic, frame), ==, 0);
    MLX5_SET(flow_context, NIC_FLOW(entry), flow_tag, 77);
    DRV_OK(mlx_run(entry));
    g_assert_cmpuint(expect_passed(nic, frame), ==, 77);

    /* A drop is no miss. */
    MLX5_SET(nop_in, entry->in, op_mod, 1);
    MLX5_SET(flow_context, NIC_FLOW(entry), action,
             MLX5_FLOW_CONTEXT_ACTION_DROP);
    DRV_OK(mlx_run(entry));
    expect_filtered(nic, frame);
}

static void test_no_circles(void)
{
    g_autoptr(Nic) nic = nic_new();
    uint32_t second = mlx_make(nic_table_cmd(nic, 5, 0));
    uint32_t first = mlx_make(nic_table_cmd(nic, 4, second));
    uint32_t group = mlx_make(nic_group_cmd(nic, second, 0, 0));

    NIC_REFUSED(nic, miss_cmd(nic, second, second), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, miss_cmd(nic, second, first), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_table_cmd(nic, 5, second), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_entry_cmd(nic, second, group, 0, TO_TABLE, first),
                CMD_BAD_PARAMETER);
}

static void test_not_evaluated(void)
{
    g_autoptr(Nic) nic = nic_new();
    uint32_t group = mlx_make(nic_group_cmd(nic, nic->table, 1, 1));
    MlxCmd *cmd = nic_group_cmd(nic, nic->table, 2, 2);

    NIC_MASK(cmd)[18] = 0x01; /* TCP's ninth flag */
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
    cmd = nic_group_cmd(nic, nic->table, 2, 2);
    MLX5_SET(create_flow_group_in, cmd->in, match_criteria_enable, 0x5);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);

    cmd = to_rq(nic, nic->table, group, 1);
    MLX5_SET(flow_context, NIC_FLOW(cmd), action,
             MLX5_FLOW_CONTEXT_ACTION_FWD_DEST | 0x80);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
    cmd = to_rq(nic, nic->table, group, 1);
    MLX5_SET(flow_context, NIC_FLOW(cmd), destination_list_size, 33);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
    NIC_REFUSED(nic, nic_entry_cmd(nic, nic->table, group, 1, 0, 0),
                FEATURE_DISABLED);

    cmd = nic_table_cmd(nic, 0, 0);
    MLX5_SET(destroy_flow_table_in, cmd->in, table_type, 4); /* The e-switch */
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
}

static void test_bad_indexes(void)
{
    g_autoptr(Nic) nic = nic_new();
    uint32_t table = nic->table;
    uint32_t group = mlx_make(nic_group_cmd(nic, table, 10, 19));
    MlxCmd *cmd = nic_table_cmd(nic, 0, 0);

    MLX5_SET(flow_table_context,
             MLX5_AT(create_flow_table_in, cmd->in, flow_table_context),
             log_size, 17);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_group_cmd(nic, table, 19, 20), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_group_cmd(nic, table, 5, 25), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_group_cmd(nic, table, 31, 30), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_group_cmd(nic, table, 30, TABLE_SIZE),
                CMD_BAD_PARAMETER);

    NIC_REFUSED(nic, to_rq(nic, table, group, 9), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, to_rq(nic, table, group, 20), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, to_rq(nic, table, group + 1, 11), CMD_NO_SUCH_OBJECT);
    NIC_REFUSED(nic, delete_cmd(nic, table, 10), CMD_NO_SUCH_OBJECT);
    NIC_REFUSED(nic, delete_cmd(nic, table, 50), CMD_NO_SUCH_OBJECT);
    cmd = to_rq(nic, table, group, 10);
    DRV_OK(mlx_run(cmd));
    NIC_REFUSED(nic, cmd, CMD_OBJECT_BUSY);
}

static void test_parts_are_held(void)
{
    g_autoptr(Nic) nic = nic_new();
    uint64_t before = nic_memory_used(nic);
    uint32_t last = mlx_make(nic_table_cmd(nic, 1, 0));
    uint32_t root = root_new(nic, 0, last);
    uint32_t group = mlx_make(nic_group_cmd(nic, root, 0, 0));
    MlxCmd *end_last = nic_flow_cmd(nic, MLX5_CMD_OP_DESTROY_FLOW_TABLE, last);
    MlxCmd *end_root = nic_flow_cmd(nic, MLX5_CMD_OP_DESTROY_FLOW_TABLE, root);
    MlxCmd *end_group = nic_flow_cmd(nic, MLX5_CMD_OP_DESTROY_FLOW_GROUP, root);

    MLX5_SET(destroy_flow_group_in, end_group->in, group_id, group);
    DRV_REFUSED(MLX_ON(nic->drv, DESTROY_TIR, nic->rq.tir), CMD_OBJECT_BUSY);
    NIC_REFUSED(nic, end_last, CMD_OBJECT_BUSY);
    DRV_OK(mlx_run(miss_cmd(nic, root, 0)));
    DRV_OK(mlx_run(nic_entry_cmd(nic, root, group, 0, TO_TABLE, last)));
    NIC_REFUSED(nic, end_last, CMD_OBJECT_BUSY);
    NIC_REFUSED(nic, end_group, CMD_OBJECT_BUSY);
    NIC_REFUSED(nic, end_root, CMD_OBJECT_BUSY);

    DRV_OK(mlx_run(delete_cmd(nic, root, 0)));
    DRV_OK(mlx_run(end_last));
    DRV_OK(mlx_run(end_group));
    DRV_OK(mlx_run(end_root));
    expect_filtered(nic, nic_frame((NicPacket){ 0 }));
    g_assert_cmpuint(nic_memory_used(nic), ==, before);
}

static void test_group_limit(void)
{
    g_autoptr(Nic) nic = nic_new();
    uint32_t table = mlx_make(nic_table_cmd(nic, 0, 0));

    for (uint32_t i = 1; i < MAX_GROUPS; i++) {
        mlx_make(nic_group_cmd(nic, table, i, i));
    }
    NIC_REFUSED(nic, nic_group_cmd(nic, table, 0, 0), CMD_OBJECT_LIMIT);
}

/* Adds entries for ever new ports until one is refused, and gives the count. */
static uint32_t fill_tables(Nic *nic, enum qhca_reason wanted)
{
    enum qhca_reason reason = QHCA_OK;
    MlxCmd *entry = NULL;
    uint32_t count = 0;

    for (; !reason && count <= MAX_ENTRIES; count += !reason) {
        if (count % TABLE_SIZE == 0) {
            uint32_t table = root_new(nic, 0, 0);
            MlxCmd *cmd = nic_group_cmd(nic, table, 0, TABLE_SIZE - 1);

            MATCH(NIC_MASK(cmd), udp_sport, UINT16_MAX);
            entry = to_rq(nic, table, mlx_make(cmd), 0);
        }
        MLX5_SET(set_fte_in, entry->in, flow_index, count % TABLE_SIZE);
        MLX5_SET(flow_context, NIC_FLOW(entry), flow_tag, count % TABLE_SIZE);
        MATCH(NIC_VALUE(entry), udp_sport, count);
        reason = mlx_run(entry);
    }
    drv_check_reason(G_STRLOC, reason, wanted);
    return count;
}

static void test_entry_limit(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ .source_port = 54321 });

    g_assert_cmpuint(fill_tables(nic, QHCA_REASON_CMD_OBJECT_LIMIT), ==,
                     MAX_ENTRIES - 1);
    g_assert_cmpuint(expect_passed(nic, frame), ==, 54321);
}

static void test_entries_are_charged(void)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Nic) nic = NULL;

    config.memory_mib = 1;
    nic = nic_new_with(config);
    fill_tables(nic, QHCA_REASON_CARD_MEMORY_LIMIT);
    qhca_reset(nic->host->card);
    sim_settle(nic->sim);
    g_assert_cmpuint(nic_memory_used(nic), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-steering/fields", test_fields);
    g_test_add_func("/mlx5-steering/lowest-index-wins", test_lowest_index_wins);
    g_test_add_func("/mlx5-steering/chain", test_chain);
    g_test_add_func("/mlx5-steering/no-circles", test_no_circles);
    g_test_add_func("/mlx5-steering/not-evaluated", test_not_evaluated);
    g_test_add_func("/mlx5-steering/bad-indexes", test_bad_indexes);
    g_test_add_func("/mlx5-steering/parts-are-held", test_parts_are_held);
    g_test_add_func("/mlx5-steering/group-limit", test_group_limit);
    g_test_add_func("/mlx5-steering/entry-limit", test_entry_limit);
    g_test_add_func("/mlx5-steering/entries-are-charged",
                    test_entries_are_charged);
    return g_test_run();
}
