/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The numbered objects. */
#include "ethernet/flow.h"
#include "inspect/tables.h"
#include "memory/mpt.h"
#include "transport/congestion.h"

static void put_access(QhcaRows *rows, uint32_t access)
{
    static const char *const names[] = {
        "local-write", "remote-write", "remote-read",        "remote-atomic",
        "mw-bind",     "zero-based",   [8] = "flush-global", "flush-persistent",
    };

    qhca_put_flags(rows, "access", access, names, G_N_ELEMENTS(names));
}

static void put_path(QhcaRows *rows, const QhcaPath *path)
{
    qhca_put_gid(rows, "dest_gid", path->dgid);
    qhca_put_mac(rows, "dest_mac", path->dmac);
    qhca_put_number(rows, "gid_index", path->source.index);
}

void qhca_inspect_context(QhcaRows *rows, const void *object)
{
    const QhcaContext *context = object;

    qhca_put_bool(rows, "kernel", context->kernel);
    qhca_put_number(rows, "memory_bytes", context->memory_used);
    qhca_put_number(rows, "busy_qps",
                    context->tasks[QHCA_TASK_SEND].qps.length);
}

static void put_send_side(QhcaRows *rows, const QhcaQp *qp)
{
    const QhcaRequester *requester = &qp->requester;
    uint32_t producer = qp->sq.work.fetched + qp->sq.work.posted;

    qhca_put_number(rows, "sq_entries", qp->sq.work.ring->entries);
    qhca_put_number(rows, "sq_producer", producer);
    qhca_put_number(rows, "sq_completed", qp->sq.completed);
    qhca_put_number(rows, "outstanding", producer - qp->sq.completed);
    qhca_put_number(rows, "sq_psn", requester->send_psn & QHCA_NUMBER_MASK);
    qhca_put_number(rows, "unacked_packets",
                    requester->sent_psn - requester->acked_psn);
    qhca_put_number(rows, "retries_used", requester->retries_used);
    qhca_put_number(rows, "rnr_retries_used", requester->rnr_retries_used);
    qhca_put_bool(rows, "rnr_waiting", requester->rnr_waiting);
}

static void put_connection(QhcaRows *rows, const QhcaQp *qp)
{
    const QhcaQpAttr *attr = &qp->attr;

    put_path(rows, &attr->path);
    qhca_put_number(rows, "dest_qpn", attr->dest_qpn);
    qhca_put_number(rows, "path_mtu", attr->path_mtu);
    qhca_put_number(rows, "rq_psn",
                    qp->responder.expected_psn & QHCA_NUMBER_MASK);
    put_access(rows, attr->access);
    qhca_put_number(rows, "timeout", attr->timeout);
    qhca_put_number(rows, "retry_count", attr->retry_count);
    qhca_put_number(rows, "rnr_retry", attr->rnr_retry);
    qhca_put_number(rows, "min_rnr_timer", attr->min_rnr_timer);
    qhca_put_number(rows, "max_rd_atomic", attr->max_rd_atomic);
    qhca_put_number(rows, "max_dest_rd_atomic", attr->max_dest_rd_atomic);
}

void qhca_inspect_qp(QhcaRows *rows, const void *object)
{
    const QhcaQp *qp = object;

    qhca_put_text(rows, "type", qhca_qp_type_name(qp->type));
    qhca_put_text(rows, "state", qhca_qp_state_name(qp->state));
    qhca_put_bool(rows, "privileged", qp->privileged);
    qhca_put_object(rows, "pd", qp->pd);
    qhca_put_object(rows, "xrcd", qp->xrcd);
    qhca_put_object(rows, "send_cq", qp->send_cq);
    qhca_put_object(rows, "recv_cq", qp->recv_cq);
    qhca_put_object(rows, "srq", qp->srq);
    qhca_put_number(rows, "rate_limit_mbps",
                    qhca_congestion_limit(rows->card, qp));
    qhca_put_bool(rows, "awaits_page",
                  qp->page_faults[QHCA_REQUESTER].waiting ||
                      qp->page_faults[QHCA_RESPONDER].waiting);
    if (qp->sq.work.ring) {
        put_send_side(rows, qp);
    }
    if (qp->rq.ring) {
        qhca_put_number(rows, "rq_entries", qp->rq.ring->entries);
        qhca_put_number(rows, "rq_fetched", qp->rq.fetched);
    }
    if (qhca_qp_is_datagram(qp)) {
        qhca_put_number(rows, "qkey", qp->attr.qkey);
    } else if (qp->attr.path_mtu) {
        put_connection(rows, qp);
    }
}

void qhca_inspect_cq(QhcaRows *rows, const void *object)
{
    static const char *const arms[] = {
        [QHCA_ARM_SOLICITED] = "solicited",
        [QHCA_ARM_ANY] = "any",
    };
    const QhcaCq *cq = object;

    qhca_put_number(rows, "entries", cq->ring->entries);
    qhca_put_number(rows, "producer", cq->producer);
    qhca_put_number(rows, "consumer", cq->consumer);
    qhca_put_number(rows, "eq", cq->completion_events.eq);
    qhca_put_text(rows, "armed", arms[cq->armed]);
    qhca_put_bool(rows, "failed", cq->failed);
    qhca_put_bool(rows, "ignores_overrun", cq->ignores_overrun);
    qhca_put_number(rows, "moderation_count", cq->moderation.count);
    qhca_put_number(rows, "moderation_us", cq->moderation.period_us);
}

void qhca_inspect_srq(QhcaRows *rows, const void *object)
{
    const QhcaSrq *srq = object;

    qhca_put_object(rows, "pd", srq->pd);
    qhca_put_object(rows, "xrcd", srq->xrcd);
    qhca_put_object(rows, "cq", srq->cq);
    qhca_put_number(rows, "entries", srq->work.ring->entries);
    qhca_put_number(rows, "producer", srq->work.fetched + srq->work.posted);
    qhca_put_number(rows, "fetched", srq->work.fetched);
    qhca_put_number(rows, "limit", srq->limit);
    qhca_put_bool(rows, "failed", srq->failed);
}

static void put_mpt(QhcaRows *rows, const QhcaMpt *mpt)
{
    qhca_put_object(rows, "pd", mpt->pd);
    qhca_put_bool(rows, "valid", mpt->valid);
    qhca_put_address(rows, "iova", mpt->iova);
    qhca_put_number(rows, "length", mpt->length);
    put_access(rows, mpt->access);
}

static const char *region_kind_name(unsigned kind)
{
    static const char *const names[] = {
        [QHCA_MR_PAGES] = "pages",
        [QHCA_MR_PHYSICAL] = "physical",
        [QHCA_MR_FAST] = "fast",
        [QHCA_MR_DEVICE] = "device",
        [QHCA_MR_ON_DEMAND] = "on-demand",
        [QHCA_MPT_CHANGEABLE] = "changeable",
        [QHCA_MPT_KEY_LIST] = "key-list",
        [QHCA_MPT_KEY_DIRECTORY] = "key-directory",
    };

    return names[kind];
}

void qhca_inspect_mr(QhcaRows *rows, const void *object)
{
    const QhcaMpt *mr = object;

    qhca_put_text(rows, "kind", region_kind_name(mr->kind));
    put_mpt(rows, mr);
    if (mr->kind == QHCA_MR_PAGES || mr->kind == QHCA_MR_FAST ||
        mr->kind == QHCA_MPT_CHANGEABLE) {
        qhca_put_number(rows, "pages", mr->pages.count);
        qhca_put_number(rows, "page_shift", mr->pages.shift);
    } else if (qhca_kind_is_indirect(mr->kind)) {
        qhca_put_number(rows, "keys", mr->indirect.count);
    }
    qhca_put_number(rows, "windows", mr->object.users);
}

void qhca_inspect_mw(QhcaRows *rows, const void *object)
{
    const QhcaMpt *mw = object;

    qhca_put_number(rows, "type", mw->kind == QHCA_MPT_WINDOW_1 ? 1 : 2);
    put_mpt(rows, mw);
    if (mw->valid) {
        qhca_put_number(rows, "mr",
                        mw->window.region ? qhca_mpt_key(mw->window.region) :
                                            mw->window.link.key);
    }
    if (mw->valid && mw->kind == QHCA_MPT_WINDOW_2) {
        qhca_put_number(rows, "qp", mw->window.qpn);
    }
}

void qhca_inspect_ah(QhcaRows *rows, const void *object)
{
    const QhcaAh *ah = object;

    qhca_put_object(rows, "pd", ah->pd);
    put_path(rows, &ah->path);
}

void qhca_inspect_dm(QhcaRows *rows, const void *object)
{
    const QhcaDm *dm = object;

    qhca_put_number(rows, "length", dm->length);
}

void qhca_inspect_rq_table(QhcaRows *rows, const void *object)
{
    const QhcaRqTable *table = object;

    qhca_put_number(rows, "entries", table->count);
    qhca_put_object(rows, "first_qpn", table->qps[0]);
    qhca_put_number(rows, "flows", table->object.users);
}

void qhca_inspect_flow(QhcaRows *rows, const void *object)
{
    static const char *const flags[] = { "dont-trap", "drop" };
    const QhcaFlow *flow = object;

    qhca_put_number(rows, "priority", flow->priority);
    qhca_put_flags(rows, "flags", flow->flags, flags, G_N_ELEMENTS(flags));
    qhca_put_number(rows, "tag", flow->tag);
    qhca_put_object(rows, "qpn", flow->receiver.qp);
    qhca_put_object(rows, "rq_table", flow->receiver.table);
    qhca_put_number(rows, "hash_fields", flow->receiver.hash.fields);
}
