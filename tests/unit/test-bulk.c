/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The short cuts of bulk transfers: trains, adjacent pages and batching. */
#include "fixture.h"
#include "memory/mpt.h"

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

    *longest = MAX(*longest, written ? length : 0);
    return true;
}

/* Its pages lie in ascending pairs, with the first page alone at the top. */
static DrvMr *region_in_pairs(End *end)
{
    DrvBuf *buf = drv_buf_new(end->drv, MR_BYTES, 100);
    uint64_t lowest = buf->pages[buf->count - 1];

    for (uint32_t i = 1; i < buf->count; i++) {
        buf->pages[i] = lowest + (uint64_t)((i - 1) ^ 2) * DRV_PAGE;
    }
    return drv_mr_register(end->pd, buf, DRV_ACCESS_ALL);
}

static void test_adjacent_pages_are_one_dma(void)
{
    g_autoptr(Pair) p = loopback_pair();
    DrvMr *mr = region_in_pairs(&p->b);
    size_t longest = 0;

    p->a.mr = region_in_pairs(&p->a);
    drv_fill(p->a.mr->buf, 0, MR_BYTES, PATTERN);
    p->a.host->hooks = (SimHooks){ .dma = note_longest, .data = &longest };
    write_all(p, mr);
    g_assert_cmpuint(longest, ==, (size_t)2 * DRV_PAGE);
}

static bool count_direct(SimHost *host, uint64_t addr, const void *written,
                         size_t length)
{
    if (written && (uintptr_t)written - (uintptr_t)host->ram < SIM_RAM_BYTES) {
        *(size_t *)host->hooks.data += length;
    }
    return true;
}

static void ignore_frame(SimHost *host, const uint8_t *frame, size_t length)
{
}

static void test_train_is_copied_once(void)
{
    g_autoptr(Pair) p = loopback_pair();
    size_t direct = 0;

    p->a.host->hooks = (SimHooks){ .dma = count_direct, .data = &direct };
    write_all(p, p->b.mr);
    g_assert_cmpuint(direct, ==, MR_BYTES - 2 * MTU);

    drv_fill(p->b.mr->buf, 0, MR_BYTES, 0);
    drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, MR_BYTES));
    DRV_POST(p->a.qp, SEND, .id = 2, .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, MR_BYTES, PATTERN);
    g_assert_cmpuint(direct, ==, 2 * (size_t)(MR_BYTES - 2 * MTU));

    /* A capture needs the bytes in the card. */
    direct = 0;
    p->a.host->hooks.capture = ignore_frame;
    write_all(p, p->b.mr);
    g_assert_cmpuint(direct, ==, 0);
}

static void test_train_behind_an_invalidation_is_copied(void)
{
    g_autoptr(Pair) p = loopback_pair();
    uint32_t key = drv_next_key(drv_mw_new(p->b.pd, 2));
    size_t direct = 0;

    DRV_POST(p->b.qp, BIND_MW, .id = 4,
             .bind = { .addr = p->b.mr->iova,
                       .length = 8,
                       .mr_key = p->b.mr->key,
                       .new_key = key,
                       .access = QHCA_ACCESS_REMOTE_WRITE });
    DRV_EXPECT(p->b.qp->send_cq, 4, SUCCESS);
    p->a.host->hooks = (SimHooks){ .dma = count_direct, .data = &direct };
    drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, 8));
    qhca_set_batching(p->a.host->card, true);
    DRV_POST(p->a.qp, SEND_INV, .id = 2, .invalidate_key = key);
    DRV_POST(p->a.qp, WRITE, .id = 3, .sge = drv_sge(p->a.mr, 0, 8 * MTU),
             .remote = drv_remote(p->b.mr, 0));
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    DRV_EXPECT(p->a.qp->send_cq, 3, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, (size_t)8 * MTU, PATTERN);
    g_assert_cmpuint(direct, ==, 0);
}

static void test_train_checks_its_key(void)
{
    g_autoptr(Pair) p = loopback_pair();
    size_t direct = 0;

    /* The first run sends a part, and the region is gone before the second. */
    qhca_set_batching(p->a.host->card, true);
    p->a.mr = drv_mr_new(p->a.pd, 64 * (size_t)MR_BYTES, 0);
    p->b.mr = drv_mr_new(p->b.pd, 64 * (size_t)MR_BYTES, DRV_ACCESS_ALL);
    DRV_POST(p->a.qp, WRITE, .id = 1, .sge = drv_sge(p->a.mr, 0, 64 * MR_BYTES),
             .remote = drv_remote(p->b.mr, 0));
    sim_run_card(p->a.host);
    qhca_mpt_find(p->a.host->card, p->a.mr->key)->valid = false;
    p->a.host->hooks = (SimHooks){ .dma = count_direct, .data = &direct };
    EXPECT_FAILURE(p->a.qp->send_cq, 1, LOC_PROT_ERR, KEY_NOT_VALID);
    g_assert_cmpuint(direct, ==, 0);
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
    g_test_add_func("/bulk/train/one-copy", test_train_is_copied_once);
    g_test_add_func("/bulk/train/invalidation",
                    test_train_behind_an_invalidation_is_copied);
    g_test_add_func("/bulk/train/key", test_train_checks_its_key);
    g_test_add_func("/bulk/adjacent-pages", test_adjacent_pages_are_one_dma);
    g_test_add_func("/bulk/batching", test_batching_leaves_work_to_the_run);
    return g_test_run();
}
