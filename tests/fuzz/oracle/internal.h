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
/* Whether two keys name the same MR or MW. */
bool same_entry(uint32_t a, uint32_t b);
uint64_t oracle_page_of(const Oracle *oracle, const PageList *pages,
                        uint32_t index);
/*
 * Ends the mappings of the key's MR or MW that had settled before @time. A
 * changeable key keeps its fields, unless others have @replaced them.
 */
void oracle_unmap(Oracle *oracle, uint32_t key, uint32_t time, bool replaced);

/* changes.c */

/* Adds what the key may stand for, once @work has run. */
void oracle_change_key(Oracle *oracle, const Qp *qp, Work *work,
                       const KeyChange *change);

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
