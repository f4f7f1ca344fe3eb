/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Privilege, and what is destroyed under load. */
#include "scene.h"
#include "wire.h"

static void test_foreign_address_handle(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UD, drv_default_attr());
    End *card = &peer->card;
    const uint32_t handles[] = {
        drv_ah_new(card->pd, drv_av(2, 0)),
        drv_ah_new(drv_context_new(card->drv), drv_av(2, 0)),
        drv_ah_new(drv_pd_new(card->drv, card->pd->uar), drv_av(2, 0)),
        0,
    };

    DRV_OK(drv_cmd_on(card->drv, QHCA_CMD_DESTROY_AH, handles[0]));
    for (size_t i = 0; i < G_N_ELEMENTS(handles); i++) {
        DRV_POST(card->qp, SEND,
                 .datagram = { PEER_QPN, DRV_QKEY, handles[i] });
        EXPECT_FAILURE(card->qp->send_cq, 0, LOC_QP_OP_ERR, WQE_BAD_AH);
        DRV_OK(drv_qp_move(card->qp, QHCA_QPS_RTS));
    }
    PEER_EXPECT_SILENCE(peer);
}

/* It would let the process choose its source GID. */
static void test_inline_address_vector(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UD, drv_default_attr());
    struct qhca_av av = drv_av(2, DRV_GID_IPV6);

    DRV_POST(peer->card.qp, SEND, .datagram = { PEER_QPN, DRV_QKEY },
             .av = &av);
    EXPECT_FAILURE(peer->card.qp->send_cq, 0, LOC_QP_OP_ERR,
                   WQE_NOT_PRIVILEGED);
    PEER_EXPECT_SILENCE(peer);
}

static enum qhca_reason try_connect(DrvPd *pd, struct qhca_qp_attr attr,
                                    DrvQp **qp)
{
    *qp = drv_qp_new(pd, (DrvQpInit){ .log_entries = 1 });
    DRV_OK(drv_qp_step(*qp, attr, QHCA_QPS_INIT));
    return drv_qp_step(*qp, attr, QHCA_QPS_RTR);
}

static void test_connection_is_exclusive(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvPd *intruder = drv_context_new(p->a.drv);
    struct qhca_qp_attr same =
        drv_attr_to(drv_default_attr(), 2, p->b.qp->number);
    struct qhca_qp_attr other = same;
    struct qhca_cmd_set_gid twin = drv_gid_entry(1, DRV_GID_IPV4);
    DrvQp *qp;

    DRV_REFUSED(try_connect(intruder, same, &qp), CMD_CONNECTION_IN_USE);
    g_assert_cmpuint(p->a.drv->status, ==, QHCA_CMD_IN_USE);
    other.av.dmac[5] = 9;
    other.av.udp_source_port = 0xc001;
    DRV_REFUSED(try_connect(intruder, other, &qp), CMD_CONNECTION_IN_USE);

    /* The peer cannot tell two entries of one address apart. */
    twin.index = other.av.gid_index = DRV_NUM_GIDS;
    twin.mac[5] = 9;
    DRV_OK(DRV_CMD(p->a.drv, SET_GID, &twin));
    DRV_REFUSED(try_connect(intruder, other, &qp), CMD_CONNECTION_IN_USE);

    /* Nor may it get there from another address, by a change of path. */
    DRV_OK(try_connect(intruder, drv_attr_to(same, 3, same.dest_qpn), &qp));
    DRV_OK(drv_qp_step(qp, same, QHCA_QPS_RTS));
    DRV_OK(drv_qp_move(qp, QHCA_QPS_SQD));
    same.mask = QHCA_QP_ATTR_AV;
    g_assert_cmpint(drv_qp_modify(qp, same), !=, QHCA_OK);
    pair_check_works(p);

    DRV_OK(try_connect(p->a.pd, same, &qp));
    DRV_OK(drv_qp_move(qp, QHCA_QPS_RESET));
    DRV_REFUSED(try_connect(intruder, same, &qp), CMD_CONNECTION_IN_USE);
    DRV_OK(drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_QP, p->a.qp->number));
    DRV_OK(try_connect(intruder, same, &qp));
}

static void test_failed_qp_holds_no_connection(void)
{
    for (unsigned by_command = 0; by_command < 2; by_command++) {
        g_autoptr(Pair) p = pair_new_rc();
        End second = end_new(p->a.host);
        DrvQp *first = p->a.qp;

        if (by_command) {
            DRV_OK(drv_qp_move(first, QHCA_QPS_ERR));
        } else {
            DRV_POST(first, WRITE, .sge = drv_sge(p->a.mr, 0, 8));
            DRV_EXPECT(first->send_cq, 0, REM_ACCESS_ERR);
        }
        DRV_OK(drv_qp_move(p->b.qp, QHCA_QPS_RESET));
        second.qp = drv_qp_new(second.pd, (DrvQpInit){ 0 });
        drv_connect(second.qp, p->b.qp, drv_default_attr());
        state_migrate(p->a.host, QHCA_LOAD_HANDOVER);

        /* The end of the first QP takes nothing from the second. */
        DRV_OK(drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_QP, first->number));
        DRV_REFUSED(
            try_connect(p->a.pd,
                        drv_attr_to(drv_default_attr(), 2, p->b.qp->number),
                        &first),
            CMD_CONNECTION_IN_USE);
        p->a = second;
        drv_fill(second.mr->buf, 0, MR_BYTES, PATTERN);
        pair_check_works(p);
    }
}

/* Pages that the card must not touch any more. */
static bool forbid_pages(SimHost *host, uint64_t addr, const void *written,
                         size_t length)
{
    const DrvBuf *buf = host->hooks.data;
    uint64_t lowest = buf->pages[buf->count - 1];

    g_assert_false(addr + length > lowest && addr < buf->pages[0] + DRV_PAGE);
    return true;
}

static void forbid(SimHost *host, DrvBuf *buf)
{
    host->hooks = (SimHooks){ .dma = forbid_pages, .data = buf };
}

static void start_long(Pair *p, enum qhca_wqe_opcode opcode)
{
    DrvWr wr = { .opcode = opcode, .sge = drv_sge(p->a.mr, 0, MR_BYTES) };

    p->a.host->tx.capacity = p->b.host->tx.capacity = 4;
    if (opcode == QHCA_WQE_SEND) {
        drv_post_recv(p->b.qp, 0, drv_sge(p->b.mr, 0, MR_BYTES));
    } else {
        wr.remote = drv_remote(p->b.mr, 0);
    }
    drv_post(p->a.qp, &wr);
    while (p->a.host->tx.sent + p->b.host->tx.sent < 12) {
        g_assert_true(sim_step(p->sim));
    }
}

static void test_deregistered_under_load(void)
{
    static const enum qhca_wqe_opcode opcodes[] = { QHCA_WQE_SEND,
                                                    QHCA_WQE_WRITE,
                                                    QHCA_WQE_READ };

    for (unsigned i = 0; i < 4 * G_N_ELEMENTS(opcodes); i++) {
        g_autoptr(Pair) p = pair_new_rc();
        End *end = i & 1 ? &p->b : &p->a;
        struct qhca_cmd_create_mr cmd = drv_mr_cmd(
            end->pd, drv_buf_new(end->drv, MR_BYTES, 0), DRV_ACCESS_ALL);
        enum qhca_wqe_opcode opcode = opcodes[i / 4];

        start_long(p, opcode);
        cmd.old_key = end->mr->key;
        DRV_OK(i & 2 ? DRV_MAKE(end->drv, REPLACE_MR, &cmd, NULL) :
                       drv_cmd_on(end->drv, QHCA_CMD_DESTROY_MR, end->mr->key));
        forbid(end->host, end->mr->buf);
        drv_check_cqe(G_STRLOC, p->a.qp->send_cq, 0,
                      end == &p->a            ? QHCA_WC_LOC_PROT_ERR :
                      opcode == QHCA_WQE_SEND ? QHCA_WC_REM_OP_ERR :
                                                QHCA_WC_REM_ACCESS_ERR);
    }
}

static void test_window_changed_under_load(void)
{
    for (unsigned i = 0; i < 4; i++) {
        g_autoptr(Pair) p = pair_new_rc();
        unsigned type = 1 + i % 2;
        struct qhca_wqe_bind bind = { DRV_IOVA, MR_BYTES,
                                      drv_mw_new(p->b.pd, type), p->b.mr->key,
                                      DRV_ACCESS_REMOTE };
        struct qhca_cqe cqe;

        DRV_POST(p->b.qp, BIND_MW, .bind = bind);
        DRV_EXPECT(p->b.qp->send_cq, 0, SUCCESS);
        p->b.mr->key = bind.new_key;
        start_long(p, i < 2 ? QHCA_WQE_WRITE : QHCA_WQE_READ);
        if (type == 1) {
            bind.new_key = drv_next_key(bind.new_key);
            DRV_POST(p->b.qp, BIND_MW, .bind = bind);
        } else {
            DRV_POST(p->b.qp, LOCAL_INV, .invalidate_key = bind.new_key);
        }
        while (!drv_poll(p->b.qp->send_cq, &cqe)) {
            g_assert_true(sim_step(p->sim));
        }
        forbid(p->b.host, p->b.mr->buf);
        DRV_EXPECT(p->a.qp->send_cq, 0, REM_ACCESS_ERR);
    }
}

static void test_deregistered_before_resend(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    RocePacket read = peer_packet(peer, ROCE_READ_REQUEST, DRV_PSN, 8);

    peer_send(peer, read);
    PEER_EXPECT(peer, ROCE_READ_ONLY, DRV_PSN);
    DRV_OK(drv_cmd_on(card->drv, QHCA_CMD_DESTROY_MR, card->mr->key));
    forbid(card->host, card->mr->buf);
    EXPECT_COUNTED(card->drv, KEY_UNKNOWN, peer_send(peer, read));

    card->mr = drv_mr_new(card->pd, DRV_PAGE, 0);
    peer_reconnect(peer, (DrvQpInit){ 0 }, drv_default_attr());
    DRV_POST(card->qp, SEND, .sge = drv_sge(card->mr, 0, 8));
    PEER_EXPECT(peer, ROCE_SEND_ONLY, DRV_PSN);
    DRV_OK(drv_cmd_on(card->drv, QHCA_CMD_DESTROY_MR, card->mr->key));
    forbid(card->host, card->mr->buf);
    DRV_EXPECT(card->qp->send_cq, 0, LOC_PROT_ERR);
    PEER_EXPECT_SILENCE(peer);
}

static void test_destroyed_under_load(void)
{
    for (unsigned i = 0; i < 6; i++) {
        g_autoptr(Pair) p = pair_new_rc();
        End *end = i & 1 ? &p->b : &p->a;
        uint64_t dma_count, sent;

        start_long(p, (const enum qhca_wqe_opcode[]){ QHCA_WQE_SEND,
                                                      QHCA_WQE_WRITE,
                                                      QHCA_WQE_READ }[i / 2]);
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_DESTROY_QP, end->qp->number));
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_DESTROY_CQ,
                          end->qp->send_cq->number));
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_DESTROY_CQ,
                          end->qp->recv_cq->number));
        dma_count = end->host->dma_count;
        sent = end->host->tx.sent;
        sim_advance(p->sim, 10 * DRV_SECOND);
        g_assert_cmpuint(end->host->dma_count, ==, dma_count);
        g_assert_cmpuint(end->host->tx.sent, ==, sent);
    }
}

/* The same address, set again, must not bring the old connection back. */
static void test_gid_removed_under_load(void)
{
    for (unsigned i = 0; i < 4; i++) {
        g_autoptr(Pair) p = pair_new_rc();
        End *end = i & 1 ? &p->b : &p->a;
        struct qhca_cmd_set_gid entry =
            drv_gid_entry(end->drv->station, DRV_GID_IPV4);
        struct qhca_cqe cqe;
        uint64_t sent;

        start_long(p, i & 2 ? QHCA_WQE_READ : QHCA_WQE_WRITE);
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_CLEAR_GID, DRV_GID_IPV4));
        DRV_OK(DRV_CMD(end->drv, SET_GID, &entry));
        sent = end->host->tx.sent;
        g_assert_true(drv_wait(p->a.qp->send_cq, &cqe));
        g_assert_cmpuint(cqe.status, !=, QHCA_WC_SUCCESS);
        g_assert_cmpuint(end->host->tx.sent, ==, sent);
        pair_reconnect(p);
        drv_fill(p->a.mr->buf, 0, MR_BYTES, PATTERN);
        pair_check_works(p);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/isolation/foreign-address-handle",
                    test_foreign_address_handle);
    g_test_add_func("/isolation/inline-address-vector",
                    test_inline_address_vector);
    g_test_add_func("/isolation/connection-is-exclusive",
                    test_connection_is_exclusive);
    g_test_add_func("/isolation/deregistered-under-load",
                    test_deregistered_under_load);
    g_test_add_func("/isolation/window-changed-under-load",
                    test_window_changed_under_load);
    g_test_add_func("/isolation/deregistered-before-resend",
                    test_deregistered_before_resend);
    g_test_add_func("/isolation/destroyed-under-load",
                    test_destroyed_under_load);
    g_test_add_func("/isolation/gid-removed-under-load",
                    test_gid_removed_under_load);
    g_test_add_func("/isolation/failed-qp-holds-no-connection",
                    test_failed_qp_holds_no_connection);
    return g_test_run();
}
