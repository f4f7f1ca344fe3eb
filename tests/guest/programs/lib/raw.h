/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's own rings on the native face, reached past the provider. */
#ifndef PROGRAMS_RAW_H
#define PROGRAMS_RAW_H

#include <endian.h>

#include "pair.h"
#include "qhca/cqe.h"
#include "qhca/reasons.h"
#include "qhca/uar.h"
#include "qhca/wqe.h"
#include "uar.h"

void uar_write(const struct uar *uar, size_t offset, uint32_t value);

#define RAW_LOG_ENTRIES 4
#define RAW_LOG_STRIDE 7
#define RAW_ENTRIES (1U << RAW_LOG_ENTRIES)

/* A pair whose requester's send ring is written by hand. */
struct raw {
    struct pair pair;
    struct uar uar;
    uint8_t *slots;
    struct qhca_ring_record *record;
    uint32_t next;
};

/* The free function of an allocator that never reuses memory. */
void raw_keep_pages(struct ibv_pd *pd, void *first, void *pages,
                    uint64_t resource);

struct raw raw_new(const struct nic *nic, enum ibv_qp_type type);
void raw_reconnect(struct raw *raw);

struct raw_wqe {
    struct qhca_send_wqe header;
    struct qhca_sge sges[4];
};

/* A valid, signalled WRITE of 8 bytes to the start of the responder's memory.
 */
struct raw_wqe raw_write(const struct raw *raw, uint64_t id);
/* A valid, signalled SEND of 8 bytes to the UD responder. */
struct raw_wqe raw_datagram(const struct raw *raw, uint64_t id, uint32_t ah);

/* Stamps the WQE for this index, and puts it in its slot. */
void raw_fill(const struct raw *raw, uint32_t index, const struct raw_wqe *wqe);
void raw_ring(const struct raw *raw, uint32_t producer);
void raw_post(struct raw *raw, const struct raw_wqe *wqe);
/* The WQE completes in error for this reason. Reconnects the pair. */
void raw_refuse(struct raw *raw, const struct raw_wqe *wqe,
                enum qhca_reason reason);

/* Makes an address handle, and returns the card's number for it. */
uint32_t raw_ah_new(struct raw *ud);

#endif
