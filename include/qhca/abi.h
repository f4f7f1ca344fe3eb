/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What the kernel driver and the provider pass through uverbs. */
#ifndef QHCA_ABI_H
#define QHCA_ABI_H

#include <linux/types.h>

/*
 * These structures are in host byte order, and their version is independent of
 * the hardware interface's.
 */
#define QHCA_UVERBS_ABI_VERSION 1

/* A ring in the process's memory; see uar.h. */
struct qhca_user_ring {
    __aligned_u64 addr;
    __u32 first_index;
    __u8 log_entries;
    __u8 log_stride;
    __u16 reserved;
};

/* Also the answer to a query of the context, for importing it. */
struct qhca_alloc_ucontext_resp {
    __aligned_u64 uar_mmap_offset;
    __aligned_u64 features;
    __u32 max_wrs;
    __u32 max_cqes;
    __u32 max_sges;
    __u32 max_inline;
};

struct qhca_create_ah_resp {
    __u32 ah;
    __u32 reserved;
};

/*
 * The driver sets this in the flags of a CQ's record (little-endian) when the
 * device has failed or left: no further entry will come.
 */
#define QHCA_CQ_RECORD_DEVICE_GONE 0x80000000U
/*
 * The provider sets this there when the CQ has had an impossible entry. The
 * driver counts that when the CQ is destroyed.
 */
#define QHCA_CQ_RECORD_BAD_ENTRY 0x40000000U

/* The request for creating or resizing a CQ. */
struct qhca_cq_req {
    struct qhca_user_ring ring;
};

struct qhca_create_cq_resp {
    __u32 cqn;
    __u32 reserved;
};

/* The request for creating or resizing an SRQ, or creating a work queue. */
struct qhca_srq_req {
    struct qhca_user_ring ring;
    __u32 handle;
    __u32 reserved;
};

struct qhca_create_srq_resp {
    __u32 srqn;
    __u32 reserved;
};

/* A ring that the QP lacks is all zeroes. */
struct qhca_create_qp_req {
    struct qhca_user_ring sq;
    struct qhca_user_ring rq;
    __u32 handle;
    __u32 reserved;
};

/* In place of that, for a QP that spreads frames by a Toeplitz hash. */
struct qhca_create_rss_qp_req {
    __aligned_u64 hash_fields; /* QHCA_HASH_* */
    __u8 hash_key[40];
};

/* The driver's own ioctl attributes, in its namespace. */
enum qhca_ioctl_attr {
    /* UVERBS_METHOD_DM_ALLOC: __u64, the offset at which to map the block */
    QHCA_ATTR_ALLOC_DM_MMAP_OFFSET = 1 << 12,
    /* UVERBS_METHOD_QUERY_CONTEXT: struct qhca_alloc_ucontext_resp */
    QHCA_ATTR_QUERY_CONTEXT_RESP = 1 << 12,
};

/* A method of UVERBS_OBJECT_DM, for importing a block. */
enum qhca_dm_method {
    QHCA_METHOD_QUERY_DM = 1 << 12,
};

enum qhca_query_dm_attr {
    QHCA_ATTR_QUERY_DM_HANDLE = 1 << 12,
    QHCA_ATTR_QUERY_DM_MMAP_OFFSET, /* __u64 */
    QHCA_ATTR_QUERY_DM_LENGTH,      /* __u64 */
};

#endif
