/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues, work queues and QPs. */
#ifndef QHCA_QUEUES_H
#define QHCA_QUEUES_H

#include "card.h"
#include "qhca/abi.h"

/* Marks the kernel's CQs in the card's table. */
#define QHCA_KERNEL_CQ XA_MARK_1

struct qhca_cq {
	struct ib_cq ibcq;
	struct qhca_ring ring;
	struct qhca_eq *eq;
	u32 number;
	bool is_kernel;
	struct mutex resize_mutex;
	/* The rest is used only for kernel CQs. */
	spinlock_t lock; /* guards the rest, and the tails of its queues */
	struct xarray work_queues; /* by qhca_wq_key() */
	u32 consumer;
	u32 arm_sequence;
	u8 armed; /* 0 or QHCA_ARM_* */
	struct qhca_stall unstamped;
	struct qhca_stall unreported;
};

static inline unsigned long qhca_wq_key(u32 qpn, bool receives)
{
	return (unsigned long)qpn << 1 | receives;
}

/* What the kernel has posted, kept where the card cannot change it. */
struct qhca_request {
	u64 wr_id;
	u32 length; /* of its buffers */
	u32 index; /* of its WQE; an unused one of an SRQ has the next unused */
	u8 opcode; /* of a send WQE */
	bool awaited; /* it must have a completion, and has had none */
};

/* A send or receive queue. A process's queue uses only the ring. */
struct qhca_wq {
	struct qhca_ring ring;
	spinlock_t lock; /* serialises posting */
	u32 head;
	u32 tail;
	u32 max_sge;
	struct qhca_qp *qp;
	/*
	 * One for each slot. An SRQ's complete in any order, so there a WQE
	 * takes any unused one, and names it in its wr_id.
	 */
	struct qhca_request *requests;
	struct qhca_stall unflushed;
};

struct qhca_srq {
	struct ib_srq ibsrq;
	struct qhca_wq wq;
	u32 first_unused; /* of wq.requests; under wq.lock */
	u32 number;
	struct mutex resize_mutex;
};

struct qhca_fault {
	struct work_struct work;
	struct qhca_qp *qp;
	/* Under the lock of the asynchronous event queue. */
	u64 iova;
	u64 length;
	u32 key;
	bool write;
};

struct qhca_qp {
	struct ib_qp ibqp;
	struct qhca_wq sq;
	struct qhca_wq rq;
	struct ib_qp_cap cap;
	atomic_t mcast_attachments;
	u32 number;
	bool is_kernel;
	bool signal_all;
	bool last_wqe_reported;
	bool leaving; /* its consumer wants no more completions */
	struct qhca_fault requester_fault;
	struct qhca_fault responder_fault;
	struct qhca_create_rss_qp_req rss; /* of an RSS QP */

	struct mutex mutex; /* guards the rest */
	enum ib_qp_state state; /* as last set; an error may have changed it */
	int access;
};

/* A receive queue for indirection tables, which verbs call a work queue. */
struct qhca_rwq {
	struct ib_wq ibwq;
	struct qhca_ring ring;
	u32 flags; /* IB_WQ_FLAGS_* */
	struct mutex mutex; /* serialises changes of state */
};

#endif
