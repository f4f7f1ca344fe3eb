/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The RDMA device and its objects. */
#ifndef QHCA_VERBS_H
#define QHCA_VERBS_H

#include <linux/kref.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "card.h"
#include "qhca/abi.h"
#include "qhca/cqe.h"
#include "qhca/flow.h"
#include "queues.h"

#define QHCA_PAGE_SIZES GENMASK(QHCA_MAX_PAGE_SHIFT, QHCA_MIN_PAGE_SHIFT)

struct qhca_odp;

/* Outlives its context while a mapping, a DM or an XRC domain needs it. */
struct qhca_uar {
	struct kref ref;
	struct qhca_card *card;
	u32 number;
	bool orphaned;
};

/* What Linux's NVMe-oF is doing on a device. */
struct qhca_nvme {
	atomic_t pds;
	unsigned long last_step; /* towards a connection, in jiffies */
	struct delayed_work overdue;
};

struct qhca_ibdev {
	struct ib_device ibdev;
	struct qhca_card *card;
	struct qhca_uar *uar; /* the kernel's */
	void __iomem *doorbells;
	struct xarray odp_mrs; /* by key, without its low byte */
	atomic_t mcast_attachments;
	struct mutex gids_mutex; /* guards changes of gids */
	struct xarray gids; /* by index; also read under RCU */
	struct notifier_block stack_notifier;
	struct notifier_block bridge_notifier;
	struct rdma_stat_desc *stat_descs;
	unsigned int num_stat_descs;
	bool stats_published;
	struct kobject *port_kobj;
	struct notifier_block netdev_notifier;
	bool port_active; /* as last reported; under RTNL */
	bool leaving;
	atomic_t kernel_pds;
	struct qhca_nvme nvme;
};

/* A UAR or a block of device memory, as a process may map it. */
struct qhca_mapping {
	struct rdma_user_mmap_entry entry;
	struct qhca_uar *uar;
	phys_addr_t addr;
	u32 dm_offset;
	bool is_dm;
};

#define QHCA_NO_VLAN 0xffff /* as the RDMA core writes it */

/* What an interface, and those between it and the port, do to a frame. */
struct qhca_stack {
	int secy; /* negative without MACsec */
	u16 vlan_id;
	u16 core_vlan_id; /* what the RDMA core takes for the VLAN */
	u8 mac[ETH_ALEN];
};

struct qhca_context {
	struct ib_ucontext ibcontext;
	struct qhca_uar *uar;
	struct qhca_mapping *doorbells;
};

struct qhca_pd {
	struct ib_pd ibpd;
	u32 number;
	bool is_kernel;
};

struct qhca_xrcd {
	struct ib_xrcd ibxrcd;
	struct qhca_uar *uar; /* the creator's; it owns the target QPs */
	u32 number;
};

struct qhca_ah {
	struct ib_ah ibah;
	struct qhca_av av;
	u32 number; /* 0 for a kernel AH, whose vector is in each WQE */
};

struct qhca_dm {
	struct ib_dm ibdm;
	struct qhca_mapping *mapping;
};

struct qhca_mr {
	struct ib_mr ibmr;
	int access; /* IB_ACCESS_* */
	u64 start; /* the address in its process */
	struct ib_umem *umem;
	struct qhca_odp *odp;
	/* Fast registration. */
	__le64 *pages;
	dma_addr_t pages_dma;
	u32 max_pages;
	u32 num_pages;
};

struct qhca_mw {
	struct ib_mw ibmw;
};

struct qhca_rq_table {
	struct ib_rwq_ind_table ibtable;
};

struct qhca_flow {
	struct ib_flow ibflow;
	u32 number;
};

#define to_qhca_ibdev(p) container_of(p, struct qhca_ibdev, ibdev)
#define to_qhca_context(p) container_of(p, struct qhca_context, ibcontext)
#define to_qhca_pd(p) container_of(p, struct qhca_pd, ibpd)
#define to_qhca_xrcd(p) container_of(p, struct qhca_xrcd, ibxrcd)
#define to_qhca_ah(p) container_of(p, struct qhca_ah, ibah)
#define to_qhca_dm(p) container_of(p, struct qhca_dm, ibdm)
#define to_qhca_mr(p) container_of(p, struct qhca_mr, ibmr)
#define to_qhca_cq(p) container_of(p, struct qhca_cq, ibcq)
#define to_qhca_srq(p) container_of(p, struct qhca_srq, ibsrq)
#define to_qhca_qp(p) container_of(p, struct qhca_qp, ibqp)
#define to_qhca_rwq(p) container_of(p, struct qhca_rwq, ibwq)
#define to_qhca_flow(p) container_of(p, struct qhca_flow, ibflow)

static inline struct qhca_card *to_qhca_card(struct ib_device *device)
{
	return to_qhca_ibdev(device)->card;
}

static inline __le32 qhca_pd_number(struct ib_pd *pd)
{
	return cpu_to_le32(to_qhca_pd(pd)->number);
}

static inline __le32 qhca_cq_number(struct ib_cq *cq)
{
	return cpu_to_le32(to_qhca_cq(cq)->number);
}

static inline __le32 qhca_xrcd_number(struct ib_xrcd *xrcd)
{
	return cpu_to_le32(to_qhca_xrcd(xrcd)->number);
}

static inline void qhca_doorbell(struct ib_device *device, unsigned int which,
				 u32 number)
{
	writel(number, to_qhca_ibdev(device)->doorbells + which);
}

static inline bool qhca_is_datagram(enum ib_qp_type type)
{
	return type == IB_QPT_UD || type == IB_QPT_GSI;
}

static inline bool qhca_qp_is_rss(const struct qhca_qp *qp)
{
	return qp->ibqp.rwq_ind_tbl;
}

/* nvme.c */
void qhca_nvme_init(struct qhca_ibdev *dev);
int qhca_nvme_admit(const struct ib_pd *pd);
void qhca_nvme_pd_made(const struct ib_pd *pd);
void qhca_nvme_pd_freed(const struct ib_pd *pd);
void qhca_nvme_qp_changes(const struct qhca_qp *qp);
void qhca_nvme_unregister_device(struct qhca_ibdev *dev);

/* query.c */
bool qhca_port_is_active(struct qhca_card *card);
int qhca_query_device(struct ib_device *device, struct ib_device_attr *attr,
		      struct ib_udata *udata);
int qhca_modify_device(struct ib_device *device, int mask,
		       struct ib_device_modify *change);
int qhca_query_port(struct ib_device *device, u32 port,
		    struct ib_port_attr *attr);
int qhca_get_port_immutable(struct ib_device *device, u32 port,
			    struct ib_port_immutable *immutable);
enum rdma_link_layer qhca_get_link_layer(struct ib_device *device, u32 port);
int qhca_query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey);
void qhca_get_dev_fw_str(struct ib_device *device, char *text);
extern const struct attribute_group qhca_attribute_group;

/* stats.c */
int qhca_stats_init(struct qhca_ibdev *dev);
int qhca_stats_publish(struct qhca_ibdev *dev);
extern const struct attribute_group *qhca_port_groups[];
struct rdma_hw_stats *qhca_alloc_hw_port_stats(struct ib_device *device,
					       u32 port);
int qhca_get_hw_stats(struct ib_device *device, struct rdma_hw_stats *stats,
		      u32 port, int index);

/* pma.c */
int qhca_process_mad(struct ib_device *device, int flags, u32 port,
		     const struct ib_wc *wc, const struct ib_grh *grh,
		     const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index);
u64 qhca_reason_count(struct qhca_card *card, enum qhca_reason reason);

/* context.c */
struct qhca_uar *qhca_uar_alloc(struct qhca_card *card, u32 flags);
struct qhca_uar *qhca_uar_get(struct qhca_uar *uar);
void qhca_uar_put(struct qhca_uar *uar);
phys_addr_t qhca_uar_address(const struct qhca_uar *uar);
struct qhca_uar *qhca_caller_uar(struct ib_device *device,
				 struct ib_udata *udata);
int qhca_read_request(struct ib_udata *udata, void *request, size_t size);
int qhca_respond(struct ib_udata *udata, void *response, size_t size);
struct qhca_mapping *qhca_mapping_add(struct qhca_context *context,
				      const struct qhca_mapping *template,
				      size_t length);
int qhca_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void qhca_dealloc_ucontext(struct ib_ucontext *ibcontext);
int qhca_query_ucontext(struct ib_ucontext *ibcontext,
			struct uverbs_attr_bundle *attrs);
void qhca_disassociate_ucontext(struct ib_ucontext *ibcontext);
int qhca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);
void qhca_mmap_free(struct rdma_user_mmap_entry *entry);
extern const struct uapi_definition qhca_context_uapi[];

/* gid.c */
int qhca_add_gid(const struct ib_gid_attr *attr, void **context);
int qhca_del_gid(const struct ib_gid_attr *attr, void **context);
void qhca_gids_remove(struct qhca_card *card, struct net_device *netdev);
void qhca_gids_review(struct qhca_card *card);
int qhca_gids_watch(struct qhca_ibdev *dev);
void qhca_gids_unwatch(struct qhca_ibdev *dev);
void qhca_gid_adjust_vlan(struct qhca_ibdev *dev, u16 index, struct ib_wc *wc);

/* stack.c */
const char *qhca_stack_trace(struct qhca_card *card, struct net_device *netdev,
			     struct qhca_stack *stack);
bool qhca_stack_depends_on(struct qhca_card *card, struct net_device *netdev);

/* pd.c */
int qhca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int qhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
void qhca_await_kernel_pds(struct qhca_ibdev *dev, int left);
int qhca_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata);
int qhca_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata);

/* ah.c */
int qhca_av_from_attr(struct qhca_av *av, const struct rdma_ah_attr *attr);
int qhca_av_resolve_mac(struct qhca_av *av, const struct rdma_ah_attr *attr);
void qhca_av_to_attr(const struct qhca_av *av, struct rdma_ah_attr *attr);
int qhca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		   struct ib_udata *udata);
int qhca_create_user_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			struct ib_udata *udata);
int qhca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int qhca_destroy_ah(struct ib_ah *ibah, u32 flags);

/* mr.c */
u32 qhca_access(struct qhca_card *card, int ib_access);
struct qhca_cmd_create_mr qhca_mr_command(struct ib_pd *pd,
					  enum qhca_mr_kind kind, int access);
int qhca_mr_create(struct qhca_card *card, struct qhca_mr *mr,
		   const struct qhca_cmd_create_mr *cmd);
struct ib_mr *qhca_mr_new(struct qhca_card *card,
			  const struct qhca_cmd_create_mr *cmd);
struct ib_mr *qhca_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *qhca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length,
			       u64 iova, int access, struct ib_udata *udata);
struct ib_mr *qhca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start,
				 u64 length, u64 iova, int access,
				 struct ib_pd *pd, struct ib_udata *udata);
struct ib_mr *qhca_alloc_mr(struct ib_pd *pd, enum ib_mr_type type,
			    u32 max_pages);
int qhca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int sg_nents,
		   unsigned int *sg_offset);
int qhca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);

/* mw.c */
int qhca_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int qhca_dealloc_mw(struct ib_mw *ibmw);

/* dm.c */
struct ib_dm *qhca_alloc_dm(struct ib_device *device,
			    struct ib_ucontext *ibcontext,
			    struct ib_dm_alloc_attr *attr,
			    struct uverbs_attr_bundle *attrs);
int qhca_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs);
struct ib_mr *qhca_reg_dm_mr(struct ib_pd *pd, struct ib_dm *ibdm,
			     struct ib_dm_mr_attr *attr,
			     struct uverbs_attr_bundle *attrs);
extern const struct uapi_definition qhca_dm_uapi[];

/* odp.c: call these only under QHCA_WITH_ODP, which drops the call if 0. */
#define QHCA_WITH_ODP IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)
int qhca_odp_register(struct ib_pd *pd, struct qhca_mr *mr, u64 start,
		      u64 length, u64 iova);
int qhca_odp_deregister(struct qhca_odp *odp);
void qhca_odp_fault_work(struct work_struct *work);
int qhca_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice,
		   u32 flags, struct ib_sge *sges, u32 num_sge,
		   struct uverbs_attr_bundle *attrs);

/* cq.c */
int qhca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		   struct uverbs_attr_bundle *attrs);
int qhca_resize_cq(struct ib_cq *ibcq, unsigned int entries,
		   struct ib_udata *udata);
int qhca_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us);
int qhca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
void qhca_cq_notify(struct qhca_cq *cq);
bool qhca_cq_event(struct qhca_eq *eq, const struct qhca_event *event);

/* srq.c */
int qhca_rq_alloc(struct qhca_card *card, struct qhca_wq *wq, u32 max_wr,
		  u32 max_sge);
int qhca_rq_pin(struct ib_device *device, struct qhca_ring *ring, u32 max_wr,
		struct ib_udata *udata, __le32 *handle);
int qhca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		    struct ib_udata *udata);
int qhca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		    enum ib_srq_attr_mask mask, struct ib_udata *udata);
int qhca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int qhca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
bool qhca_srq_event(struct qhca_card *card, const struct qhca_event *event);

/* qp.c */
int qhca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		   struct ib_udata *udata);
int qhca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
void qhca_qp_discard_work(struct qhca_qp *qp);

/* qp_event.c */
void qhca_qp_report(struct qhca_qp *qp, enum ib_event_type type);
bool qhca_qp_event(struct qhca_card *card, const struct qhca_event *event);

/* rss.c */
struct ib_wq *qhca_create_wq(struct ib_pd *pd, struct ib_wq_init_attr *init,
			     struct ib_udata *udata);
int qhca_modify_wq(struct ib_wq *ibwq, struct ib_wq_attr *attr, u32 mask,
		   struct ib_udata *udata);
int qhca_destroy_wq(struct ib_wq *ibwq, struct ib_udata *udata);
bool qhca_rwq_event(struct qhca_card *card, const struct qhca_event *event);
int qhca_create_rwq_ind_table(struct ib_rwq_ind_table *ibtable,
			      struct ib_rwq_ind_table_init_attr *init,
			      struct ib_udata *udata);
int qhca_destroy_rwq_ind_table(struct ib_rwq_ind_table *ibtable);
int qhca_rss_qp_init(struct qhca_qp *qp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata);

/* flow.c */
struct ib_flow *qhca_create_flow(struct ib_qp *ibqp, struct ib_flow_attr *attr,
				 struct ib_udata *udata);
int qhca_destroy_flow(struct ib_flow *ibflow);

/* mcast.c */
int qhca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int qhca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);

/* qp_attr.c */
int qhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata);
int qhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init);

/* post.c */
int qhca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr);
int qhca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr);
int qhca_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr);

/* poll.c */
int qhca_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc);
int qhca_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify);
void qhca_cq_arm(struct qhca_cq *cq, u8 kind);
struct qhca_cqe *qhca_cq_entry(struct qhca_cq *cq, u32 index);
bool qhca_cq_has_entries(struct qhca_cq *cq);
void qhca_cq_purge(struct qhca_cq *cq, struct qhca_wq *wq);

/* request.c */
int qhca_wq_alloc(struct qhca_card *card, struct qhca_wq *wq, u32 entries,
		  size_t slot_size);
void qhca_wq_free(struct qhca_card *card, struct qhca_wq *wq);
void qhca_srq_init_requests(struct qhca_srq *srq);
struct qhca_request *qhca_srq_take_request(struct qhca_srq *srq);
const char *qhca_wq_retire(struct qhca_wq *wq, const struct qhca_cqe *cqe,
			   struct qhca_request *done);

static inline struct qhca_request *qhca_wq_request(const struct qhca_wq *wq,
						   u32 index)
{
	return &wq->requests[index & (qhca_ring_entries(&wq->ring) - 1)];
}

static inline bool qhca_wq_receives(const struct qhca_wq *wq)
{
	return wq == &wq->qp->rq;
}

/* stall.c */
void qhca_cqs_check_stalls(struct qhca_card *card);

/* flush.c */
bool qhca_flush_if_halted(struct qhca_card *card);
bool qhca_flush_pending(struct qhca_cq *cq);
int qhca_flush_poll(struct qhca_cq *cq, int max, struct ib_wc *wc);
void qhca_flush_queues(struct qhca_card *card);

#endif
