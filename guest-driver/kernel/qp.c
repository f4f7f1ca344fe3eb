// SPDX-License-Identifier: GPL-2.0-or-later
/* Queue pairs: creation and destruction. */
#include "verbs.h"

static bool qhca_qp_has_sq(const struct ib_qp_init_attr *init)
{
	return init->qp_type != IB_QPT_XRC_TGT;
}

static bool qhca_qp_receives(const struct ib_qp_init_attr *init)
{
	return init->qp_type != IB_QPT_XRC_TGT &&
	       init->qp_type != IB_QPT_XRC_INI;
}

static bool qhca_qp_has_rq(const struct ib_qp_init_attr *init)
{
	return qhca_qp_receives(init) && !init->srq;
}

/* The card's number for the type, or 0 if this caller cannot have it. */
static u32 qhca_qp_type(struct qhca_card *card, enum ib_qp_type type,
			bool is_kernel)
{
	bool raw = qhca_has(card, RAW_PACKET) && !is_kernel;
	bool xrc = qhca_has(card, XRC) && !is_kernel;

	switch (type) {
	case IB_QPT_RC:
		return QHCA_QP_RC;
	case IB_QPT_UC:
		return qhca_has(card, UC) ? QHCA_QP_UC : 0;
	case IB_QPT_UD:
		return QHCA_QP_UD;
	case IB_QPT_GSI:
		return is_kernel ? QHCA_QP_GSI : 0;
	case IB_QPT_XRC_INI:
		return xrc ? QHCA_QP_XRC_INITIATOR : 0;
	case IB_QPT_XRC_TGT:
		return xrc ? QHCA_QP_XRC_TARGET : 0;
	case IB_QPT_RAW_PACKET:
		return raw ? QHCA_QP_RAW_PACKET : 0;
	default:
		return 0;
	}
}

static bool qhca_qp_options_exist(const struct ib_qp_init_attr *init)
{
	if (init->qp_type != IB_QPT_RAW_PACKET)
		return !init->create_flags;
	return !init->srq &&
	       !(init->create_flags & ~IB_QP_CREATE_CVLAN_STRIPPING);
}

/* Clears the sizes of a queue that the QP lacks, and checks the others. */
static int qhca_qp_check_sizes(struct qhca_card *card,
			       struct ib_qp_init_attr *init)
{
	struct ib_qp_cap *cap = &init->cap;

	if (!qhca_qp_has_sq(init)) {
		cap->max_send_wr = 0;
		cap->max_send_sge = 0;
		cap->max_inline_data = 0;
	} else if (!init->send_cq) {
		return -EINVAL;
	}
	if (!qhca_qp_has_rq(init)) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
	}
	if (qhca_qp_receives(init) && !init->recv_cq)
		return -EINVAL;

	if (max(cap->max_send_wr, cap->max_recv_wr) >
		    qhca_limit(card, max_wrs) ||
	    max(cap->max_send_sge, cap->max_recv_sge) >
		    qhca_limit(card, max_sges) ||
	    cap->max_inline_data > qhca_limit(card, max_inline))
		return -EINVAL;
	return 0;
}

static int qhca_qp_alloc_rings(struct qhca_card *card, struct qhca_qp *qp,
			       const struct ib_qp_init_attr *init)
{
	const struct ib_qp_cap *cap = &init->cap;
	size_t slot = sizeof(struct qhca_send_wqe);
	int err;

	if (qhca_is_datagram(init->qp_type))
		slot += sizeof(struct qhca_av);
	slot += umax(cap->max_send_sge * sizeof(struct qhca_sge),
		     cap->max_inline_data);

	qp->sq.max_sge = cap->max_send_sge;
	err = qhca_wq_alloc(card, &qp->sq, cap->max_send_wr, slot);
	if (err || !qhca_qp_has_rq(init))
		return err;

	return qhca_rq_alloc(card, &qp->rq, cap->max_recv_wr,
			     cap->max_recv_sge);
}

static int qhca_qp_pin_rings(struct qhca_card *card, struct qhca_qp *qp,
			     const struct ib_qp_init_attr *init,
			     struct ib_udata *udata, __le32 *handle)
{
	u32 max_wrs = qhca_limit(card, max_wrs);
	struct qhca_create_qp_req req;
	int err;

	if (!qhca_qp_has_sq(init))
		return 0;

	err = qhca_read_request(udata, &req, sizeof(req));
	if (err)
		return err;
	if (req.reserved)
		return -EINVAL;

	*handle = cpu_to_le32(req.handle);
	err = qhca_ring_pin(qp->ibqp.device, &qp->sq.ring, &req.sq,
			    init->cap.max_send_wr, max_wrs);
	if (err || !qhca_qp_has_rq(init))
		return err;

	return qhca_ring_pin(qp->ibqp.device, &qp->rq.ring, &req.rq,
			     init->cap.max_recv_wr, max_wrs);
}

static int qhca_qp_create_in_card(struct qhca_card *card, struct qhca_qp *qp,
				  const struct ib_qp_init_attr *init,
				  struct qhca_cmd_create_qp *cmd)
{
	struct qhca_dma_pages rq_blocks = {};
	int err;

	if (qp->is_kernel)
		cmd->flags |= cpu_to_le32(QHCA_QUEUE_PRIVILEGED);
	if (init->create_flags & IB_QP_CREATE_CVLAN_STRIPPING)
		cmd->flags |= cpu_to_le32(QHCA_QUEUE_STRIP_VLAN);
	if (qhca_qp_has_sq(init)) {
		cmd->pd = qhca_pd_number(qp->ibqp.pd);
		cmd->send_cq = qhca_cq_number(init->send_cq);
		if (qp->signal_all)
			cmd->flags |= cpu_to_le32(QHCA_QUEUE_SIGNAL_ALL);
	} else {
		cmd->xrcd = qhca_xrcd_number(init->xrcd);
	}
	if (qhca_qp_receives(init)) {
		cmd->recv_cq = qhca_cq_number(init->recv_cq);
		if (init->srq)
			cmd->srq = cpu_to_le32(to_qhca_srq(init->srq)->number);
	}

	err = qhca_ring_describe(card, &qp->rq.ring, &cmd->rq, &rq_blocks);
	if (err)
		return err;

	err = qhca_ring_create_queue(card, &qp->sq.ring, &cmd->sq,
				     QHCA_CMD_CREATE_QP, cmd, sizeof(*cmd),
				     &qp->number);
	qhca_dma_pages_free(card, &rq_blocks);
	return err;
}

static void qhca_wq_init(struct qhca_wq *wq, struct qhca_qp *qp)
{
	spin_lock_init(&wq->lock);
	wq->qp = qp;
}

static void qhca_fault_init(struct qhca_fault *fault, struct qhca_qp *qp)
{
	INIT_WORK(&fault->work, PTR_IF(QHCA_WITH_ODP, qhca_odp_fault_work));
	fault->qp = qp;
}

/* The CQ must know the kernel's queues, to check and to flush their work. */
static int qhca_wq_attach(struct qhca_wq *wq, struct ib_cq *ibcq)
{
	return xa_insert_irq(&to_qhca_cq(ibcq)->work_queues,
			     qhca_wq_key(wq->qp->number, qhca_wq_receives(wq)),
			     wq, GFP_KERNEL);
}

/* Also for a queue that was never attached. */
static void qhca_wq_detach(struct qhca_wq *wq, struct ib_cq *ibcq)
{
	unsigned long key = qhca_wq_key(wq->qp->number, qhca_wq_receives(wq));
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	if (xa_load(&cq->work_queues, key) == wq) {
		xa_erase(&cq->work_queues, key);
		qhca_cq_purge(cq, wq);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
}

static void qhca_wq_discard(struct qhca_wq *wq, struct ib_cq *ibcq)
{
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	unsigned long flags;

	/*
	 * The posting lock is not needed: in RESET, posting fails before it
	 * reads the indexes.
	 */
	spin_lock_irqsave(&cq->lock, flags);
	qhca_cq_purge(cq, wq);
	wq->head = 0;
	wq->tail = 0;
	spin_unlock_irqrestore(&cq->lock, flags);
	qhca_ring_zero(&wq->ring);
}

/* For a kernel QP that has moved to RESET. */
void qhca_qp_discard_work(struct qhca_qp *qp)
{
	qhca_wq_discard(&qp->sq, qp->ibqp.send_cq);
	qhca_wq_discard(&qp->rq, qp->ibqp.recv_cq);
}

static void qhca_qp_release(struct qhca_card *card, struct qhca_qp *qp)
{
	qhca_wq_free(card, &qp->rq);
	qhca_wq_free(card, &qp->sq);
}

static void qhca_qp_init(struct qhca_qp *qp, const struct ib_qp_init_attr *init,
			 struct ib_udata *udata)
{
	mutex_init(&qp->mutex);
	qhca_wq_init(&qp->sq, qp);
	qhca_wq_init(&qp->rq, qp);
	qhca_fault_init(&qp->requester_fault, qp);
	qhca_fault_init(&qp->responder_fault, qp);
	/* The core passes no udata for an XRC target, whoever asks for it. */
	qp->is_kernel = !udata && init->qp_type != IB_QPT_XRC_TGT;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->state = IB_QPS_RESET;
}

static struct qhca_uar *qhca_qp_owner(struct qhca_qp *qp,
				      const struct ib_qp_init_attr *init,
				      struct ib_udata *udata)
{
	if (init->qp_type == IB_QPT_XRC_TGT)
		return to_qhca_xrcd(init->xrcd)->uar;
	return qhca_caller_uar(qp->ibqp.device, udata);
}

int qhca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		   struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(ibqp->device);
	struct qhca_qp *qp = to_qhca_qp(ibqp);
	struct qhca_cmd_create_qp cmd = {};
	int err;

	qhca_qp_init(qp, init, udata);
	if (qhca_qp_is_rss(qp))
		return qhca_rss_qp_init(qp, init, udata);

	cmd.type =
		cpu_to_le32(qhca_qp_type(card, init->qp_type, qp->is_kernel));
	if (!cmd.type || !qhca_qp_options_exist(init))
		return -EOPNOTSUPP;
	err = qhca_qp_check_sizes(card, init);
	if (err)
		return err;

	cmd.uar = cpu_to_le32(qhca_qp_owner(qp, init, udata)->number);
	if (qp->is_kernel)
		err = qhca_qp_alloc_rings(card, qp, init);
	else
		err = qhca_qp_pin_rings(card, qp, init, udata, &cmd.handle);
	if (!err)
		err = qhca_qp_create_in_card(card, qp, init, &cmd);
	if (err) {
		qhca_qp_release(card, qp);
		return err;
	}

	ibqp->qp_num = qp->number;
	init->cap.max_send_wr = qhca_ring_entries(&qp->sq.ring);
	init->cap.max_recv_wr = qhca_ring_entries(&qp->rq.ring);
	qp->cap = init->cap;
	err = qhca_add_queue(card, &card->qps, qp->number, qp);
	if (!err && qp->is_kernel)
		err = qhca_wq_attach(&qp->sq, init->send_cq) ?:
			      qhca_wq_attach(&qp->rq, init->recv_cq);
	if (!err)
		err = qhca_nvme_admit(ibqp->pd);
	if (err)
		qhca_destroy_qp(ibqp, udata);
	return err;
}

int qhca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(ibqp->device);
	struct qhca_qp *qp = to_qhca_qp(ibqp);

	if (qhca_qp_is_rss(qp))
		return 0;

	qhca_nvme_qp_changes(qp);
	WRITE_ONCE(qp->leaving, true);
	qhca_mute_queue(card, &card->qps, qp->number, qp);
	cancel_work_sync(&qp->requester_fault.work);
	cancel_work_sync(&qp->responder_fault.work);
	qhca_cmd_destroy(card, QHCA_CMD_DESTROY_QP, qp->number);
	qhca_forget_queue(card, &card->qps, qp->number, qp);
	if (qp->is_kernel) {
		qhca_wq_detach(&qp->sq, ibqp->send_cq);
		qhca_wq_detach(&qp->rq, ibqp->recv_cq);
	}
	qhca_qp_release(card, qp);
	/*
	 * QP 1 goes after the RDMA core has removed all other consumers, and
	 * before it frees their shared CQs. Its own PD follows it.
	 */
	if (ibqp->qp_type == IB_QPT_GSI)
		qhca_await_kernel_pds(to_qhca_ibdev(ibqp->device), 1);
	return 0;
}
