/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The command queue and its commands. */
#ifndef QHCA_CMD_H
#define QHCA_CMD_H

#include "qhca/caps.h"
#include "qhca/constants.h"
#include "qhca/port.h"
#include "qhca/wqe.h"

/*
 * X(opcode, NAME). A command's input is struct qhca_cmd_<name> unless noted.
 * One that makes an object answers with struct qhca_cmd_object.
 */
#define QHCA_COMMANDS(X)                                                     \
    X(0x01, QUERY_CAPS)     /* no input; out: qhca_caps */                   \
    X(0x02, ENABLE)         /* once, before all below */                     \
    X(0x03, QUERY_COUNTERS) /* out: le64[count] */                           \
    X(0x04, CREATE_EQ)      /* no output; lasts until reset */               \
    X(0x10, ALLOC_UAR)                                                       \
    X(0x11, FREE_UAR)   /* qhca_cmd_object */                                \
    X(0x12, ALLOC_PD)   /* qhca_cmd_object: the UAR */                       \
    X(0x13, FREE_PD)    /* qhca_cmd_object */                                \
    X(0x14, ALLOC_XRCD) /* no input */                                       \
    X(0x15, FREE_XRCD)  /* qhca_cmd_object */                                \
    X(0x16, CREATE_AH)                                                       \
    X(0x17, DESTROY_AH) /* qhca_cmd_object */                                \
    X(0x18, ALLOC_DM)   /* the number is its offset in BAR 4 */              \
    X(0x19, FREE_DM)    /* qhca_cmd_object */                                \
    X(0x20, CREATE_MR)  /* the number is its key */                          \
    X(0x21, REPLACE_MR) /* qhca_cmd_create_mr; answers the key */            \
    X(0x22, DESTROY_MR) /* qhca_cmd_object: a key, any low byte */           \
    X(0x23, ALLOC_MW)   /* the number is its key */                          \
    X(0x24, FREE_MW)    /* qhca_cmd_object: a key, any low byte */           \
    X(0x25, MAP_PAGES)                                                       \
    X(0x26, UNMAP_PAGES)                                                     \
    X(0x30, CREATE_CQ)                                                       \
    X(0x31, RESIZE_CQ)  /* qhca_cmd_resize */                                \
    X(0x32, DESTROY_CQ) /* qhca_cmd_object */                                \
    X(0x33, MODERATE_CQ)                                                     \
    X(0x38, CREATE_SRQ)                                                      \
    X(0x39, ARM_SRQ)     /* qhca_cmd_srq_limit */                            \
    X(0x3a, RESIZE_SRQ)  /* qhca_cmd_resize */                               \
    X(0x3b, QUERY_SRQ)   /* qhca_cmd_object; out: qhca_cmd_srq_limit */      \
    X(0x3c, DESTROY_SRQ) /* qhca_cmd_object */                               \
    X(0x40, CREATE_QP)                                                       \
    X(0x41, MODIFY_QP)  /* qhca_qp_attr */                                   \
    X(0x42, QUERY_QP)   /* qhca_cmd_object; out: qhca_qp_attr */             \
    X(0x43, DESTROY_QP) /* qhca_cmd_object; leaves its groups */             \
    X(0x44, RESUME_QP)                                                       \
    X(0x45, ATTACH_MCAST) /* qhca_cmd_mcast */                               \
    X(0x46, DETACH_MCAST) /* qhca_cmd_mcast */                               \
    X(0x50, QUERY_PORT)   /* no input; out: qhca_port_attr */                \
    X(0x51, SET_PORT)                                                        \
    X(0x52, SET_GID)                                                         \
    X(0x53, CLEAR_GID) /* qhca_cmd_object: the index */                      \
    X(0x54, START_ETH)                                                       \
    X(0x55, STOP_ETH)     /* no input; forgets all descriptors */            \
    X(0x60, SET_SECY)     /* these are in macsec.h */                        \
    X(0x61, DELETE_SECY)  /* qhca_cmd_object: the index */                   \
    X(0x62, SET_RX_SC)    /* qhca_cmd_rx_sc */                               \
    X(0x63, DELETE_RX_SC) /* qhca_cmd_rx_sc */                               \
    X(0x64, SET_SA)                                                          \
    X(0x65, DELETE_SA)        /* qhca_macsec_path */                         \
    X(0x66, QUERY_MACSEC)     /* qhca_macsec_path; out: qhca_macsec_stats */ \
    X(0x70, CREATE_RQ_TABLE)  /* these are in flow.h */                      \
    X(0x71, DESTROY_RQ_TABLE) /* qhca_cmd_object */                          \
    X(0x72, CREATE_FLOW)                                                     \
    X(0x73, DESTROY_FLOW) /* qhca_cmd_object */

enum qhca_cmd_opcode {
#define QHCA_COMMAND_ENUM(opcode, id) QHCA_CMD_##id = (opcode),
    QHCA_COMMANDS(QHCA_COMMAND_ENUM)
#undef QHCA_COMMAND_ENUM
};

enum qhca_cmd_status {
    QHCA_CMD_OK = 0,
    QHCA_CMD_UNKNOWN_OPCODE = 1,
    QHCA_CMD_INVALID = 2,
    QHCA_CMD_NO_RESOURCES = 3,
    QHCA_CMD_BUSY = 4,        /* other objects depend on this one */
    QHCA_CMD_UNSUPPORTED = 5, /* needs a feature that is not enabled */
    QHCA_CMD_DMA_FAILED = 6,
    QHCA_CMD_IN_USE = 7, /* another context has this connection */
    QHCA_CMD_INTERNAL = 8,
};

#define QHCA_CMD_DONE 0x80000000U
#define QHCA_CMD_STATUS_MASK 0xffU
#define QHCA_CMD_MAX_LENGTH 4096

/*
 * An entry of the command queue. Commands run in order, and a short one has
 * normally finished when a register read after the doorbell returns. Poll for
 * a long one, or ask for an event with QHCA_REG_CMDQ_ARM.
 * Reserved fields, and input beyond what the card knows, must be zero.
 */
struct qhca_cmd_desc {
    qhca_le16 opcode;
    uint8_t port; /* QHCA_PORT_NUMBER */
    uint8_t reserved0[5];
    qhca_le64 in_addr;
    qhca_le64 out_addr;
    qhca_le32 in_length;
    qhca_le32 out_length;
    uint8_t reserved1[24];
    /* Zero these to post; the card writes status last. */
    qhca_le32 reason; /* enum qhca_reason */
    qhca_le32 status;
};
QHCA_ASSERT_SIZE(qhca_cmd_desc, 64);

/*
 * A page list is a chain of 4 KiB blocks: 511 page addresses as le64, then the
 * address of the next block. The card copies it during the command.
 */
#define QHCA_PAGES_PER_BLOCK 511

struct qhca_page_list {
    qhca_le64 first_block;
    qhca_le32 count;  /* exactly the pages that the bytes need */
    qhca_le32 offset; /* of the first byte, in the first page */
    uint8_t page_shift;
    uint8_t reserved[7];
};
QHCA_ASSERT_SIZE(qhca_page_list, 24);

/* The pages hold qhca_ring_bytes() bytes, from a 64-byte boundary. */
struct qhca_ring_desc {
    struct qhca_page_list pages;
    qhca_le32 first_index; /* at creation, and after each move to RESET */
    uint8_t log_entries;
    uint8_t log_stride;
    uint8_t reserved[2];
};
QHCA_ASSERT_SIZE(qhca_ring_desc, 32);

/* Numbers are random 24-bit values, never 0; those of UARs and DMs are not. */
struct qhca_cmd_object {
    qhca_le32 number;
    qhca_le32 reserved;
};
QHCA_ASSERT_SIZE(qhca_cmd_object, 8);

struct qhca_cmd_enable {
    qhca_le64 features;
    qhca_le32 version; /* the driver's QHCA_HW_VERSION */
    qhca_le32 reserved;
};
QHCA_ASSERT_SIZE(qhca_cmd_enable, 16);

#define QHCA_COUNTERS_TRAFFIC 0 /* by enum qhca_counter */
#define QHCA_COUNTERS_REASONS 1 /* by enum qhca_reason */
#define QHCA_COUNTERS_OBJECTS 2 /* by enum qhca_object_kind */

/* A counter that the card does not know reads as 0. */
struct qhca_cmd_query_counters {
    qhca_le16 group;
    qhca_le16 first;
    qhca_le16 count; /* at most 512 */
    qhca_le16 reserved;
};
QHCA_ASSERT_SIZE(qhca_cmd_query_counters, 8);

#define QHCA_EQ_MAX_LOG_ENTRIES 16

struct qhca_cmd_create_eq {
    qhca_le32 index;
    qhca_le32 reserved;
    struct qhca_ring_desc ring; /* its record is not used */
};
QHCA_ASSERT_SIZE(qhca_cmd_create_eq, 40);

/* The kernel's own: exempt from the memory limit of one context. */
#define QHCA_UAR_KERNEL 0x1

struct qhca_cmd_alloc_uar {
    qhca_le32 flags;
    qhca_le32 reserved;
};
QHCA_ASSERT_SIZE(qhca_cmd_alloc_uar, 8);

struct qhca_cmd_create_ah {
    qhca_le32 pd;
    qhca_le32 reserved;
    struct qhca_av av;
};
QHCA_ASSERT_SIZE(qhca_cmd_create_ah, 56);

/* The block is zeroed, and takes whole units of its alignment. */
struct qhca_cmd_alloc_dm {
    qhca_le32 uar;
    qhca_le32 length;
    qhca_le32 log_align; /* at least 12; the guest's page shift, to map it */
    qhca_le32 reserved;
};
QHCA_ASSERT_SIZE(qhca_cmd_alloc_dm, 16);

/* REPLACE_MR changes only pd and access, and keeps the key. */
#define QHCA_MR_KEEP_BACKING 0x1

struct qhca_cmd_create_mr {
    qhca_le32 pd;
    qhca_le32 access;
    qhca_le64 iova;
    qhca_le64 length;
    struct qhca_page_list pages;
    qhca_le32 max_pages;
    qhca_le32 dm;
    qhca_le32 dm_offset;
    qhca_le32 old_key; /* REPLACE_MR; it stays as it was on failure */
    uint8_t kind;
    uint8_t flags;
    uint8_t reserved[6];
};
QHCA_ASSERT_SIZE(qhca_cmd_create_mr, 72);

struct qhca_cmd_alloc_mw {
    qhca_le32 pd;
    qhca_le32 type; /* 1 or 2 */
};
QHCA_ASSERT_SIZE(qhca_cmd_alloc_mw, 8);

struct qhca_cmd_map_pages {
    qhca_le32 key;
    qhca_le32 count;
    qhca_le64 iova;       /* of the first page */
    qhca_le64 pages_addr; /* one flat array of le64 */
};
QHCA_ASSERT_SIZE(qhca_cmd_map_pages, 24);

/* Forgets each page that holds a byte of the range. */
struct qhca_cmd_unmap_pages {
    qhca_le32 key;
    qhca_le32 reserved;
    qhca_le64 iova;
    qhca_le64 length;
};
QHCA_ASSERT_SIZE(qhca_cmd_unmap_pages, 24);

struct qhca_cmd_create_cq {
    qhca_le32 uar;
    qhca_le32 eq; /* takes its completion events */
    struct qhca_ring_desc ring;
    /* The input may end here, as in version 1.0. */
    qhca_le32 flags;
    qhca_le32 reserved;
};
QHCA_ASSERT_SIZE(qhca_cmd_create_cq, 48);

/*
 * An event that is due waits until the CQ has count entries for it, or for
 * period_us. A count of 0 is no limit; a period of 0 ends moderation.
 */
struct qhca_cmd_moderate_cq {
    qhca_le32 cqn;
    qhca_le16 count;
    qhca_le16 period_us;
};
QHCA_ASSERT_SIZE(qhca_cmd_moderate_cq, 8);

/*
 * The indexes go on in the new ring, whose first_index is ignored. The owner
 * fills in its record first. It copies an SRQ's unfetched WQEs before the
 * command, and a CQ's unpolled entries after it. A ring too small is refused.
 */
struct qhca_cmd_resize {
    qhca_le32 number;
    qhca_le32 reserved;
    struct qhca_ring_desc ring;
};
QHCA_ASSERT_SIZE(qhca_cmd_resize, 40);

/* A queue belongs to its PD's UAR, and so must its CQs and its SRQ. */
struct qhca_cmd_create_srq {
    qhca_le32 pd;
    qhca_le32 flags;
    qhca_le32 xrcd; /* with cq and handle: XRC; else all 0 */
    qhca_le32 cq;
    qhca_le32 handle;
    qhca_le32 reserved;
    struct qhca_ring_desc ring;
};
QHCA_ASSERT_SIZE(qhca_cmd_create_srq, 56);

/* One event when fewer WQEs than this remain; then it reads as 0. */
struct qhca_cmd_srq_limit {
    qhca_le32 srqn;
    qhca_le32 limit;
};
QHCA_ASSERT_SIZE(qhca_cmd_srq_limit, 8);

/* The fields of a side that the QP lacks are 0, and so is rq with an SRQ. */
struct qhca_cmd_create_qp {
    qhca_le32 type;
    qhca_le32 flags;
    qhca_le32 uar;
    qhca_le32 pd;
    qhca_le32 send_cq;
    qhca_le32 recv_cq;
    qhca_le32 srq;
    qhca_le32 xrcd;
    qhca_le32 handle; /* comes back in each CQE */
    qhca_le32 reserved;
    struct qhca_ring_desc sq;
    struct qhca_ring_desc rq;
};
QHCA_ASSERT_SIZE(qhca_cmd_create_qp, 104);

/*
 * Transitions and their attributes are those of the verbs API. The card does
 * not touch the rings on a move to RESET: zero them, and set the producer
 * indexes to first_index.
 */
struct qhca_qp_attr {
    qhca_le32 qpn;
    qhca_le32 mask;
    qhca_le32 access;
    qhca_le32 qkey;
    qhca_le32 dest_qpn;
    qhca_le32 rq_psn;
    qhca_le32 sq_psn;
    qhca_le16 path_mtu; /* in bytes */
    uint8_t state;
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
    uint8_t min_rnr_timer;
    uint8_t max_rd_atomic;
    uint8_t max_dest_rd_atomic;
    uint8_t sq_draining; /* QUERY_QP only */
    uint8_t reserved[10];
    struct qhca_av av;
};
QHCA_ASSERT_SIZE(qhca_qp_attr, 96);

#define QHCA_RESUME_RESPONDER 0x1 /* else the requester */
#define QHCA_RESUME_FAILED 0x2    /* the work fails as with a bad key */

struct qhca_cmd_resume_qp {
    qhca_le32 qpn;
    qhca_le32 flags;
};
QHCA_ASSERT_SIZE(qhca_cmd_resume_qp, 8);

/*
 * The group is ff00::/8 or ::ffff:224.0.0.0/100. The QP takes its packets only
 * under the SecY given here, or else only in clear.
 */
struct qhca_cmd_mcast {
    qhca_le32 qpn;
    qhca_le16 flags; /* QHCA_GID_MACSEC; ATTACH_MCAST only */
    qhca_le16 secy;
    uint8_t group[16];
};
QHCA_ASSERT_SIZE(qhca_cmd_mcast, 24);

#endif
