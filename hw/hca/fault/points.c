/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults inside the card. */
#include "fault/points.h"

#include "fault/match.h"

/* Asks every fault, even after a hit, so that each counts all its matches. */
static const QhcaFaultSpec *ask_all(QhcaCard *card, QhcaFaultQuery query)
{
    const GPtrArray *list = card->faults->list;
    const QhcaFaultSpec *first = NULL;

    if (!qhca_fault_waits_at(card, query.point)) {
        return NULL;
    }
    for (unsigned i = 0; i < list->len; i++) {
        QhcaFault *fault = list->pdata[i];

        if (qhca_fault_hits(card, fault, &query) && !first) {
            first = &fault->spec;
        }
    }
    return first;
}

static const QhcaFaultSpec *first_hit(QhcaCard *card, QhcaFaultPoint point,
                                      uint32_t object)
{
    return ask_all(card, (QhcaFaultQuery){ .point = point, .object = object });
}

static const QhcaFaultSpec *
first_named_hit(QhcaCard *card, QhcaFaultPoint point, uint32_t object)
{
    return ask_all(card, (QhcaFaultQuery){ .point = point,
                                           .object = object,
                                           .only_if_named = true });
}

QhcaCommandFault qhca_fault_command(QhcaCard *card, uint16_t opcode)
{
    const QhcaFaultSpec *spec = first_hit(card, QHCA_FAULT_AT_COMMAND, opcode);

    if (!spec) {
        return QHCA_COMMAND_RUNS;
    }
    return spec->kind == QHCA_FAULT_HANG_COMMAND ? QHCA_COMMAND_HANGS :
                                                   QHCA_COMMAND_FAILS;
}

static bool take_status(const QhcaFaultSpec *spec, uint8_t *status)
{
    if (spec) {
        *status = (uint8_t)spec->status;
    }
    return spec != NULL;
}

bool qhca_fault_wqe(QhcaCard *card, uint32_t qpn, uint8_t *status)
{
    return take_status(first_hit(card, QHCA_FAULT_AT_WQE, qpn), status);
}

bool qhca_fault_drivers_wqe(QhcaCard *card, uint32_t qpn, uint8_t *status)
{
    return take_status(first_named_hit(card, QHCA_FAULT_AT_WQE, qpn), status);
}

bool qhca_fault_rnr(QhcaCard *card, uint32_t qpn)
{
    return first_hit(card, QHCA_FAULT_AT_RECEIVE, qpn) != NULL;
}

bool qhca_fault_cq_overrun(QhcaCard *card, uint32_t cqn, bool of_driver)
{
    return ask_all(card, (QhcaFaultQuery){ .point = QHCA_FAULT_AT_COMPLETION,
                                           .object = cqn,
                                           .cq = cqn,
                                           .only_if_named = of_driver }) !=
           NULL;
}

bool qhca_fault_lose_interrupt(QhcaCard *card, unsigned vector)
{
    return first_hit(card, QHCA_FAULT_AT_INTERRUPT, vector) != NULL;
}
