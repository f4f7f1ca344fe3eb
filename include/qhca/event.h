/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Event queue entries. */
#ifndef QHCA_EVENT_H
#define QHCA_EVENT_H

#include "qhca/types.h"

#define QHCA_EVENT_LOG_STRIDE 6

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

#define QHCA_FAULT_WRITE 0x1

struct qhca_event {
    uint8_t type;
    uint8_t port;
    qhca_le16 reserved0;
    qhca_le32 object;
    /* Page faults only. Answer each with QHCA_CMD_RESUME_QP. */
    qhca_le32 fault_key; /* of the region, also behind a window */
    qhca_le32 fault_flags;
    qhca_le64 fault_iova;
    qhca_le64 fault_length; /* what the work will touch, up to 2 MiB */
    uint8_t reserved1[28];
    qhca_le32 stamp;
};
QHCA_ASSERT_SIZE(qhca_event, 64);

#endif
