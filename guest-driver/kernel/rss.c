// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Receive side scaling: work queues, indirection tables and RSS QPs. Any
 * process may make the first two, as on other cards. No frame reaches them
 * without an RSS QP and a flow, for which the RDMA core wants CAP_NET_RAW.
 */
#include <linux/slab.h>

#include "verbs.h"

static int qhca_rwq_check(struct qhca_card *card,
			  const struct ib_wq_init_attr *init)
{
	if (init->wq_type != IB_WQT_RQ ||
	    (init->create_flags & ~IB_WQ_FLAGS_CVLAN_STRIPPING))
		return -EOPNOTSUPP;
	if (!init->max_wr || init->max_sge > qhca_limit(card, max_sges))
		return -EINVAL;
	return 0;
}

/* To the card, a work queue is a raw packet QP without a send side. */
static int qhca_rwq_create_in_card(struct ib_pd *pd, struct qhca_rwq *rwq,
				   const struct ib_wq_init_attr *init,
				   struct ib_udata *udata)
{
	struct qhca_uar *uar = qhca_caller_uar(pd->device, udata);
	struct qhca_cmd_create_qp cmd = {
		.type = cpu_to_le32(QHCA_QP_RAW_PACKET),
		.uar = cpu_to_le32(uar->number),
		.pd = qhca_pd_number(pd),
		.recv_cq = qhca_cq_number(init->cq),
	};
	int err;

	err = qhca_rq_pin(pd->device, &rwq->ring, init->max_wr, udata,
			  &cmd.handle);
	if (err)
		return err;

	if (rwq->flags & IB_WQ_FLAGS_CVLAN_STRIPPING)
		cmd.flags = cpu_to_le32(QHCA_QUEUE_STRIP_VLAN);
	err = qhca_ring_create_queue(uar->card, &rwq->ring, &cmd.rq,
				     QHCA_CMD_CREATE_QP, &cmd, sizeof(cmd),
				     &rwq->ibwq.wq_num);
	if (err)
		qhca_ring_free(uar->card, &rwq->ring);
	return err;
}

struct ib_wq *qhca_create_wq(struct ib_pd *pd, struct ib_wq_init_attr *init,
			     struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(pd->device);
	struct qhca_rwq *rwq;
	int err;

	err = udata ? qhca_rwq_check(card, init) : -EOPNOTSUPP;
	if (err)
		return ERR_PTR(err);

	rwq = kzalloc(sizeof(*rwq), GFP_KERNEL);
	if (!rwq)
		return ERR_PTR(-ENOMEM);

	mutex_init(&rwq->mutex);
	rwq->flags = init->create_flags;
	rwq->ibwq.device = pd->device;
	rwq->ibwq.event_handler = init->event_handler;
	err = qhca_rwq_create_in_card(pd, rwq, init, udata);
	if (err) {
		kfree(rwq);
		return ERR_PTR(err);
	}

	init->max_wr = qhca_ring_entries(&rwq->ring);
	err = qhca_add_queue(card, &card->rwqs, rwq->ibwq.wq_num, rwq);
	if (err) {
		qhca_destroy_wq(&rwq->ibwq, udata);
		return ERR_PTR(err);
	}
	return &rwq->ibwq;
}

static int qhca_rwq_set_state(struct ib_wq *ibwq, enum qhca_qp_state state)
{
	struct qhca_qp_attr cmd = {
		.qpn = cpu_to_le32(ibwq->wq_num),
		.mask = cpu_to_le32(QHCA_QP_ATTR_STATE),
		.state = state,
	};

	return qhca_cmd(to_qhca_card(ibwq->device), QHCA_CMD_MODIFY_QP, &cmd,
			sizeof(cmd), NULL, 0);
}

/* The card refuses to go from ERR to RTR. */
static int qhca_rwq_move(struct ib_wq *ibwq, enum qhca_qp_state from,
			 enum ib_wq_state to)
{
	int err = 0;

	if (to != IB_WQS_RDY)
		return qhca_rwq_set_state(
			ibwq, to == IB_WQS_ERR ? QHCA_QPS_ERR : QHCA_QPS_RESET);

	if (from == QHCA_QPS_RESET)
		err = qhca_rwq_set_state(ibwq, QHCA_QPS_INIT);
	if (!err && from != QHCA_QPS_RTR)
		err = qhca_rwq_set_state(ibwq, QHCA_QPS_RTR);
	return err;
}

static enum ib_wq_state qhca_rwq_state(enum qhca_qp_state state)
{
	if (state == QHCA_QPS_ERR)
		return IB_WQS_ERR;
	return state == QHCA_QPS_RTR ? IB_WQS_RDY : IB_WQS_RESET;
}

int qhca_modify_wq(struct ib_wq *ibwq, struct ib_wq_attr *attr, u32 mask,
		   struct ib_udata *udata)
{
	struct qhca_rwq *rwq = to_qhca_rwq(ibwq);
	struct qhca_qp_attr now;
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return err;
	if ((mask & IB_WQ_FLAGS) &&
	    ((attr->flags ^ rwq->flags) & attr->flags_mask))
		return -EOPNOTSUPP;

	/* Ask the card, since an error may have changed the state. */
	guard(mutex)(&rwq->mutex);
	err = qhca_cmd_query(to_qhca_card(ibwq->device), QHCA_CMD_QUERY_QP,
			     ibwq->wq_num, &now, sizeof(now));
	if (err)
		return err;
	if ((mask & IB_WQ_CUR_STATE) &&
	    attr->curr_wq_state != qhca_rwq_state(now.state))
		return -EINVAL;
	if (!(mask & IB_WQ_STATE))
		return 0;

	err = qhca_rwq_move(ibwq, now.state, attr->wq_state);
	if (!err)
		ibwq->state = attr->wq_state;
	return err;
}

int qhca_destroy_wq(struct ib_wq *ibwq, struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(ibwq->device);
	struct qhca_rwq *rwq = to_qhca_rwq(ibwq);

	qhca_mute_queue(card, &card->rwqs, ibwq->wq_num, rwq);
	qhca_cmd_destroy(card, QHCA_CMD_DESTROY_QP, ibwq->wq_num);
	qhca_forget_queue(card, &card->rwqs, ibwq->wq_num, rwq);
	qhca_ring_free(card, &rwq->ring);
	kfree(rwq);
	return 0;
}

/* The QP of an event may be a work queue. Returns false if it is none. */
bool qhca_rwq_event(struct qhca_card *card, const struct qhca_event *event)
{
	struct qhca_rwq *rwq = xa_load(&card->rwqs, le32_to_cpu(event->object));
	struct ib_event report = { .event = IB_EVENT_WQ_FATAL };

	if (!rwq || qhca_is_muted(rwq) || !rwq->ibwq.event_handler ||
	    event->type != QHCA_EVENT_QP_FATAL)
		return rwq;

	report.device = rwq->ibwq.device;
	report.element.wq = &rwq->ibwq;
	rwq->ibwq.event_handler(&report, rwq->ibwq.wq_context);
	return true;
}

int qhca_create_rwq_ind_table(struct ib_rwq_ind_table *ibtable,
			      struct ib_rwq_ind_table_init_attr *init,
			      struct ib_udata *udata)
{
	struct qhca_uar *uar = qhca_caller_uar(ibtable->device, udata);
	struct qhca_cmd_create_rq_table *cmd;
	unsigned int i;
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return err;
	if (init->log_ind_tbl_size > ilog2(QHCA_MAX_RQ_TABLE_ENTRIES))
		return -EINVAL;

	cmd = kzalloc(sizeof(*cmd), GFP_KERNEL);
	if (!cmd)
		return -ENOMEM;

	cmd->uar = cpu_to_le32(uar->number);
	cmd->count = cpu_to_le32(BIT(init->log_ind_tbl_size));
	for (i = 0; i < BIT(init->log_ind_tbl_size); i++)
		cmd->qpns[i] = cpu_to_le32(init->ind_tbl[i]->wq_num);
	err = qhca_cmd_create(uar->card, QHCA_CMD_CREATE_RQ_TABLE, cmd,
			      sizeof(*cmd), &ibtable->ind_tbl_num);
	kfree(cmd);
	return err;
}

int qhca_destroy_rwq_ind_table(struct ib_rwq_ind_table *ibtable)
{
	qhca_cmd_destroy(to_qhca_card(ibtable->device),
			 QHCA_CMD_DESTROY_RQ_TABLE, ibtable->ind_tbl_num);
	return 0;
}

/*
 * An RSS QP is no object of the card, and so has the number 0. It only keeps
 * the hash that each of its flows gives the card.
 */
int qhca_rss_qp_init(struct qhca_qp *qp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata)
{
	struct qhca_create_rss_qp_req *req = &qp->rss;
	int err;

	if (!udata || init->qp_type != IB_QPT_RAW_PACKET ||
	    init->create_flags || init->cap.max_send_wr)
		return -EOPNOTSUPP;

	err = qhca_read_request(udata, req, sizeof(*req));
	if (err)
		return err;
	if (req->hash_fields & ~(u64)QHCA_HASH_FIELDS)
		return -EOPNOTSUPP;

	init->cap = qp->cap;
	return 0;
}
