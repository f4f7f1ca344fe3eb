/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec on the mlx5 face: Ethernet frames, and the lives of SAs. */
#include "mlx5-macsec-fixture.h"
#include "port/state.h"
#include "scene.h"

#define HALF (UINT64_C(1) << 31)
#define CHECKED_LENGTH 100

static void test_both_ways(Secured *s, const void *unused)
{
    static const size_t lengths[] = { 14, 42, 59, 60, 61, 1400 };

    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        secured_check_sends(s, lengths[i]);
        DRV_OK(secured_receive(s, lengths[i]));
    }
    g_assert_cmpuint(sec_frames(&s->sec, SEC_SENT), ==, G_N_ELEMENTS(lengths));
    g_assert_cmpuint(sec_frames(&s->sec, SEC_RECEIVED), ==,
                     G_N_ELEMENTS(lengths));
    state_check_round_trip(s->host);
    secured_check_sends(s, CHECKED_LENGTH);
    DRV_OK(secured_receive(s, CHECKED_LENGTH));
}

static void test_port_beneath(Secured *s, const void *unused)
{
    NicFrame out = nic_frame((NicPacket){ .outbound = true, .length = 50 });
    NicFrame in = nic_frame((NicPacket){ .length = 50 });
    g_autoptr(Frame) foreign = frame_between(3, 1, CHECKED_LENGTH);
    Association stranger = association(3, 0, 0);

    nic_post(s->nic, &s->nic->sq, nic_send_wqe(s->nic, &out));
    nic_expect_sent(s->nic, &out);
    EXPECT_FIELD(cqe64, nic_receive(s->nic, &s->nic->rq, &in), ft_metadata, 0);
    /* Software MACsec gets the frames of its own peers. */
    frame_protect(foreign, &stranger);
    memcpy(in.bytes, foreign->data, in.length = foreign->len);
    EXPECT_FIELD(cqe64, nic_receive(s->nic, &s->nic->rq, &in), ft_metadata, 0);
}

static void test_large_send(Secured *s, const void *unused)
{
    NicPacket packet = { .outbound = true, .tcp = true };
    NicFrame headers = nic_frame(packet);
    MlxWqe wqe = nic_large_wqe(s->nic, &headers, 5000, 100);

    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), flow_table_metadata,
             SEC_SENT_MARK);
    nic_post(s->nic, &s->nic->sq, wqe);
    sim_run_card(s->host);
    g_assert_cmpuint(s->host->tx.sent, <, 50);
    state_check_round_trip(s->host);
    for (packet.length = 100; packet.from < 5000; packet.id++) {
        NicFrame segment = nic_frame(packet);
        g_autoptr(Frame) clear = frame_new(segment.bytes, segment.length);

        secured_expect_sent(s, clear);
        packet.sequence = packet.from += packet.length;
    }
}

static void test_after_vlan(Secured *s, const void *unused)
{
    static const uint8_t tag[] = { 0x81, 0, 0, 5 };
    g_autoptr(Frame) out = frame_between(1, 2, CHECKED_LENGTH);
    g_autoptr(Frame) wanted = frame_new(out->data, out->len);
    g_autoptr(Frame) clear = frame_between(2, 1, CHECKED_LENGTH);
    g_autoptr(Frame) in = frame_new(clear->data, clear->len);
    g_autoptr(Frame) sent = NULL;
    MlxCmd *reformat = sec_reformat_cmd(s->drv, &s->tx.values);
    uint64_t buffer = nic_post_buffer(s->nic, &s->nic->rq);

    MLX5_SET(packet_reformat_context_in, SEC_REFORMAT(reformat),
             reformat_param_0, 1);
    sec_use(&s->sec, &s->tx, false);
    s->tx.sectag = mlx_make(reformat);
    sec_use(&s->sec, &s->tx, true);
    frame_insert(out, 12, tag, sizeof(tag));
    secured_post(s, out);
    frame_protect(wanted, &s->tx.values);
    frame_insert(wanted, 12, tag, sizeof(tag));
    sent = sim_take_frame(s->host);
    EXPECT_SAME_FRAME(sent, wanted);

    frame_protect(in, &s->rx.values);
    frame_insert(in, 12, tag, sizeof(tag));
    DRV_OK(inject_frame(s->host, in));
    EXPECT_FIELD(cqe64, NIC_DONE(&s->nic->rq, 0), vlan_info, 5);
    g_assert_cmpmem(sim_ram(s->host, buffer, clear->len), clear->len,
                    clear->data, clear->len);
}

static void test_no_entry(Secured *s, const void *unused)
{
    g_autoptr(Frame) clear = frame_between(1, 2, CHECKED_LENGTH);
    MlxCmd *disconnect =
        sec_typed(nic_flow_cmd(s->nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, 0),
                  SEC_TX_CRYPTO);

    sec_use(&s->sec, &s->rx, false);
    DRV_REFUSED(secured_receive(s, CHECKED_LENGTH), MACSEC_NO_RULE);
    sec_use(&s->sec, &s->tx, false);
    EXPECT_REFUSAL(s->host, MACSEC_NO_RULE, secured_post(s, clear));
    s->tx.number = 0;
    sec_use(&s->sec, &s->tx, true);
    EXPECT_REFUSAL(s->host, MACSEC_NO_TX_SA, secured_post(s, clear));
    MLX5_SET(nop_in, disconnect->in, op_mod, 1);
    DRV_OK(mlx_run(disconnect));
    EXPECT_REFUSAL(s->host, MACSEC_NO_RULE, secured_post(s, clear));
    secured_expect_silence(s);
}

static void replace_entry(MlxCmd *entry)
{
    MLX5_SET(nop_in, entry->in, op_mod, 1);
    DRV_OK(mlx_run(entry));
}

static void test_altered(Secured *s, const void *unused)
{
    MlxCmd *lenient = nic_entry_cmd(s->nic, s->sec.tables[SEC_RX_CHECK], 16, 16,
                                    TO_TIR, s->nic->rq.tir);

    s->rx.values.key[0] ^= 1;
    DRV_REFUSED(secured_receive(s, CHECKED_LENGTH), MACSEC_BAD_ICV);
    g_assert_cmpuint(sec_frames(&s->sec, SEC_NOT_RECEIVED), ==, 1);
    g_assert_cmpuint(sec_frames(&s->sec, SEC_RECEIVED), ==, 0);
    /* No table can let it in. */
    replace_entry(lenient);
    DRV_REFUSED(secured_receive(s, CHECKED_LENGTH), MACSEC_BAD_ICV);
}

static void test_countless_tags(Secured *s, const void *unused)
{
    static const uint8_t tag[] = { 0x81, 0, 0, 0 };
    g_autoptr(Frame) in = frame_between(2, 1, CHECKED_LENGTH);

    nic_post_buffer(s->nic, &s->nic->rq);
    frame_protect(in, &s->rx.values);
    for (unsigned i = 0; i < 20; i++) {
        frame_insert(in, 12, tag, sizeof(tag));
    }
    DRV_REFUSED(inject_frame(s->host, in), MACSEC_NO_RULE);
}

static void test_removed_unverified(Secured *s, const void *unused)
{
    MlxCmd *skips = sec_sa_entry_cmd(&s->sec, &s->rx, true);

    MLX5_SET(flow_context, NIC_FLOW(skips), action,
             MLX5_FLOW_CONTEXT_ACTION_FWD_DEST);
    replace_entry(skips);
    DRV_REFUSED(secured_receive(s, CHECKED_LENGTH), MACSEC_NO_RULE);
}

/* The second table does what the first has done. */
static MlxCmd *twice_cmd(Secured *s, const SecSa *sa, SecTable table)
{
    MlxCmd *entry = sec_sa_entry_cmd(&s->sec, sa, true);
    uint8_t *flow = NIC_FLOW(entry);

    MLX5_SET(destroy_flow_table_in, entry->in, table_id, s->sec.tables[table]);
    MLX5_SET(set_fte_in, entry->in, flow_index, 0);
    MLX5_SET(flow_context, flow, action,
             MLX5_GET(flow_context, flow, action) ^
                 MLX5_FLOW_CONTEXT_ACTION_FWD_DEST ^
                 MLX5_FLOW_CONTEXT_ACTION_DROP);
    return entry;
}

static void test_twice(Secured *s, const void *unused)
{
    g_autoptr(Frame) clear = frame_between(1, 2, CHECKED_LENGTH);

    replace_entry(twice_cmd(s, &s->tx, SEC_TX_CHECK));
    EXPECT_REFUSAL(s->host, FLOW_DROPPED, secured_post(s, clear));
    EXPECT_IN_TABLE(s->host, "refusals", "a second time");
    replace_entry(twice_cmd(s, &s->rx, SEC_RX_CHECK));
    DRV_REFUSED(secured_receive(s, CHECKED_LENGTH), MACSEC_BAD_TAG);
}

static void test_too_long(Secured *s, const void *unused)
{
    size_t longest = s->host->card->port->mtu + 22 - 32;
    g_autoptr(Frame) clear = frame_between(1, 2, longest + 1);

    secured_check_sends(s, longest);
    EXPECT_REFUSAL(s->host, FRAME_TOO_LONG, secured_post(s, clear));
    secured_expect_silence(s);
}

static void reopen(Secured *s, SecSa *sa, uint64_t pn)
{
    sec_use(&s->sec, sa, false);
    DRV_OK(mlx_run(SEC_OBJECT_CMD(s->drv, DESTROY, MACSEC, sa->number)));
    state_check_round_trip(s->host);
    sa->values.pn = pn;
}

static void test_replay(Secured *s, const void *unused)
{
    s->rx.values.pn = 100;
    DRV_OK(secured_receive(s, CHECKED_LENGTH));
    s->rx.values.pn = 101 - SEC_WINDOW;
    DRV_OK(secured_receive(s, CHECKED_LENGTH));
    s->rx.values.pn = 100 - SEC_WINDOW;
    DRV_REFUSED(secured_receive(s, CHECKED_LENGTH), MACSEC_REPLAYED);

    /* As `ip macsec set ... off`, and then `on`. */
    reopen(s, &s->rx, 1);
    s->rx.number = mlx_make(sec_sa_cmd(&s->sec, &s->rx));
    sec_use(&s->sec, &s->rx, true);
    DRV_REFUSED(secured_receive(s, CHECKED_LENGTH), MACSEC_REPLAYED);
    s->rx.values.pn = 101;
    DRV_OK(secured_receive(s, CHECKED_LENGTH));
}

static void test_nonces_never_repeat(Secured *s, const void *unused)
{
    SecSa other = s->tx;

    secured_check_sends(s, CHECKED_LENGTH);
    NIC_REFUSED(s->nic, sec_sa_cmd(&s->sec, &other), CMD_OBJECT_BUSY);
    other.key = mlx_make(sec_key_cmd(s->drv, &other.values));
    NIC_REFUSED(s->nic, sec_sa_cmd(&s->sec, &other), MACSEC_PN_REUSE);
    other.values.flags ^= QHCA_SECY_XPN;
    NIC_REFUSED(s->nic, sec_sa_cmd(&s->sec, &other), MACSEC_PN_REUSE);
    other.values.flags ^= QHCA_SECY_XPN;
    other.values.sci[7]++;
    other.values.ssci[0]++;
    DRV_OK(mlx_run(sec_sa_cmd(&s->sec, &other)));

    reopen(s, &s->tx, 1);
    NIC_REFUSED(s->nic, sec_sa_cmd(&s->sec, &s->tx), MACSEC_PN_REUSE);
    other.key = s->tx.key;
    other.values.pn = 2;
    NIC_REFUSED(s->nic, sec_sa_cmd(&s->sec, &other), CMD_BAD_PARAMETER);
    s->tx.values.pn = 2;
    s->tx.number = mlx_make(sec_sa_cmd(&s->sec, &s->tx));
    sec_use(&s->sec, &s->tx, true);
    secured_check_sends(s, CHECKED_LENGTH);
}

static void check_exhausted(Secured *s)
{
    g_autoptr(Frame) clear = frame_between(1, 2, CHECKED_LENGTH);
    MlxCmd *lenient = sec_entry_cmd(&s->sec, SEC_TX_CHECK, 16);

    EXPECT_REFUSAL(s->host, MACSEC_PN_EXHAUSTED, secured_post(s, clear));
    g_assert_cmpuint(sec_frames(&s->sec, SEC_NOT_SENT), ==, 1);
    /* No table can let it out. */
    MLX5_SET(flow_context, NIC_FLOW(lenient), action,
             MLX5_FLOW_CONTEXT_ACTION_ALLOW);
    replace_entry(lenient);
    EXPECT_REFUSAL(s->host, MACSEC_PN_EXHAUSTED, secured_post(s, clear));
    secured_expect_silence(s);
}

static void test_last_pn(Secured *s, const void *unused)
{
    secured_check_sends(s, CHECKED_LENGTH);
    check_exhausted(s);
}

static void test_snapshot(Secured *s, const void *unused)
{
    state_migrate(s->host, QHCA_LOAD_SNAPSHOT);
    check_exhausted(s);
    DRV_OK(secured_receive(s, CHECKED_LENGTH));
}

static void expect_change(Secured *s, const SecSa *sa)
{
    uint8_t eqe[MLX_ENTRY_BYTES];

    g_assert_true(mlx_poll_event(s->drv->mlx->events, eqe));
    EXPECT_FIELD(eqe, eqe, type, MLX5_EVENT_TYPE_OBJECT_CHANGE);
    EXPECT_FIELD(eqe_obj_change, MLX5_AT(eqe, eqe, data), obj_type,
                 MLX5_GENERAL_OBJECT_TYPES_MACSEC);
    EXPECT_FIELD(eqe_obj_change, MLX5_AT(eqe, eqe, data), obj_id, sa->number);
    MLX_EXPECT_NO_EVENT(s->drv->mlx->events);
}

static const uint8_t *access_aso(Secured *s, const SecSa *sa, bool arms)
{
    static const uint8_t zeroes[MLX5_BYTES(macsec_aso)];
    NicQueue sq = nic_sq_new(s->nic, s->nic->pd, 0);
    struct qhca_sge sge = { drv_mem_alloc(s->drv, sizeof(zeroes), 64),
                            .lkey = s->drv->mlx->physical_key };

    NIC_DONE(&sq, nic_post(s->nic, &sq, sec_aso_wqe(sa->number, sge, arms)));
    return sim_ram(s->host, sge.addr, sizeof(zeroes));
}

static void test_pn_events(Secured *s, const void *unused)
{
    MlxCmd *modify = SEC_OBJECT_CMD(s->drv, MODIFY, MACSEC, s->rx.number);
    MlxCmd *query = SEC_OBJECT_CMD(s->drv, QUERY, MACSEC, s->rx.number);
    const uint8_t *aso = access_aso(s, &s->tx, false);

    EXPECT_FIELD(macsec_aso, aso, epn_event_arm, 1);
    EXPECT_FIELD(macsec_aso, aso, mode_parameter, UINT32_MAX - 1);
    secured_check_sends(s, CHECKED_LENGTH);
    MLX_EXPECT_NO_EVENT(s->drv->mlx->events);
    state_check_round_trip(s->host);
    secured_check_sends(s, CHECKED_LENGTH);
    expect_change(s, &s->tx);
    aso = access_aso(s, &s->tx, false);
    EXPECT_FIELD(macsec_aso, aso, epn_event_arm, 0);
    EXPECT_FIELD(macsec_aso, aso, mode_parameter, 0);

    /* The card needs no answer from the driver to count on. */
    for (unsigned i = 1; i <= 4; i++) {
        s->rx.values.pn = 2 * HALF + i * HALF / 2 - 1;
        DRV_OK(secured_receive(s, CHECKED_LENGTH));
        if (i == 1 || i == 4) {
            expect_change(s, &s->rx);
        } else if (i == 2) {
            MLX_EXPECT_NO_EVENT(s->drv->mlx->events);
            access_aso(s, &s->rx, true);
        }
    }
    MLX5_SET64(macsec_offload_obj, SEC_OBJECT(modify->in), modify_field_select,
               MLX5_MODIFY_MACSEC_BITMASK_EPN_MSB);
    MLX5_SET(macsec_offload_obj, SEC_OBJECT(modify->in), epn_msb, 2);
    DRV_OK(mlx_run(modify));
    DRV_OK(mlx_run(query));
    EXPECT_FIELD(macsec_offload_obj, SEC_OBJECT(query->out), epn_msb, 2);
}

static void test_bad_aso(Secured *s, const void *unused)
{
    End user = end_new(s->host);
    struct qhca_sge sge = { drv_mem_alloc(s->drv, 64, 64),
                            .lkey = s->drv->mlx->physical_key };
    DrvPd *other = mlx_pd_new(s->drv, s->nic->pd->uar);
    MlxWqe good = sec_aso_wqe(s->tx.number, sge, true), wqe;
    NicQueue sq;

#define REFUSED(pd, tis, NAME, edit)                               \
    do {                                                           \
        sq = nic_sq_new(s->nic, pd, tis);                          \
        wqe = good;                                                \
        edit;                                                      \
        EXPECT_REFUSAL(s->host, NAME, nic_post(s->nic, &sq, wqe)); \
        NIC_FAILED(&sq, 0, LOCAL_QP_OP_ERR);                       \
    } while (0)

    mlx_key_make(mlx_physical_key_cmd(other, QHCA_ACCESS_LOCAL_WRITE));
    REFUSED(user.pd, 0, WQE_NOT_PRIVILEGED, );
    REFUSED(other, 0, WQE_MALFORMED, );
    REFUSED(s->nic->pd, s->nic->tis, WQE_BAD_OPCODE, );
    REFUSED(s->nic->pd, 0, WQE_BAD_OPCODE, wqe.bytes[0] = 0);
    REFUSED(s->nic->pd, 0, WQE_MALFORMED, wqe.length -= 16);
    REFUSED(s->nic->pd, 0, WQE_MALFORMED, wqe = sec_aso_wqe(99, sge, false));
    REFUSED(s->nic->pd, 0, WQE_MALFORMED,
            SEC_ASO_SEGMENT(wqe)[MLX5_ASO_MASK_OFFSET] = 0x80);
    REFUSED(s->nic->pd, 0, KEY_WRONG_PD,
            wqe = sec_aso_wqe(s->tx.number, drv_sge(user.mr, 0, 64), false));
}

static void test_processes(Secured *s, const void *unused)
{
    End user = end_new(s->host);
    NicQueue sq = nic_sq_new(s->nic, user.pd, s->nic->tis);
    NicQueue rq = nic_rq_new(s->nic, user.pd);
    g_autoptr(Frame) out = frame_between(1, 2, CHECKED_LENGTH);
    g_autoptr(Frame) in = frame_between(2, 1, CHECKED_LENGTH);
    g_autoptr(Frame) sent = NULL;
    MlxCmd *tir = nic_tir_cmd(s->nic, rq.number);
    struct qhca_sge sge = drv_sge(user.mr, 0, 2000);

    /* Its WQEs name no SA. */
    NIC_DONE(&sq, nic_post(s->nic, &sq, sec_send_wqe(out->data, out->len)));
    sent = sim_take_frame(s->host);
    EXPECT_SAME_FRAME(sent, out);

    /* Its flows get nothing in clear, from the link or from the kernel. */
    mlx_push_recv(&rq.ring, 0, &sge, 1);
    MLX5_SET(tirc, NIC_CONTEXT(tir), transport_domain,
             MLX_ALLOC(s->drv, ALLOC_TRANSPORT_DOMAIN));
    replace_entry(
        nic_entry_cmd(s->nic, s->nic->table, 0, 0, TO_TIR, mlx_make(tir)));
    DRV_REFUSED(secured_inject(s, in), MACSEC_WITHHELD);
    memset(out->data, UINT8_MAX, 6);
    secured_post(s, out);
    secured_expect_sent(s, out);
    g_assert_false(nic_take_cqe(&rq));
    DRV_OK(inject_frame(s->host, in));
    NIC_DONE(&rq, 0);
}

/* A privileged process can have Linux make entries that set the registers. */
static void test_forged_marks(Secured *s, const void *unused)
{
    NicFrame out = nic_frame((NicPacket){ .outbound = true, .length = 50 });
    NicFrame in = nic_frame((NicPacket){ .length = 50 });
    MlxCmd *sends = sec_sa_entry_cmd(&s->sec, &s->tx, true);
    MlxCmd *takes =
        nic_entry_cmd(s->nic, s->nic->table, 0, 0, TO_TIR, s->nic->rq.tir);

    sec_assign(takes, s->sec.mark_received);
    replace_entry(takes);
    EXPECT_FIELD(cqe64, nic_receive(s->nic, &s->nic->rq, &in), ft_metadata, 0);

    memset(NIC_VALUE(sends), 0, MLX5_BYTES(fte_match_param));
    MLX5_SET(set_fte_in, sends->in, flow_index, 1);
    DRV_OK(mlx_run(sends));
    EXPECT_REFUSAL(s->host, FLOW_DROPPED,
                   NIC_DONE(&s->nic->sq, nic_post(s->nic, &s->nic->sq,
                                                  nic_send_wqe(s->nic, &out))));
    secured_expect_silence(s);
}

#define XPN QHCA_SECY_XPN
#define SUITE(name, ...) static const Suite name = { __VA_ARGS__ }
SUITE(aes_256, 0, 32);
SUITE(xpn_128, XPN, 16, 2 * HALF - 2);
SUITE(xpn_256, XPN, 32, 6 * HALF - 3);
SUITE(xpn_from_1, XPN);
SUITE(without_sci, QHCA_SECY_SEND_SCI | QHCA_SECY_END_STATION);
SUITE(integrity_only, QHCA_SECY_ENCRYPT);
SUITE(last_pn, .pn = UINT32_MAX);

#define ADD(name, suite, test) ADD_SECURED("/mlx5-macsec/" name, suite, test)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("countless-tags", NULL, test_countless_tags);
    ADD("both-ways/128", NULL, test_both_ways);
    ADD("both-ways/256", &aes_256, test_both_ways);
    ADD("both-ways/xpn-128", &xpn_128, test_both_ways);
    ADD("both-ways/xpn-256", &xpn_256, test_both_ways);
    ADD("both-ways/without-sci", &without_sci, test_both_ways);
    ADD("both-ways/integrity-only", &integrity_only, test_both_ways);
    ADD("port-beneath", NULL, test_port_beneath);
    ADD("large-send", NULL, test_large_send);
    ADD("after-vlan", NULL, test_after_vlan);
    ADD("no-entry/pn", NULL, test_no_entry);
    ADD("no-entry/xpn", &xpn_128, test_no_entry);
    ADD("altered", NULL, test_altered);
    ADD("removed-unverified", NULL, test_removed_unverified);
    ADD("twice", NULL, test_twice);
    ADD("too-long", NULL, test_too_long);
    ADD("replay", NULL, test_replay);
    ADD("nonces/pn", NULL, test_nonces_never_repeat);
    ADD("nonces/xpn", &xpn_from_1, test_nonces_never_repeat);
    ADD("last-pn", &last_pn, test_last_pn);
    ADD("snapshot", NULL, test_snapshot);
    ADD("pn-events", &xpn_128, test_pn_events);
    ADD("bad-aso", &xpn_128, test_bad_aso);
    ADD("processes", NULL, test_processes);
    ADD("forged-marks", NULL, test_forged_marks);
    return g_test_run();
}
