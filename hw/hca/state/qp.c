/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Paths, address handles, QP contexts and multicast groups. */
#include "port/state.h"
#include "queue/connection.h"
#include "queue/mcast.h"
#include "state/codec.h"
#include "transport/congestion.h"
#include "verbs/qp.h"

/* Its GID entry may have ended since; if not, the two must agree. */
static bool is_bound_well(const QhcaCard *card, const QhcaPath *path)
{
    const QhcaGidTable *gids = &card->port->gids;
    const QhcaGidEntry *entry;

    if (path->source.index >= card->config.max_gids ||
        path->source.serial > gids->last_serial) {
        return false;
    }
    entry = &gids->entries[path->source.index];
    return entry->serial != path->source.serial ||
           memcmp(entry->gid, path->sgid, QHCA_GID_BYTES) == 0;
}

static void code_path(QhcaCodec *c, QhcaPath *path)
{
    qhca_codec_u64(c, &path->source.serial);
    if (!path->source.serial) {
        return;
    }
    qhca_codec_u16(c, &path->source.index);
    qhca_codec_bytes(c, path->sgid, sizeof(path->sgid));
    qhca_codec_bytes(c, path->dgid, sizeof(path->dgid));
    qhca_codec_bytes(c, path->dmac, sizeof(path->dmac));
    qhca_codec_u8(c, &path->sl);
    qhca_codec_u8(c, &path->traffic_class);
    qhca_codec_u8(c, &path->hop_limit);
    qhca_codec_u16(c, &path->udp_source_port);
    qhca_codec_u32(c, &path->flow_label);
    qhca_codec_require(
        c,
        is_bound_well(c->card, path) && path->sl <= QHCA_MAX_SL &&
            path->flow_label <= QHCA_FLOW_LABEL_MASK &&
            qhca_gid_is_ipv4(path->sgid) == qhca_gid_is_ipv4(path->dgid),
        "its path is impossible");
}

void qhca_codec_ah(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaAh *ah = object;
    QhcaPd *pd = qhca_codec_name(c, QHCA_OBJECT_PD, ah ? ah->pd : NULL, NULL);

    ah = pd ? qhca_codec_object(c, QHCA_OBJECT_AH, pd->object.context, number,
                                ah, sizeof(*ah)) :
              NULL;
    if (!ah) {
        return;
    }
    if (c->loading) {
        ah->pd = pd;
        pd->object.users++;
    }
    code_path(c, &ah->path);
}

static void code_raw_parts(QhcaCodec *c, QhcaQp *qp)
{
    QhcaContext *context = qp->object.context;
    bool exempt = qhca_is_interface_qp(c->card, qp->type, qp->privileged);

    if (!exempt || qhca_codec_present(c, qp->pd)) {
        qp->pd = qhca_codec_use(c, QHCA_OBJECT_PD, qp->pd, context);
    }
    if (qhca_codec_present(c, qp->send_cq)) {
        qp->send_cq = qhca_codec_use(c, QHCA_OBJECT_CQ, qp->send_cq, context);
        qhca_codec_work_queue(c, QHCA_RING_SQ, &qp->object, &qp->sq.work);
    }
    if (!qp->send_cq || qhca_codec_present(c, qp->recv_cq)) {
        qp->recv_cq = qhca_codec_use(c, QHCA_OBJECT_CQ, qp->recv_cq, context);
        qhca_codec_work_queue(c, QHCA_RING_RQ, &qp->object, &qp->rq);
    }
    qhca_codec_bool(c, &qp->raw.strips_vlan);
    qhca_codec_require(c, exempt || c->card->features & QHCA_FEATURE_RAW_PACKET,
                       "the card has no raw packet QPs");
}

static void code_parts(QhcaCodec *c, QhcaQp *qp)
{
    QhcaContext *context = qp->object.context;

    if (qp->type == QHCA_QP_XRC_TARGET) {
        qp->xrcd = qhca_codec_use(c, QHCA_OBJECT_XRCD, qp->xrcd, NULL);
        return;
    }
    if (qhca_qp_is_raw(qp)) {
        code_raw_parts(c, qp);
        return;
    }
    if (qp->type != QHCA_QP_KEYS || qhca_codec_present(c, qp->pd)) {
        qp->pd = qhca_codec_use(c, QHCA_OBJECT_PD, qp->pd, context);
    }
    qp->send_cq = qhca_codec_use(c, QHCA_OBJECT_CQ, qp->send_cq, context);
    qhca_codec_work_queue(c, QHCA_RING_SQ, &qp->object, &qp->sq.work);
    if (qhca_qp_type_only_sends(qp->type)) {
        return;
    }
    qp->recv_cq = qhca_codec_use(c, QHCA_OBJECT_CQ, qp->recv_cq, context);
    if (qhca_codec_present(c, qp->srq)) {
        qp->srq = qhca_codec_use(c, QHCA_OBJECT_SRQ, qp->srq, context);
        qhca_codec_require(c, qp->srq && !qp->srq->xrcd,
                           "its SRQ serves an XRC domain");
    } else {
        qhca_codec_work_queue(c, QHCA_RING_RQ, &qp->object, &qp->rq);
    }
}

/* Preparing a QP rewinds its queues, so their loaded indexes are put back. */
static void prepare(QhcaCodec *c, QhcaQp *qp)
{
    QhcaWorkQueue sq = qp->sq.work;
    QhcaWorkQueue rq = qp->rq;

    qhca_codec_accept(c, qhca_qp_prepare(c->card, qp));
    qp->sq.work = sq;
    qp->rq = rq;
}

static void check_connection(QhcaCodec *c, QhcaQp *qp)
{
    const QhcaQpAttr *attr = &qp->attr;
    bool connected = !qhca_qp_is_datagram(qp) && attr->path.source.serial;

    qhca_codec_accept(c, qhca_qp_check_attrs(c->card, attr, connected));
    qhca_codec_require(c, connected || !attr->path_mtu,
                       "it has a path MTU, but no peer");
    if (qp->type == QHCA_QP_KEYS) {
        qhca_codec_require(c, !connected,
                           "it only changes keys, but has a peer");
        qhca_codec_require(c,
                           qp->pd || qp->state == QHCA_QPS_RESET ||
                               qp->state == QHCA_QPS_ERR,
                           "it has left RESET without a PD");
    } else if (qhca_qp_is_raw(qp)) {
        qhca_codec_require(c, !connected, "it sends frames, but has a peer");
    } else if (!qhca_qp_is_datagram(qp) && qp->state != QHCA_QPS_ERR) {
        qhca_codec_require(c, connected == qhca_qp_is_receiving(qp),
                           "its path does not fit its state");
    }
    if (connected &&
        qhca_codec_require(c, !qhca_gid_is_group(attr->path.dgid),
                           "its peer is a group") &&
        qp->state != QHCA_QPS_ERR) {
        qhca_codec_accept(
            c, qhca_connection_claim(c->card, qp, &attr->path, attr->dest_qpn));
    }
}

static void code_attributes(QhcaCodec *c, QhcaQp *qp)
{
    QhcaQpAttr *attr = &qp->attr;

    qhca_codec_u8(c, &qp->state);
    qhca_codec_require(
        c,
        qp->state <= QHCA_QPS_ERR &&
            !(qp->state == QHCA_QPS_SQE && qhca_qp_is_reliable(qp)),
        "its state is impossible");
    code_path(c, &attr->path);
    qhca_codec_u32(c, &attr->access);
    qhca_codec_u32(c, &attr->qkey);
    qhca_codec_u32(c, &attr->dest_qpn);
    qhca_codec_u32(c, &attr->path_mtu);
    qhca_codec_u8(c, &attr->timeout);
    qhca_codec_u8(c, &attr->retry_count);
    qhca_codec_u8(c, &attr->rnr_retry);
    qhca_codec_u8(c, &attr->min_rnr_timer);
    qhca_codec_u8(c, &attr->max_rd_atomic);
    qhca_codec_u8(c, &attr->max_dest_rd_atomic);
    if (qhca_codec_builds(c)) {
        check_connection(c, qp);
    }
}

static void code_page_fault(QhcaCodec *c, QhcaPageFault *fault)
{
    qhca_codec_u64(c, &fault->iova);
    qhca_codec_u64(c, &fault->length);
    qhca_codec_u32(c, &fault->key);
    qhca_codec_bool(c, &fault->write);
    qhca_codec_bool(c, &fault->waiting);
    qhca_codec_bool(c, &fault->failed);
}

static bool is_possible_rate(const QhcaRate *rate)
{
    return rate->limit >= QHCA_MIN_RATE && rate->limit < QHCA_FULL_RATE &&
           rate->target >= QHCA_MIN_RATE && rate->target < 2 * QHCA_FULL_RATE &&
           rate->alpha <= QHCA_ALPHA_ONE;
}

static void code_congestion(QhcaCodec *c, QhcaCongestion *cc)
{
    qhca_codec_u32(c, &cc->rate.limit);
    if (cc->rate.limit) {
        qhca_codec_u32(c, &cc->rate.target);
        qhca_codec_u16(c, &cc->rate.alpha);
        qhca_codec_u8(c, &cc->rate.calm_periods);
        qhca_codec_time(c, &cc->rate.since_ns);
        qhca_codec_time(c, &cc->rate.free_ns);
        qhca_codec_require(c, is_possible_rate(&cc->rate),
                           "its rate is impossible");
    }
    qhca_codec_timer(c, &cc->pause);
    qhca_codec_bool(c, &cc->has_notified);
    if (cc->has_notified) {
        qhca_codec_time(c, &cc->next_cnp_ns);
        qhca_codec_u32(c, &cc->cnp_qpn);
        code_path(c, &cc->cnp_path);
    }
}

static void code_pending_work(QhcaCodec *c, QhcaQp *qp)
{
    qhca_codec_bool(c, &qp->notify_drained);
    qhca_codec_bool(c, &qp->last_wqe_owed);
    qhca_codec_bool(c, &qp->rq_doorbell_pending);
    qhca_codec_require(c, !qp->rq_doorbell_pending || qp->rq.ring,
                       "a receive queue that it lacks was rung");
    code_page_fault(c, &qp->page_faults[QHCA_REQUESTER]);
    code_page_fault(c, &qp->page_faults[QHCA_RESPONDER]);
    qhca_codec_require(c,
                       !qhca_qp_is_raw(qp) ||
                           !(qp->page_faults[QHCA_REQUESTER].waiting ||
                             qp->page_faults[QHCA_RESPONDER].waiting),
                       "a raw packet QP cannot wait for a page");
    qhca_codec_events(c, &qp->events, QHCA_EVENT_QP_FATAL,
                      QHCA_EVENT_RESPONDER_PAGE_FAULT);
    qhca_codec_turns(c, qp);
}

static bool has_possible_type(const QhcaCard *card, const QhcaQp *qp)
{
    bool gsi = qp->type == QHCA_QP_GSI;

    return qhca_qp_type_exists(card, qp->type) &&
           gsi == (qp->object.number == QHCA_GSI_QPN) &&
           (!gsi || qp->privileged);
}

static void code_qp(QhcaCodec *c, QhcaQp *qp)
{
    qhca_codec_u8(c, &qp->type);
    qhca_codec_bool(c, &qp->privileged);
    qhca_codec_bool(c, &qp->signal_all);
    qhca_codec_u32(c, &qp->handle);
    qhca_codec_require(c, has_possible_type(c->card, qp),
                       "its type is impossible");
    code_parts(c, qp);
    if (qhca_codec_builds(c)) {
        prepare(c, qp);
    }
    code_attributes(c, qp);
    if (qhca_codec_ok(c)) {
        qhca_codec_requester(c, qp);
        qhca_codec_responder(c, qp);
        code_pending_work(c, qp);
    }
    if (qhca_codec_ok(c) && c->version >= 3) {
        code_congestion(c, &qp->congestion);
    }
}

void qhca_codec_qp(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaQp *qp = object;
    QhcaContext *context = qhca_codec_name(
        c, QHCA_OBJECT_CONTEXT, qp ? qp->object.context : NULL, NULL);

    qp = qhca_codec_object(c, QHCA_OBJECT_QP, context, number, qp, sizeof(*qp));
    if (qp) {
        code_qp(c, qp);
    }
}

void qhca_codec_opened_qp(QhcaCodec *c, QhcaQp *qp)
{
    QhcaContext *context =
        qhca_codec_name(c, QHCA_OBJECT_CONTEXT, qp->object.context, NULL);

    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_qp_adopt(c->card, qp, context));
    }
    if (qhca_codec_ok(c)) {
        code_qp(c, qp);
        qhca_codec_require(c, qhca_qp_is_raw(qp), "it is no raw packet QP");
    }
}

static void code_member(QhcaCodec *c, const uint8_t *address, QhcaQp *qp,
                        uint16_t secy)
{
    qp = qhca_codec_name(c, QHCA_OBJECT_QP, qp, NULL);
    qhca_codec_u16(c, &secy);
    qhca_codec_require(c,
                       secy == QHCA_NO_SECY || secy == QHCA_DELETED_SECY ||
                           qhca_secy_find(c->card, secy),
                       "a member's SecY does not exist");
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_group_join(c->card, qp, address, secy));
    }
}

static void code_group(QhcaCodec *c, const QhcaGroup *group)
{
    uint8_t address[QHCA_GID_BYTES] = { 0 };
    uint32_t count;

    if (group) {
        memcpy(address, group->address, sizeof(address));
    }
    qhca_codec_bytes(c, address, sizeof(address));
    count = qhca_codec_count(c, group ? group->qps->len : 0,
                             c->card->config.max_mcast_qps);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        code_member(c, address, group ? group->qps->pdata[i] : NULL,
                    group ? g_array_index(group->secys, uint16_t, i) : 0);
    }
}

void qhca_codec_groups(QhcaCodec *c)
{
    GTreeNode *node = g_tree_node_first(c->card->groups);
    uint32_t count;

    qhca_codec_enter(c, "group", 0);
    count = qhca_codec_count(c, g_tree_nnodes(c->card->groups),
                             c->card->config.max_mcast_groups);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        qhca_codec_enter(c, "group", i);
        code_group(c, node ? g_tree_node_value(node) : NULL);
        node = node ? g_tree_node_next(node) : NULL;
    }
}
