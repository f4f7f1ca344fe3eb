/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The provider's objects. */
#ifndef QHCA_PROVIDER_H
#define QHCA_PROVIDER_H

#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "compat.h"

#include <ccan/minmax.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <util/mmio.h>
#include <util/udma_barrier.h>
#include <util/util.h>

#include "handle.h"
#include "qhca/caps.h"
#include "qhca/cqe.h"
#include "qhca/uar.h"
#include "qhca/wqe.h"
#include "receives.h"
#include "uverbs.h"

#define QHCA_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/*
 * Just below 2^32, so that every queue soon exercises the wrap of its indexes.
 */
#define QHCA_FIRST_INDEX 0xfffffffbU

/* The resource_type that a parent domain's allocator is given. */
enum qhca_resource {
	QHCA_RESOURCE_QP = 1,
	QHCA_RESOURCE_CQ = 2,
	QHCA_RESOURCE_SRQ = 3,
	QHCA_RESOURCE_WQ = 4,
};

/* A part of the card in this process's memory. */
struct qhca_mapping {
	uint8_t *addr;
	size_t length;
	int fd;
	off_t offset;
	struct list_node entry;
};

struct qhca_context {
	struct verbs_context verbs;
	struct qhca_alloc_ucontext_resp caps;
	struct qhca_mapping uar;
	size_t page_size;
	struct qhca_handles handles;
};

struct qhca_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A protection domain, or a parent domain around one. */
struct qhca_pd {
	struct ibv_pd ibv;
	atomic_uint users; /* parent domains and buffers */
	struct ibv_parent_domain_init_attr parent; /* zero in a plain PD */
};

struct qhca_ah {
	struct ibv_ah ibv;
	uint32_t number;
};

struct qhca_lock {
	pthread_spinlock_t spin;
	bool needed;
};

struct qhca_buffer {
	uint8_t *addr;
	size_t length;
	struct qhca_pd *pd; /* may be NULL */
	enum qhca_resource resource;
	bool from_allocator;
	unsigned int fork_depth; /* of the process that made it */
};

struct qhca_ring {
	uint8_t *slots; /* NULL if the queue does not exist */
	struct qhca_ring_record *record;
	uint32_t mask;
	uint8_t log_entries;
	uint8_t log_stride;
};

/* A send, receive or shared receive queue. */
struct qhca_wq {
	struct qhca_ring ring;
	struct qhca_lock lock;
	uint32_t head;
	uint32_t tail; /* what *freed said when last read */
	const qhca_le32 *freed;
	uint32_t max_sge;
};

/* Entries that have left a CQ's ring unpolled; see overrun.c. */
struct qhca_backlog {
	struct qhca_cqe *cqes; /* NULL unless the CQ ignores overruns */
	uint32_t size;
	uint32_t first;
	uint32_t count;
};

struct qhca_cq {
	struct verbs_cq verbs;
	struct qhca_ring ring;
	struct qhca_lock lock;
	uint32_t consumer;
	uint32_t arm_sequence;
	uint32_t number;
	bool broken; /* it has had an impossible entry */
	struct qhca_backlog backlog;
	struct qhca_context *context;
	/* From ibv_start_poll() to ibv_end_poll(). */
	_Atomic(pthread_t) batch_owner;
	struct qhca_cqe current;
	struct qhca_buffer buffer;
};

struct qhca_srq {
	struct verbs_srq verbs;
	struct qhca_wq wq;
	struct qhca_receives receives; /* under wq.lock */
	struct qhca_buffer buffer;
	uint32_t number;
	uint32_t handle; /* of an XRC SRQ */
};

/* A receive queue for indirection tables, which verbs call a work queue. */
struct qhca_rwq {
	struct ibv_wq ibv;
	struct qhca_wq wq;
	struct qhca_buffer buffer;
	uint32_t handle;
};

/* The work requests since ibv_wr_start(). */
struct qhca_batch {
	struct qhca_send_wqe *wqe; /* the last one */
	uint32_t next;
	int error;
};

struct qhca_qp {
	struct verbs_qp verbs;
	struct qhca_wq sq;
	struct qhca_batch batch;
	uint32_t opcodes; /* a bit for each enum qhca_wqe_opcode it can run */
	uint32_t max_inline;
	uint8_t checksum_flag; /* what IBV_SEND_IP_CSUM adds to a WQE's flags */
	uint8_t *uar;
	struct qhca_wq rq;
	uint32_t handle; /* 0 for an XRC target or RSS QP: no queues */
	struct qhca_buffer buffer;
};

static inline struct qhca_context *to_qhca_context(struct ibv_context *context)
{
	return container_of(context, struct qhca_context, verbs.context);
}

static inline struct qhca_pd *to_qhca_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct qhca_pd, ibv);
}

static inline struct qhca_cq *to_qhca_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct qhca_cq, verbs.cq);
}

static inline struct qhca_srq *to_qhca_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct qhca_srq, verbs.srq);
}

static inline struct qhca_qp *to_qhca_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct qhca_qp, verbs.qp);
}

static inline struct qhca_rwq *to_qhca_rwq(struct ibv_wq *wq)
{
	return container_of(wq, struct qhca_rwq, ibv);
}

/*
 * Returns a verb's result, 0 or an error number. Also sets errno on failure,
 * since programs read that too.
 */
static inline int qhca_result(int error)
{
	if (QHCA_UNLIKELY(error))
		errno = error;
	return error;
}

/* For a verb that failed to make its object: frees it, and sets errno. */
static inline void *qhca_fail(void *object, int error)
{
	free(object);
	errno = error;
	return NULL;
}

/*
 * How many forks separate this process from the one that loaded the provider.
 */
extern unsigned int qhca_fork_depth;

/*
 * Whether the buffer was made by an ancestor of this process. Call before
 * taking the queue's lock, which another thread may have held at the fork.
 */
static inline bool qhca_is_inherited(const struct qhca_buffer *buffer)
{
	return QHCA_UNLIKELY(buffer->fork_depth != qhca_fork_depth);
}

static inline bool qhca_cq_is_inherited(struct ibv_cq *cq)
{
	return cq && qhca_is_inherited(&to_qhca_cq(cq)->buffer);
}

static inline void qhca_lock_init(struct qhca_lock *lock, bool needed)
{
	pthread_spin_init(&lock->spin, PTHREAD_PROCESS_PRIVATE);
	lock->needed = needed;
}

static inline void qhca_lock(struct qhca_lock *lock)
{
	if (lock->needed)
		pthread_spin_lock(&lock->spin);
}

static inline void qhca_unlock(struct qhca_lock *lock)
{
	if (lock->needed)
		pthread_spin_unlock(&lock->spin);
}

static inline bool qhca_pd_is_single_threaded(struct ibv_pd *pd)
{
	return pd && to_qhca_pd(pd)->parent.td;
}

/* Accessors for words that the card, or another thread, also uses. */
static inline uint32_t qhca_load(const qhca_le32 *word)
{
	return le32toh(*(const volatile qhca_le32 *)word);
}

static inline void qhca_store(qhca_le32 *word, uint32_t value)
{
	*(volatile qhca_le32 *)word = htole32(value);
}

static inline void qhca_doorbell(uint8_t *uar, size_t offset, uint32_t queue)
{
	udma_to_device_barrier();
	mmio_write32(uar + offset, queue);
}

static inline void *qhca_ring_slot(const struct qhca_ring *ring, uint32_t index)
{
	return ring->slots + ((size_t)(index & ring->mask) << ring->log_stride);
}

/* The CQE at this index, or NULL if the card has not written it yet. */
static inline struct qhca_cqe *qhca_cqe_at(const struct qhca_ring *ring,
					   uint32_t index)
{
	struct qhca_cqe *cqe = qhca_ring_slot(ring, index);

	if (qhca_load(&cqe->stamp) != qhca_stamp(index))
		return NULL;
	udma_from_device_barrier();
	return cqe;
}

/* Zeroes a stamp, so that any but 0 and the expected one shows a wrong entry. */
static inline void qhca_cqe_blank(const struct qhca_ring *ring, uint32_t index)
{
	struct qhca_cqe *cqe = qhca_ring_slot(ring, index);

	qhca_store(&cqe->stamp, 0);
}

static inline void qhca_cq_consume(struct qhca_cq *cq, uint32_t count)
{
	cq->consumer += count;
	/* The card may overwrite the entries as soon as it sees this. */
	atomic_thread_fence(memory_order_release);
	qhca_store(&cq->ring.record->consumer, cq->consumer);
}

static inline bool qhca_cq_is_lossy(const struct qhca_cq *cq)
{
	return cq->backlog.cqes;
}

typedef bool qhca_cqe_filter(const struct qhca_cqe *cqe, uint32_t number);

/* buffer.c */
int qhca_buffer_alloc(struct qhca_buffer *buffer, struct qhca_context *context,
		      struct ibv_pd *pd, enum qhca_resource resource,
		      size_t length);
void qhca_buffer_free(struct qhca_buffer *buffer);
size_t qhca_ring_shape(struct qhca_ring *ring, uint32_t entries,
		       size_t entry_size);
struct qhca_user_ring qhca_ring_place(struct qhca_ring *ring, uint8_t *addr);
size_t qhca_rq_shape(struct qhca_wq *wq, const struct qhca_context *context,
		     uint32_t max_wr, uint32_t max_sge);
int qhca_rq_alloc(struct qhca_wq *wq, struct qhca_buffer *buffer,
		  struct ibv_pd *pd, enum qhca_resource resource,
		  uint32_t max_wr, uint32_t max_sge, struct qhca_srq_req *req);
void qhca_wq_rewind(struct qhca_wq *wq, qhca_le32 *freed);

/* fork.c */
void qhca_hold_forks(void);
void qhca_release_forks(void);
int qhca_refuse_inherited(void);

/* library.c */
bool qhca_library_fits(void);
void qhca_set_ops(struct verbs_context *context,
		  const struct verbs_context_ops *ops);

/* mapping.c */
int qhca_mapping_open(struct qhca_mapping *mapping, int fd, uint64_t offset,
		      size_t length);
void qhca_mapping_close(struct qhca_mapping *mapping);
void qhca_mappings_restore(void);

/* cq.c */
void qhca_cq_discard_qp(struct ibv_cq *cq, uint32_t qpn);
void qhca_cq_discard_srq(struct ibv_cq *cq, uint32_t srqn);
void qhca_cq_join(struct ibv_cq *cq, struct qhca_side *side,
		  const struct qhca_wq *wq);
void qhca_cq_part(struct ibv_cq *ibv, struct qhca_side *side);

/* overrun.c */
int qhca_backlog_alloc(struct qhca_backlog *backlog, uint32_t size);
bool qhca_lossy_take(struct qhca_cq *cq, struct qhca_cqe *cqe);
uint32_t qhca_lossy_unpolled(struct qhca_cq *cq);
void qhca_lossy_replace_backlog(struct qhca_cq *cq, struct qhca_backlog fresh);
void qhca_lossy_discard(struct qhca_cq *cq, uint32_t number,
			qhca_cqe_filter *matches);

/* poll.c */
int qhca_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);
void qhca_cq_set_poll_ops(struct ibv_cq_ex *cq);

/* post.c */
int qhca_post_wq_recv(struct ibv_wq *ibv, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad_wr);

/* rss.c */
#define QHCA_RSS_COMP_MASK \
	(IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH)
int qhca_rss_qp_create(struct qhca_qp *qp, struct ibv_context *context,
		       struct ibv_qp_init_attr_ex *attr);

/* wr.c */
void qhca_qp_set_wr_ops(struct ibv_qp_ex *qp);

/* Each file's share of the verbs. */
extern const struct verbs_context_ops qhca_ah_ops;
extern const struct verbs_context_ops qhca_cq_ops;
extern const struct verbs_context_ops qhca_dm_ops;
extern const struct verbs_context_ops qhca_flow_ops;
extern const struct verbs_context_ops qhca_moderation_ops;
extern const struct verbs_context_ops qhca_mr_ops;
extern const struct verbs_context_ops qhca_mw_ops;
extern const struct verbs_context_ops qhca_pd_ops;
extern const struct verbs_context_ops qhca_post_ops;
extern const struct verbs_context_ops qhca_qp_ops;
extern const struct verbs_context_ops qhca_rss_ops;
extern const struct verbs_context_ops qhca_srq_ops;
extern const struct verbs_context_ops qhca_unsupported_ops;
extern const struct verbs_context_ops qhca_xrc_ops;

#endif
