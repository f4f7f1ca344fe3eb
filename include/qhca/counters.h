/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Counters of ordinary work. Refusals are in reasons.h. */
#ifndef QHCA_COUNTERS_H
#define QHCA_COUNTERS_H

/* X(number, NAME, name). Numbers are ABI. */
#define QHCA_COUNTERS(X)                                  \
    X(0, TX_PACKETS, "tx_roce_packets")                   \
    X(1, TX_BYTES, "tx_roce_bytes")                       \
    X(2, RX_PACKETS, "rx_roce_packets")                   \
    X(3, RX_BYTES, "rx_roce_bytes")                       \
    X(4, TX_MULTICAST, "tx_roce_multicast")               \
    X(5, RX_MULTICAST, "rx_roce_multicast")               \
    X(6, LOOPBACK_PACKETS, "loopback_packets")            \
    X(7, ETH_TX_PACKETS, "tx_eth_packets")                \
    X(8, ETH_TX_BYTES, "tx_eth_bytes")                    \
    X(9, ETH_RX_PACKETS, "rx_eth_packets")                \
    X(10, ETH_RX_BYTES, "rx_eth_bytes")                   \
    X(11, RX_SEND_REQUESTS, "rx_send_requests")           \
    X(12, RX_WRITE_REQUESTS, "rx_write_requests")         \
    X(13, RX_READ_REQUESTS, "rx_read_requests")           \
    X(14, RX_ATOMIC_REQUESTS, "rx_atomic_requests")       \
    X(15, RETRANSMITTED_PACKETS, "retransmitted_packets") \
    X(16, REQ_CQE_ERROR, "req_cqe_error")                 \
    X(17, RESP_CQE_ERROR, "resp_cqe_error")               \
    X(18, COMPLETIONS, "completions")                     \
    X(19, WQES, "wqes")                                   \
    X(20, DOORBELLS, "doorbells")                         \
    X(21, COMMANDS, "commands")                           \
    X(22, INTERRUPTS, "interrupts")                       \
    X(23, PAGE_FAULTS, "page_faults")                     \
    X(24, LINK_DOWNED, "link_downed")                     \
    X(25, LINK_WAITS, "link_waits")                       \
    X(26, NP_ECN_MARKED, "np_ecn_marked_roce_packets")    \
    X(27, NP_CNP_SENT, "np_cnp_sent")                     \
    X(28, RP_CNP_HANDLED, "rp_cnp_handled")

enum qhca_counter {
#define QHCA_COUNTER_ENUM(number, id, name) QHCA_COUNTER_##id = (number),
    QHCA_COUNTERS(QHCA_COUNTER_ENUM)
#undef QHCA_COUNTER_ENUM
    QHCA_NUM_COUNTERS
};

/* X(number, NAME, name): the objects that exist now. */
#define QHCA_OBJECT_KINDS(X)    \
    X(0, UAR, "uar")            \
    X(1, PD, "pd")              \
    X(2, XRCD, "xrcd")          \
    X(3, AH, "ah")              \
    X(4, DM, "dm")              \
    X(5, MR, "mr")              \
    X(6, MW, "mw")              \
    X(7, CQ, "cq")              \
    X(8, SRQ, "srq")            \
    X(9, QP, "qp")              \
    X(10, RQ_TABLE, "rq_table") \
    X(11, FLOW, "flow")

enum qhca_object_kind {
#define QHCA_OBJECT_ENUM(number, id, name) QHCA_OBJECT_##id = (number),
    QHCA_OBJECT_KINDS(QHCA_OBJECT_ENUM)
#undef QHCA_OBJECT_ENUM
    QHCA_NUM_OBJECT_KINDS
};

#endif
