/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The loader refuses each state that an mlx5 card could not have reached. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/mlx5.h"
#include "mlx5-scene.h"
#include "port/state.h"
#include "verbs/memory.h"
#include "verbs/object.h"
#include "verbs/qp.h"

typedef struct Stage {
    MlxScene *scene;
    SimHost *host;
    QhcaCard *card;
} Stage;

#define REFUSED(field, value, complaint) \
    STATE_REFUSED(s->host, field, value, complaint)
#define FIRST(KIND) qhca_mlx5_next(s->card, QHCA_MLX5_##KIND, NULL)

static QhcaQp *qp_of(const Stage *s, const DrvQp *qp)
{
    return qhca_table_find(s->card, QHCA_OBJECT_QP, qp->number);
}

static void test_function(Stage *s, const void *unused)
{
    QhcaMlx5Card *mlx5 = qhca_mlx5(s->card);
    QhcaEq *eq = &s->card->eqs[QHCA_DEFAULT_EQ];
    QhcaObject *uar = FIRST(UAR);

    REFUSED(s->card->features, s->card->features | QHCA_FEATURE_FLUSH,
            "its features");
    REFUSED(mlx5->issi, 2, "exceeds its limit");
    REFUSED(mlx5->cmdq.addr, 8, "not aligned");
    REFUSED(mlx5->cmdq.next_slot, 32, "exceeds its limit");
    REFUSED(mlx5->cmdq.events.eq, 9, "EQ 9 has not been created");
    REFUSED(mlx5->cmdq.events.eq, 200, "there is no EQ 200");
    REFUSED(eq->vector, QHCA_MLX5_NUM_VECTORS, "an EQ's vector");
    REFUSED(eq->ignored, 0, "takes events");
    REFUSED(eq->ignored, UINT32_MAX, "no completion events");
    REFUSED(mlx5->common, qp_of(s, s->scene->sending)->object.context,
            "context is not its own");
    REFUSED(mlx5->tables[QHCA_MLX5_UAR].next_index, s->card->config.max_uars,
            "exceeds its limit");
    REFUSED(uar->number, QHCA_MLX5_FIRST_UAR + s->card->config.max_uars,
            "its number");
}

/* No card could save this, so the stream itself is edited. */
static void test_number_twice(Stage *s, const void *unused)
{
    static const uint8_t uars[] = { 4, 1, 0, 0, 5, 1, 0, 0, 6, 1, 0, 0 };
    g_autoptr(GByteArray) stream = g_bytes_unref_to_array(state_save(s->card));
    size_t at = 0;

    while (memcmp(stream->data + at, uars, sizeof(uars)) != 0) {
        g_assert_cmpuint(++at + sizeof(uars), <=, stream->len);
    }
    stream->data[at + 4] = 4;
    g_assert_false(scene_try(&s->scene->peer, stream->data, stream->len));
}

static void test_rings(Stage *s, const void *unused)
{
    QhcaQp *draining = qp_of(s, s->scene->draining);
    QhcaQp *empty = qp_of(s, s->scene->empty);
    QhcaMlx5Ring *rq = qhca_mlx5_ring(draining->rq.ring);
    QhcaSrq *srq = qhca_table_first(s->card, QHCA_OBJECT_SRQ);

    REFUSED(rq->log_stride, 3, "a ring's slots");
    REFUSED(rq->record, 4, "doorbell record");
    REFUSED(rq->pages.addrs[0], 8, "not aligned");
    REFUSED(rq->watch_period_ns, 0, "impossible period");
    REFUSED(qhca_mlx5_ring(srq->work.ring)->head, srq->work.ring->entries,
            "exceeds its limit");
    REFUSED(empty->rq.posted, 1, "queue that it lacks");
    REFUSED(empty->sq.work.posted, 1, "queue that it lacks");
    REFUSED(srq->object.number, 0x1000, "its number");
    REFUSED(draining->send_cq->completion_events.eq, QHCA_MLX5_NUM_EQS,
            "its EQ");
}

static void test_keys(Stage *s, const void *unused)
{
    QhcaMpt *valid = qhca_mpt_find(s->card, s->scene->peer.card.mr->key);

    REFUSED(valid->max_pages, valid->pages.count - 1, "exceeds its limit");
    REFUSED(valid->max_pages, s->card->config.max_list_pages + 1,
            "exceeds its limit");
    REFUSED(valid->length, 2 * valid->length, "bytes take");
    REFUSED(valid->pages.shift, 64, "pages have");
    REFUSED(valid->iova, UINT64_MAX - DRV_PAGE + 1, "past the last address");
    REFUSED(valid->access, QHCA_ACCESS_REMOTE_WRITE, "without LOCAL_WRITE");
    REFUSED(valid->pages.addrs[0], 8, "not aligned");
}

static void test_qp(Stage *s, const void *unused)
{
    QhcaQp *keys = SCENE_QP(s->card, KEYS);
    QhcaQp *qp = qp_of(s, s->scene->peer.card.qp);

    REFUSED(keys->pd, NULL, "without a PD");
    REFUSED(keys->responder.has_wqe, true, "no queue for one");
    keys->attr.path_mtu = MTU;
    REFUSED(keys->attr.path, qp->attr.path, "has a peer");
    keys->attr.path_mtu = 0;
    REFUSED(qp->state, QHCA_QPS_SQD, "no state SQD");
    REFUSED(qp->signal_all, true, "cannot signal all");
    qhca_event_raise(s->card, &qp->events, QHCA_EVENT_QP_FATAL);
    REFUSED(qp->events.pending, 1U << QHCA_EVENT_REQUESTER_PAGE_FAULT,
            "has events");
}

static void test_wqes(Stage *s, const void *unused)
{
    QhcaQp *qp = qp_of(s, s->scene->sending);
    QhcaSendWqe *write = qhca_sq_wqe(&qp->sq, qp->sq.completed);
    QhcaSendWqe *nop = qhca_sq_wqe(&qp->sq, qp->sq.completed + 1);
    QhcaSendWqe *umr = qhca_sq_wqe(&qp->sq, qp->requester.started);

    REFUSED(write->header_bytes, qp->sq.work.ring->data_bytes,
            "exceeds its limit");
    REFUSED(nop->opcode, QHCA_WQE_REG_MR, "WQE that this face lacks");
    REFUSED(qp->privileged, false, "cannot run");
    REFUSED(umr->num_sge, 0, "exceeds its limit");
    REFUSED(umr->length, umr->sges[0].length + 8, "exceeds its limit");
}

/* It has no path MTU, by which to count a message's packets. */
static void test_umr_qp_with_packets(Stage *s, const void *unused)
{
    QhcaQp *keys = SCENE_QP(s->card, KEYS);
    QhcaSendWqe *wqe = qhca_sq_wqe(&keys->sq, keys->sq.work.fetched++);

    *wqe = (QhcaSendWqe){ .opcode = QHCA_WQE_SEND,
                          .status = QHCA_WC_LOC_QP_OP_ERR,
                          .num_sge = 1,
                          .first_psn = keys->requester.next_psn++ };
    wqe->sges[0].length = 1;
    keys->requester.started++;
    REFUSED(wqe->packets, 1, "its PSNs");
}

/* The engine could make these, but no command of this face asks for them. */
static void test_foreign_objects(Stage *s, const void *unused)
{
    QhcaCard *card = s->card;
    QhcaMrInit fast = { .kind = QHCA_MR_FAST,
                        .pd = s->scene->nic.pd->number,
                        .max_pages = 1 };
    QhcaReason reason = QHCA_OK;
    const QhcaPath *path = &qp_of(s, s->scene->peer.card.qp)->attr.path;
    QhcaAv av = { .type = QHCA_AV_ROCE,
                  .hop_limit = 1,
                  .gid_index = path->source.index };
    QhcaSecy *secy;
    void *object;

    REFUSED(SCENE_MPT(card, MR, QHCA_MR_PHYSICAL)->object.context->kernel,
            false, "physical memory to a process");
    object = qhca_mr_create(card, &fast, NULL, &reason);
    state_check_refused("a fast region", s->host, "no regions of its kind");
    qhca_object_destroy(card, QHCA_OBJECT_MR, object);
    memcpy(av.dmac, path->dmac, sizeof(av.dmac));
    memcpy(av.dgid, path->dgid, sizeof(av.dgid));
    object = qhca_ah_create(card, fast.pd, &av, &reason);
    state_check_refused("an AH", s->host, "no such objects");
    qhca_object_destroy(card, QHCA_OBJECT_AH, object);
    secy = qhca_secy_new(card, 0);
    REFUSED(secy->key_length, 16, "not just one SA");
}

static void test_native_face_lacks_them(void)
{
    g_autoptr(Peer) scene = scene_new();
    SimHost *host = scene->card.host;
    QhcaMpt *region = SCENE_MPT(host->card, MR, QHCA_MR_PAGES);
    QhcaQp *qp = SCENE_QP(host->card, XRC_INITIATOR);

    STATE_REFUSED(host, region->kind, QHCA_MPT_CHANGEABLE, "kind is unknown");
    STATE_REFUSED(host, qp->type, QHCA_QP_KEYS, "its type");
}

static void test_ethernet_queues(Stage *s, const void *unused)
{
    QhcaMlx5Queue *sq = FIRST(SQ);
    QhcaQp *rq = FIRST(RQ);
    QhcaQp *other = qp_of(s, s->scene->peer.card.qp);
    QhcaSendWqe *large = qhca_sq_wqe(&sq->qp.sq, sq->qp.sq.completed);

    REFUSED(rq->state, QHCA_QPS_INIT, "its state");
    REFUSED(rq->state, QHCA_QPS_SQE, "its state");
    REFUSED(sq->qp.state, QHCA_QPS_SQD, "its state");
    REFUSED(rq->rq.posted, rq->rq.ring->entries + 1, "holds more");
    REFUSED(qhca_mlx5_ring(rq->rq.ring)->pages.count, 0, "ring of its kind");
    REFUSED(rq->object.context, other->object.context, "not its PD's");
    rq->object.context = other->object.context;
    REFUSED(rq->pd, other->pd, "not its PD's");
    REFUSED(rq->pd, NULL, "not its PD's");
    rq->object.context = rq->pd->object.context;
    REFUSED(sq->qp.signal_all, true, "cannot signal all");
    REFUSED(sq->qp.page_faults[QHCA_REQUESTER].waiting, true, "for a page");
    REFUSED(rq->page_faults[QHCA_RESPONDER].waiting, true, "for a page");
    REFUSED(sq->tis, NULL, "runs only NOPs");
    REFUSED(large->header_bytes, 20, "TCP or UDP");
    REFUSED(large->frame.mss, 2 * SCENE_MSS, "its PSNs");
    REFUSED(large->sges[0].length, QHCA_MAX_LARGE_SEND_BYTES + 1, "too long");
    REFUSED(qhca_mlx5(s->card)->eth.next_hops[2].mac[0], 1, "its MAC");
    REFUSED(rq->last_wqe_owed, true, "cannot raise");
    qhca_event_raise(s->card, &sq->qp.events, QHCA_EVENT_QP_FATAL);
    REFUSED(sq->qp.events.pending, 1U << QHCA_EVENT_SQ_DRAINED, "cannot raise");
    qhca_event_raise(s->card, &rq->events, QHCA_EVENT_QP_FATAL);
    state_check_refused("an RQ's event", s->host, "cannot raise");
}

/* The face's commands for QPs could not describe one. */
static void test_raw_qp_among_qps(Stage *s, const void *unused)
{
    QhcaPd *pd = ((QhcaQp *)FIRST(RQ))->pd;
    QhcaQpInit init = { .type = QHCA_QP_RAW_PACKET,
                        .context = pd->object.context->object.number,
                        .pd = pd->object.number,
                        .recv_cq = s->scene->nic.rq.cq->number };
    QhcaReason reason = QHCA_OK;

    g_assert_nonnull(qhca_qp_create(s->card, &init, &reason));
    state_check_refused("a raw packet QP", s->host, "are SQs and RQs");
}

static void test_share(void)
{
    g_autoptr(Nic) nic = nic_new();
    QhcaQp *queue = NULL;
    NicQueue rq;
    MlxCmd *cmd = nic_rq_prepare(nic, nic->pd, &rq);
    QhcaPd *pd =
        qhca_table_find(nic->host->card, QHCA_OBJECT_PD, nic->pd->number);

    for (uint32_t i = qhca_mlx5_limit(nic->host->card, QHCA_MLX5_RQ) / 2; i;
         i--) {
        mlx_make(cmd);
    }
    /* A process's PD cannot have this key either. */
    qhca_object_destroy(nic->host->card, QHCA_OBJECT_MR,
                        SCENE_MPT(nic->host->card, MR, QHCA_MR_PHYSICAL));
    while ((queue = qhca_mlx5_next(nic->host->card, QHCA_MLX5_RQ, queue))) {
        queue->privileged = false;
    }
    DRV_OK(MLX_ON(nic->drv, DESTROY_SQ, nic->sq.number));
    STATE_REFUSED(nic->host, pd->object.context->kernel, false,
                  "the rest are the kernel's");
}

static void test_steering(Stage *s, const void *unused)
{
    QhcaFlowTable *root =
        qhca_mlx5_find(s->card, QHCA_MLX5_FLOW_TABLE, s->scene->root);
    QhcaFlowGroup *group = root->groups->data;
    QhcaFlowEntry *entry = g_tree_lookup(group->by_index, GUINT_TO_POINTER(5));
    QhcaRqTable *rqt = FIRST(RQT);
    QhcaReceiver *tir = &((QhcaSharedReceiver *)FIRST(TIR))->receiver;

    REFUSED(rqt->count, 3, "not a power of two");
    REFUSED(rqt->count, 0, "not a power of two");
    REFUSED(rqt->room, 2, "not a power of two up to 2");
    REFUSED(rqt->room, 257, "indirection table's size");
    REFUSED(tir->qp, NULL, "there is no RQ");
    REFUSED(tir->hash.function, 3, "hash function");
    REFUSED(tir->hash.fields, 0x200, "hash function");
    REFUSED(root->level, QHCA_FLOW_LEVELS, "level");
    REFUSED(root->log_size, 32, "flow table's size");
    REFUSED(root->on_miss, root, "is not higher");
    REFUSED(entry->next, root, "is not higher");
    REFUSED(entry->index, 4, "already has an entry");
    REFUSED(entry->index, 10, "outside its group");
    REFUSED(group->last, 10, "no free range");
}

static void set_up(Stage *s, const void *unused)
{
    s->scene = mlx_scene_new();
    s->host = s->scene->nic.host;
    s->card = s->host->card;
}

static void tear_down(Stage *s, const void *unused)
{
    mlx_scene_free(s->scene);
}

#define ADD(name, test) \
    g_test_add("/mlx5-state-checks/" name, Stage, NULL, set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("function", test_function);
    ADD("number-twice", test_number_twice);
    ADD("rings", test_rings);
    ADD("keys", test_keys);
    ADD("qp", test_qp);
    ADD("wqes", test_wqes);
    ADD("umr-qp-with-packets", test_umr_qp_with_packets);
    ADD("foreign-objects", test_foreign_objects);
    ADD("ethernet-queues", test_ethernet_queues);
    ADD("raw-qp-among-qps", test_raw_qp_among_qps);
    ADD("steering", test_steering);
    g_test_add_func("/mlx5-state-checks/share", test_share);
    g_test_add_func("/mlx5-state-checks/native-face-lacks-them",
                    test_native_face_lacks_them);
    return g_test_run();
}
