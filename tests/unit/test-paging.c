/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regions with no fixed page list: on-demand paging and device memory. */
#include "fixture.h"

#define LENGTH (3 * DRV_PAGE)
#define AT 100
#define WRITABLE (QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE)
#define ACCESS (QHCA_ACCESS_LOCAL_WRITE | DRV_ACCESS_REMOTE)

static void resume(const DrvQp *qp, uint32_t flags)
{
    struct qhca_cmd_resume_qp cmd = { qp->number, flags };

    DRV_OK(DRV_CMD(qp->drv, RESUME_QP, &cmd));
}

/* Plays the kernel for a second, with no more rights than a fault asks for. */
static unsigned serve_faults(const End *end, const DrvMr *mr)
{
    struct qhca_event event;
    unsigned faults = 0;

    for (unsigned ms = 0; ms < 1000; ms++) {
        drv_advance(end->drv, DRV_MS);
        while (drv_poll_event(end->drv, QHCA_ASYNC_EQ, &event)) {
            g_assert_cmphex(event.object, ==, end->qp->number);
            drv_serve_fault(mr, &event);
            faults++;
        }
    }
    return faults;
}

/* Moves bytes from a to b. One of the regions is on demand. */
static void check_transfer(enum qhca_wqe_opcode opcode, bool at_source,
                           bool last_page_only)
{
    g_autoptr(Pair) p = pair_new_rc();
    End *faulting = at_source ? &p->a : &p->b;
    End *poster = opcode == QHCA_WQE_READ ? &p->b : &p->a;
    End *other = opcode == QHCA_WQE_READ ? &p->a : &p->b;
    DrvWr wr = { .opcode = opcode };

    faulting->mr = drv_on_demand_mr_new(faulting->pd, MR_BYTES, ACCESS);
    if (last_page_only) {
        DRV_OK(drv_map_pages(faulting->mr, DRV_IOVA, LENGTH, WRITABLE));
    }
    drv_fill(p->a.mr->buf, AT, LENGTH, 2);
    wr.sge = drv_sge(poster->mr, AT, LENGTH);
    if (opcode == QHCA_WQE_SEND) {
        drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, AT, LENGTH));
    } else {
        wr.remote = drv_remote(other->mr, AT);
    }
    drv_post(poster->qp, &wr);
    DRV_POST(poster->qp, WRITE, .id = 2);
    g_assert_cmpuint(serve_faults(faulting, faulting->mr), ==, 1);
    DRV_EXPECT(poster->qp->send_cq, 0, SUCCESS);
    DRV_EXPECT(poster->qp->send_cq, 2, SUCCESS);
    if (opcode == QHCA_WQE_SEND) {
        g_assert_cmpuint(DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS).byte_length,
                         ==, LENGTH);
    }
    DRV_EXPECT_BYTES(p->b.mr->buf, AT, LENGTH, 2);
    g_assert_cmpuint(DRV_COUNTER(faulting->drv, PAGE_FAULTS), ==, 1);
}

static void test_faults(void)
{
    for (unsigned i = 0; i < 4; i++) {
        check_transfer(QHCA_WQE_SEND, i & 1, i & 2);
        check_transfer(QHCA_WQE_WRITE, i & 1, i & 2);
        check_transfer(QHCA_WQE_READ, i & 1, i & 2);
    }
}

static void test_atomic_runs_once(void)
{
    for (unsigned local = 0; local < 2; local++) {
        g_autoptr(Pair) p = pair_new_rc();
        End *faulting = local ? &p->a : &p->b;

        faulting->mr = drv_on_demand_mr_new(faulting->pd, MR_BYTES, ACCESS);
        write_u64(p->b.mr->buf, 0, 40);
        DRV_POST(p->a.qp, FETCH_ADD,
                 .remote = { DRV_IOVA, p->b.mr->key, .swap_add = 2 },
                 .sge = drv_sge(p->a.mr, 0, 8));
        g_assert_cmpuint(serve_faults(faulting, faulting->mr), ==, 1);
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        g_assert_cmpuint(read_u64(p->a.mr->buf, 0), ==, 40);
        g_assert_cmpuint(read_u64(p->b.mr->buf, 0), ==, 42);
    }
}

static void write_to(Pair *p, const DrvMr *mr, uint32_t length)
{
    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(mr, 0),
             .sge = drv_sge(p->a.mr, 0, length));
}

static void test_read_only_page(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvMr *mr = drv_on_demand_mr_new(p->b.pd, MR_BYTES, ACCESS);
    struct qhca_event event;

    DRV_OK(drv_map_pages(mr, mr->iova, 1, QHCA_PAGE_PRESENT));
    write_to(p, mr, 8);
    event = DRV_EXPECT_EVENT(p->b.drv, RESPONDER_PAGE_FAULT, p->b.qp->number);
    g_assert_cmphex(event.fault_flags, ==, QHCA_FAULT_WRITE);
    DRV_EXPECT_BYTES(mr->buf, 0, 8, 0);
    resume(p->b.qp, QHCA_RESUME_RESPONDER | QHCA_RESUME_FAILED);
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_ACCESS_ERR);
}

static void test_failed_at_requester(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    p->a.mr = drv_on_demand_mr_new(p->a.pd, MR_BYTES, ACCESS);
    write_to(p, p->b.mr, 8);
    DRV_EXPECT_EVENT(p->a.drv, REQUESTER_PAGE_FAULT, p->a.qp->number);
    /* A slow fault uses up no retries. */
    sim_advance(p->sim, 10 * DRV_SECOND);
    DRV_EXPECT_NONE(p->a.qp->send_cq);
    resume(p->a.qp, QHCA_RESUME_FAILED);
    EXPECT_FAILURE(p->a.qp->send_cq, 0, LOC_PROT_ERR, PAGE_FAULT_FAILED);
}

static void test_unmap(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvMr *mr = drv_on_demand_mr_new(p->b.pd, MR_BYTES, ACCESS);
    DrvBuf *old = mr->buf;

    DRV_OK(drv_map_pages(mr, mr->iova, LENGTH, WRITABLE));
    drop_frames(p->a.host, ~UINT64_C(1) & 0xfff);
    write_to(p, mr, LENGTH);
    sim_settle(p->sim);
    DRV_OK(drv_unmap_pages(mr, mr->iova + DRV_PAGE - 1, 2));
    mr->buf = drv_buf_new(p->b.drv, MR_BYTES, 0);
    mr->buf->pages[2] = old->pages[2];
    g_assert_cmpuint(serve_faults(&p->b, mr), ==, 1);
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(old, MTU, 2 * DRV_PAGE - MTU, 0);
    drv_check_bytes(G_STRLOC, mr->buf, MTU, LENGTH - MTU, PATTERN, MTU);
}

static void test_implicit(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    struct qhca_cmd_create_mr cmd = {
        p->b.pd->number,          ACCESS, 0, UINT64_MAX, .pages.page_shift = 12,
        .kind = QHCA_MR_ON_DEMAND
    };
    DrvMr *mr = drv_mr_make(p->b.pd, &cmd, NULL);
    const uint64_t iovas[] = { DRV_PAGE, DRV_IOVA, 0 - (uint64_t)MR_BYTES };

    for (size_t i = 0; i < G_N_ELEMENTS(iovas); i++) {
        *mr = (DrvMr){ drv_buf_new(p->b.drv, LENGTH, 0), mr->key, iovas[i] };
        write_to(p, mr, LENGTH);
        g_assert_cmpuint(serve_faults(&p->b, mr), ==, 1);
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        DRV_EXPECT_BYTES(mr->buf, 0, LENGTH, PATTERN);
    }
    DRV_OK(drv_unmap_pages(mr, 0, UINT64_MAX));
    mr->iova = DRV_IOVA;
    write_to(p, mr, 8);
    DRV_EXPECT_EVENT(p->b.drv, RESPONDER_PAGE_FAULT, p->b.qp->number);
}

static void test_bad_maps(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvMr *mr = drv_on_demand_mr_new(p->b.pd, LENGTH, ACCESS);
    DrvMr shifted = { mr->buf, mr->key, mr->iova + DRV_PAGE };
    struct qhca_cmd_map_pages cmd = { mr->key, QHCA_MAX_MAP_PAGES + 1, mr->iova,
                                      p->b.drv->out_addr };

    g_assert_cmpint(drv_map_pages(p->b.mr, DRV_IOVA, 1, WRITABLE), !=, QHCA_OK);
    g_assert_cmpint(drv_map_pages(&shifted, shifted.iova, LENGTH, WRITABLE), !=,
                    QHCA_OK);
    g_assert_cmpint(drv_map_pages(mr, mr->iova, 1, WRITABLE | 0x10), !=,
                    QHCA_OK);
    g_assert_cmpint(DRV_CMD(p->b.drv, MAP_PAGES, &cmd), !=, QHCA_OK);
}

static void test_datagram(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvMr *mr = drv_on_demand_mr_new(p->a.pd, MR_BYTES, ACCESS);

    end_open_datagram(&p->a, QHCA_QP_UD);
    end_open_datagram(&p->b, QHCA_QP_UD);
    drv_fill(mr->buf, 0, AT, 2);
    drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, MTU));
    DRV_POST(p->a.qp, SEND, .datagram = end_datagram(&p->a, &p->b, 0),
             .sge = drv_sge(mr, 0, AT));
    g_assert_cmpuint(serve_faults(&p->a, mr), ==, 1);
    DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, GRH_BYTES, AT, 2);
}

static uint64_t peek(const End *end, uint64_t offset)
{
    return qhca_bar_read(end->host->card, QHCA_BAR_DM, offset, 8);
}

static struct qhca_cmd_create_mr device_mr_cmd(const DrvPd *pd, uint32_t dm,
                                               uint32_t offset, uint64_t length)
{
    return (struct qhca_cmd_create_mr){ pd->number,
                                        ACCESS,
                                        0,
                                        length,
                                        .dm = dm,
                                        .dm_offset = offset,
                                        .kind = QHCA_MR_DEVICE };
}

static void test_device_memory(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    uint32_t neighbour = drv_dm_new(p->b.pd, 1);
    uint32_t dm = drv_dm_new(p->b.pd, LENGTH);
    struct qhca_cmd_create_mr cmd = device_mr_cmd(p->b.pd, dm, 8, LENGTH - 8);
    DrvMr *mr = drv_mr_make(p->b.pd, &cmd, NULL);

    write_to(p, mr, LENGTH - 8);
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    g_assert_cmphex(peek(&p->b, dm) | peek(&p->b, neighbour + 8), ==, 0);
    g_assert_cmphex(peek(&p->b, dm + LENGTH - 8), ==,
                    read_u64(p->a.mr->buf, LENGTH - 16));
    qhca_bar_write(p->b.host->card, QHCA_BAR_DM, dm + 8, 0x1122334455667788, 8);
    DRV_POST(p->b.qp, WRITE, .remote = drv_remote(p->a.mr, 0),
             .sge = drv_sge(mr, 0, 8));
    DRV_EXPECT(p->b.qp->send_cq, 0, SUCCESS);
    g_assert_cmphex(read_u64(p->a.mr->buf, 0), ==, 0x1122334455667788);

    DRV_REFUSED(drv_cmd_on(p->b.drv, QHCA_CMD_FREE_DM, dm), CMD_OBJECT_BUSY);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_MR, mr->key));
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_FREE_DM, dm));
    EXPECT_COUNTED(
        p->b.drv, DM_BAD_ACCESS,
        g_assert_cmphex(peek(&p->b, dm + 8), !=, 0x1122334455667788));
    dm = drv_dm_new(drv_context_new(p->b.drv), LENGTH);
    for (uint32_t at = 0; at < LENGTH; at += 8) {
        g_assert_cmphex(peek(&p->b, dm + at), ==, 0);
    }
}

static void test_device_memory_bounds(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    Drv *drv = p->a.drv;
    uint32_t dm = drv_dm_new(p->a.pd, DRV_PAGE);
    const struct qhca_cmd_create_mr bad[] = {
        device_mr_cmd(p->a.pd, dm, 1, DRV_PAGE),
        device_mr_cmd(p->a.pd, dm, UINT32_MAX, 2),
        device_mr_cmd(p->a.pd, dm, 8, UINT64_MAX - 7),
        device_mr_cmd(p->a.pd, dm + 8, 0, 8),
        device_mr_cmd(p->b.pd, dm, 0, 8),
    };
    struct qhca_cmd_alloc_dm more = { p->b.pd->uar,
                                      drv->caps.dm_size - 0x10000 + 1, 16 };
    uint32_t second;

    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_assert_cmpint(DRV_MAKE(drv, CREATE_MR, &bad[i], NULL), !=, QHCA_OK);
    }
    EXPECT_COUNTED(drv, DM_BAD_ACCESS, peek(&p->a, dm + DRV_PAGE - 4));
    EXPECT_COUNTED(drv, DM_BAD_ACCESS, peek(&p->a, UINT64_MAX - 3));

    /* With 64 KiB pages, the second context must not share the first's. */
    g_assert_cmpint(DRV_MAKE(drv, ALLOC_DM, &more, NULL), !=, QHCA_OK);
    g_assert_cmpuint(drv->status, ==, QHCA_CMD_NO_RESOURCES);
    more.length--;
    DRV_OK(DRV_MAKE(drv, ALLOC_DM, &more, &second));
    g_assert_cmphex(second % 0x10000, ==, 0);
    g_assert_cmphex(second / 0x10000, !=, dm / 0x10000);
}

/* The datagram that faults is lost, but not its receive. */
static void test_datagram_receive(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UD, drv_default_attr());
    End *card = &peer->card;
    DrvMr *mr = drv_on_demand_mr_new(card->pd, MR_BYTES, ACCESS);
    RocePacket packet = peer_packet(peer, ROCE_UD | ROCE_SEND_ONLY, 0, AT);

    drv_post_recv(card->qp, 1, drv_sge(mr, DRV_PAGE - GRH_BYTES, MTU));
    peer_send(peer, packet);
    g_assert_cmpuint(serve_faults(card, mr), ==, 1);
    peer_send(peer, packet);
    DRV_EXPECT(card->qp->recv_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(mr->buf, DRV_PAGE, AT, PATTERN);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/paging/faults", test_faults);
    g_test_add_func("/paging/atomic-runs-once", test_atomic_runs_once);
    g_test_add_func("/paging/read-only-page", test_read_only_page);
    g_test_add_func("/paging/failed-at-requester", test_failed_at_requester);
    g_test_add_func("/paging/unmap", test_unmap);
    g_test_add_func("/paging/implicit", test_implicit);
    g_test_add_func("/paging/bad-maps", test_bad_maps);
    g_test_add_func("/paging/datagram", test_datagram);
    g_test_add_func("/paging/device-memory", test_device_memory);
    g_test_add_func("/paging/device-memory-bounds", test_device_memory_bounds);
    g_test_add_func("/paging/datagram-receive", test_datagram_receive);
    return g_test_run();
}
