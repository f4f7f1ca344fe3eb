/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SecYs, their channels and associations. */
#include "wire.h"
#include "port/state.h"

#define LENGTH 100U

typedef struct Secy {
    Peer *peer;
    SimHost *host;
    Drv *drv;
    Eth eth;
    Association tx;
    Association rx;
} Secy;

static void secy_open(Secy *s, const void *flags)
{
    s->peer = peer_new_rc();
    s->host = s->peer->card.host;
    s->drv = s->host->drv;
    s->eth = eth_start(s->drv, 4);
    s->tx = association(1, 0, 0);
    s->rx = association(2, 0, 0);
    s->tx.flags = s->rx.flags = SECY_DEFAULTS ^ GPOINTER_TO_UINT(flags);
    install_tx(s->drv, 0, &s->tx);
    install_rx(s->drv, 0, &s->rx);
}

static void secy_close(Secy *s, const void *unused)
{
    peer_free(s->peer);
}

/* What leaves must be what s->tx gives; after a refusal, nothing. */
static enum qhca_reason send_sized(Secy *s, size_t length)
{
    g_autoptr(Frame) frame = frame_between(1, 2, length);
    enum qhca_reason reason = eth_send(
        &s->eth, frame, (struct qhca_eth_tx_desc){ .flags = QHCA_ETH_MACSEC });
    g_autoptr(Frame) sent = sim_take_frame(s->host);

    if (reason) {
        g_assert_null(sent);
        return reason;
    }
    frame_protect(frame, &s->tx);
    g_assert_cmpuint(sent->len, ==, MAX(frame->len, 60));
    g_assert_cmpmem(sent->data, frame->len, frame->data, frame->len);
    return QHCA_OK;
}

static enum qhca_reason receive_sized(Secy *s, uint64_t pn, size_t length)
{
    g_autoptr(Frame) clear = frame_between(2, 1, length);
    g_autoptr(Frame) wire = frame_between(2, 1, length);
    g_autoptr(Frame) got = NULL;
    struct qhca_eth_rx_desc desc;
    enum qhca_reason reason;

    s->rx.pn = pn;
    frame_protect(wire, &s->rx);
    while (wire->len < 60) {
        frame_insert(wire, wire->len, "", 1);
    }
    reason = inject_frame(s->host, wire);
    got = eth_take(&s->eth, &desc);
    if (reason) {
        g_assert_null(got);
    } else {
        EXPECT_SAME_FRAME(got, clear);
        g_assert_true(desc.flags & QHCA_ETH_MACSEC);
    }
    return reason;
}

#define SEND(s) send_sized(s, LENGTH)
#define RECEIVE(s, pn) receive_sized(s, pn, LENGTH)
#define STATS(s, LEVEL, sa) \
    macsec_stats((s)->drv, 0, QHCA_MACSEC_##LEVEL, &(s)->sa)

static void update_secy(Secy *s, uint32_t replay_window)
{
    struct qhca_cmd_set_secy cmd = secy_cmd(s->drv, 0, &s->tx);

    cmd.replay_window = replay_window;
    DRV_OK(DRV_CMD(s->drv, SET_SECY, &cmd));
}

static enum qhca_reason update_sa(Secy *s, unsigned level, uint32_t flags)
{
    struct qhca_cmd_set_sa cmd =
        sa_cmd(0, level, level == QHCA_MACSEC_TX_SA ? &s->tx : &s->rx);

    cmd.flags = flags;
    return DRV_CMD(s->drv, SET_SA, &cmd);
}

static void test_sizes(Secy *s, const void *unused)
{
    bool encrypt = s->tx.flags & QHCA_SECY_ENCRYPT;
    struct qhca_macsec_stats out, in;
    uint64_t count = 0, octets = 0;

    for (size_t length = ETH_HEADER; length < 80; length++) {
        DRV_OK(send_sized(s, length));
        DRV_OK(receive_sized(s, ++count, length));
        octets += length - 12;
    }
    DRV_REFUSED(send_sized(s, DRV_PORT_MTU + ETH_HEADER), FRAME_TOO_LONG);

    out = STATS(s, SECY, tx);
    in = STATS(s, RX_SC, rx);
    g_assert_cmpuint(out.out_pkts_encrypted, ==, encrypt ? count : 0);
    g_assert_cmpuint(out.out_pkts_protected, ==, encrypt ? 0 : count);
    g_assert_cmpuint(out.out_octets_encrypted, ==, encrypt ? octets : 0);
    g_assert_cmpuint(out.out_octets_protected, ==, encrypt ? 0 : octets);
    g_assert_cmpuint(out.out_pkts_too_long, ==, 1);
    g_assert_cmpuint(in.in_pkts_ok, ==, count);
    g_assert_cmpuint(in.in_octets_decrypted, ==, encrypt ? octets : 0);
    g_assert_cmpuint(in.in_octets_validated, ==, encrypt ? 0 : octets);
    g_assert_cmpuint(STATS(s, TX_SA, tx).next_pn, ==, count + 1);
    g_assert_cmpuint(STATS(s, RX_SA, rx).in_pkts_ok, ==, count);
}

/* Whichever bit changes, the frame is never taken as verified. */
static void test_every_bit(Secy *s, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(2, 1, 58);
    struct qhca_eth_rx_desc desc;

    frame_protect(frame, &s->rx);
    for (unsigned i = 0; i < frame->len * 9; i++) {
        g_autoptr(Frame) bad = frame_new(frame->data, frame->len);
        g_autoptr(Frame) got = NULL;

        if (i % 9 == 8) {
            g_byte_array_set_size(bad, i / 9);
        } else {
            bad->data[i / 9] ^= 1 << i % 9;
        }
        inject_frame(s->host, bad);
        got = eth_take(&s->eth, &desc);
        if (got) {
            EXPECT_SAME_FRAME(got, bad);
            g_assert_false(desc.flags & QHCA_ETH_MACSEC);
        }
    }
    g_assert_cmpuint(STATS(s, RX_SC, rx).in_pkts_not_valid, ==,
                     DRV_REFUSALS(s->drv, MACSEC_BAD_ICV));
    g_assert_cmpuint(STATS(s, SECY, tx).in_pkts_bad_tag, ==,
                     DRV_REFUSALS(s->drv, MACSEC_BAD_TAG));
    /* No forged packet number has moved the window. */
    DRV_OK(inject_frame(s->host, frame));
}

static void test_bad_tags(Secy *s, const void *unused)
{
    DRV_REFUSED(RECEIVE(s, 0), MACSEC_BAD_TAG);
    s->rx.flags |= QHCA_SECY_END_STATION;
    DRV_REFUSED(RECEIVE(s, 1), MACSEC_BAD_TAG);
}

static void test_replay_window(Secy *s, const void *unused)
{
    DRV_OK(RECEIVE(s, 10));
    DRV_REFUSED(RECEIVE(s, 10), MACSEC_REPLAYED);
    update_secy(s, 4);
    DRV_OK(RECEIVE(s, 7));
    DRV_REFUSED(RECEIVE(s, 6), MACSEC_REPLAYED);
    update_secy(s, 0);
    DRV_OK(RECEIVE(s, UINT32_MAX));
    DRV_REFUSED(RECEIVE(s, UINT32_MAX), MACSEC_REPLAYED);
    DRV_REFUSED(RECEIVE(s, 11), MACSEC_REPLAYED);
    s->tx.flags &= ~QHCA_SECY_REPLAY_PROTECT;
    update_secy(s, 0);
    DRV_OK(RECEIVE(s, 11));
    g_assert_cmpuint(STATS(s, RX_SC, rx).in_pkts_late, ==, 4);
    g_assert_cmpuint(STATS(s, RX_SC, rx).in_pkts_delayed, ==, 1);
    g_assert_cmpuint(STATS(s, RX_SC, rx).in_pkts_ok, ==, 3);
}

static void test_xpn_wrap(Secy *s, const void *unused)
{
    const uint64_t wrap = UINT64_C(1) << 32;

    update_secy(s, 8);
    s->tx.pn = wrap - 2;
    DRV_OK(update_sa(s, QHCA_MACSEC_TX_SA, QHCA_SA_ACTIVE | QHCA_SA_SET_PN));
    for (unsigned i = 0; i < 4; i++) {
        DRV_OK(SEND(s));
    }
    DRV_OK(RECEIVE(s, wrap - 2));
    DRV_OK(RECEIVE(s, wrap + 1));
    DRV_OK(RECEIVE(s, wrap - 1));
    DRV_OK(RECEIVE(s, wrap));
    DRV_OK(RECEIVE(s, wrap + 100));
    DRV_REFUSED(RECEIVE(s, wrap + 2), MACSEC_REPLAYED);
    DRV_REFUSED(RECEIVE(s, 200), MACSEC_BAD_ICV);
}

static void test_exhaustion(Secy *s, const void *unused)
{
    const uint32_t set_pn = QHCA_SA_ACTIVE | QHCA_SA_SET_PN;
    uint64_t last = s->tx.flags & QHCA_SECY_XPN ? UINT64_MAX : UINT32_MAX;

    s->tx.pn = last - 1;
    DRV_OK(update_sa(s, QHCA_MACSEC_TX_SA, set_pn));
    s->tx.pn--;
    DRV_REFUSED(update_sa(s, QHCA_MACSEC_TX_SA, set_pn), MACSEC_PN_REUSE);
    s->tx.pn++;
    DRV_OK(SEND(s));
    DRV_EXPECT_NO_EVENT(s->drv, QHCA_ASYNC_EQ);
    DRV_OK(SEND(s));
    DRV_EXPECT_EVENT(s->drv, PN_EXHAUSTED, 0);
    g_assert_cmpuint(STATS(s, TX_SA, tx).exhausted, ==, 1);

    DRV_OK(update_sa(s, QHCA_MACSEC_TX_SA, QHCA_SA_ACTIVE));
    DRV_REFUSED(SEND(s), MACSEC_PN_EXHAUSTED);
    s->tx.pn = last;
    DRV_REFUSED(update_sa(s, QHCA_MACSEC_TX_SA, set_pn), MACSEC_PN_REUSE);
    s->tx.pn = 1;
    DRV_REFUSED(update_sa(s, QHCA_MACSEC_TX_SA, set_pn | QHCA_SA_SET_KEY),
                MACSEC_PN_REUSE);
    s->tx.key[0]++;
    install_tx(s->drv, 0, &s->tx);
    DRV_OK(SEND(s));
}

static void test_encoding_sa(Secy *s, const void *unused)
{
    Association next = association(1, 0, 1);
    struct qhca_cmd_set_sa cmd = sa_cmd(0, QHCA_MACSEC_TX_SA, &next);
    struct qhca_cmd_set_sa same_key = sa_cmd(0, QHCA_MACSEC_TX_SA, &s->tx);

    same_key.path.an = cmd.path.an;
    DRV_REFUSED(DRV_CMD(s->drv, SET_SA, &same_key), MACSEC_PN_REUSE);
    DRV_OK(DRV_CMD(s->drv, SET_SA, &cmd));
    DRV_OK(SEND(s));
    s->tx = next;
    update_secy(s, 0);
    DRV_OK(SEND(s));
    DRV_OK(DRV_CMD(s->drv, DELETE_SA, &cmd.path));
    DRV_REFUSED(SEND(s), MACSEC_NO_TX_SA);
    DRV_REFUSED(DRV_CMD(s->drv, DELETE_SA, &cmd.path), CMD_NO_SUCH_OBJECT);
    DRV_REFUSED(update_sa(s, QHCA_MACSEC_TX_SA, QHCA_SA_ACTIVE),
                CMD_NO_SUCH_OBJECT);
}

static void test_switched_off(Secy *s, const void *unused)
{
    struct qhca_cmd_rx_sc channel = { 0 };

    s->tx.flags &= ~QHCA_SECY_OPERATIONAL;
    update_secy(s, 0);
    DRV_REFUSED(SEND(s), MACSEC_SECY_DOWN);
    DRV_REFUSED(RECEIVE(s, 1), MACSEC_SECY_DOWN);
    s->tx.flags |= QHCA_SECY_OPERATIONAL;
    update_secy(s, 0);

    DRV_OK(update_sa(s, QHCA_MACSEC_TX_SA, 0));
    DRV_REFUSED(SEND(s), MACSEC_NO_TX_SA);
    set_own_gid(s->drv, 0, DRV_GID_IPV4, 0, 0);
    peer_reconnect(s->peer, (DrvQpInit){ 0 }, drv_default_attr());
    DRV_POST(s->peer->card.qp, SEND, .id = 1);
    EXPECT_FAILURE(s->peer->card.qp->send_cq, 1, RETRY_EXC_ERR,
                   MACSEC_NO_TX_SA);
    PEER_EXPECT_SILENCE(s->peer);

    DRV_OK(update_sa(s, QHCA_MACSEC_RX_SA, 0));
    DRV_REFUSED(RECEIVE(s, 1), MACSEC_NO_RX_SA);
    DRV_OK(update_sa(s, QHCA_MACSEC_RX_SA, QHCA_SA_ACTIVE));
    memcpy(channel.sci, s->rx.sci, sizeof(channel.sci));
    DRV_OK(DRV_CMD(s->drv, SET_RX_SC, &channel));
    DRV_REFUSED(RECEIVE(s, 1), MACSEC_SC_INACTIVE);
}

static void test_channels(Secy *s, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(2, 1, LENGTH);
    g_autoptr(Frame) got = NULL;
    struct qhca_cmd_rx_sc channel = { .active = 1 };
    struct qhca_eth_rx_desc desc;

    for (unsigned i = 1; i < s->drv->caps.max_rx_scs; i++) {
        s->rx = association(3 + i * 37 % 64, 0, i % 4);
        install_rx(s->drv, 0, &s->rx);
    }
    for (unsigned i = 1; i < s->drv->caps.max_rx_scs; i++) {
        s->rx = association(3 + i * 37 % 64, 0, i % 4);
        DRV_OK(RECEIVE(s, 1));
    }
    DRV_REFUSED(DRV_CMD(s->drv, SET_RX_SC, &channel), CMD_OBJECT_LIMIT);

    /* A frame of no offloaded SecY goes up as it is. */
    s->rx = association(2, 0, 0);
    memcpy(channel.sci, s->rx.sci, sizeof(channel.sci));
    DRV_OK(DRV_CMD(s->drv, DELETE_RX_SC, &channel));
    frame_protect(frame, &s->rx);
    DRV_OK(inject_frame(s->host, frame));
    got = eth_take(&s->eth, &desc);
    EXPECT_SAME_FRAME(got, frame);
    g_assert_cmpuint(STATS(s, SECY, tx).in_pkts_no_sci, ==, 1);

    /* Without an SCI, the source address finds a channel of any port. */
    s->rx.sci[7] = 11;
    s->rx.pn = 1;
    s->rx.flags &= ~QHCA_SECY_SEND_SCI;
    install_rx(s->drv, 0, &s->rx);
    DRV_OK(RECEIVE(s, 1));
}

static void test_bad_commands(Secy *s, const void *unused)
{
    const struct qhca_cmd_set_secy secy = secy_cmd(s->drv, 0, &s->tx);
    const struct qhca_cmd_set_sa sa = sa_cmd(0, QHCA_MACSEC_TX_SA, &s->tx);

#define BAD(COMMAND, good, field, value, NAME)             \
    do {                                                   \
        __typeof__((void)0, good) cmd = good;              \
        cmd.field = value;                                 \
        DRV_REFUSED(DRV_CMD(s->drv, COMMAND, &cmd), NAME); \
    } while (0)

    BAD(SET_SECY, secy, index, s->drv->caps.max_secys, CMD_OBJECT_LIMIT);
    BAD(SET_SECY, secy, encoding_sa, 4, CMD_BAD_PARAMETER);
    BAD(SET_SECY, secy, key_length, 32, CMD_BAD_PARAMETER);
    BAD(SET_SECY, secy, flags, QHCA_SECY_XPN, CMD_BAD_PARAMETER);
    BAD(SET_SECY, secy, flags, 0x80, CMD_BAD_PARAMETER);
    BAD(SET_SA, sa, path.secy, UINT16_MAX, CMD_NO_SUCH_OBJECT);
    BAD(SET_SA, sa, path.an, 4, CMD_BAD_PARAMETER);
    BAD(SET_SA, sa, path.level, QHCA_MACSEC_SECY, CMD_BAD_PARAMETER);
    BAD(SET_SA, sa, path.level, QHCA_MACSEC_RX_SA, CMD_NO_SUCH_OBJECT);
    BAD(SET_SA, sa, next_pn, 0, CMD_BAD_PARAMETER);
    BAD(SET_SA, sa, next_pn, UINT64_C(1) << 32, CMD_BAD_PARAMETER);
    BAD(SET_SA, sa, flags, QHCA_SA_SET_KEY, CMD_BAD_PARAMETER);
    DRV_OK(SEND(s));

    qhca_reset(s->host->card);
    drv_start(s->drv, 1);
    DRV_REFUSED(DRV_CMD(s->drv, SET_SA, &sa), CMD_NO_SUCH_OBJECT);
}

static void test_keys_are_wiped(Secy *s, const void *unused)
{
    struct qhca_macsec_path path = macsec_path(0, QHCA_MACSEC_TX_SA, &s->tx);
    const QhcaSecy *secy = qhca_secy_find(s->host->card, 0);

    g_assert_nonnull(memmem(secy, sizeof(*secy), s->tx.key, s->tx.key_length));
    DRV_OK(DRV_CMD(s->drv, DELETE_SA, &path));
    g_assert_null(memmem(secy, sizeof(*secy), s->tx.key, s->tx.key_length));
}

static SimFate expect_protected(SimHost *host, GByteArray *frame)
{
    g_assert_cmpmem(frame->data + 12, 2, "\x88\xe5", 2);
    return SIM_PASS;
}

static void test_rekey_under_load(void)
{
    g_autoptr(Pair) p = pair_new();
    End *ends[] = { &p->a, &p->b };

    for (unsigned i = 0; i < 2; i++) {
        install_secy(ends[i]->drv, 0, 2 - i);
        set_own_gid(ends[i]->drv, 0, DRV_GID_IPV4, 10, 0);
        ends[i]->host->hooks.frame = expect_protected;
    }
    pair_reconnect(p);
    p->a.host->tx.capacity = 4;
    for (unsigned round = 1; round <= 10; round++) {
        Association next = association(1, 0, round % 4);

        next.key[0] ^= round;
        drv_fill(p->b.mr->buf, 0, MR_BYTES, 0);
        DRV_POST(p->a.qp, WRITE, .id = round, .remote = drv_remote(p->b.mr, 0),
                 .sge = drv_sge(p->a.mr, 0, MR_BYTES));
        sim_step(p->sim);
        install_rx(p->b.drv, 0, &next);
        install_tx(p->a.drv, 0, &next);
        DRV_EXPECT(p->a.qp->send_cq, round, SUCCESS);
        DRV_EXPECT_BYTES(p->b.mr->buf, 0, MR_BYTES, PATTERN);
    }
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), ==, 0);
}

/* @flags are those that differ from SECY_DEFAULTS. */
#define ADD(name, flags, test)                                            \
    g_test_add("/macsec/" name, Secy, GUINT_TO_POINTER(flags), secy_open, \
               test, secy_close)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("sizes/encrypted", 0, test_sizes);
    ADD("sizes/integrity", QHCA_SECY_ENCRYPT, test_sizes);
    ADD("sizes/no-sci", QHCA_SECY_SEND_SCI, test_sizes);
    ADD("sizes/xpn", QHCA_SECY_XPN, test_sizes);
    ADD("every-bit/encrypted", 0, test_every_bit);
    ADD("every-bit/integrity", QHCA_SECY_ENCRYPT, test_every_bit);
    ADD("every-bit/no-sci", QHCA_SECY_SEND_SCI, test_every_bit);
    ADD("bad-tags", 0, test_bad_tags);
    ADD("replay-window", 0, test_replay_window);
    ADD("xpn-wrap", QHCA_SECY_XPN, test_xpn_wrap);
    ADD("exhaustion/pn", 0, test_exhaustion);
    ADD("exhaustion/xpn", QHCA_SECY_XPN, test_exhaustion);
    ADD("encoding-sa", 0, test_encoding_sa);
    ADD("switched-off", 0, test_switched_off);
    ADD("channels", 0, test_channels);
    ADD("keys-are-wiped", 0, test_keys_are_wiped);
    ADD("bad-commands", 0, test_bad_commands);
    g_test_add_func("/macsec/rekey-under-load", test_rekey_under_load);
    return g_test_run();
}
