/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs objects with defaults. Whatever fails here ends the program. */
#ifndef PROGRAMS_RDMA_H
#define PROGRAMS_RDMA_H

#include <infiniband/verbs.h>

#include "check.h"

#define PORT 1
#define QKEY 0x11223344
#define GRH_BYTES 40

#define REMOTE_ACCESS                                   \
    (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
     IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

/* How long anything that should happen may take on a busy host. */
#define PATIENCE (20 * SECOND)

struct nic {
    struct ibv_context *context;
    struct ibv_pd *pd;
    union ibv_gid gid;
    int gid_index;
    enum ibv_mtu mtu;
};

/* $QHCA_DEV, or the first device, with $QHCA_GID_INDEX. */
struct nic nic_open(void);
void nic_use_gid(struct nic *nic, int index);

/* Whether Linux's mlx5 driver has the device, and not qhca's. */
bool nic_is_mlx5(const struct nic *nic);
bool nic_has_windows(const struct nic *nic);
/*
 * Whether the kernel has taken an mlx5 device away, which polling does not
 * tell. With qhca's driver it must, so there this hides no silent CQ.
 */
bool mlx5_is_gone(struct ibv_context *context);

/* A counter in the port's hw_counters, as of now. */
uint64_t nic_counter(const struct nic *nic, const char *name);

void *pages_new(size_t length);
/* Zeroes that the process has no right to change. */
void *read_only_file_new(size_t length);
struct ibv_mr *region_new(struct ibv_pd *pd, size_t length, int access);
struct ibv_cq *cq_new(const struct nic *nic, int entries);

static inline uint8_t *region_at(const struct ibv_mr *mr, size_t offset)
{
    return (uint8_t *)mr->addr + offset;
}

static inline struct ibv_sge sge_of(const struct ibv_mr *mr, size_t offset,
                                    size_t length)
{
    return (struct ibv_sge){ (uintptr_t)mr->addr + offset, length, mr->lkey };
}

/* A field that is 0 takes a small default; the type's is RC. */
struct qp_shape {
    enum ibv_qp_type type;
    struct ibv_srq *srq;
    uint32_t depth;
    uint32_t sges;
    uint32_t inline_bytes;
    uint64_t send_ops;
};

/* NULL if the device refuses. */
struct ibv_qp *qp_try_new(struct ibv_pd *pd, struct ibv_cq *cq,
                          struct qp_shape shape);
struct ibv_qp *qp_new(struct ibv_pd *pd, struct ibv_cq *cq,
                      struct qp_shape shape);

/* The domain that this file names, or with -1 one of its own. */
struct ibv_xrcd *xrcd_try_open(const struct nic *nic, int fd);
struct ibv_xrcd *xrcd_open(const struct nic *nic, int fd);
struct ibv_qp *xrc_target_try_new(struct ibv_xrcd *xrcd);
struct ibv_qp *xrc_target_open(struct ibv_xrcd *xrcd, uint32_t qpn);

struct qp_address {
    union ibv_gid gid;
    uint32_t qpn;
};

/* The same on both sides of a connection. */
struct path {
    enum ibv_mtu mtu; /* 0: the port's */
    uint32_t psn;
    unsigned int access;
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
    uint8_t min_rnr_timer;
};

extern const struct path default_path;

struct ibv_ah_attr route_to(const struct nic *nic, union ibv_gid gid);
struct ibv_ah *ah_new(const struct nic *nic, union ibv_gid gid);

/* From RESET to RTS; returns the first error. UD ignores the peer. */
int qp_try_connect(const struct nic *nic, struct ibv_qp *qp,
                   struct qp_address peer, const struct path *path);
void qp_connect(const struct nic *nic, struct ibv_qp *qp,
                struct qp_address peer, const struct path *path);
void qp_connect_locally(const struct nic *nic, struct ibv_qp *a,
                        struct ibv_qp *b, const struct path *path);
void qp_move(struct ibv_qp *qp, enum ibv_qp_state state);
enum ibv_qp_state qp_state(struct ibv_qp *qp);

/* Memory as a peer names it. */
struct target {
    uint64_t addr;
    uint32_t rkey;
};

static inline struct target target_of(const struct ibv_mr *mr, size_t offset)
{
    return (struct target){ (uintptr_t)mr->addr + offset, mr->rkey };
}

/* Each of these posts one signalled request. */
void post(struct ibv_qp *qp, struct ibv_send_wr wr);
void post_send(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge);
void post_datagram(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge,
                   struct ibv_ah *ah, uint32_t qpn);
/* WRITE, READ, or a fetch-and-add of 1. */
void post_rdma(struct ibv_qp *qp, uint64_t id, enum ibv_wr_opcode opcode,
               struct ibv_sge sge, struct target target);
/* To the QP's SRQ, if it has one. */
void post_receive(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge);
/* Either type of window; returns its new key. */
uint32_t post_bind(struct ibv_qp *qp, uint64_t id, struct ibv_mw *mw,
                   struct ibv_mw_bind_info info);

bool completion_within(struct ibv_cq *cq, uint64_t duration, struct ibv_wc *wc);
struct ibv_wc expect_at(struct ibv_cq *cq, uint64_t id,
                        enum ibv_wc_status status, const char *file, int line);

/* The next completion has this id and status. */
#define EXPECT(cq, id, status) \
    expect_at(cq, id, status, __FILE_NAME__, __LINE__)
#define EXPECT_OK(cq, id) EXPECT(cq, id, IBV_WC_SUCCESS)

/* Takes and acknowledges an asynchronous event. */
bool event_within(const struct nic *nic, uint64_t duration,
                  struct ibv_async_event *event);
struct ibv_async_event expect_event(const struct nic *nic,
                                    enum ibv_event_type type);

#endif
