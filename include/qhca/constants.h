/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Rights, types, states, opcodes, statuses and flags. The card works with these
 * values inside, and the layouts in the other headers carry them as they are.
 */
#ifndef QHCA_CONSTANTS_H
#define QHCA_CONSTANTS_H

/* Rights of a region, window or QP. */
#define QHCA_ACCESS_LOCAL_WRITE 0x01
#define QHCA_ACCESS_REMOTE_WRITE 0x02
#define QHCA_ACCESS_REMOTE_READ 0x04
#define QHCA_ACCESS_REMOTE_ATOMIC 0x08
#define QHCA_ACCESS_MW_BIND 0x10    /* regions only */
#define QHCA_ACCESS_ZERO_BASED 0x20 /* type 2 windows only */
#define QHCA_ACCESS_FLUSH_GLOBAL 0x100
#define QHCA_ACCESS_FLUSH_PERSISTENT 0x200 /* QPs only: no region has it */

/* The low byte of a key belongs to the consumer; the rest names the entry. */
#define QHCA_KEY_TAG_BITS 8
#define QHCA_KEY_TAG_MASK 0xffU

#define QHCA_AV_ROCE 1

enum qhca_mr_kind {
    /* iova, length, access, pages. A length of 0 needs no page list. */
    QHCA_MR_PAGES = 1,
    /*
     * access; for privileged queues. Remote rights need a PD of the kernel's,
     * and QHCA_FEATURE_GLOBAL_RKEY.
     */
    QHCA_MR_PHYSICAL = 2,
    QHCA_MR_FAST = 3,   /* max_pages; valid after a REG_MR WQE */
    QHCA_MR_DEVICE = 4, /* iova, length, access, dm, dm_offset */
    /*
     * iova, length, access, pages.page_shift; filled by MAP_PAGES. An iova of
     * 0 with a length of 2^64 - 1 covers a whole address space.
     */
    QHCA_MR_ON_DEMAND = 5,
};

/* Low bits of an on-demand page's address. */
#define QHCA_PAGE_PRESENT 0x1
#define QHCA_PAGE_WRITABLE 0x2
#define QHCA_MAX_MAP_PAGES 512

/* A full CQ overwrites its oldest entry, and does not fail. See uar.h. */
#define QHCA_CQ_IGNORE_OVERRUN 0x1 /* needs QHCA_FEATURE_CQ_IGNORE_OVERRUN */

/* May use physical regions, REG_MR and inline address vectors. */
#define QHCA_QUEUE_PRIVILEGED 0x1
#define QHCA_QUEUE_SIGNAL_ALL 0x2 /* QPs only */
#define QHCA_QUEUE_STRIP_VLAN 0x4 /* raw packet QPs only */

enum qhca_qp_type {
    QHCA_QP_RC = 1,
    QHCA_QP_UC = 2,
    QHCA_QP_UD = 3,
    QHCA_QP_GSI = 4,           /* QP 1; privileged */
    QHCA_QP_XRC_INITIATOR = 5, /* no receive side */
    QHCA_QP_XRC_TARGET = 6,    /* has only an XRC domain */
    QHCA_QP_RAW_PACKET = 8,    /* Ethernet frames; it may lack either side */
};

/* Numbered as in the verbs API. */
enum qhca_qp_state {
    QHCA_QPS_RESET = 0,
    QHCA_QPS_INIT = 1,
    QHCA_QPS_RTR = 2,
    QHCA_QPS_RTS = 3,
    QHCA_QPS_SQD = 4,
    QHCA_QPS_SQE = 5,
    QHCA_QPS_ERR = 6,
};

#define QHCA_QP_ATTR_STATE 0x0001
#define QHCA_QP_ATTR_NOTIFY_DRAINED 0x0002 /* a flag: it has no field */
#define QHCA_QP_ATTR_ACCESS 0x0004
#define QHCA_QP_ATTR_QKEY 0x0008
#define QHCA_QP_ATTR_AV 0x0010
#define QHCA_QP_ATTR_PATH_MTU 0x0020
#define QHCA_QP_ATTR_DEST_QPN 0x0040
#define QHCA_QP_ATTR_RQ_PSN 0x0080
#define QHCA_QP_ATTR_SQ_PSN 0x0100
#define QHCA_QP_ATTR_TIMEOUT 0x0200
#define QHCA_QP_ATTR_RETRY_COUNT 0x0400
#define QHCA_QP_ATTR_RNR_RETRY 0x0800
#define QHCA_QP_ATTR_MIN_RNR_TIMER 0x1000
#define QHCA_QP_ATTR_MAX_RD_ATOMIC 0x2000
#define QHCA_QP_ATTR_MAX_DEST_RD_ATOMIC 0x4000

enum qhca_wqe_opcode {
    QHCA_WQE_SEND = 1,
    QHCA_WQE_SEND_IMM = 2,
    QHCA_WQE_SEND_INV = 3,
    QHCA_WQE_WRITE = 4,
    QHCA_WQE_WRITE_IMM = 5,
    QHCA_WQE_READ = 6,
    QHCA_WQE_COMPARE_SWAP = 7,
    QHCA_WQE_FETCH_ADD = 8,
    QHCA_WQE_LOCAL_INV = 9,
    QHCA_WQE_BIND_MW = 10,
    QHCA_WQE_REG_MR = 11, /* privileged */
    QHCA_WQE_FLUSH = 12,
    QHCA_WQE_ATOMIC_WRITE = 13,
    QHCA_WQE_READ_INV = 14, /* READ, then invalidate the first SGE's key */
};

#define QHCA_WQE_SIGNALED 0x01
#define QHCA_WQE_SOLICITED 0x02
#define QHCA_WQE_FENCE 0x04
#define QHCA_WQE_INLINE 0x08    /* inline_length bytes in place of SGEs */
#define QHCA_WQE_INLINE_AV 0x10 /* privileged: an AV precedes the data */

#define QHCA_FLUSH_GLOBAL 0x1
#define QHCA_FLUSH_PERSISTENT 0x2
#define QHCA_FLUSH_RANGE 0
#define QHCA_FLUSH_WHOLE_MR 1

/* A Q_Key with this bit is replaced by the QP's own. */
#define QHCA_QKEY_CONTROLLED 0x80000000U

/* A send completes with its WQE's opcode; these are the others. */
enum qhca_cqe_opcode {
    QHCA_CQE_RECV = 0x80,
    QHCA_CQE_RECV_WRITE_IMM = 0x81,
};

/* Numbered as in the verbs API. */
enum qhca_cqe_status {
    QHCA_WC_SUCCESS = 0,
    QHCA_WC_LOC_LEN_ERR = 1,
    QHCA_WC_LOC_QP_OP_ERR = 2,
    QHCA_WC_LOC_PROT_ERR = 4,
    QHCA_WC_WR_FLUSH_ERR = 5,
    QHCA_WC_MW_BIND_ERR = 6,
    QHCA_WC_BAD_RESP_ERR = 7,
    QHCA_WC_LOC_ACCESS_ERR = 8,
    QHCA_WC_REM_INV_REQ_ERR = 9,
    QHCA_WC_REM_ACCESS_ERR = 10,
    QHCA_WC_REM_OP_ERR = 11,
    QHCA_WC_RETRY_EXC_ERR = 12,
    QHCA_WC_RNR_RETRY_EXC_ERR = 13,
    QHCA_WC_FATAL_ERR = 19,
    QHCA_WC_GENERAL_ERR = 21,
};

#define QHCA_CQE_WITH_IMM 0x01
#define QHCA_CQE_WITH_INV 0x02
#define QHCA_CQE_WITH_GRH 0x04
#define QHCA_CQE_WITH_VLAN 0x08
#define QHCA_CQE_SOLICITED 0x10
#define QHCA_CQE_FROM_SRQ 0x20 /* frees no slot of the QP */
#define QHCA_CQE_RECEIVE 0x40  /* of a receive queue; valid on errors too */

#define QHCA_NETWORK_IPV6 1
#define QHCA_NETWORK_IPV4 2

/* The completions that an armed CQ raises an event for. */
#define QHCA_ARM_SOLICITED 0x1
#define QHCA_ARM_ANY 0x2

/* An event that finds its queue full waits in the card, merged with repeats. */
enum qhca_event_type {
    /* The object is a CQ. */
    QHCA_EVENT_COMPLETION = 1,
    QHCA_EVENT_CQ_ERROR = 2,
    /* The object is a QP. */
    QHCA_EVENT_QP_FATAL = 3,
    QHCA_EVENT_QP_REQUEST_ERROR = 4,
    QHCA_EVENT_QP_ACCESS_ERROR = 5,
    QHCA_EVENT_COMM_ESTABLISHED = 6,
    QHCA_EVENT_SQ_DRAINED = 7,
    QHCA_EVENT_LAST_WQE_REACHED = 8,
    QHCA_EVENT_REQUESTER_PAGE_FAULT = 9,
    QHCA_EVENT_RESPONDER_PAGE_FAULT = 10,
    /* The object is an SRQ. */
    QHCA_EVENT_SRQ_LIMIT = 11,
    QHCA_EVENT_SRQ_ERROR = 12,
    /* No object: query the port. */
    QHCA_EVENT_PORT_CHANGE = 13,
    /* The object is a SecY: query its transmit SAs. */
    QHCA_EVENT_PN_EXHAUSTED = 14,
    /* No object: the answer to QHCA_REG_CMDQ_ARM. */
    QHCA_EVENT_COMMAND = 15,
};

#define QHCA_ETH_MAX_MTU 9216

/* Of one WQE that the card cuts into frames, without its headers. */
#define QHCA_MAX_LARGE_SEND_BYTES (1 << 19)

/* The fields of a frame that choose its queue. Numbered as in the verbs API. */
#define QHCA_HASH_IPV4_SOURCE 0x001
#define QHCA_HASH_IPV4_DESTINATION 0x002
#define QHCA_HASH_IPV6_SOURCE 0x004
#define QHCA_HASH_IPV6_DESTINATION 0x008
#define QHCA_HASH_TCP_SOURCE 0x010
#define QHCA_HASH_TCP_DESTINATION 0x020
#define QHCA_HASH_UDP_SOURCE 0x040
#define QHCA_HASH_UDP_DESTINATION 0x080
#define QHCA_HASH_IPSEC_SPI 0x100
#define QHCA_HASH_FIELDS 0x1ff
#define QHCA_HASH_KEY_BYTES 40

#define QHCA_FLOW_DONT_TRAP 0x1 /* it takes a copy, and the frame goes on */
#define QHCA_FLOW_DROP 0x2      /* it has no destination */

#define QHCA_PORT_ENABLED 0x1     /* without it, no frame enters or leaves */
#define QHCA_PORT_PROMISCUOUS 0x2 /* group addresses always pass */

#define QHCA_GID_VLAN 0x1 /* with MACsec, the tag is inside the protection */
#define QHCA_GID_MACSEC 0x2

#define QHCA_MACSEC_NUM_SAS 4
#define QHCA_MACSEC_ICV_LENGTH 16

#define QHCA_SECY_OPERATIONAL 0x001 /* the interface is up */
#define QHCA_SECY_ENCRYPT 0x002
#define QHCA_SECY_SEND_SCI 0x004
#define QHCA_SECY_END_STATION 0x008
#define QHCA_SECY_SCB 0x010
#define QHCA_SECY_REPLAY_PROTECT 0x020
#define QHCA_SECY_XPN 0x040 /* fixed when the SecY is made */

enum qhca_macsec_level {
    QHCA_MACSEC_SECY = 0, /* with its transmit channel */
    QHCA_MACSEC_TX_SA = 1,
    QHCA_MACSEC_RX_SC = 2,
    QHCA_MACSEC_RX_SA = 3,
};

#define QHCA_SA_ACTIVE 0x1
#define QHCA_SA_SET_KEY 0x2 /* makes the SA; needs QHCA_SA_SET_PN */
#define QHCA_SA_SET_PN 0x4  /* a transmit SA's number never goes back */

#endif
