/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work requests, parsed. */
#ifndef QHCA_HCA_QUEUE_WQE_H
#define QHCA_HCA_QUEUE_WQE_H

#include "core/card.h"
#include "qhca/cqe.h"

typedef struct QhcaQp QhcaQp;

typedef struct QhcaSge {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
} QhcaSge;

typedef struct QhcaSendWqe {
    uint64_t wr_id;
    uint64_t first_psn; /* these two are set when it starts */
    uint32_t packets;
    uint32_t length;
    uint8_t opcode; /* 0 if it is unknown */
    uint8_t flags;
    uint8_t num_sge;
    uint8_t status; /* not 0: it fails when its turn to complete comes */
    uint16_t reason;
    uint32_t immediate;
    uint32_t invalidate_key;
    uint32_t xrc_srqn;
    union {
        struct {
            uint64_t addr;
            uint32_t rkey;
            uint32_t flush_length;
            uint64_t swap_add;
            uint64_t compare;
            uint8_t flush_placement;
            uint8_t flush_selectivity;
        } remote;
        struct {
            uint32_t dest_qpn;
            uint32_t qkey;
        } datagram;
        /* BIND_MW and REG_MR */
        struct {
            uint64_t addr;
            uint64_t length;
            uint64_t pages_addr;
            uint32_t new_key;
            uint32_t mr_key;
            uint32_t access;
            uint8_t page_shift;
        } mapping;
    };
    QhcaSge sges[]; /* or the inline bytes */
} QhcaSendWqe;

typedef struct QhcaRecvWqe {
    uint64_t wr_id;
    uint64_t length;
    uint32_t index;
    uint16_t reason; /* not 0: it is malformed */
    uint8_t num_sge;
    QhcaSge sges[];
} QhcaRecvWqe;

typedef enum QhcaWqeTrait {
    QHCA_WQE_GATHERS = 1 << 0,      /* its payload is SGEs or inline bytes */
    QHCA_WQE_SCATTERS = 1 << 1,     /* its response goes to SGEs */
    QHCA_WQE_AWAITS_REPLY = 1 << 2, /* counts against max_rd_atomic */
    QHCA_WQE_IS_LOCAL = 1 << 3,     /* sends nothing */
    QHCA_WQE_IS_ATOMIC = 1 << 4,
} QhcaWqeTrait;

typedef struct QhcaWqeKind {
    const char *name;
    uint8_t traits;
    uint8_t qp_types;  /* bits by enum qhca_qp_type */
    uint64_t features; /* any one of them */
    /* QhcaOperation, by the packet's place in the message */
    uint8_t only, first, middle, last;
} QhcaWqeKind;

/* Any opcode is safe: an unknown one has no traits. */
const QhcaWqeKind *qhca_wqe_kind(unsigned opcode);

static inline bool qhca_wqe_has(const QhcaSendWqe *wqe, unsigned traits)
{
    return qhca_wqe_kind(wqe->opcode)->traits & traits;
}

/* Marks a WQE to complete in error, unless it already is. */
void qhca_wqe_fail(QhcaSendWqe *wqe, enum qhca_cqe_status status,
                   QhcaReason reason);

/*
 * Parses the card's copy of a header, and reads the rest of the WQE at the
 * ring's fetch index. Whatever is wrong with it is left in its status.
 */
void qhca_send_wqe_parse(QhcaCard *card, QhcaQp *qp,
                         const struct qhca_send_wqe *header, QhcaSendWqe *wqe);

/* Refuses more SGEs than the card takes, or than fit in @room bytes. */
QhcaReason qhca_sges_check(QhcaCard *card, const QhcaWorkRing *work,
                           const char *name, uint32_t number, unsigned count,
                           uint32_t room);
/* Reads @count SGEs that lie within a slot, and adds up their lengths. */
QhcaReason qhca_sges_read(QhcaCard *card, const QhcaWorkRing *work,
                          uint32_t offset, QhcaSge *sges, unsigned count,
                          uint64_t *length);

#endif
