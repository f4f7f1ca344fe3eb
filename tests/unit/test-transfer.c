/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Connected QPs move the right bytes, and nothing else, on a clean link. */
#include "fixture.h"

#define GUARD 64
#define ODD 4093

typedef struct Setting {
    const char *path;
    enum qhca_qp_type type;
    unsigned cards;
    unsigned gid_index;
    unsigned page_shift;
} Setting;

/* Sends @length bytes from a to b; a READ is posted by b. */
static void move_bytes(Pair *p, enum qhca_wqe_opcode opcode, uint32_t length)
{
    bool receives = opcode != QHCA_WQE_WRITE && opcode != QHCA_WQE_READ;
    bool immediate =
        opcode == QHCA_WQE_SEND_IMM || opcode == QHCA_WQE_WRITE_IMM;
    bool sends = opcode == QHCA_WQE_SEND || opcode == QHCA_WQE_SEND_IMM;
    End *poster = opcode == QHCA_WQE_READ ? &p->b : &p->a;
    End *other = opcode == QHCA_WQE_READ ? &p->a : &p->b;
    DrvWr wr = { .opcode = opcode,
                 .id = length,
                 .sge = drv_sge(poster->mr, ODD, length) };
    struct qhca_cqe cqe;

    wr.immediate = immediate ? 0x01020304 : 0;
    if (!sends) {
        wr.remote = drv_remote(other->mr, ODD);
    }
    drv_fill(p->b.mr->buf, ODD, length, 0);
    if (receives) {
        drv_post_recv(p->b.qp, 7,
                      drv_sge(p->b.mr, ODD, sends ? length + GUARD : 0));
    }
    drv_post(poster->qp, &wr);
    cqe = DRV_EXPECT(poster->qp->send_cq, length, SUCCESS);
    g_assert_cmpuint(cqe.opcode, ==, opcode);
    g_assert_cmpuint(cqe.qpn, ==, poster->qp->number);
    g_assert_cmpuint(cqe.handle, ==, poster->qp->handle);
    g_assert_cmpuint(cqe.wqe_index, ==, poster->qp->sq.index - 1);
    g_assert_true(opcode != QHCA_WQE_READ || cqe.byte_length == length);
    if (receives) {
        cqe = DRV_EXPECT(p->b.qp->recv_cq, 7, SUCCESS);
        g_assert_cmpuint(cqe.opcode, ==,
                         sends ? QHCA_CQE_RECV : QHCA_CQE_RECV_WRITE_IMM);
        g_assert_cmpuint(cqe.byte_length, ==, length);
        g_assert_cmphex(cqe.flags, ==,
                        QHCA_CQE_RECEIVE | (immediate ? QHCA_CQE_WITH_IMM : 0));
        g_assert_cmphex(GUINT32_FROM_BE(cqe.immediate), ==, wr.immediate);
    }
    DRV_EXPECT_NONE(p->b.qp->recv_cq);
    drv_check_bytes(G_STRLOC, p->b.mr->buf, ODD, length, PATTERN, ODD);
    DRV_EXPECT_BYTES(p->b.mr->buf, ODD - GUARD, GUARD, 0);
    DRV_EXPECT_BYTES(p->b.mr->buf, ODD + length, GUARD, 0);
    drv_fill(p->b.mr->buf, ODD, length, 0);
}

static void check_segments(SimHost *host, unsigned mtu)
{
    for (GByteArray *frame; (frame = sim_take_frame(host));
         g_byte_array_unref(frame)) {
        RocePacket packet;

        g_assert_true(roce_parse(frame->data, frame->len, &packet));
        switch (packet.opcode & ROCE_OPERATION_MASK) {
        case ROCE_SEND_FIRST:
        case ROCE_SEND_MIDDLE:
        case ROCE_WRITE_FIRST:
        case ROCE_WRITE_MIDDLE:
        case ROCE_READ_FIRST:
        case ROCE_READ_MIDDLE:
            g_assert_cmpuint(packet.length, ==, mtu);
            break;
        default:
            g_assert_cmpuint(packet.length, <=, mtu);
        }
        for (size_t i = packet.length; i % 4; i++) {
            g_assert_cmpuint(packet.payload[i], ==, 0);
        }
    }
}

static void test_sizes(const void *data)
{
    static const enum qhca_wqe_opcode opcodes[] = {
        QHCA_WQE_SEND,      QHCA_WQE_SEND_IMM, QHCA_WQE_WRITE,
        QHCA_WQE_WRITE_IMM, QHCA_WQE_READ,
    };
    const Setting *setting = data;
    g_autoptr(Pair) p = pair_new_on(setting->cards, fixture_config());
    size_t num_opcodes = G_N_ELEMENTS(opcodes) - (setting->type == QHCA_QP_UC);
    struct qhca_qp_attr attr = drv_default_attr();

    p->a.drv->page_shift = p->b.drv->page_shift = setting->page_shift;
    p->a.mr = drv_mr_register(p->a.pd, drv_buf_new(p->a.drv, MR_BYTES, 2),
                              DRV_ACCESS_ALL);
    p->b.mr = drv_mr_register(
        p->b.pd,
        drv_buf_new(p->b.drv, MR_BYTES, (1U << setting->page_shift) - 2),
        DRV_ACCESS_ALL);
    drv_fill(p->a.mr->buf, 0, MR_BYTES, PATTERN);
    p->a.host->tx.capturing = true;
    attr.av.gid_index = setting->gid_index;
    for (unsigned mtu = 256; mtu <= 4096; mtu *= 2) {
        const uint32_t lengths[] = { 0,       1,       mtu - 1,    mtu,
                                     mtu + 1, 2 * mtu, 3 * mtu + 2 };

        attr.path_mtu = mtu;
        pair_connect(p, setting->type, attr);
        for (size_t i = 0; i < num_opcodes * G_N_ELEMENTS(lengths); i++) {
            move_bytes(p, opcodes[i % num_opcodes], lengths[i / num_opcodes]);
        }
        g_assert_cmpint(p->a.host->tx.captured.length > 0, ==,
                        setting->cards == 2);
        check_segments(p->a.host, mtu);
    }
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), ==, 0);
}

/* The most SGEs, in falling order, with gaps and with empty ones. */
static uint32_t scatter(const DrvMr *mr, unsigned step, struct qhca_sge *sges)
{
    uint32_t total = 0;

    for (unsigned i = 0; i < QHCA_MAX_SGE; i++) {
        sges[i] = drv_sge(mr, (QHCA_MAX_SGE - i) * 2048UL + i,
                          i % 7 ? i * step % 1500 : 0);
        sges[i].lkey = sges[i].length ? mr->key : 0xbad;
        total += sges[i].length;
    }
    return total;
}

static GBytes *gather(const DrvMr *mr, const struct qhca_sge *sges,
                      uint32_t length)
{
    g_autofree uint8_t *bytes = g_malloc0(MR_BYTES);

    for (uint32_t i = 0, done = 0; i < QHCA_MAX_SGE; done += sges[i++].length) {
        drv_buf_read(mr->buf, sges[i].addr - mr->iova, bytes + done,
                     sges[i].length);
    }
    return g_bytes_new(bytes, length);
}

static void test_scatter_gather(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    struct qhca_sge from[QHCA_MAX_SGE], to[QHCA_MAX_SGE];
    uint32_t length = scatter(p->a.mr, 31, from);
    uint32_t room = scatter(p->b.mr, 49, to);
    g_autoptr(GBytes) sent = gather(p->a.mr, from, length);
    g_autoptr(GBytes) received = NULL;
    g_autoptr(GBytes) read = NULL;
    g_autofree uint8_t *flat = g_malloc(room);

    drv_post_recv_list(p->b.qp, 1, to, QHCA_MAX_SGE);
    DRV_POST(p->a.qp, SEND, .id = 2, .sges = from, .num_sge = QHCA_MAX_SGE);
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    g_assert_cmpuint(DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS).byte_length, ==,
                     length);
    received = gather(p->b.mr, to, length);
    g_assert_true(g_bytes_equal(sent, received));

    DRV_POST(p->b.qp, READ, .id = 3, .remote = drv_remote(p->a.mr, 5),
             .sges = to, .num_sge = QHCA_MAX_SGE);
    DRV_EXPECT(p->b.qp->send_cq, 3, SUCCESS);
    read = gather(p->b.mr, to, room);
    drv_buf_read(p->a.mr->buf, 5, flat, room);
    g_assert_cmpmem(g_bytes_get_data(read, NULL), room, flat, room);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 2048, 0);

    DRV_POST(p->a.qp, WRITE, .id = 4, .remote = drv_remote(p->b.mr, 0),
             .sges = from, .num_sge = QHCA_MAX_SGE);
    DRV_EXPECT(p->a.qp->send_cq, 4, SUCCESS);
    drv_buf_read(p->b.mr->buf, 0, flat, length);
    g_assert_cmpmem(g_bytes_get_data(sent, NULL), length, flat, length);
}

static void test_inline(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_qp_attr attr = drv_default_attr();
    uint8_t bytes[QHCA_MAX_INLINE];

    attr.path_mtu = 256;
    pair_connect(p, QHCA_QP_RC, attr);
    drv_buf_read(p->a.mr->buf, 0, bytes, sizeof(bytes));
    for (unsigned length = 0; length <= sizeof(bytes);
         length += length < 4 ? 1 : 127) {
        drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, sizeof(bytes)));
        DRV_POST(p->a.qp, SEND, .id = 2, .inline_data = bytes,
                 .inline_length = length);
        DRV_POST(p->a.qp, WRITE, .id = 3, .remote = drv_remote(p->b.mr, ODD),
                 .inline_data = bytes, .inline_length = length);
        DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
        DRV_EXPECT(p->a.qp->send_cq, 3, SUCCESS);
        g_assert_cmpuint(DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS).byte_length,
                         ==, length);
        DRV_EXPECT_BYTES(p->b.mr->buf, 0, length, PATTERN);
        DRV_EXPECT_BYTES(p->b.mr->buf, ODD, length, PATTERN);
        DRV_EXPECT_BYTES(p->b.mr->buf, ODD + length, GUARD, 0);
    }
}

static void test_signaling(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvWr write = { .opcode = QHCA_WQE_WRITE,
                    .id = 1,
                    .unsignaled = true,
                    .remote = drv_remote(p->b.mr, 0),
                    .sge = drv_sge(p->a.mr, 0, 8) };

    drv_post(p->a.qp, &write);
    DRV_EXPECT_NONE(p->a.qp->send_cq);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 8, PATTERN);
    drv_advance(p->a.drv, 10 * DRV_SECOND);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), ==, 0);
    pair_check_works(p);

    ends_connect(&p->a, &p->b, (DrvQpInit){ .flags = QHCA_QUEUE_SIGNAL_ALL },
                 drv_default_attr());
    drv_post(p->a.qp, &write);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
}

static void test_empty_needs_no_key(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    DRV_POST(p->a.qp, WRITE, .id = 1, .remote = { .addr = 1, .rkey = 0xbad });
    DRV_POST(p->a.qp, READ, .id = 2, .remote = { .addr = 1, .rkey = 0xbad });
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
}

static uint64_t run_atomic(Pair *p, enum qhca_wqe_opcode opcode,
                           uint64_t swap_add, uint64_t compare)
{
    DrvWr wr = { .opcode = opcode,
                 .remote = drv_remote(p->b.mr, 8),
                 .sge = drv_sge(p->a.mr, ODD, 8) };

    wr.remote.swap_add = swap_add;
    wr.remote.compare = compare;
    drv_post(p->a.qp, &wr);
    g_assert_cmpuint(DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS).byte_length, ==,
                     8);
    return read_u64(p->a.mr->buf, ODD);
}

static void test_atomics(void)
{
    const uint64_t value = 0x0102030405060708;
    g_autoptr(Pair) p = pair_new_rc();

    write_u64(p->b.mr->buf, 8, value);
    g_assert_cmphex(run_atomic(p, QHCA_WQE_FETCH_ADD, 1, 0), ==, value);
    g_assert_cmphex(run_atomic(p, QHCA_WQE_COMPARE_SWAP, 5, value), ==,
                    value + 1);
    g_assert_cmphex(run_atomic(p, QHCA_WQE_COMPARE_SWAP, 5, value + 1), ==,
                    value + 1);
    g_assert_cmphex(run_atomic(p, QHCA_WQE_FETCH_ADD, UINT64_MAX, 0), ==, 5);
    g_assert_cmphex(read_u64(p->b.mr->buf, 8), ==, 4);
    g_assert_cmphex(read_u64(p->b.mr->buf, 0) | read_u64(p->b.mr->buf, 16), ==,
                    0);
}

static void test_atomic_write(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvWr wr = { .opcode = QHCA_WQE_ATOMIC_WRITE,
                 .remote = drv_remote(p->b.mr, 8) };

    wr.remote.swap_add = 0x0102030405060708;
    drv_post(p->a.qp, &wr);
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    g_assert_cmphex(read_u64(p->b.mr->buf, 8), ==, wr.remote.swap_add);

    wr.remote.addr += 12;
    drv_post(p->a.qp, &wr);
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_INV_REQ_ERR);
    DRV_EXPECT_BYTES(p->b.mr->buf, 16, 16, 0);
}

static void test_flush(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvMr *mr = drv_mr_new(p->b.pd, DRV_PAGE,
                           DRV_ACCESS_ALL | QHCA_ACCESS_FLUSH_GLOBAL);
    const struct {
        struct qhca_wqe_flush flush;
        enum qhca_cqe_status status;
    } cases[] = {
        { { mr->iova, mr->key, DRV_PAGE, QHCA_FLUSH_GLOBAL }, QHCA_WC_SUCCESS },
        { { mr->iova, mr->key, 0, QHCA_FLUSH_GLOBAL, QHCA_FLUSH_WHOLE_MR },
          QHCA_WC_SUCCESS },
        { { mr->iova, mr->key, DRV_PAGE + 1, QHCA_FLUSH_GLOBAL },
          QHCA_WC_REM_ACCESS_ERR },
        { { mr->iova, mr->key, 8, QHCA_FLUSH_PERSISTENT },
          QHCA_WC_REM_ACCESS_ERR },
        { { mr->iova, p->b.mr->key, 8, QHCA_FLUSH_GLOBAL },
          QHCA_WC_REM_ACCESS_ERR },
        { { mr->iova, p->b.mr->key, 0, QHCA_FLUSH_GLOBAL, QHCA_FLUSH_WHOLE_MR },
          QHCA_WC_REM_ACCESS_ERR },
    };
    struct qhca_qp_attr attr = drv_default_attr();

    attr.access |= QHCA_ACCESS_FLUSH_GLOBAL | QHCA_ACCESS_FLUSH_PERSISTENT;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        pair_connect(p, QHCA_QP_RC, attr);
        DRV_POST(p->a.qp, FLUSH, .id = i, .flush = cases[i].flush);
        drv_check_cqe(G_STRLOC, p->a.qp->send_cq, i, cases[i].status);
    }
}

/* A region whose pages are all one and the same, but for those named. */
static DrvMr *huge_mr(DrvPd *pd, uint64_t length, const uint64_t *distinct,
                      size_t count)
{
    const unsigned shift = 21;
    const uint64_t page = 1U << shift;
    DrvBuf *buf = drv_own(pd->drv, sizeof(*buf));
    uint64_t shared = drv_mem_alloc(pd->drv, page, page);

    *buf = (DrvBuf){ pd->drv, length, ODD, shift,
                     (ODD + length + page - 1) / page };
    buf->pages = drv_own(pd->drv, buf->count * sizeof(*buf->pages));
    for (uint32_t i = 0; i < buf->count; i++) {
        buf->pages[i] = shared;
    }
    for (size_t i = 0; i < count; i++) {
        buf->pages[(ODD + distinct[i]) / page] =
            drv_mem_alloc(pd->drv, page, page);
    }
    return drv_mr_register(pd, buf, DRV_ACCESS_ALL);
}

static void write_at(Pair *p, DrvMr *mr, uint64_t at, uint32_t length)
{
    DRV_POST(p->a.qp, WRITE, .id = at, .remote = drv_remote(mr, at),
             .sge = drv_sge(p->a.mr, 0, length));
    DRV_EXPECT(p->a.qp->send_cq, at, SUCCESS);
    DRV_EXPECT_BYTES(mr->buf, at, length, PATTERN);
}

static void test_huge_region(void)
{
    const uint64_t line = UINT64_C(1) << 32;
    const uint64_t lengths[] = { line / 2, line + 1 };

    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        g_autoptr(Pair) p = pair_new_rc();
        uint64_t length = lengths[i];
        uint64_t distinct[] = { 0, length - 1, length - 2 * (uint64_t)ODD };
        DrvMr *mr = huge_mr(p->b.pd, length, distinct, G_N_ELEMENTS(distinct));

        write_at(p, mr, length - 1, 1);
        write_at(p, mr, length - 2 * (uint64_t)ODD, 2 * ODD);
        DRV_EXPECT_BYTES(mr->buf, 0, DRV_PAGE, 0);
        write_at(p, mr, 0, 1);
        DRV_POST(p->a.qp, WRITE, .remote = drv_remote(mr, length),
                 .sge = drv_sge(p->a.mr, 0, 1));
        DRV_EXPECT(p->a.qp->send_cq, 0, REM_ACCESS_ERR);
    }
}

/* Over a narrow link, in both directions at once, with a chained page list. */
static void test_long_messages(void)
{
    const uint32_t length = 600 * DRV_PAGE;
    g_autoptr(Pair) p = pair_new_rc();
    DrvMr *from = drv_mr_new(p->a.pd, length, DRV_ACCESS_ALL);
    DrvMr *to = drv_mr_new(p->b.pd, length, DRV_ACCESS_ALL);
    DrvMr *back = drv_mr_new(p->a.pd, length, DRV_ACCESS_ALL);
    DrvMr *source = drv_mr_new(p->b.pd, length, DRV_ACCESS_ALL);

    p->a.host->tx.capacity = p->b.host->tx.capacity = 3;
    drv_fill(from->buf, 0, length, 2);
    drv_fill(source->buf, 0, length, 3);
    DRV_POST(p->a.qp, READ, .id = 1, .remote = drv_remote(source, 0),
             .sge = drv_sge(back, 0, length));
    DRV_POST(p->a.qp, WRITE, .id = 2, .remote = drv_remote(to, 0),
             .sge = drv_sge(from, 0, length));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(to->buf, 0, length, 2);
    DRV_EXPECT_BYTES(back->buf, 0, length, 3);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), ==, 0);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, LINK_WAITS), >, 0);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, TX_PACKETS), ==,
                     DRV_COUNTER(p->b.drv, RX_PACKETS));
    g_assert_cmpuint(DRV_COUNTER(p->b.drv, RX_WRITE_REQUESTS), ==, 1);
}

static void test_full_ring(void)
{
    const unsigned log_entries = 11;
    g_autoptr(Pair) p = pair_new();

    ends_connect(&p->a, &p->b,
                 (DrvQpInit){ .log_entries = log_entries,
                              .sq_log_stride = 7,
                              .rq_log_stride = 5 },
                 drv_default_attr());
    for (uint64_t i = 0; i < 1U << log_entries; i++) {
        drv_post_recv(p->b.qp, i, drv_sge(p->b.mr, 8 * i, 8));
        drv_stage(p->a.qp, &(DrvWr){ .opcode = QHCA_WQE_SEND,
                                     .id = i,
                                     .sge = drv_sge(p->a.mr, 8 * i, 8) });
    }
    drv_ring_sq(p->a.qp);
    for (uint64_t i = 0; i < 1U << log_entries; i++) {
        DRV_EXPECT(p->a.qp->send_cq, i, SUCCESS);
        DRV_EXPECT(p->b.qp->recv_cq, i, SUCCESS);
    }
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 8U << log_entries, PATTERN);
}

static void test_qp_to_itself(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    DrvQp *qp = drv_qp_new(p->a.pd, (DrvQpInit){ 0 });

    drv_qp_start(qp, drv_attr_to(drv_default_attr(), 1, qp->number));
    DRV_POST(qp, READ, .remote = drv_remote(p->a.mr, 0),
             .sge = drv_sge(p->a.mr, MR_BYTES / 2, MR_BYTES / 2));
    DRV_EXPECT(qp->send_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(p->a.mr->buf, MR_BYTES / 2, MR_BYTES / 2, PATTERN);
}

int main(int argc, char **argv)
{
    static const Setting settings[] = {
        { "/transfer/sizes/rc", QHCA_QP_RC, 2, DRV_GID_IPV4, 12 },
        { "/transfer/sizes/rc-ipv6", QHCA_QP_RC, 2, DRV_GID_IPV6, 16 },
        { "/transfer/sizes/rc-loopback", QHCA_QP_RC, 1, DRV_GID_IPV4, 21 },
        { "/transfer/sizes/uc", QHCA_QP_UC, 2, DRV_GID_IPV4, 14 },
        { "/transfer/sizes/uc-loopback", QHCA_QP_UC, 1, DRV_GID_IPV6, 13 },
    };

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_test_add_data_func(settings[i].path, &settings[i], test_sizes);
    }
    g_test_add_func("/transfer/scatter-gather", test_scatter_gather);
    g_test_add_func("/transfer/inline", test_inline);
    g_test_add_func("/transfer/signaling", test_signaling);
    g_test_add_func("/transfer/empty-needs-no-key", test_empty_needs_no_key);
    g_test_add_func("/transfer/atomics", test_atomics);
    g_test_add_func("/transfer/atomic-write", test_atomic_write);
    g_test_add_func("/transfer/flush", test_flush);
    g_test_add_func("/transfer/huge-region", test_huge_region);
    g_test_add_func("/transfer/long-messages", test_long_messages);
    g_test_add_func("/transfer/full-ring", test_full_ring);
    g_test_add_func("/transfer/qp-to-itself", test_qp_to_itself);
    return g_test_run();
}
