/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The loader refuses each state that the card could not have reached. Saving
 * checks nothing, so the streams come from a card that has been tampered with.
 */
#include "scene.h"
#include "face/native/native.h"
#include "face/native/ring.h"
#include "memory/mpt.h"
#include "port/state.h"
#include "queue/mcast.h"

typedef struct Stage {
    Peer *scene;
    QhcaCard *card;
} Stage;

#define REFUSED(field, value, complaint) \
    STATE_REFUSED(s->scene->card.host, field, value, complaint)
#define MPT(table, which) SCENE_MPT(s->card, table, which)
#define QP(which) SCENE_QP(s->card, which)

static QhcaQp *receiving_qp(const Stage *s)
{
    return qhca_table_find(s->card, QHCA_OBJECT_QP, s->scene->card.qp->number);
}

static QhcaQp *sending_qp(const Stage *s)
{
    return qhca_table_find(s->card, QHCA_OBJECT_QP,
                           MPT(MW, QHCA_MPT_WINDOW_2)->window.qpn);
}

static void test_function(Stage *s, const void *unused)
{
    QhcaCard *card = s->card;
    QhcaCq *cq = receiving_qp(s)->send_cq;

    REFUSED(card->features, UINT64_MAX, "a feature is enabled");
    REFUSED(qhca_native(card)->cmdq.entries, 3, "command queue");
    REFUSED(qhca_native(card)->cmdq.producer,
            qhca_native(card)->cmdq.consumer + 9, "command queue");
    REFUSED(card->eqs[0].consumer, card->eqs[0].producer + 1, "holds more");
    REFUSED(cq->consumer, cq->producer + 1, "holds more");
    REFUSED(cq->armed, 3, "armed for nothing");
    REFUSED(cq->completion_events.eq, 9, "its EQ");
    REFUSED(qhca_native_ring(cq->ring)->log_stride, 5, "ring's size");
    REFUSED(qhca_native_ring(cq->ring)->pages.offset, 8, "not aligned");
    REFUSED(cq->object.number, 1, "its number");
}

static void test_events(Stage *s, const void *unused)
{
    QhcaEventSource *source = &s->card->port->events;

    qhca_set_paused(s->card, true);
    qhca_set_link(s->card, false);
    REFUSED(source->pending, 1U << QHCA_EVENT_REQUESTER_PAGE_FAULT,
            "cannot raise");
    REFUSED(source->pending, 0, "cannot raise");
}

static void test_memory(Stage *s, const void *unused)
{
    QhcaMpt *pages = MPT(MR, QHCA_MR_PAGES);
    QhcaMpt *device = MPT(MR, QHCA_MR_DEVICE);
    QhcaMpt *window = MPT(MW, QHCA_MPT_WINDOW_2);
    QhcaMpt *physical = MPT(MR, QHCA_MR_PHYSICAL);

    REFUSED(pages->iova, UINT64_MAX, "wraps around");
    REFUSED(pages->pages.addrs[0], 8, "not aligned");
    REFUSED(pages->pages.shift, 31, "page size");
    REFUSED(physical->access, DRV_ACCESS_ALL, "rights");
    physical->access |= QHCA_ACCESS_REMOTE_READ;
    REFUSED(physical->object.context->kernel, false, "opens all memory");
    REFUSED(s->card->features, s->card->features & ~QHCA_FEATURE_GLOBAL_RKEY,
            "global-rkey is off");
    REFUSED(physical->kind, 9, "kind is unknown");
    REFUSED(MPT(MR, QHCA_MR_FAST)->pages.count, 1, "no room");
    REFUSED(device->dm.offset, 1, "exceeds its block");
    REFUSED(device->dm.block->length, DRV_PAGE + 1, "does not fit");
    REFUSED(device->pd, physical->pd, "does not belong");
    REFUSED(window->window.offset, MR_BYTES - 99, "cannot be bound");
    REFUSED(window->pd, physical->pd, "cannot be bound");
    REFUSED(pages->access, QHCA_ACCESS_MW_BIND, "cannot be bound");
    REFUSED(window->object.number, pages->object.number, "MW");
}

static void test_qp(Stage *s, const void *unused)
{
    QhcaQp *qp = receiving_qp(s);
    QhcaQp *ud = QP(UD);
    QhcaGroup *group = ud->groups->data;

    REFUSED(qp->type, QHCA_QP_GSI, "its type");
    REFUSED(qp->state, QHCA_QPS_SQE, "its state");
    REFUSED(qp->state, QHCA_QPS_INIT, "does not fit its state");
    REFUSED(qp->pd, ud->pd, "does not belong");
    REFUSED(qp->attr.path_mtu, 0, "no path MTU");
    REFUSED(qp->attr.timeout, 32, "timeout is 32");
    REFUSED(qp->attr.max_dest_rd_atomic, 17, "max_dest_rd_atomic is 17");
    REFUSED(qp->attr.dest_qpn, QP(XRC_TARGET)->attr.dest_qpn,
            "already connected");
    REFUSED(qp->attr.path.sgid[15], 99, "its path");
    REFUSED(qp->attr.path.source.index, 5000, "its path");
    REFUSED(qp->rq.posted, UINT32_MAX, "holds more");
    REFUSED(QP(XRC_TARGET)->rq_doorbell_pending, true, "was rung");
    REFUSED(g_array_index(group->secys, uint16_t, 0), 5, "SecY does not exist");
}

static void test_requester(Stage *s, const void *unused)
{
    QhcaQp *qp = sending_qp(s);
    QhcaRequester *req = &qp->requester;
    QhcaSendWqe *oldest = qhca_sq_wqe(&qp->sq, qp->sq.completed);

    REFUSED(req->cursor, req->started + 1, "its PSNs");
    REFUSED(req->cursor, qp->sq.completed, "its PSNs");
    REFUSED(req->started, qp->sq.work.fetched + 1, "its PSNs");
    REFUSED(req->acked_psn, req->acked_psn - 1, "its PSNs");
    REFUSED(req->acked_psn, req->acked_psn + oldest->packets, "its PSNs");
    REFUSED(req->sent_psn, req->next_psn + 1, "its PSNs");
    REFUSED(req->reads, 0, "its PSNs");
    REFUSED(req->window, 0, "window of packets");
    REFUSED(req->path_reason, QHCA_REASON_LIMIT, "reason is unknown");
    REFUSED(oldest->sges[0].length, 1, "its PSNs");
    REFUSED(oldest->sges[0].length, UINT32_MAX, "too long");
    REFUSED(oldest->opcode, 99, "cannot run");
    REFUSED(qp->privileged, false, "cannot run");
    REFUSED(qp->state, QHCA_QPS_ERR, "waits for nothing");
    REFUSED(qp->state, QHCA_QPS_RTR, "exceeds its limit");
    REFUSED(QP(RC)->sq.flush_pending, true, "left over from SQE");
    REFUSED(QP(UD)->sq.flush_pending, true, "no turn to flush");
}

static void test_responder(Stage *s, const void *unused)
{
    QhcaResponder *resp = &receiving_qp(s)->responder;
    QhcaReply *reply = &resp->replies[resp->newest_reply];

    REFUSED(resp->newest_reply, QHCA_MAX_RD_ATOMIC, "exceeds its limit");
    REFUSED(reply->next, 2, "impossible reply");
    REFUSED(reply->length, 8, "impossible reply");
    REFUSED(reply->operation, QHCA_OP_ACK, "impossible reply");
    REFUSED(receiving_qp(s)->recv_wqe->num_sge, 31, "exceeds its limit");
    REFUSED(QP(XRC_INITIATOR)->responder.has_wqe, true, "no queue for one");
    REFUSED(QP(UD)->responder.ack_owed, true, "cannot give");
}

static void test_port(Stage *s, const void *unused)
{
    QhcaPort *port = s->card->port;
    QhcaGidEntry *protected = &port->gids.entries[DRV_GID_IPV6];
    QhcaSecy *secy = qhca_secy_find(s->card, 0);

    REFUSED(port->mtu, QHCA_ETH_MAX_MTU + 1, "its settings");
    REFUSED(qhca_native(s->card)->eth.rx.entries, 24, "Ethernet ring");
    REFUSED(qhca_native(s->card)->eth.tx.producer, 4097, "Ethernet ring");
    REFUSED(protected->secy, 1, "the entry");
    REFUSED(protected->serial, port->gids.entries[DRV_GID_IPV4].serial,
            "the entry");
    REFUSED(port->gids.last_serial, 1, "the entry");
    REFUSED(secy->encoding_sa, QHCA_MACSEC_NUM_SAS, "its settings");
    REFUSED(secy->key_length, 24, "its settings");
    REFUSED(secy->tx_sas[0].next_pn, UINT64_C(1) << 32, "packet number");
}

static void set_up(Stage *s, const void *unused)
{
    s->scene = scene_new();
    s->card = s->scene->card.host->card;
}

static void tear_down(Stage *s, const void *unused)
{
    peer_free(s->scene);
}

#define ADD(name)                                                        \
    g_test_add("/state-checks/" #name, Stage, NULL, set_up, test_##name, \
               tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(function);
    ADD(events);
    ADD(memory);
    ADD(qp);
    ADD(requester);
    ADD(responder);
    ADD(port);
    return g_test_run();
}
