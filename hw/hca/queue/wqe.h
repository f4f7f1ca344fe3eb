/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work requests in host order, and the rules that they must keep. */
#ifndef QHCA_HCA_QUEUE_WQE_H
#define QHCA_HCA_QUEUE_WQE_H

#include "core/card.h"
#include "port/port.h"

struct QhcaSge {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
};

typedef enum QhcaKeyField {
    QHCA_KEY_FIELD_VALID = 1 << 0,
    QHCA_KEY_FIELD_TAG = 1 << 1,
    QHCA_KEY_FIELD_PD = 1 << 2,
    QHCA_KEY_FIELD_IOVA = 1 << 3,
    QHCA_KEY_FIELD_LENGTH = 1 << 4,
    QHCA_KEY_FIELD_PAGE_SHIFT = 1 << 5,
    QHCA_KEY_FIELD_PEER_MAY_INVALIDATE = 1 << 6,
} QhcaKeyField;

/* What a CHANGE_KEY sets. Its payload, if any, is a part of the key's list. */
typedef struct QhcaKeyChange {
    uint64_t iova;
    uint64_t length;
    uint32_t key; /* whatever its low byte */
    uint32_t pd;
    uint32_t list_offset; /* where the payload goes, in bytes */
    uint8_t fields;       /* QhcaKeyField: the values here that count */
    uint8_t access;
    uint8_t access_mask; /* the rights that count */
    uint8_t page_shift;
    uint8_t tag;
    bool valid;
    bool spans_list; /* the length is all that the list has room for */
    bool peer_may_invalidate;
    bool must_be_valid; /* these two, before the change */
    bool must_be_invalid;
} QhcaKeyChange;

struct QhcaSendWqe {
    uint64_t wr_id; /* anything that the face wants back in the completion */
    uint64_t first_psn; /* these two are set when it starts */
    uint32_t packets;
    uint32_t length;
    uint8_t opcode; /* 0 if it is unknown */
    uint8_t flags;
    uint8_t num_sge;
    uint8_t status; /* not 0: it fails when its turn to complete comes */
    uint16_t reason;
    /* Without QHCA_WQE_INLINE: bytes that are sent first, and lie after sges.
     */
    uint16_t header_bytes;
    uint32_t immediate;
    uint32_t invalidate_key;
    uint32_t xrc_srqn;
    union {
        struct {
            uint64_t addr;
            uint32_t rkey;
            uint32_t flush_length;
            /* For ATOMIC_WRITE, its eight bytes, read as little-endian. */
            uint64_t swap_add;
            uint64_t compare;
            uint8_t flush_placement;
            uint8_t flush_selectivity;
        } remote;
        struct {
            uint32_t dest_qpn;
            uint32_t qkey;
        } datagram;
        /* A SEND of a raw packet QP */
        struct {
            /* Not 0: each frame has the header_bytes, and this much more. */
            uint16_t mss;
            uint8_t checksums; /* QhcaChecksums: those to fill in */
            /* As in port/egress.h. Only a privileged QP has them. */
            bool needs_macsec;
            uint32_t metadata;
        } frame;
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
        QhcaKeyChange change;
    };
    QhcaSge sges[]; /* or the inline bytes */
};

struct QhcaRecvWqe {
    uint64_t wr_id;
    uint64_t length;
    uint32_t index;
    uint16_t reason; /* not 0: it is malformed */
    uint8_t num_sge;
    QhcaSge sges[];
};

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
    uint16_t qp_types; /* bits by enum qhca_qp_type */
    uint64_t features; /* any one of them */
    /* QhcaOperation, by the packet's place in the message */
    uint8_t only, first, middle, last;
} QhcaWqeKind;

/* Any opcode is safe: an unknown one has no traits. */
const QhcaWqeKind *qhca_wqe_kind(unsigned opcode);
/* For an opcode from outside: one that the card's face lacks is unknown. */
const QhcaWqeKind *qhca_wqe_kind_on(const QhcaCard *card, unsigned opcode);

static inline bool qhca_wqe_has(const QhcaSendWqe *wqe, unsigned traits)
{
    return qhca_wqe_kind(wqe->opcode)->traits & traits;
}

static inline const uint8_t *qhca_wqe_headers(const QhcaSendWqe *wqe)
{
    return (const uint8_t *)&wqe->sges[wqe->num_sge];
}

/* Only a privileged QP may run such a WQE. */
static inline bool qhca_wqe_registers_pages(const QhcaSendWqe *wqe)
{
    return wqe->opcode == QHCA_WQE_REG_MR || wqe->opcode == QHCA_WQE_CHANGE_KEY;
}

/* Marks a WQE to complete in error, unless it already is. */
void qhca_wqe_fail(QhcaSendWqe *wqe, enum qhca_cqe_status status,
                   QhcaReason reason);

/* Refuses the send WQE being fetched, which "has" what @format says. */
QhcaReason qhca_wqe_malformed(QhcaCard *card, const QhcaQp *qp,
                              const char *format, ...) G_GNUC_PRINTF(3, 4);

/*
 * A face decodes a send WQE through these, in this order, and stops at the
 * first refusal.
 */
QhcaReason qhca_wqe_set_opcode(QhcaCard *card, const QhcaQp *qp,
                               QhcaSendWqe *wqe, uint8_t opcode);
QhcaReason qhca_wqe_set_flags(QhcaCard *card, const QhcaQp *qp,
                              QhcaSendWqe *wqe, uint8_t flags);
/* The destination of a datagram. With an address vector, qhca_path_bind(). */
QhcaReason qhca_wqe_set_ah(QhcaCard *card, QhcaQp *qp, uint32_t ah_number);
/* Of a FLUSH whose fields are filled in. */
QhcaReason qhca_wqe_check_flush(QhcaCard *card, const QhcaQp *qp,
                                const QhcaSendWqe *wqe);
/* Refuses inline data, unless the opcode gathers. */
QhcaReason qhca_wqe_check_gathers(QhcaCard *card, const QhcaQp *qp,
                                  const QhcaSendWqe *wqe);
/*
 * Whether inline bytes or SGEs fit wqe->sges; the second is also for receives.
 * An address vector may have @taken some of the ring's data_bytes.
 */
QhcaReason qhca_wqe_check_inline(QhcaCard *card, const QhcaQp *qp,
                                 const QhcaSendWqe *wqe, uint32_t length,
                                 uint32_t taken);
QhcaReason qhca_wqe_check_sges(QhcaCard *card, const QhcaWorkQueue *work,
                               unsigned count, uint32_t taken);
QhcaReason qhca_wqe_set_length(QhcaCard *card, const QhcaQp *qp,
                               QhcaSendWqe *wqe, uint64_t length);

/* Of a raw packet QP's SEND that is filled in. qhca_wqe_accept() asks this. */
QhcaReason qhca_wqe_check_frames(QhcaCard *card, const QhcaQp *qp,
                                 const QhcaSendWqe *wqe);

/* After the face: makes a WQE that has a reason fail with the right status. */
void qhca_wqe_accept(QhcaCard *card, const QhcaQp *qp, QhcaSendWqe *wqe);

#endif
