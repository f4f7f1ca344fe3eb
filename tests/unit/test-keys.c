/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The key check: a wrong key, PD, range or right moves no byte. */
#include "fixture.h"

#define LENGTH (2 * MTU + 8)

typedef enum Flaw {
    UNKNOWN_KEY,
    WRONG_LOW_BYTE,
    DESTROYED,
    SAME_CONTEXT_OTHER_PD,
    OTHER_CONTEXT,
    BEFORE_START,
    PAST_END,
    WRAPS_AROUND,
    NO_RIGHT,
    NUM_FLAWS,
} Flaw;

static const enum qhca_reason flaw_reasons[NUM_FLAWS] = {
    QHCA_REASON_KEY_UNKNOWN,      QHCA_REASON_KEY_UNKNOWN,
    QHCA_REASON_KEY_UNKNOWN,      QHCA_REASON_KEY_WRONG_PD,
    QHCA_REASON_KEY_WRONG_PD,     QHCA_REASON_KEY_OUT_OF_RANGE,
    QHCA_REASON_KEY_OUT_OF_RANGE, QHCA_REASON_KEY_OUT_OF_RANGE,
    QHCA_REASON_KEY_NO_RIGHTS,
};

/* An access to a new region over @buf, wrong in just this way. */
static struct qhca_sge flawed(const End *end, DrvBuf *buf, Flaw flaw,
                              uint32_t right, uint32_t length)
{
    uint32_t all_but = right == QHCA_ACCESS_LOCAL_WRITE ?
                           QHCA_ACCESS_REMOTE_READ :
                           DRV_ACCESS_ALL & ~right;
    DrvPd *pd = flaw == OTHER_CONTEXT ? drv_context_new(end->drv) :
                flaw == SAME_CONTEXT_OTHER_PD ?
                                        drv_pd_new(end->drv, end->pd->uar) :
                                        end->pd;
    DrvMr *mr =
        drv_mr_register(pd, buf, flaw == NO_RIGHT ? all_but : DRV_ACCESS_ALL);
    struct qhca_sge sge = drv_sge(mr, 0, length);
    unsigned step = length == 8 ? 8 : 1; /* keeps an atomic aligned */

    switch (flaw) {
    case UNKNOWN_KEY:
        sge.lkey ^= 1U << 31;
        break;
    case WRONG_LOW_BYTE:
        sge.lkey ^= 1;
        break;
    case DESTROYED:
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_DESTROY_MR, mr->key));
        break;
    case BEFORE_START:
        sge.addr -= step;
        break;
    case PAST_END:
        sge.addr += buf->length - length + step;
        break;
    case WRAPS_AROUND:
        /* The offset into the region, plus the length, is 2^64. */
        sge.addr -= length;
        break;
    default:
        break;
    }
    return sge;
}

typedef struct Operation {
    const char *name;
    enum qhca_wqe_opcode opcode;
    uint32_t length;
    uint32_t local_right;
    uint32_t remote_right;
} Operation;

static const Operation operations[] = {
    { "send", QHCA_WQE_SEND, LENGTH },
    { "write", QHCA_WQE_WRITE, LENGTH, 0, QHCA_ACCESS_REMOTE_WRITE },
    { "read", QHCA_WQE_READ, LENGTH, QHCA_ACCESS_LOCAL_WRITE,
      QHCA_ACCESS_REMOTE_READ },
    { "fetch-add", QHCA_WQE_FETCH_ADD, 8, QHCA_ACCESS_LOCAL_WRITE,
      QHCA_ACCESS_REMOTE_ATOMIC },
    { "compare-swap", QHCA_WQE_COMPARE_SWAP, 8, QHCA_ACCESS_LOCAL_WRITE,
      QHCA_ACCESS_REMOTE_ATOMIC },
    { "atomic-write", QHCA_WQE_ATOMIC_WRITE, 0, 0, QHCA_ACCESS_REMOTE_WRITE },
};

static DrvWr good_request(Pair *p, const Operation *op)
{
    DrvWr wr = { .opcode = op->opcode, .sge = drv_sge(p->a.mr, 0, op->length) };

    if (op->remote_right) {
        wr.remote = drv_remote(p->b.mr, 0);
        wr.remote.swap_add = op->length == LENGTH ? 0 : 0x5555;
    }
    return wr;
}

static void check_untouched(Pair *p)
{
    sim_settle(p->sim);
    DRV_EXPECT_BYTES(p->a.mr->buf, 0, 2 * DRV_PAGE, PATTERN);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 2 * DRV_PAGE, 0);
}

/* The second page of @end's region, less a margin on each side. */
static DrvBuf *inner_buf(const End *end)
{
    DrvBuf *buf = drv_own(end->drv, sizeof(*buf));

    *buf = (DrvBuf){ end->drv, DRV_PAGE - 128,         64, QHCA_MIN_PAGE_SHIFT,
                     1,        &end->mr->buf->pages[1] };
    return buf;
}

static void test_local(const void *data)
{
    const Operation *op = data;
    g_autoptr(Pair) p = pair_new_rc();
    Pair bystander = *p;

    for (Flaw flaw = 0; flaw < (op->local_right ? NUM_FLAWS : NO_RIGHT);
         flaw++) {
        DrvWr wr = good_request(p, op);

        pair_reconnect(p);
        drv_post_recv(p->b.qp, 0, drv_sge(p->b.mr, 0, LENGTH));
        wr.sge =
            flawed(&p->a, inner_buf(&p->a), flaw, op->local_right, op->length);
        drv_post(p->a.qp, &wr);
        DRV_POST(p->a.qp, SEND, .id = 1);
        drv_check_reason(G_STRLOC,
                         DRV_EXPECT(p->a.qp->send_cq, 0, LOC_PROT_ERR).reason,
                         flaw_reasons[flaw]);
        DRV_EXPECT(p->a.qp->send_cq, 1, WR_FLUSH_ERR);
        EXPECT_STATE(p->a.qp, ERR);
        DRV_EXPECT_NONE(p->b.qp->recv_cq);
        check_untouched(p);
    }
    pair_check_works(&bystander);
}

static void test_remote(const void *data)
{
    const Operation *op = data;
    g_autoptr(Pair) p = pair_new_rc();
    Pair bystander = *p;

    for (Flaw flaw = 0; flaw < NUM_FLAWS; flaw++) {
        uint64_t before =
            qhca_reason_count(p->b.host->card, flaw_reasons[flaw]);
        struct qhca_sge target = flawed(&p->b, inner_buf(&p->b), flaw,
                                        op->remote_right, MAX(op->length, 8));
        DrvWr wr = good_request(p, op);

        pair_reconnect(p);
        wr.remote.addr = target.addr;
        wr.remote.rkey = target.lkey;
        drv_post(p->a.qp, &wr);
        EXPECT_FAILURE(p->a.qp->send_cq, 0, REM_ACCESS_ERR,
                       REQ_REMOTE_ACCESS_ERRORS);
        DRV_EXPECT_EVENT(p->b.drv, QP_ACCESS_ERROR, p->b.qp->number);
        g_assert_cmpuint(qhca_reason_count(p->b.host->card, flaw_reasons[flaw]),
                         ==, before + 1);
        EXPECT_STATE(p->a.qp, ERR);
        EXPECT_STATE(p->b.qp, ERR);
        check_untouched(p);
    }
    pair_check_works(&bystander);
}

static void test_receive(void)
{
    g_autoptr(Pair) p = pair_new();

    for (Flaw flaw = 0; flaw < NUM_FLAWS; flaw++) {
        pair_reconnect(p);
        drv_post_recv(p->b.qp, 1,
                      flawed(&p->b, inner_buf(&p->b), flaw,
                             QHCA_ACCESS_LOCAL_WRITE, MTU));
        DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, MTU));
        drv_check_reason(G_STRLOC,
                         DRV_EXPECT(p->b.qp->recv_cq, 1, LOC_PROT_ERR).reason,
                         flaw_reasons[flaw]);
        DRV_EXPECT(p->a.qp->send_cq, 0, REM_OP_ERR);
        check_untouched(p);
    }
}

static void test_receive_too_small(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, LENGTH - 1));
    drv_post_recv(p->b.qp, 2, drv_sge(p->b.mr, 0, LENGTH));
    DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, LENGTH));
    EXPECT_FAILURE(p->b.qp->recv_cq, 1, LOC_LEN_ERR, RECEIVE_TOO_SMALL);
    DRV_EXPECT(p->b.qp->recv_cq, 2, WR_FLUSH_ERR);
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_INV_REQ_ERR);
    DRV_EXPECT_BYTES(p->b.mr->buf, LENGTH - 1, MTU, 0);
}

static void test_later_sge_is_bad(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    struct qhca_sge sges[] = { drv_sge(p->a.mr, 0, LENGTH),
                               drv_sge(p->a.mr, MR_BYTES, 1) };

    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0), .sges = sges,
             .num_sge = 2);
    DRV_EXPECT(p->a.qp->send_cq, 0, LOC_PROT_ERR);
    check_untouched(p);
}

static void test_qp_rights(void)
{
    g_autoptr(Pair) p = pair_new();

    for (const Operation *op = &operations[1];
         op < operations + G_N_ELEMENTS(operations); op++) {
        struct qhca_qp_attr attr = drv_default_attr();
        DrvWr wr = good_request(p, op);

        attr.access &= ~op->remote_right;
        pair_connect(p, QHCA_QP_RC, attr);
        EXPECT_COUNTED(p->b.drv, QP_NO_RIGHTS, drv_post(p->a.qp, &wr));
        /* An operation that the QP does not serve is an invalid request. */
        DRV_EXPECT(p->a.qp->send_cq, 0, REM_INV_REQ_ERR);
        check_untouched(p);
    }
}

static void test_physical(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    struct qhca_sge local = { drv_buf_addr(p->a.mr->buf, 0), 8,
                              drv_physical_mr_new(p->a.pd) };
    struct qhca_sge remote = { drv_buf_addr(p->b.mr->buf, 0), 8,
                               drv_physical_mr_new(p->b.pd) };
    struct qhca_cmd_create_mr open = { .kind = QHCA_MR_PHYSICAL,
                                       .pd = p->b.pd->number,
                                       .access = DRV_ACCESS_ALL };
    const DrvQpInit kernel = { .flags = QHCA_QUEUE_PRIVILEGED };

    DRV_REFUSED(DRV_MAKE(p->b.drv, CREATE_MR, &open, NULL), CMD_BAD_PARAMETER);
    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0), .sge = local);
    DRV_EXPECT(p->a.qp->send_cq, 0, LOC_PROT_ERR);

    pair_reconnect(p);
    drv_post_recv(p->b.qp, 1, remote);
    DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 8));
    DRV_EXPECT(p->b.qp->recv_cq, 1, LOC_PROT_ERR);

    ends_connect(&p->a, &p->b, kernel, drv_default_attr());
    DRV_POST(p->a.qp, WRITE, .remote = { remote.addr, remote.lkey },
             .sge = local);
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_ACCESS_ERR);
    check_untouched(p);

    ends_connect(&p->a, &p->b, kernel, drv_default_attr());
    drv_post_recv(p->b.qp, 1, remote);
    DRV_POST(p->a.qp, SEND, .sge = local);
    DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 8, PATTERN);
}

static void test_iova(void)
{
    const uint64_t iovas[] = { 0, 0x1234, UINT64_MAX - LENGTH };
    g_autoptr(Pair) p = pair_new_rc();

    for (size_t i = 0; i < G_N_ELEMENTS(iovas); i++) {
        DrvBuf *buf = drv_buf_new(p->b.drv, LENGTH, 4000);
        struct qhca_cmd_create_mr cmd =
            drv_mr_cmd(p->b.pd, buf, DRV_ACCESS_ALL);

        cmd.iova = iovas[i];
        DRV_POST(p->a.qp, WRITE,
                 .remote = drv_remote(drv_mr_make(p->b.pd, &cmd, buf), 0),
                 .sge = drv_sge(p->a.mr, 0, LENGTH));
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        DRV_EXPECT_BYTES(buf, 0, LENGTH, PATTERN);
    }
}

static void try_write(Pair *p, uint32_t rkey, enum qhca_cqe_status status)
{
    pair_reconnect(p);
    DRV_POST(p->a.qp, WRITE, .remote = { DRV_IOVA, rkey },
             .sge = drv_sge(p->a.mr, 0, 8));
    drv_check_cqe(G_STRLOC, p->a.qp->send_cq, 0, status);
}

static void test_replace(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvBuf *buf = drv_buf_new(p->b.drv, DRV_PAGE, 0);
    struct qhca_cmd_create_mr cmd = drv_mr_cmd(p->b.pd, buf, DRV_ACCESS_ALL);
    struct qhca_cmd_create_mr keep = { .kind = QHCA_MR_PAGES,
                                       .flags = QHCA_MR_KEEP_BACKING,
                                       .pd = p->b.pd->number };
    uint32_t key;

    cmd.old_key = p->b.mr->key;
    cmd.pages.count++;
    DRV_REFUSED(DRV_MAKE(p->b.drv, REPLACE_MR, &cmd, &key), CMD_BAD_PAGE_LIST);
    try_write(p, cmd.old_key, QHCA_WC_SUCCESS);
    drv_fill(p->b.mr->buf, 0, 8, 0);
    cmd.pages.count--;
    DRV_OK(DRV_MAKE(p->b.drv, REPLACE_MR, &cmd, &key));
    try_write(p, cmd.old_key, QHCA_WC_REM_ACCESS_ERR);
    try_write(p, key, QHCA_WC_SUCCESS);
    DRV_EXPECT_BYTES(buf, 0, 8, PATTERN);
    check_untouched(p);

    keep.old_key = key;
    /* With the same pages, the key stays and only its rights go. */
    DRV_OK(DRV_MAKE(p->b.drv, REPLACE_MR, &keep, &keep.old_key));
    g_assert_cmphex(keep.old_key, ==, key);
    try_write(p, keep.old_key, QHCA_WC_REM_ACCESS_ERR);
    keep.access = DRV_ACCESS_ALL;
    keep.pd = drv_pd_new(p->b.drv, p->b.pd->uar)->number;
    DRV_OK(DRV_MAKE(p->b.drv, REPLACE_MR, &keep, &key));
    try_write(p, key, QHCA_WC_REM_ACCESS_ERR);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_MR, key));
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_FREE_PD, keep.pd));
    g_assert_cmpuint(DRV_OBJECTS(p->b.drv, MR), ==, 0);
}

static void test_unreachable_pages(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    Pair bystander = *p;
    DrvBuf *buf = drv_buf_new(p->a.drv, DRV_PAGE, 0);
    DrvMr *mr;

    buf->pages[0] = SIM_NO_RAM;
    mr = drv_mr_register(p->a.pd, buf, DRV_ACCESS_ALL);
    for (enum qhca_wqe_opcode opcode = QHCA_WQE_WRITE; opcode <= QHCA_WQE_READ;
         opcode += 2) {
        pair_reconnect(p);
        drv_post(p->a.qp, &(DrvWr){ opcode, .remote = drv_remote(p->b.mr, 0),
                                    .sge = drv_sge(mr, 0, 8) });
        EXPECT_FAILURE(p->a.qp->send_cq, 0, LOC_PROT_ERR, DMA_FAILED);
        pair_reconnect(p);
        drv_post(p->b.qp, &(DrvWr){ opcode, .remote = drv_remote(mr, 0),
                                    .sge = drv_sge(p->b.mr, 0, 8) });
        DRV_EXPECT(p->b.qp->send_cq, 0, REM_OP_ERR);
    }
    pair_check_works(&bystander);
}

static void test_page_sizes(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    for (unsigned shift = 12; shift <= 16; shift++) {
        size_t offset = (1U << shift) - 3;
        DrvMr *mr;

        p->b.drv->page_shift = shift;
        mr = drv_mr_new(p->b.pd, offset + MR_BYTES, DRV_ACCESS_ALL);
        DRV_POST(p->a.qp, WRITE, .sge = drv_sge(p->a.mr, 0, MR_BYTES),
                 .remote = drv_remote(mr, offset));
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        DRV_EXPECT_BYTES(mr->buf, offset, MR_BYTES, PATTERN);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
        const Operation *op = &operations[i];
        g_autofree char *local = g_strconcat("/keys/local/", op->name, NULL);
        g_autofree char *remote = g_strconcat("/keys/remote/", op->name, NULL);

        if (op->length) {
            g_test_add_data_func(local, op, test_local);
        }
        if (op->remote_right) {
            g_test_add_data_func(remote, op, test_remote);
        }
    }
    g_test_add_func("/keys/receive", test_receive);
    g_test_add_func("/keys/receive-too-small", test_receive_too_small);
    g_test_add_func("/keys/later-sge-is-bad", test_later_sge_is_bad);
    g_test_add_func("/keys/qp-rights", test_qp_rights);
    g_test_add_func("/keys/physical", test_physical);
    g_test_add_func("/keys/iova", test_iova);
    g_test_add_func("/keys/page-sizes", test_page_sizes);
    g_test_add_func("/keys/replace", test_replace);
    g_test_add_func("/keys/unreachable-pages", test_unreachable_pages);
    return g_test_run();
}
