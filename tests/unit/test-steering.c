/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which packets reach a queue on which kind of GID entry. */
#include "wire.h"

#define LENGTH 256U /* that of a management datagram */
#define TWIN 5      /* an index for a second entry of the IPv4 address */

typedef struct Kind {
    unsigned vlan;
    int secy;
} Kind;

static const Kind kinds[] = {
    { 0, CLEAR }, { 10, CLEAR }, { 0, 0 }, { 10, 0 }
};

typedef enum Harm {
    UNHARMED,
    WRONG_KEY,
    REPLAYED,
    TAMPERED,
    OTHER_ADDRESS,
} Harm;

#define R(name) QHCA_REASON_##name
#define ALL(name)                          \
    {                                      \
        R(name), R(name), R(name), R(name) \
    }

/* What becomes of a valid packet, for each of the kinds. */
static const struct {
    const char *name;
    Kind path;
    Harm harm;
    enum qhca_reason fates[G_N_ELEMENTS(kinds)];
} paths[] = {
    { "clear",
      { 0, CLEAR },
      UNHARMED,
      { QHCA_OK, R(WRONG_VLAN), R(GID_NEEDS_MACSEC), R(WRONG_VLAN) } },
    { "clear, VLAN 10",
      { 10, CLEAR },
      UNHARMED,
      { R(WRONG_VLAN), QHCA_OK, R(WRONG_VLAN), R(GID_NEEDS_MACSEC) } },
    { "clear, VLAN 11", { 11, CLEAR }, UNHARMED, ALL(WRONG_VLAN) },
    { "right SecY",
      { 0, 0 },
      UNHARMED,
      { R(GID_NOT_PROTECTED), R(WRONG_VLAN), QHCA_OK, R(WRONG_VLAN) } },
    { "right SecY, VLAN 10",
      { 10, 0 },
      UNHARMED,
      { R(WRONG_VLAN), R(GID_NOT_PROTECTED), R(WRONG_VLAN), QHCA_OK } },
    { "right SecY, VLAN 11", { 11, 0 }, UNHARMED, ALL(WRONG_VLAN) },
    { "other SecY",
      { 0, 1 },
      UNHARMED,
      { R(GID_NOT_PROTECTED), R(WRONG_VLAN), R(GID_WRONG_SECY),
        R(WRONG_VLAN) } },
    { "other SecY, VLAN 10",
      { 10, 1 },
      UNHARMED,
      { R(WRONG_VLAN), R(GID_NOT_PROTECTED), R(WRONG_VLAN),
        R(GID_WRONG_SECY) } },
    { "wrong key", { 0, 0 }, WRONG_KEY, ALL(MACSEC_BAD_ICV) },
    { "replayed", { 0, 0 }, REPLAYED, ALL(MACSEC_REPLAYED) },
    { "tampered", { 0, 0 }, TAMPERED, ALL(MACSEC_BAD_ICV) },
    /* These go to the Ethernet function. */
    { "clear, other address",
      { 0, CLEAR },
      OTHER_ADDRESS,
      ALL(ETH_NOT_STARTED) },
    { "right SecY, other address",
      { 0, 0 },
      OTHER_ADDRESS,
      ALL(ETH_NOT_STARTED) },
};

/* A card with two SecYs, whose peer is the test. */
typedef struct Bench {
    Pair *pair;
    End *end;
    DrvSrq *srq; /* XRC only */
    Association sas[2];
    uint32_t next_qpn;
    const uint8_t *group; /* if packets go to one */
} Bench;

static Bench bench_open(bool gid_twins)
{
    QhcaConfig config = fixture_config();
    Bench bench = { .next_qpn = PEER_QPN };

    config.gid_twins = gid_twins;
    bench.pair = pair_new_on(1, config);
    bench.end = &bench.pair->b;
    bench.end->host->tx.capturing = true;
    for (unsigned secy = 0; secy < 2; secy++) {
        install_secy(bench.end->drv, secy, 2);
        bench.sas[secy] = association(2, secy, 0);
    }
    return bench;
}

static void bench_close(Bench *bench)
{
    pair_free(bench->pair);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bench, bench_close)

static DrvQp *open_qp(Bench *bench, enum qhca_qp_type type, unsigned gid_index)
{
    struct qhca_qp_attr attr =
        drv_attr_to(drv_default_attr(), 2, bench->next_qpn++);
    DrvQpInit init = { .type = type };
    DrvPd *pd = bench->end->pd;
    DrvQp *qp;

    if (type == QHCA_QP_XRC_TARGET) {
        init.xrcd = drv_xrcd_new(pd->drv);
        bench->srq = drv_srq_new(pd, 2, init.xrcd, drv_cq_new(pd, 2));
    }
    qp = drv_qp_new(pd, init);
    attr.av.gid_index = gid_index;
    attr.qkey = type == QHCA_QP_GSI ? DRV_GSI_QKEY : DRV_QKEY;
    drv_qp_start(qp, attr);
    return qp;
}

/* Posts a receive for it; its payload lands at GRH_BYTES. */
static RocePacket prepare_send(Bench *bench, DrvQp *qp, const uint8_t *payload)
{
    static const uint8_t transports[] = {
        [QHCA_QP_UC] = ROCE_UC,
        [QHCA_QP_UD] = ROCE_UD,
        [QHCA_QP_GSI] = ROCE_UD,
        [QHCA_QP_XRC_TARGET] = ROCE_XRC,
    };
    RocePacket packet = roce_packet(2, 1, DRV_GID_IPV4);
    unsigned at = transports[qp->type] == ROCE_UD ? 0 : GRH_BYTES;
    struct qhca_sge sge = drv_sge(bench->end->mr, at, GRH_BYTES + LENGTH);

    packet.opcode = transports[qp->type] | ROCE_SEND_ONLY;
    packet.dest_qpn = qp->number;
    packet.psn = drv_qp_query(qp).rq_psn;
    packet.qkey = qp->type == QHCA_QP_GSI ? DRV_GSI_QKEY : DRV_QKEY;
    packet.source_qpn = PEER_QPN;
    packet.payload = payload;
    packet.length = LENGTH;
    if (bench->group) {
        memcpy(packet.dgid, bench->group, sizeof(packet.dgid));
        packet.dmac[0] = 1;
        packet.dest_qpn = ROCE_MULTICAST_QPN;
    }
    if (bench->srq) {
        packet.srqn = bench->srq->number;
        drv_post_srq(bench->srq, 1, sge);
    } else {
        drv_post_recv(qp, 1, sge);
    }
    return packet;
}

/* Checks that the data arrives if, and only if, nothing is refused. */
static enum qhca_reason send_to(Bench *bench, DrvQp *qp, Kind path, Harm harm)
{
    uint8_t payload[LENGTH] = { 0 };
    RocePacket packet = prepare_send(bench, qp, payload);
    g_autoptr(Frame) frame = NULL;
    enum qhca_reason fate;

    for (unsigned i = 0; i < LENGTH; i++) {
        payload[i] = drv_pattern_byte(PATTERN, i);
    }
    packet.tagged = path.vlan;
    packet.vlan_tci = path.vlan;
    packet.dgid[15] += harm == OTHER_ADDRESS;
    frame = frame_from_packet(packet);
    if (harm == REPLAYED) {
        g_autoptr(Frame) earlier = frame_between(2, 1, 60);

        frame_protect(earlier, &bench->sas[path.secy]);
        DRV_REFUSED(inject_frame(bench->end->host, earlier), ETH_NOT_STARTED);
        bench->sas[path.secy].pn--;
    }
    if (path.secy != CLEAR) {
        Association sa = bench->sas[path.secy];

        sa.key[0] ^= harm == WRONG_KEY;
        frame_protect(frame, &sa);
        bench->sas[path.secy].pn++;
    }
    /* The UDP checksum, which only the ICV covers. */
    frame->data[16 + 40] ^= harm == TAMPERED;

    drv_fill(bench->end->mr->buf, GRH_BYTES, LENGTH, 0);
    fate = inject_frame(bench->end->host, frame);
    DRV_EXPECT_BYTES(bench->end->mr->buf, GRH_BYTES, LENGTH,
                     fate ? 0 : PATTERN);
    return fate;
}

#define SEND_BY(bench, qp, secy) send_to(bench, qp, (Kind){ 0, secy }, UNHARMED)

static void close_qp(DrvQp *qp)
{
    DRV_OK(drv_cmd_on(qp->drv, QHCA_CMD_DESTROY_QP, qp->number));
}

static void test_table(const void *data)
{
    g_auto(Bench) bench = bench_open(false);

    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
        set_own_gid(bench.end->drv, 0, DRV_GID_IPV4, kinds[k].vlan,
                    kinds[k].secy);
        for (size_t p = 0; p < G_N_ELEMENTS(paths); p++) {
            g_autofree char *row =
                g_strdup_printf("%s, to kind %zu", paths[p].name, k);
            DrvQp *qp = open_qp(&bench, GPOINTER_TO_UINT(data), 0);

            drv_check_reason(row,
                             send_to(&bench, qp, paths[p].path, paths[p].harm),
                             paths[p].fates[k]);
            close_qp(qp);
        }
    }
}

static void test_loopback_table(void)
{
    g_auto(Bench) bench = bench_open(false);
    End *from = &bench.pair->a, *to = bench.end;
    struct qhca_av av = drv_av(1, DRV_GID_IPV4);
    uint8_t source[16];

    drv_station_gid(9, DRV_GID_IPV4, source);
    av.gid_index = TWIN;
    end_open_datagram(from, QHCA_QP_UD);
    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
        set_own_gid(to->drv, 0, DRV_GID_IPV4, kinds[k].vlan, kinds[k].secy);
        for (size_t p = 0; paths[p].harm == UNHARMED; p++) {
            enum qhca_reason fate = paths[p].fates[k];
            uint64_t before = qhca_reason_count(to->host->card, fate);
            struct qhca_cqe cqe;

            set_gid(to->drv, TWIN, source, paths[p].path.vlan,
                    paths[p].path.secy);
            end_open_datagram(to, QHCA_QP_UD);
            drv_post_recv(to->qp, 1, drv_sge(to->mr, 0, GRH_BYTES));
            DRV_POST(from->qp, SEND, .id = 2,
                     .datagram = { to->qp->number, DRV_QKEY,
                                   drv_ah_new(from->pd, av) });
            DRV_EXPECT(from->qp->send_cq, 2, SUCCESS);
            g_assert_cmpint(drv_poll(to->qp->recv_cq, &cqe), ==, !fate);
            g_assert_cmpuint(qhca_reason_count(to->host->card, fate), ==,
                             before + !!fate);
        }
    }
    g_assert_null(sim_take_frame(to->host));
}

static void join(DrvQp *qp, const uint8_t *group, int secy)
{
    struct qhca_cmd_mcast cmd = { .qpn = qp->number,
                                  .flags = secy == CLEAR ? 0 : QHCA_GID_MACSEC,
                                  .secy = MAX(secy, 0) };

    memcpy(cmd.group, group, sizeof(cmd.group));
    DRV_OK(DRV_CMD(qp->drv, ATTACH_MCAST, &cmd));
}

static void test_multicast(void)
{
    static const uint8_t group[16] = { [10] = 0xff, 0xff, 239, 1, 2, 3 };
    g_auto(Bench) bench = bench_open(true);
    Drv *drv = bench.end->drv;
    DrvQp *qp = open_qp(&bench, QHCA_QP_UD, 0);

    bench.group = group;
    DRV_REFUSED(SEND_BY(&bench, qp, CLEAR), ETH_NOT_STARTED);
    join(qp, group, 0);
    DRV_REFUSED(SEND_BY(&bench, qp, 0), GROUP_NO_GID);
    set_own_gid(drv, TWIN, DRV_GID_IPV4, 0, 0);
    set_own_gid(drv, TWIN + 1, DRV_GID_IPV4, 0, 1);
    for (int joined = 1; joined >= CLEAR; joined--) {
        join(qp, group, joined);
        for (int secy = CLEAR; secy < 2; secy++) {
            drv_check_reason(G_STRLOC, SEND_BY(&bench, qp, secy),
                             secy == joined ? QHCA_OK : R(GROUP_WRONG_SECY));
        }
    }
    DRV_REFUSED(send_to(&bench, qp, (Kind){ 11, CLEAR }, UNHARMED),
                GROUP_NO_GID);

    join(qp, group, 0);
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DELETE_SECY, 0));
    install_secy(drv, 0, 2);
    set_own_gid(drv, TWIN, DRV_GID_IPV4, 0, 0);
    DRV_REFUSED(SEND_BY(&bench, qp, 0), GROUP_WRONG_SECY);
}

static void test_protected_multicast_loops_and_leaves(void)
{
    g_autoptr(Pair) p = pair_new();
    End local = end_new(p->a.host);
    End *members[] = { &local, &p->b };
    struct qhca_av av = drv_av(2, DRV_GID_IPV4);

    av.dgid[12] = 239;
    av.dmac[0] = 1;
    for (unsigned i = 0; i < 2; i++) {
        install_secy(members[i]->drv, 0, 2 - i);
        set_own_gid(members[i]->drv, 0, DRV_GID_IPV4, 0, 0);
        end_open_datagram(members[i], QHCA_QP_UD);
        join(members[i]->qp, av.dgid, 0);
        drv_post_recv(members[i]->qp, 1, drv_sge(members[i]->mr, 0, MTU));
    }
    end_open_datagram(&p->a, QHCA_QP_UD);
    DRV_POST(
        p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, LENGTH),
        .datagram = { ROCE_MULTICAST_QPN, DRV_QKEY, drv_ah_new(p->a.pd, av) });
    for (unsigned i = 0; i < 2; i++) {
        DRV_EXPECT(members[i]->qp->recv_cq, 1, SUCCESS);
        DRV_EXPECT_BYTES(members[i]->mr->buf, GRH_BYTES, LENGTH, PATTERN);
    }
}

typedef enum Outcome {
    NOTHING,
    IN_CLEAR,
    PROTECTED,
} Outcome;

static Outcome what_leaves(Bench *bench, DrvQp *qp)
{
    g_autoptr(Frame) frame = NULL;

    DRV_POST(qp, SEND, .id = 1);
    drv_settle(qp->drv);
    frame = sim_take_frame(bench->end->host);
    if (!frame) {
        return NOTHING;
    }
    return memcmp(frame->data + 12, "\x88\xe5", 2) ? IN_CLEAR : PROTECTED;
}

#define EXPECT_LEAVES(bench, qp, outcome) \
    g_assert_cmpint(what_leaves(bench, qp), ==, outcome)

static void test_protected_twin_wins(const void *data)
{
    g_auto(Bench) bench = bench_open(false);
    unsigned plain = GPOINTER_TO_UINT(data), protected = TWIN - plain;
    Drv *drv = bench.end->drv;
    DrvQp *old, *older, *by_plain, *gsi;

    DRV_OK(drv_cmd_on(drv, QHCA_CMD_CLEAR_GID, 0));
    set_own_gid(drv, plain, DRV_GID_IPV4, 0, CLEAR);
    older = open_qp(&bench, QHCA_QP_UC, plain);
    old = open_qp(&bench, QHCA_QP_UC, plain);
    gsi = open_qp(&bench, QHCA_QP_GSI, plain);

    set_own_gid(drv, protected, DRV_GID_IPV4, 0, 0);
    by_plain = open_qp(&bench, QHCA_QP_UC, plain);
    EXPECT_LEAVES(&bench, by_plain, PROTECTED);
    DRV_OK(SEND_BY(&bench, by_plain, 0));
    DRV_REFUSED(SEND_BY(&bench, by_plain, CLEAR), GID_NEEDS_MACSEC);
    DRV_REFUSED(SEND_BY(&bench, old, CLEAR), GID_NEEDS_MACSEC);
    DRV_REFUSED(SEND_BY(&bench, old, 0), WRONG_GID_ENTRY);
    EXPECT_COUNTED(drv, GID_SHADOWED, EXPECT_LEAVES(&bench, old, NOTHING));
    DRV_OK(SEND_BY(&bench, gsi, 0));
    DRV_REFUSED(SEND_BY(&bench, gsi, CLEAR), GID_NEEDS_MACSEC);

    DRV_OK(drv_cmd_on(drv, QHCA_CMD_CLEAR_GID, protected));
    DRV_REFUSED(SEND_BY(&bench, by_plain, CLEAR), WRONG_GID_ENTRY);
    set_own_gid(drv, protected, DRV_GID_IPV4, 0, CLEAR);
    EXPECT_COUNTED(drv, GID_GONE, EXPECT_LEAVES(&bench, by_plain, NOTHING));
    EXPECT_LEAVES(&bench, older, IN_CLEAR);
    DRV_OK(SEND_BY(&bench, older, CLEAR));
}

static enum qhca_reason try_bind(Bench *bench, struct qhca_av av)
{
    struct qhca_cmd_create_ah cmd = { .pd = bench->end->pd->number, .av = av };

    return DRV_MAKE(bench->end->drv, CREATE_AH, &cmd, NULL);
}

static void test_twin_on_another_vlan(void)
{
    g_auto(Bench) bench = bench_open(false);
    DrvQp *qp = open_qp(&bench, QHCA_QP_UD, 0);

    set_own_gid(bench.end->drv, TWIN, DRV_GID_IPV4, 10, 0);
    DRV_REFUSED(try_bind(&bench, drv_av(2, DRV_GID_IPV4)), GID_SHADOWED);
    DRV_REFUSED(SEND_BY(&bench, qp, CLEAR), GID_NEEDS_MACSEC);
}

static void test_fenced_twins(const void *data)
{
    g_auto(Bench) bench = bench_open(true);
    unsigned plain = GPOINTER_TO_UINT(data);
    DrvQp *on_plain, *on_protected, *gsi;

    set_own_gid(bench.end->drv, plain, DRV_GID_IPV4, 0, CLEAR);
    set_own_gid(bench.end->drv, TWIN - plain, DRV_GID_IPV4, 0, 0);
    on_plain = open_qp(&bench, QHCA_QP_UC, plain);
    on_protected = open_qp(&bench, QHCA_QP_UC, TWIN - plain);
    gsi = open_qp(&bench, QHCA_QP_GSI, 0);

    EXPECT_LEAVES(&bench, on_plain, IN_CLEAR);
    EXPECT_LEAVES(&bench, on_protected, PROTECTED);
    DRV_OK(SEND_BY(&bench, on_plain, CLEAR));
    DRV_OK(SEND_BY(&bench, on_protected, 0));
    DRV_REFUSED(SEND_BY(&bench, on_plain, 0), WRONG_GID_ENTRY);
    DRV_REFUSED(SEND_BY(&bench, on_protected, CLEAR), WRONG_GID_ENTRY);
    DRV_OK(SEND_BY(&bench, gsi, plain ? 0 : CLEAR));
    DRV_REFUSED(SEND_BY(&bench, gsi, plain ? CLEAR : 0), MAD_WRONG_TWIN);
}

static void test_deleted_secy(void)
{
    g_auto(Bench) bench = bench_open(false);
    Drv *drv = bench.end->drv;
    DrvQp *first, *second;

    set_own_gid(drv, TWIN, DRV_GID_IPV4, 0, 0);
    first = open_qp(&bench, QHCA_QP_UC, TWIN);
    second = open_qp(&bench, QHCA_QP_UC, TWIN);
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DELETE_SECY, 0));
    DRV_REFUSED(try_bind(&bench, drv_av(2, DRV_GID_IPV4)), GID_SECY_GONE);
    DRV_REFUSED(SEND_BY(&bench, first, CLEAR), GID_NEEDS_MACSEC);

    /* A new SecY at the same index is a stranger. */
    install_secy(drv, 0, 2);
    DRV_REFUSED(SEND_BY(&bench, first, 0), GID_SECY_GONE);
    EXPECT_COUNTED(drv, GID_SECY_GONE, EXPECT_LEAVES(&bench, first, NOTHING));
    set_own_gid(drv, TWIN, DRV_GID_IPV4, 0, 0);
    EXPECT_COUNTED(drv, GID_GONE, EXPECT_LEAVES(&bench, second, NOTHING));
    EXPECT_LEAVES(&bench, open_qp(&bench, QHCA_QP_UC, TWIN), PROTECTED);
}

static void test_lives_of_an_entry(void)
{
    g_auto(Bench) bench = bench_open(false);
    struct qhca_cmd_set_gid cmd = drv_gid_entry(1, DRV_GID_IPV4);
    Drv *drv = bench.end->drv;
    g_autoptr(Frame) frame = NULL;
    DrvQp *qp;

    /* A bridge above the port repeats its link-local path. */
    set_own_gid(drv, TWIN, DRV_GID_IPV4, 0, CLEAR);
    DRV_OK(SEND_BY(&bench, open_qp(&bench, QHCA_QP_UC, TWIN), CLEAR));

    qp = open_qp(&bench, QHCA_QP_UC, 0);
    cmd.mac[5] = 9;
    DRV_OK(DRV_CMD(drv, SET_GID, &cmd));
    DRV_POST(qp, SEND, .id = 1);
    DRV_EXPECT(qp->send_cq, 1, SUCCESS);
    frame = sim_take_frame(bench.end->host);
    g_assert_cmpmem(frame->data + 6, 6, cmd.mac, 6);

    set_own_gid(drv, 0, DRV_GID_IPV4, 10, CLEAR);
    EXPECT_COUNTED(drv, GID_GONE, EXPECT_LEAVES(&bench, qp, NOTHING));
}

static void test_bad_input(void)
{
    g_auto(Bench) bench = bench_open(false);
    Drv *drv = bench.end->drv;

#define BAD_AV(field, value, NAME)                   \
    do {                                             \
        struct qhca_av av = drv_av(2, DRV_GID_IPV4); \
        av.field = value;                            \
        DRV_REFUSED(try_bind(&bench, av), NAME);     \
    } while (0)
#define BAD_GID(field, value, NAME)                                   \
    do {                                                              \
        struct qhca_cmd_set_gid cmd = drv_gid_entry(1, DRV_GID_IPV4); \
        cmd.flags = QHCA_GID_VLAN | QHCA_GID_MACSEC;                  \
        cmd.field = value;                                            \
        DRV_REFUSED(DRV_CMD(drv, SET_GID, &cmd), NAME);               \
    } while (0)

    BAD_AV(type, 2, BAD_ADDRESS_VECTOR);
    BAD_AV(sl, 8, BAD_ADDRESS_VECTOR);
    BAD_AV(flow_label, 1 << 20, BAD_ADDRESS_VECTOR);
    BAD_AV(reserved[13], 1, BAD_ADDRESS_VECTOR);
    BAD_AV(gid_index, DRV_GID_IPV6, BAD_ADDRESS_VECTOR);
    BAD_AV(gid_index, TWIN, GID_NOT_SET);
    BAD_AV(gid_index, drv->caps.max_gids, GID_NOT_SET);
    BAD_GID(index, drv->caps.max_gids, CMD_BAD_PARAMETER);
    BAD_GID(flags, 4, CMD_BAD_PARAMETER);
    BAD_GID(vlan_id, 4095, CMD_BAD_PARAMETER);
    BAD_GID(mac[0], 1, CMD_BAD_PARAMETER);
    BAD_GID(gid[12], 224, CMD_BAD_PARAMETER);
    BAD_GID(secy, 2, CMD_NO_SUCH_OBJECT);
    DRV_REFUSED(drv_cmd_on(drv, QHCA_CMD_CLEAR_GID, drv->caps.max_gids),
                CMD_BAD_PARAMETER);
}

#define ADD(name, value, test) \
    g_test_add_data_func("/steering/" name, GUINT_TO_POINTER(value), test)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("table/rc", QHCA_QP_RC, test_table);
    ADD("table/uc", QHCA_QP_UC, test_table);
    ADD("table/xrc", QHCA_QP_XRC_TARGET, test_table);
    ADD("table/ud", QHCA_QP_UD, test_table);
    ADD("table/gsi", QHCA_QP_GSI, test_table);
    g_test_add_func("/steering/table/loopback", test_loopback_table);
    g_test_add_func("/steering/multicast/fence", test_multicast);
    g_test_add_func("/steering/multicast/loops-and-leaves",
                    test_protected_multicast_loops_and_leaves);
    ADD("twins/plain-first", 0, test_protected_twin_wins);
    ADD("twins/protected-first", TWIN, test_protected_twin_wins);
    g_test_add_func("/steering/twins/other-vlan", test_twin_on_another_vlan);
    ADD("fenced/plain-first", 0, test_fenced_twins);
    ADD("fenced/protected-first", TWIN, test_fenced_twins);
    g_test_add_func("/steering/deleted-secy", test_deleted_secy);
    g_test_add_func("/steering/lives-of-an-entry", test_lives_of_an_entry);
    g_test_add_func("/steering/bad-input", test_bad_input);
    return g_test_run();
}
