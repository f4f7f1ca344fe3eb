/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the oracles ask of each other. */
#ifndef QHCA_FUZZ_ORACLE_INTERNAL_H
#define QHCA_FUZZ_ORACLE_INTERNAL_H

#include "oracle.h"
#include "roce.h"

/* oracle.c: each gives NULL if there is no such object now. */

Cq *oracle_find_cq(Oracle *oracle, uint32_t number);
Srq *oracle_find_srq(Oracle *oracle, uint32_t number);
Qp *oracle_find_qp(Oracle *oracle, uint32_t number);
/* The low byte of @key is ignored. */
KeyEntry *oracle_find_key(Oracle *oracle, uint32_t key);

/* keys.c */

/* Gives the pages in the list the role PAGE_DATA. */
void oracle_claim_region(Oracle *oracle, const PageList *pages);
/* The same for the memory that a packet names, if its key is a global rkey. */
void oracle_claim_for_peer(Oracle *oracle, const Request *request);
/* Drops the mappings of the key's MR or MW that had settled before @time. */
void oracle_unmap(Oracle *oracle, uint32_t key, uint32_t time);

/* entitlement.c */

/* Whether some WQE in flight, or some packet, has the right to this DMA. */
bool oracle_entitled(Oracle *oracle, uint64_t addr, size_t length, bool write);

/* work.c */

/* Ends the QP's work in flight, which will get no CQEs. */
void oracle_forget_work(Oracle *oracle, uint32_t qpn);

/* wire.c */

/* This packet may reach the card. Request.authentic explains @authentic. */
void oracle_note_request(Oracle *oracle, const RocePacket *packet,
                         bool authentic);

#endif
