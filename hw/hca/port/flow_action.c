/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which actions a flow entry may have. */
#include "port/flow_action.h"

#include "port/secy.h"

#define CONFIDENTIAL (QHCA_TCI_ENCRYPTED | QHCA_TCI_CHANGED)

QhcaReason qhca_flow_assignment_check(QhcaCard *card,
                                      const QhcaFlowAssignment *assignment)
{
    QhcaReason reason =
        qhca_check_range(card, "the register to set", assignment->target, 0,
                         QHCA_REGISTER_SA_FAILED - 1);

    return reason ?
               reason :
               qhca_check_range(card, "the register to copy",
                                assignment->source, 0, QHCA_NUM_REGISTERS - 1);
}

QhcaReason qhca_flow_reformat_check(QhcaCard *card,
                                    const QhcaFlowReformat *reformat)
{
    const char *flaw = qhca_tci_flaw(reformat->sectag.tci);

    return flaw ? QHCA_BAD_PARAMETER(card,
                                     "a SecTAG with TCI 0x%02x is invalid: %s",
                                     reformat->sectag.tci, flaw) :
                  QHCA_OK;
}

static const char *flaw_in_sending(const QhcaSecy *secy,
                                   const QhcaFlowReformat *reformat)
{
    if (reformat ? !reformat->adds : secy != NULL) {
        return "protect a frame without adding a SecTAG, or remove one";
    }
    if (!secy) {
        return NULL;
    }
    if (secy->num_rx_scs) {
        return "send by a receive SA";
    }
    if ((reformat->sectag.tci & CONFIDENTIAL) !=
        (secy->flags & QHCA_SECY_ENCRYPT ? CONFIDENTIAL : 0)) {
        return "have a SecTAG and an SA that disagree on encryption";
    }
    return NULL;
}

static const char *flaw_in_receiving(const QhcaSecy *secy,
                                     const QhcaFlowEntry *entry)
{
    if (entry->allows) {
        return "allow a frame without leading it anywhere";
    }
    if (entry->reformat && entry->reformat->adds) {
        return "add a SecTAG";
    }
    return secy && !secy->num_rx_scs ? "verify by a transmit SA" : NULL;
}

static const char *flaw_in(const QhcaCard *card, QhcaFlowDomain domain,
                           const QhcaFlowEntry *entry)
{
    const QhcaSecy *secy =
        entry->sa ? qhca_secy_find(card, entry->sa->secy) : NULL;

    if (domain == QHCA_FLOW_RECEIVE) {
        return flaw_in_receiving(secy, entry);
    }
    if (entry->num_receivers) {
        return "lead to a receive queue";
    }
    if (domain == QHCA_FLOW_SEND) {
        return flaw_in_sending(secy, entry->reformat);
    }
    return entry->sa || entry->reformat ? "do MACsec itself" : NULL;
}

QhcaReason qhca_flow_check_actions(QhcaCard *card, const QhcaFlowTable *table,
                                   const QhcaFlowEntry *entry)
{
    const char *flaw = flaw_in(card, table->domain, entry);

    if (flaw) {
        return QHCA_BAD_PARAMETER(
            card, "entry %u of flow table 0x%x, in the domain %s, cannot %s",
            entry->index, table->object.number,
            qhca_flow_domain_name(table->domain), flaw);
    }
    return QHCA_OK;
}
