/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Event queue entries. */
#ifndef QHCA_EVENT_H
#define QHCA_EVENT_H

#include "qhca/constants.h"
#include "qhca/types.h"

#define QHCA_EVENT_LOG_STRIDE 6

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
