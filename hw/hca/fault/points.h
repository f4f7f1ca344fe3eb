/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the card asks whether to break on purpose. */
#ifndef QHCA_HCA_FAULT_POINTS_H
#define QHCA_HCA_FAULT_POINTS_H

#include "core/base.h"

typedef enum QhcaCommandFault {
    QHCA_COMMAND_RUNS,
    QHCA_COMMAND_FAILS,
    QHCA_COMMAND_HANGS,
} QhcaCommandFault;

/* A hit is counted and logged here, as QHCA_REASON_INJECTED_FAULT. */
QhcaCommandFault qhca_fault_command(QhcaCard *card, uint16_t opcode);
/* Asked once for each send WQE. On a hit, it completes with *status. */
bool qhca_fault_wqe(QhcaCard *card, uint32_t qpn, uint8_t *status);
/* Asked when a request needs a receive. On a hit, there is none. */
bool qhca_fault_rnr(QhcaCard *card, uint32_t qpn);
/* For @of_driver, see below. */
bool qhca_fault_cq_overrun(QhcaCard *card, uint32_t cqn, bool of_driver);
bool qhca_fault_lose_interrupt(QhcaCard *card, unsigned vector);

/*
 * The same for the queues by which a driver registers memory or runs its
 * network interface. Only a spec that names such a queue matches, so that any
 * other hits the same work of a program on each face.
 */
bool qhca_fault_drivers_wqe(QhcaCard *card, uint32_t qpn, uint8_t *status);

#endif
