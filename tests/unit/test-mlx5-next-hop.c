/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A QP that is connected to the MAC address zero, as an SMC-R server's is. */
#include "face/mlx5/layout/ethernet.h"
#include "mlx5-fixture.h"

#define VLAN 5
#define VLAN_GID_INDEX 2
#define ROUTER 77 /* a station */

typedef struct Sq {
    Drv *drv;
    uint32_t number;
    DrvRing ring;
} Sq;

static uint32_t tis_new(Drv *drv)
{
    MlxCmd *cmd =
        mlx_cmd(drv, MLX5_CMD_OP_CREATE_TIS, MLX5_BYTES(create_tis_in), 0);

    MLX5_SET(tisc, MLX5_AT(create_tis_in, cmd->in, ctx), transport_domain,
             MLX_ALLOC(drv, ALLOC_TRANSPORT_DOMAIN));
    return mlx_make(cmd);
}

static Sq sq_new(Drv *drv)
{
    Sq sq = { .drv = drv, .ring = mlx_ring_new(drv, 6, MLX5_LOG_BLOCK_BYTES) };
    MlxCmd *cmd = mlx_cmd_with_pages(drv, MLX5_CMD_OP_CREATE_SQ,
                                     MLX5_BYTES(create_sq_in), sq.ring.buf);
    uint8_t *sqc = MLX5_AT(create_sq_in, cmd->in, ctx);
    uint8_t *wq = MLX5_AT(sqc, sqc, wq);

    MLX5_SET(sqc, sqc, cqn, mlx_cq_new(mlx_kernel_pd(drv), 4)->number);
    MLX5_SET(sqc, sqc, tis_lst_sz, 1);
    MLX5_SET(sqc, sqc, tis_num_0, tis_new(drv));
    MLX5_SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
    MLX5_SET(wq, wq, uar_page, drv->mlx->uar);
    MLX5_SET(wq, wq, log_wq_sz, sq.ring.log_entries);
    MLX5_SET(wq, wq, log_wq_stride, sq.ring.log_stride);
    MLX5_SET64(wq, wq, dbr_addr, sq.ring.record);
    sq.number = mlx_make(cmd);

    cmd = mlx_cmd_for(drv, MLX5_CMD_OP_MODIFY_SQ, sq.number,
                      MLX5_BYTES(modify_sq_in), 0);
    MLX5_SET(sqc, MLX5_AT(modify_sq_in, cmd->in, ctx), state,
             MLX5_SQC_STATE_RDY);
    DRV_OK(mlx_run(cmd));
    return sq;
}

/* Any IP packet will do. All of this one is in the WQE. */
static void send_as_ethernet(Sq *sq, RocePacket packet)
{
    uint8_t frame[ROCE_MAX_FRAME];
    size_t length = roce_build(&packet, frame);
    MlxWqe wqe = mlx_wqe(MLX5_OPCODE_SEND, 0, 0);
    uint8_t *segment = mlx_wqe_add(&wqe, MLX5_BYTES(wqe_eth_seg) - 2 + length);
    uint8_t *headers = MLX5_AT(wqe_eth_seg, segment, inline_hdr);

    headers[1] = length;
    memcpy(headers + 2, frame, length);
    mlx_push(&sq->ring, sq->number, wqe, 0);
    mlx_ring_sq(sq->drv, sq->drv->mlx->uar, sq->number);
    drv_settle(sq->drv);
}

static struct qhca_qp_attr without_mac(unsigned station, uint32_t qpn)
{
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), station, qpn);

    memset(attr.av.dmac, 0, sizeof(attr.av.dmac));
    return attr;
}

/* The station whose MAC address a new QP gets, or 0 for none. */
static unsigned next_hop(const End *end, struct qhca_qp_attr attr)
{
    DrvQp *qp = mlx_qp_new(end->pd, (DrvQpInit){ 0 });
    const uint8_t *path;

    mlx_qp_start(qp, attr);
    path = MLX5_AT(qpc, mlx_qp_query(qp), primary_address_path);
    return MLX5_AT(ads, path, rmac_47_32)[5];
}

static void test_carries_data(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    Sq sq = sq_new(p->a.drv);

    p->a.qp = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    p->b.qp = mlx_qp_new(p->b.pd, (DrvQpInit){ 0 });
    send_as_ethernet(&sq, roce_packet(1, 2, DRV_GID_IPV4));
    mlx_qp_start(p->a.qp, without_mac(2, p->b.qp->number));
    mlx_qp_start(p->b.qp, drv_attr_to(drv_default_attr(), 1, p->a.qp->number));
    pair_check_works(p);
}

static void test_follows_the_guest(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    RocePacket packet = roce_packet(1, 2, DRV_GID_IPV4);
    Sq sq = sq_new(p->a.drv);

    g_assert_cmpuint(next_hop(&p->a, without_mac(1, 1)), ==, 1);
    g_assert_cmpuint(next_hop(&p->a, without_mac(2, 1)), ==, 0);
    send_as_ethernet(&sq, packet);
    send_as_ethernet(&sq, roce_packet(1, 3, DRV_GID_IPV4));
    g_assert_cmpuint(next_hop(&p->a, without_mac(2, 1)), ==, 2);
    g_assert_cmpuint(next_hop(&p->a, without_mac(3, 1)), ==, 3);

    drv_station_mac(ROUTER, packet.dmac);
    send_as_ethernet(&sq, packet);
    memset(packet.dmac, 0xff, sizeof(packet.dmac));
    send_as_ethernet(&sq, packet);
    g_assert_cmpuint(next_hop(&p->a, without_mac(2, 1)), ==, ROUTER);
    /* An address that the driver gives is never replaced. */
    g_assert_cmpuint(next_hop(&p->a, drv_attr_to(drv_default_attr(), 2, 1)), ==,
                     2);
}

static void test_needs_the_same_address_and_vlan(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    RocePacket packet = roce_packet(1, 2, DRV_GID_IPV4);
    MlxCmd *cmd = mlx_gid_cmd(p->a.drv, VLAN_GID_INDEX, packet.sgid);
    uint8_t *entry = MLX5_AT(set_roce_address_in, cmd->in, roce_address);
    struct qhca_qp_attr attr = without_mac(2, 1);
    Sq sq = sq_new(p->a.drv);

    MLX5_SET(roce_addr_layout, entry, vlan_valid, 1);
    MLX5_SET(roce_addr_layout, entry, vlan_id, VLAN);
    DRV_OK(mlx_run(cmd));
    packet.tagged = true;
    packet.vlan_tci = VLAN;
    send_as_ethernet(&sq, packet);
    g_assert_cmpuint(next_hop(&p->a, attr), ==, 0);
    attr.av.gid_index = VLAN_GID_INDEX;
    g_assert_cmpuint(next_hop(&p->a, attr), ==, 2);
    attr.av.dgid[14]++;
    g_assert_cmpuint(next_hop(&p->a, attr), ==, 0);
}

static void test_forgotten_at_reset(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    Sq sq = sq_new(p->a.drv);

    send_as_ethernet(&sq, roce_packet(1, 2, DRV_GID_IPV4));
    g_assert_cmpuint(next_hop(&p->a, without_mac(2, 1)), ==, 2);

    qhca_reset(p->a.host->card);
    drv_settle(p->a.drv);
    mlx_start(p->a.drv, 1);
    p->a.pd = mlx_kernel_pd(p->a.drv);
    g_assert_cmpuint(next_hop(&p->a, without_mac(2, 1)), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-next-hop/carries-data", test_carries_data);
    g_test_add_func("/mlx5-next-hop/follows-the-guest", test_follows_the_guest);
    g_test_add_func("/mlx5-next-hop/needs-the-same-address-and-vlan",
                    test_needs_the_same_address_and_vlan);
    g_test_add_func("/mlx5-next-hop/forgotten-at-reset",
                    test_forgotten_at_reset);
    return g_test_run();
}
