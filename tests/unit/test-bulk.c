/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The short cuts of bulk transfers: trains, adjacent pages and batching. */
#include "fixture.h"

#define PACKETS (MR_BYTES / MTU)

static Pair *loopback_pair(void)
{
    Pair *pair = pair_new_on(1, fixture_config());

    pair_reconnect(pair);
    return pair;
}

static void count_packet(SimHost *host, QhcaTraceKind kind, const char *text)
{
    *(unsigned *)host->hooks.data +=
        kind == QHCA_TRACE_PACKET_TX && strstr(text, "WRITE");
}

static void write_all(Pair *p, DrvMr *to)
{
    DRV_POST(p->a.qp, WRITE, .id = 1, .sge = drv_sge(p->a.mr, 0, MR_BYTES),
             .remote = drv_remote(to, 0));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(to->buf, 0, MR_BYTES, PATTERN);
}

static void test_middle_packets_form_trains(void)
{
    g_autoptr(Pair) p = loopback_pair();
    unsigned sent = 0;

    p->a.host->hooks = (SimHooks){ .trace = count_packet, .data = &sent };
    write_all(p, p->b.mr);
    g_assert_cmpuint(sent, <=, PACKETS / 4);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, LOOPBACK_PACKETS), >, PACKETS);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), ==, 0);
    pair_check_works(p);
}

static void test_no_train_on_the_wire(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    write_all(p, p->b.mr);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, TX_PACKETS), ==, PACKETS);
}

static void test_train_overruns_a_receive(void)
{
    g_autoptr(Pair) p = loopback_pair();
    uint32_t room = 5 * MTU;
    uint8_t zeroes[MR_BYTES - 5 * MTU] = { 0 };
    uint8_t rest[sizeof(zeroes)];

    drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, room));
    DRV_POST(p->a.qp, SEND, .id = 2, .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    EXPECT_FAILURE(p->b.qp->recv_cq, 1, LOC_LEN_ERR, RECEIVE_TOO_SMALL);
    DRV_EXPECT(p->a.qp->send_cq, 2, REM_INV_REQ_ERR);
    drv_buf_read(p->b.mr->buf, room, rest, sizeof(rest));
    g_assert_cmpmem(rest, sizeof(rest), zeroes, sizeof(zeroes));
}

static void test_train_is_resent_after_rnr(void)
{
    g_autoptr(Pair) p = loopback_pair();

    EXPECT_COUNTED(
        p->a.drv, RNR_NAK,
        DRV_POST(p->a.qp, SEND, .id = 2, .sge = drv_sge(p->a.mr, 0, MR_BYTES)));
    drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, MR_BYTES));
    drv_advance(p->a.drv, DRV_SECOND);
    DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, MR_BYTES, PATTERN);
}

static bool note_longest(SimHost *host, uint64_t addr, const void *written,
                         size_t length)
{
    size_t *longest = host->hooks.data;

    *longest = MAX(*longest, length);
    return true;
}

static void test_adjacent_pages_are_one_dma(void)
{
    g_autoptr(Pair) p = loopback_pair();
    DrvBuf *buf = drv_buf_new(p->b.drv, MR_BYTES, 100);
    uint64_t lowest = buf->pages[buf->count - 1];
    size_t longest = 0;
    DrvMr *mr;

    /* In ascending pairs, with the first page alone at the top. */
    for (uint32_t i = 1; i < buf->count; i++) {
        buf->pages[i] = lowest + (uint64_t)((i - 1) ^ 2) * DRV_PAGE;
    }
    mr = drv_mr_register(p->b.pd, buf, DRV_ACCESS_ALL);
    p->a.host->hooks = (SimHooks){ .dma = note_longest, .data = &longest };
    write_all(p, mr);
    g_assert_cmpuint(longest, ==, (size_t)2 * DRV_PAGE);
}

static void test_batching_leaves_work_to_the_run(void)
{
    for (int batching = 0; batching < 2; batching++) {
        g_autoptr(Pair) p = pair_new_rc();
        uint64_t sent = p->a.host->tx.sent;

        qhca_set_batching(p->a.host->card, batching);
        DRV_POST(p->a.qp, WRITE, .id = 1, .sge = drv_sge(p->a.mr, 0, 8),
                 .remote = drv_remote(p->b.mr, 0));
        g_assert_cmpuint(p->a.host->tx.sent - sent, ==, !batching);
        DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/bulk/train/formed", test_middle_packets_form_trains);
    g_test_add_func("/bulk/train/not-on-the-wire", test_no_train_on_the_wire);
    g_test_add_func("/bulk/train/overrun", test_train_overruns_a_receive);
    g_test_add_func("/bulk/train/rnr", test_train_is_resent_after_rnr);
    g_test_add_func("/bulk/adjacent-pages", test_adjacent_pages_are_one_dma);
    g_test_add_func("/bulk/batching", test_batching_leaves_work_to_the_run);
    return g_test_run();
}
