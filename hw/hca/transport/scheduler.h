/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fair turns of bounded work. */
#ifndef QHCA_HCA_TRANSPORT_SCHEDULER_H
#define QHCA_HCA_TRANSPORT_SCHEDULER_H

#include "queue/tasks.h"

/* What a doorbell or a command may do before it returns to the guest. */
#define QHCA_INLINE_STEPS 32

/* Sends what the QP owes now, if the link allows: the QP is about to stop. */
void qhca_send_last_ack(QhcaCard *card, QhcaQp *qp);

bool qhca_scheduler_has_work(const QhcaCard *card);
/* A step is a packet, or a WQE that needs none. */
void qhca_scheduler_run(QhcaCard *card, unsigned steps);
/* The same for the QPs of the kernel's interface, which that leaves out. */
void qhca_scheduler_run_interface(QhcaCard *card, unsigned steps);

#endif
