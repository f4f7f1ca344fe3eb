/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec on the mlx5 face: RoCE, and which GIDs need it. */
#include "mlx5-macsec-fixture.h"
#include "scene.h"

#define LENGTH 64
#define SPARE_GID 5

static const uint8_t no_gid[16];

typedef struct Roce {
    Secured secured;
    Secured *s;
    End end; /* with a UD QP */
    unsigned family;
    uint8_t gid[16];
} Roce;

static void set_up(Roce *r, const void *family)
{
    r->s = &r->secured;
    secured_set_up(r->s, NULL);
    r->end = end_new(r->s->host);
    end_open_datagram(&r->end, QHCA_QP_UD);
    r->family = GPOINTER_TO_UINT(family);
    drv_station_gid(1, r->family, r->gid);
}

static void tear_down(Roce *r, const void *unused)
{
    secured_tear_down(r->s, NULL);
}

static void set_gid_at(Roce *r, unsigned index, const uint8_t gid[16])
{
    DRV_OK(mlx_run(mlx_gid_cmd(r->s->drv, index, gid)));
}

typedef enum Fate {
    LOST,
    IN_CLEAR,
    PROTECTED,
} Fate;

static Fate fate_of_next_frame(Roce *r)
{
    g_autoptr(Frame) sent = NULL;
    RocePacket packet;

    sim_settle(r->s->nic->sim);
    sent = sim_take_frame(r->s->host);
    if (!sent) {
        return LOST;
    }
    if (roce_parse(sent->data, sent->len, &packet)) {
        return IN_CLEAR;
    }
    g_assert_cmphex(qhca_get_be16(sent->data + 12), ==, 0x88e5);
    return PROTECTED;
}

static void post_by(Roce *r, unsigned gid_index)
{
    struct qhca_av av = drv_av(2, r->family);

    av.gid_index = gid_index;
    MLX_POST(r->end.qp, SEND, .id = 1, .av = &av,
             .datagram = { PEER_QPN, DRV_QKEY },
             .sge = drv_sge(r->end.mr, 0, LENGTH));
}

/* Even a datagram that is lost completes well. */
static Fate send_by(Roce *r, unsigned gid_index)
{
    post_by(r, gid_index);
    DRV_EXPECT(r->end.qp->send_cq, 1, SUCCESS);
    return fate_of_next_frame(r);
}

static enum qhca_reason receive_packet(Roce *r, RocePacket packet, Fate how)
{
    g_autoptr(Frame) frame = NULL;
    enum qhca_reason reason;

    packet.opcode = ROCE_UD | ROCE_SEND_ONLY;
    packet.qkey = DRV_QKEY;
    packet.length = LENGTH;
    frame = frame_from_packet(packet);
    mlx_post_recv(r->end.qp, 2, drv_sge(r->end.mr, 0, GRH_BYTES + LENGTH));
    reason = how == PROTECTED ? secured_inject(r->s, frame) :
                                inject_frame(r->s->host, frame);
    if (reason) {
        DRV_EXPECT_NONE(r->end.qp->recv_cq);
    } else {
        DRV_EXPECT(r->end.qp->recv_cq, 2, SUCCESS);
    }
    return reason;
}

static enum qhca_reason receive(Roce *r, Fate how)
{
    RocePacket packet = roce_packet(2, 1, r->family);

    packet.dest_qpn = r->end.qp->number;
    return receive_packet(r, packet, how);
}

#define EXPECT_FATE(r, gid_index, fate) \
    g_assert_cmpint(send_by(r, gid_index), ==, fate)

static void check_protected(Roce *r, unsigned gid_index)
{
    EXPECT_FATE(r, gid_index, PROTECTED);
    DRV_OK(receive(r, PROTECTED));
    DRV_REFUSED(receive(r, IN_CLEAR), GID_NEEDS_MACSEC);
}

/* What Linux does for a moment when it changes keys. */
static void check_closed_without_entries(Roce *r, unsigned gid_index)
{
    sec_protect(&r->s->sec, r->gid, false);
    state_check_round_trip(r->s->host);
    EXPECT_REFUSAL(r->s->host, MACSEC_NO_RULE, EXPECT_FATE(r, gid_index, LOST));
    DRV_REFUSED(receive(r, IN_CLEAR), GID_NEEDS_MACSEC);
    sec_protect(&r->s->sec, r->gid, true);
    check_protected(r, gid_index);
}

static void test_address_before_keys(Roce *r, const void *unused)
{
    EXPECT_FATE(r, r->family, IN_CLEAR);
    DRV_OK(receive(r, IN_CLEAR));
    DRV_REFUSED(receive(r, PROTECTED), GID_NOT_PROTECTED);
    sec_protect(&r->s->sec, r->gid, true);
    EXPECT_IN_TABLE(r->s->host, "gid", "\"needs_macsec\"");
    check_protected(r, r->family);
    check_closed_without_entries(r, r->family);

    /* The other address stays plain. */
    r->family = !r->family;
    EXPECT_FATE(r, r->family, IN_CLEAR);
    DRV_OK(receive(r, IN_CLEAR));
}

static void test_only_a_receive_sa(Roce *r, const void *unused)
{
    DRV_OK(mlx_run(sec_address_cmd(&r->s->sec, SEC_RDMA_RX, r->gid)));
    EXPECT_FATE(r, r->family, LOST);
}

static void test_plain_twin_first(Roce *r, const void *unused)
{
    for (unsigned round = 0; round < 2; round++) {
        set_gid_at(r, r->family, no_gid);
        sec_protect(&r->s->sec, r->gid, true);
        set_gid_at(r, SPARE_GID, r->gid);
        check_closed_without_entries(r, SPARE_GID);
        /* Linux answers management datagrams by the index that it has emptied.
         */
        check_closed_without_entries(r, r->family);

        set_gid_at(r, SPARE_GID, no_gid);
        state_check_round_trip(r->s->host);
        set_gid_at(r, r->family, r->gid);
        sec_protect(&r->s->sec, r->gid, false);
        EXPECT_FATE(r, r->family, IN_CLEAR);
        DRV_OK(receive(r, IN_CLEAR));
    }
    set_gid_at(r, r->family, no_gid);
    EXPECT_REFUSAL(r->s->host, GID_NOT_SET, post_by(r, r->family));
}

static void test_plain_twin_second(Roce *r, const void *unused)
{
    sec_protect(&r->s->sec, r->gid, true);
    set_gid_at(r, SPARE_GID, r->gid);
    check_closed_without_entries(r, SPARE_GID);
    set_gid_at(r, r->family, r->gid);
    check_closed_without_entries(r, r->family);

    set_gid_at(r, r->family, no_gid);
    sec_protect(&r->s->sec, r->gid, false);
    EXPECT_FATE(r, SPARE_GID, IN_CLEAR);
}

/* Linux takes the first interface's GID for the port's, and returns it. */
static void test_second_interface_goes(Roce *r, const void *unused)
{
    sec_protect(&r->s->sec, r->gid, true);
    set_gid_at(r, r->family, no_gid);
    set_gid_at(r, SPARE_GID, r->gid);
    check_closed_without_entries(r, SPARE_GID);
    set_gid_at(r, SPARE_GID, no_gid);
    set_gid_at(r, r->family, r->gid);
    check_closed_without_entries(r, r->family);
}

/* As with the link-local address, which the port and both interfaces have. */
static void test_first_interface_goes(Roce *r, const void *unused)
{
    for (unsigned index = SPARE_GID; index <= SPARE_GID + 1; index++) {
        set_gid_at(r, r->family, no_gid);
        sec_protect(&r->s->sec, r->gid, true);
        set_gid_at(r, index, r->gid);
        check_closed_without_entries(r, r->family);
        sec_protect(&r->s->sec, r->gid, false);
    }
    set_gid_at(r, SPARE_GID, no_gid);
    EXPECT_FATE(r, SPARE_GID + 1, LOST);

    set_gid_at(r, SPARE_GID + 1, no_gid);
    set_gid_at(r, r->family, r->gid);
    EXPECT_FATE(r, r->family, IN_CLEAR);
}

/* It takes the index that the port's twin once had. */
static void test_address_comes_back(Roce *r, const void *unused)
{
    set_gid_at(r, r->family, no_gid);
    sec_protect(&r->s->sec, r->gid, true);
    set_gid_at(r, SPARE_GID, r->gid);
    set_gid_at(r, SPARE_GID, no_gid);
    sec_protect(&r->s->sec, r->gid, false);
    sec_protect(&r->s->sec, r->gid, true);
    set_gid_at(r, r->family, r->gid);
    check_closed_without_entries(r, r->family);
}

static void test_connection_never_falls_back(Roce *r, const void *unused)
{
    DrvQp *qp;

    sec_protect(&r->s->sec, r->gid, true);
    qp = scene_qp_new(r->end.pd, (DrvQpInit){ QHCA_QP_RC }, PEER_QPN);
    set_gid_at(r, r->family, no_gid);
    set_gid_at(r, r->family, r->gid);
    sec_protect(&r->s->sec, r->gid, false);
    EXPECT_REFUSAL(r->s->host, GID_GONE,
                   MLX_POST(qp, SEND, .sge = drv_sge(r->end.mr, 0, LENGTH)));
    secured_expect_silence(r->s);
}

static void test_multicast(Roce *r, const void *unused)
{
    static const uint8_t group[16] = { 0xff, 0x0e, [15] = 9 };
    MlxCmd *join =
        mlx_cmd_for(r->s->drv, MLX5_CMD_OP_ATTACH_TO_MCG, r->end.qp->number,
                    MLX5_BYTES(attach_to_mcg_in), 0);
    RocePacket packet = roce_packet(2, 1, r->family);

    memcpy(MLX5_AT(attach_to_mcg_in, join->in, multicast_gid), group, 16);
    DRV_OK(mlx_run(join));
    memcpy(packet.dgid, group, sizeof(group));
    memcpy(packet.dmac, (uint8_t[6]){ 0x33, 0x33, 0, 0, 0, 9 }, 6);
    packet.dest_qpn = ROCE_MULTICAST_QPN;
    sec_protect(&r->s->sec, r->gid, true);
    DRV_OK(receive_packet(r, packet, PROTECTED));
    DRV_REFUSED(receive_packet(r, packet, IN_CLEAR), GROUP_NO_GID);
}

static void test_tables_drop(Roce *r, const void *unused)
{
    const Sec *sec = &r->s->sec;
    MlxCmd *drops[] = { sec_entry_cmd(sec, SEC_RDMA_TX, 16),
                        sec_entry_cmd(sec, SEC_RDMA_RX, 16) };

    for (size_t i = 0; i < G_N_ELEMENTS(drops); i++) {
        MLX5_SET(flow_context, NIC_FLOW(drops[i]), action,
                 MLX5_FLOW_CONTEXT_ACTION_DROP);
        DRV_OK(mlx_run(drops[i]));
    }
    EXPECT_REFUSAL(r->s->host, FLOW_DROPPED, EXPECT_FATE(r, r->family, LOST));
    DRV_REFUSED(receive(r, IN_CLEAR), FLOW_DROPPED);
    sec_protect(sec, r->gid, true);
    check_protected(r, r->family);
    DRV_OK(mlx_run(sec_delete_cmd(sec, SEC_RDMA_CHECK, 0)));
    DRV_REFUSED(receive(r, PROTECTED), FLOW_DROPPED);
}

static void test_miss_to_ethernet(Roce *r, const void *unused)
{
    Nic *nic = r->s->nic;
    MlxCmd *table = sec_typed(nic_table_cmd(nic, 0, 0), SEC_RDMA_RX);
    g_autoptr(Frame) frame = frame_from_packet(roce_packet(2, 1, r->family));

    MLX5_SET(flow_table_context,
             MLX5_AT(create_flow_table_in, table->in, flow_table_context),
             table_miss_action, MLX5_FLOW_TABLE_MISS_ACTION_SWITCH_DOMAIN);
    DRV_OK(mlx_run(sec_typed(
        nic_flow_cmd(nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, mlx_make(table)),
        SEC_RDMA_RX)));
    nic_post_buffer(nic, &nic->rq);
    DRV_OK(inject_frame(r->s->host, frame));
    NIC_DONE(&nic->rq, 0);
}

/* The mlx5 card changes its key under a connection with a native one. */
static void test_with_native_face(void)
{
    static const QhcaFaceKind faces[] = { QHCA_FACE_MLX5, QHCA_FACE_NATIVE };
    QhcaConfig config = fixture_config();
    g_autoptr(Sim) sim = sim_new_mixed(&config, faces, 1);
    Pair pair = { sim };
    Drv *native = sim->host[1].drv;
    uint8_t gid[16];
    SecSa tx, rx;
    Nic nic;
    Sec sec;

    sim_start(sim);
    nic_open(&nic, sim->host);
    sec_open(&sec, &nic, nic.table);
    tx = sec_sa_new(&sec, association(1, 0, 0), true);
    rx = sec_sa_new(&sec, association(2, 0, 0), false);
    sec_use(&sec, &tx, true);
    sec_use(&sec, &rx, true);
    drv_station_gid(1, DRV_GID_IPV4, gid);
    sec_protect(&sec, gid, true);
    install_secy(native, 0, 1);
    set_own_gid(native, DRV_GID_IPV4, DRV_GID_IPV4, 0, 0);
    pair.a = end_new(&sim->host[0]);
    pair.b = end_new(&sim->host[1]);
    drv_fill(pair.a.mr->buf, 0, MR_BYTES, PATTERN);
    pair_reconnect(&pair);
    pair_check_works(&pair);

    sec_protect(&sec, gid, false);
    sec_use(&sec, &tx, false);
    MLX_POST(pair.a.qp, WRITE, .id = 7, .sge = drv_sge(pair.a.mr, 0, 5000),
             .remote = drv_remote(pair.b.mr, 0));
    DRV_EXPECT_NONE(pair.a.qp->send_cq);
    tx = sec_sa_new(&sec, association(1, 0, 1), true);
    install_rx(native, 0, &tx.values);
    sec_use(&sec, &tx, true);
    sec_protect(&sec, gid, true);
    DRV_EXPECT(pair.a.qp->send_cq, 7, SUCCESS);
    DRV_EXPECT_BYTES(pair.b.mr->buf, 0, 5000, PATTERN);
    g_assert_cmpuint(sec_frames(&sec, SEC_SENT), ==, sim->host[0].tx.sent);
}

#define ADD(name, FAMILY, test)                 \
    g_test_add("/mlx5-macsec-roce/" name, Roce, \
               GUINT_TO_POINTER(DRV_GID_##FAMILY), set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("address-before-keys/ipv4", IPV4, test_address_before_keys);
    ADD("address-before-keys/ipv6", IPV6, test_address_before_keys);
    ADD("only-a-receive-sa", IPV4, test_only_a_receive_sa);
    ADD("plain-twin-first/ipv4", IPV4, test_plain_twin_first);
    ADD("plain-twin-first/ipv6", IPV6, test_plain_twin_first);
    ADD("plain-twin-second", IPV4, test_plain_twin_second);
    ADD("second-interface-goes", IPV4, test_second_interface_goes);
    ADD("first-interface-goes", IPV6, test_first_interface_goes);
    ADD("address-comes-back", IPV4, test_address_comes_back);
    ADD("never-falls-back", IPV4, test_connection_never_falls_back);
    ADD("multicast", IPV6, test_multicast);
    ADD("tables-drop", IPV4, test_tables_drop);
    ADD("miss-to-ethernet", IPV4, test_miss_to_ethernet);
    g_test_add_func("/mlx5-macsec-roce/with-native-face",
                    test_with_native_face);
    return g_test_run();
}
