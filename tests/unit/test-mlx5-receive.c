/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet RQs of the mlx5 face, and the hashes that choose among them. */
#include "mlx5-nic.h"

#define ALL_OK (MLX5_CQE_L2_OK | MLX5_CQE_L3_OK | MLX5_CQE_L4_OK)
#define ADDRESSES (MLX5_HASH_FIELD_SEL_SRC_IP | MLX5_HASH_FIELD_SEL_DST_IP)
#define PORTS (MLX5_HASH_FIELD_SEL_L4_SPORT | MLX5_HASH_FIELD_SEL_L4_DPORT)
#define NUM_RQS 4

static const NicPacket plain = { .length = 101 };

static unsigned verdict(Nic *nic, const NicFrame *frame)
{
    return MLX5_GET(cqe64, nic_receive(nic, &nic->rq, frame), hds_ip_ext);
}

static void test_checksums(void)
{
    g_autoptr(Nic) nic = nic_new();

    for (unsigned kind = 0; kind < 4; kind++) {
        NicFrame frame = nic_frame(
            (NicPacket){ .ipv6 = kind & 1, .tcp = kind & 2, .length = 4001 });

        g_assert_cmphex(verdict(nic, &frame), ==, ALL_OK);
        frame.bytes[frame.payload]++;
        g_assert_cmphex(verdict(nic, &frame), ==, ALL_OK & ~MLX5_CQE_L4_OK);
        if (!(kind & 1)) {
            frame.bytes[frame.ip + 8]++;
            g_assert_cmphex(verdict(nic, &frame), ==, MLX5_CQE_L2_OK);
        }
    }
}

static void test_truncated_frames(void)
{
    g_autoptr(Nic) nic = nic_new();

    for (unsigned kind = 0; kind < 4; kind++) {
        NicFrame frame = nic_frame((NicPacket){
            .ipv6 = kind & 1, .tcp = true, .tag_type = kind & 2 ? 0x8100 : 0 });

        while (--frame.length >= 14) {
            g_assert_cmphex(verdict(nic, &frame), ==, MLX5_CQE_L2_OK);
        }
    }
}

static uint32_t stripped_tag(Nic *nic, uint16_t type)
{
    NicFrame frame = nic_frame((NicPacket){ .tag_type = type, .tci = 0xa021 });

    return MLX5_GET(cqe64, nic_receive(nic, &nic->rq, &frame), vlan_info);
}

static void test_vlan(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *keep = NIC_MOVE(nic, RQ, nic->rq.number, RDY, RDY);

    g_assert_cmphex(stripped_tag(nic, 0x8100), ==, 0xa021);
    g_assert_cmphex(stripped_tag(nic, 0x88a8), ==, 0);
    MLX5_SET64(modify_rq_in, keep->in, modify_bitmask,
               MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD);
    MLX5_SET(rqc, NIC_CONTEXT(keep), vsd, 1);
    DRV_OK(mlx_run(keep));
    g_assert_cmphex(stripped_tag(nic, 0x8100), ==, 0);
}

static void test_too_few_buffers(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *query = mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_Q_COUNTER,
                            MLX5_BYTES(query_q_counter_in),
                            MLX5_BYTES(query_q_counter_out));
    NicFrame frame = nic_frame(plain);
    const uint8_t zeroes[100] = { 0 };
    struct qhca_sge sges[] = { nic_sge(nic, zeroes, 100),
                               nic_sge(nic, zeroes, frame.length - 101) };

    nic_inject(nic, &frame);
    MLX5_SET(query_q_counter_in, query->in, counter_set_id, nic->counter_set);
    DRV_OK(mlx_run(query));
    g_assert_cmpuint(MLX5_GET(query_q_counter_out, query->out, out_of_buffer),
                     ==, 1);

    mlx_push_recv(&nic->rq.ring, 0, sges, 2);
    nic_inject(nic, &frame);
    g_assert_false(nic_take_cqe(&nic->rq));
    g_assert_cmpuint(SIM_REFUSALS(nic->host, RECEIVE_TOO_SMALL), ==, 1);

    /* The WQE is still there, for a frame that fits. */
    frame.length--;
    nic_inject(nic, &frame);
    NIC_DONE(&nic->rq, 0);
    g_assert_cmpmem(sim_ram(nic->host, sges[1].addr, sges[1].length),
                    sges[1].length, frame.bytes + 100, frame.length - 100);
}

static void test_bad_key(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue rq = nic_rq_new(nic, mlx_context_new(nic->drv));
    NicFrame frame = nic_frame(plain);
    uint64_t buffer = nic_post_buffer(nic, &rq);

    nic_steer_all(nic, rq.tir);
    nic_post_buffer(nic, &rq);
    nic_inject(nic, &frame);
    NIC_FAILED(&rq, 0, LOCAL_PROT_ERR);
    g_assert_cmpuint(*sim_ram(nic->host, buffer, 1), ==, 0);
    nic_inject(nic, &frame);
    g_assert_false(nic_take_cqe(&rq));
    DRV_OK(mlx_run(NIC_MOVE(nic, RQ, rq.number, ERR, RST)));
}

static void test_reset_rq(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(plain);

    nic_receive(nic, &nic->rq, &frame);
    DRV_OK(mlx_run(NIC_MOVE(nic, RQ, nic->rq.number, RDY, RST)));
    nic_inject(nic, &frame);
    g_assert_false(nic_take_cqe(&nic->rq));
    DRV_OK(mlx_run(NIC_MOVE(nic, RQ, nic->rq.number, RST, RDY)));
    nic->rq.ring.index = 0;
    nic_receive(nic, &nic->rq, &frame);
}

static void test_loopback(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *allow = mlx_cmd_for(nic->drv, MLX5_CMD_OP_MODIFY_TIR, nic->rq.tir,
                                MLX5_BYTES(modify_tir_in), 0);
    NicFrame own = nic_frame(plain);
    NicFrame group = own;

    memcpy(own.bytes, nic->host->config.mac, 6);
    group.bytes[0] = 1;
    nic_post_buffer(nic, &nic->rq);
    nic_post_buffer(nic, &nic->rq);
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &own));
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &group));
    g_assert_false(nic_take_cqe(&nic->rq));
    g_assert_cmpuint(nic->host->tx.sent, ==, 2);

    MLX5_SET(modify_tir_bitmask, MLX5_AT(modify_tir_in, allow->in, bitmask),
             self_lb_en, 1);
    MLX5_SET(tirc, NIC_CONTEXT(allow), self_lb_block, 3);
    DRV_OK(mlx_run(allow));
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &own));
    NIC_DONE(&nic->rq, 0);
    g_assert_cmpuint(nic->host->tx.sent, ==, 2);
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &group));
    NIC_DONE(&nic->rq, 1);
    g_assert_cmpuint(nic->host->tx.sent, ==, 3);
}

static uint32_t rqt_new(Nic *nic, NicQueue rqs[NUM_RQS])
{
    for (unsigned i = 0; i < NUM_RQS; i++) {
        rqs[i] = nic_rq_new(nic, nic->pd);
        DRV_OK(MLX_ON(nic->drv, DESTROY_TIR, rqs[i].tir));
    }
    return mlx_make(nic_rqt_cmd(nic, NUM_RQS, NUM_RQS, rqs, NUM_RQS));
}

/* For TCP. Its key is that of the examples in Microsoft's description of RSS.
 */
static MlxCmd *hash_cmd(Nic *nic, uint32_t rqt, bool ipv6, unsigned fields)
{
    static const uint8_t key[40] = {
        0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67,
        0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb,
        0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3, 0x80, 0x30,
        0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
    };
    MlxCmd *cmd = nic_tir_cmd(nic, 0);
    uint8_t *tirc = NIC_CONTEXT(cmd);
    uint8_t *select = MLX5_AT(tirc, tirc, rx_hash_field_selector_outer);

    MLX5_SET(tirc, tirc, disp_type, MLX5_TIRC_DISP_TYPE_INDIRECT);
    MLX5_SET(tirc, tirc, indirect_table, rqt);
    MLX5_SET(tirc, tirc, rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
    memcpy(MLX5_AT(tirc, tirc, rx_hash_toeplitz_key), key, sizeof(key));
    MLX5_SET(rx_hash_field_select, select, l3_prot_type, ipv6);
    MLX5_SET(rx_hash_field_select, select, selected_fields, fields);
    return cmd;
}

/* The first example of each IP version there. */
static NicFrame example(bool ipv6)
{
    static const uint8_t v4[] = { 66, 9, 149, 187, 161, 142, 100, 80 };
    static const uint8_t v6[32] = {
        0x3f, 0xfe, 0x25, 1, 2, 0, 0x1f, 0xff, [15] = 7,
        0x3f, 0xfe, 0x25, 1, 2, 0, 0,    3,    [31] = 1,
    };
    NicFrame frame = nic_frame((NicPacket){
        .ipv6 = ipv6, .tcp = true, .source_port = 2794, .dest_port = 1766 });
    size_t length = ipv6 ? sizeof(v6) : sizeof(v4);

    memcpy(frame.bytes + frame.transport - length, ipv6 ? v6 : v4, length);
    return frame;
}

static void check_hash(Nic *nic, NicQueue rqs[NUM_RQS], const NicFrame *frame,
                       uint32_t hash, unsigned type)
{
    const uint8_t *cqe = nic_receive(nic, &rqs[hash % NUM_RQS], frame);

    g_assert_cmphex(MLX5_GET(cqe64, cqe, rss_hash_result), ==, hash);
    g_assert_cmphex(MLX5_GET(cqe64, cqe, rss_hash_type), ==, type);
}

static void test_toeplitz(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue rqs[NUM_RQS];
    uint32_t rqt = rqt_new(nic, rqs);
    NicFrame v4 = example(false);
    NicFrame v6 = example(true);

    nic_steer_all(nic, mlx_make(hash_cmd(nic, rqt, true, ADDRESSES)));
    check_hash(nic, rqs, &v6, 0x2cc18cd5, MLX5_CQE_HASHED_IPV6);
    check_hash(nic, rqs, &v4, 0, 0);
    nic_steer_all(nic, mlx_make(hash_cmd(nic, rqt, true, ADDRESSES | PORTS)));
    check_hash(nic, rqs, &v6, 0x40207d3d,
               MLX5_CQE_HASHED_IPV6 | MLX5_CQE_HASHED_TCP);
    nic_steer_all(nic, mlx_make(hash_cmd(nic, rqt, false, ADDRESSES | PORTS)));
    check_hash(nic, rqs, &v4, 0x51ccc178,
               MLX5_CQE_HASHED_IPV4 | MLX5_CQE_HASHED_TCP);

    /* Neither one that ends early nor a fragment has its ports hashed. */
    v4.length = v4.transport + 2;
    check_hash(nic, rqs, &v4, 0x323e8fc2, MLX5_CQE_HASHED_IPV4);
    v4.length = v4.payload;
    v4.bytes[v4.ip + 6] = 0x20;
    check_hash(nic, rqs, &v4, 0x323e8fc2, MLX5_CQE_HASHED_IPV4);
}

static void test_symmetric_hash(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *cmd = hash_cmd(nic, 0, false, ADDRESSES | PORTS);
    uint32_t hashes[3];

    MLX5_SET(tirc, NIC_CONTEXT(cmd), disp_type, MLX5_TIRC_DISP_TYPE_DIRECT);
    MLX5_SET(tirc, NIC_CONTEXT(cmd), inline_rqn, nic->rq.number);
    MLX5_SET(tirc, NIC_CONTEXT(cmd), rx_hash_symmetric, 1);
    nic_steer_all(nic, mlx_make(cmd));
    for (unsigned i = 0; i < 3; i++) {
        NicFrame frame = nic_frame((NicPacket){ .tcp = true,
                                                .outbound = i,
                                                .source_port = 1000 + i,
                                                .dest_port = 1001 - i });

        hashes[i] = MLX5_GET(cqe64, nic_receive(nic, &nic->rq, &frame),
                             rss_hash_result);
    }
    g_assert_cmphex(hashes[0], ==, hashes[1]);
    g_assert_cmphex(hashes[0], !=, hashes[2]);
}

/* The index is the hash with its bits in reverse. */
static void test_xor_hash(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue rqs[NUM_RQS];
    MlxCmd *cmd = hash_cmd(nic, rqt_new(nic, rqs), false, PORTS);
    NicFrame frame = nic_frame(
        (NicPacket){ .tcp = true, .source_port = 0x1234, .dest_port = 0x5671 });

    MLX5_SET(tirc, NIC_CONTEXT(cmd), rx_hash_fn, MLX5_RX_HASH_FN_INVERTED_XOR8);
    nic_steer_all(nic, mlx_make(cmd));
    g_assert_cmphex(
        MLX5_GET(cqe64, nic_receive(nic, &rqs[2], &frame), rss_hash_result), ==,
        1);
}

static void test_bad_tables(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue rqs[NUM_RQS];
    uint32_t rqt = rqt_new(nic, rqs);
    MlxCmd *cmd = hash_cmd(nic, rqt, false, 0x20);

    NIC_REFUSED(nic, nic_rqt_cmd(nic, 512, 512, rqs, NUM_RQS),
                CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_rqt_cmd(nic, 4, 8, rqs, NUM_RQS), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_rqt_cmd(nic, 4, 3, rqs, NUM_RQS), CMD_BAD_PARAMETER);
    NIC_REFUSED(nic, nic_rqt_cmd(nic, 4, 0, rqs, NUM_RQS), CMD_BAD_PARAMETER);
    rqs[3] = nic->sq;
    NIC_REFUSED(nic, nic_rqt_cmd(nic, 4, 4, rqs, NUM_RQS), CMD_NO_SUCH_OBJECT);

    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
    NIC_REFUSED(nic, hash_cmd(nic, rqt + 1, false, 0), CMD_NO_SUCH_OBJECT);
    cmd = hash_cmd(nic, rqt, false, 0);
    MLX5_SET(tirc, NIC_CONTEXT(cmd), packet_merge_mask, 1);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
}

static void test_parts_are_held(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue rqs[NUM_RQS];
    uint32_t rqt = rqt_new(nic, rqs);
    uint32_t tir = mlx_make(hash_cmd(nic, rqt, false, 0));
    MlxCmd *shrink = nic_rqt_cmd(nic, 0, 2, rqs, NUM_RQS);

    DRV_REFUSED(MLX_ON(nic->drv, DESTROY_RQ, nic->rq.number), CMD_OBJECT_BUSY);
    DRV_REFUSED(MLX_ON(nic->drv, DESTROY_RQ, rqs[3].number), CMD_OBJECT_BUSY);
    DRV_REFUSED(MLX_ON(nic->drv, DESTROY_RQT, rqt), CMD_OBJECT_BUSY);

    MLX5_SET(nop_in, shrink->in, opcode, MLX5_CMD_OP_MODIFY_RQT);
    MLX5_SET(dealloc_pd_in, shrink->in, pd, rqt);
    MLX5_SET(rqt_bitmask, MLX5_AT(modify_rqt_in, shrink->in, bitmask), rqn_list,
             1);
    DRV_OK(mlx_run(shrink));
    DRV_OK(MLX_ON(nic->drv, DESTROY_RQ, rqs[3].number));
    DRV_OK(MLX_ON(nic->drv, DESTROY_TIR, tir));
    DRV_OK(MLX_ON(nic->drv, DESTROY_RQT, rqt));
    DRV_OK(MLX_ON(nic->drv, DESTROY_RQ, rqs[0].number));
}

/* Runs the command until it is refused, and gives how often it was not. */
static unsigned exhaust(MlxCmd *cmd)
{
    enum qhca_reason reason;
    unsigned count = 0;

    while (!(reason = mlx_run(cmd))) {
        count++;
    }
    DRV_REFUSED(reason, CMD_OBJECT_LIMIT);
    return count;
}

static void test_kernel_keeps_half(void)
{
    g_autoptr(Nic) nic = nic_new();
    DrvPd *pd = mlx_context_new(nic->drv);
    NicQueue rqs[NUM_RQS] = { nic_rq_new(nic, pd) };
    NicQueue spare;

    g_assert_cmpuint(exhaust(nic_rq_prepare(nic, pd, &spare)), ==, 510);
    g_assert_cmpuint(exhaust(nic_rq_prepare(nic, nic->pd, &spare)), ==, 512);
    g_assert_cmpuint(exhaust(nic_rqt_cmd(nic, 1, 1, rqs, NUM_RQS)), ==, 512);
    rqs[0] = nic->rq;
    g_assert_cmpuint(exhaust(nic_rqt_cmd(nic, 1, 1, rqs, NUM_RQS)), ==, 512);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-receive/checksums", test_checksums);
    g_test_add_func("/mlx5-receive/truncated-frames", test_truncated_frames);
    g_test_add_func("/mlx5-receive/vlan", test_vlan);
    g_test_add_func("/mlx5-receive/too-few-buffers", test_too_few_buffers);
    g_test_add_func("/mlx5-receive/bad-key", test_bad_key);
    g_test_add_func("/mlx5-receive/reset-rq", test_reset_rq);
    g_test_add_func("/mlx5-receive/loopback", test_loopback);
    g_test_add_func("/mlx5-receive/toeplitz", test_toeplitz);
    g_test_add_func("/mlx5-receive/symmetric-hash", test_symmetric_hash);
    g_test_add_func("/mlx5-receive/xor-hash", test_xor_hash);
    g_test_add_func("/mlx5-receive/bad-tables", test_bad_tables);
    g_test_add_func("/mlx5-receive/parts-are-held", test_parts_are_held);
    g_test_add_func("/mlx5-receive/kernel-keeps-half", test_kernel_keeps_half);
    return g_test_run();
}
