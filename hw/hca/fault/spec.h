/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A fault's spec, parsed. */
#ifndef QHCA_HCA_FAULT_SPEC_H
#define QHCA_HCA_FAULT_SPEC_H

#include "core/face.h"
#include "fault.h"

typedef enum QhcaFaultKind {
    QHCA_FAULT_DROP,
    QHCA_FAULT_DUPLICATE,
    QHCA_FAULT_REORDER,
    QHCA_FAULT_DELAY,
    QHCA_FAULT_CORRUPT,
    QHCA_FAULT_MARK,
    QHCA_FAULT_RATE,
    QHCA_FAULT_FAIL_COMMAND,
    QHCA_FAULT_HANG_COMMAND,
    QHCA_FAULT_FAIL_WQE,
    QHCA_FAULT_RNR,
    QHCA_FAULT_CQ_OVERRUN,
    QHCA_FAULT_LOSE_INTERRUPT,
    QHCA_FAULT_FLAP,
    QHCA_FAULT_FATAL,
    QHCA_FAULT_CORRUPT_CQE,
    QHCA_FAULT_REPEAT_CQE,
    QHCA_FAULT_DELAY_CQE,
    QHCA_FAULT_REORDER_CQE,
    QHCA_FAULT_CORRUPT_EVENT,
    QHCA_FAULT_REPEAT_EVENT,
    QHCA_FAULT_DELAY_EVENT,
    QHCA_FAULT_CORRUPT_REPLY,
    QHCA_FAULT_CORRUPT_DESCRIPTOR,
    QHCA_NUM_FAULT_KINDS
} QhcaFaultKind;

/* The places where the card asks whether a fault hits. */
typedef enum QhcaFaultPoint {
    QHCA_FAULT_TX,
    QHCA_FAULT_RX,
    QHCA_FAULT_AT_COMMAND,
    QHCA_FAULT_AT_WQE,
    QHCA_FAULT_AT_RECEIVE,
    QHCA_FAULT_AT_COMPLETION,
    QHCA_FAULT_AT_INTERRUPT,
    /* An entry is made once, and may be written later, or twice. */
    QHCA_FAULT_AT_CQE_MADE,
    QHCA_FAULT_AT_CQE_WRITTEN,
    QHCA_FAULT_AT_EVENT_MADE,
    QHCA_FAULT_AT_EVENT_WRITTEN,
    QHCA_FAULT_AT_REPLY,
    QHCA_FAULT_AT_DESCRIPTOR,
} QhcaFaultPoint;

#define QHCA_FAULT_POINT(point) (1U << (point))

#define QHCA_FAULT_DESCRIPTOR_BYTES 32

/* What a spec does not give is 0. */
typedef struct QhcaFaultSpec {
    QhcaFaultKind kind;
    uint32_t given; /* a bit for each parameter */

    /* What it matches. */
    uint64_t points; /* of QHCA_FAULT_POINT(); 0: the clock triggers it */
    bool has_object;
    uint64_t object; /* a QP, vector or command opcode */
    uint64_t cq;
    uint64_t event;      /* enum qhca_event_type */
    uint64_t operations; /* bits by qhca_operation_index(); 0: any */

    /* Which of the matches are hit. */
    uint64_t nth;
    uint64_t every;
    uint64_t count; /* 0: no limit */
    uint64_t probability_ppm;
    bool has_seed;
    uint64_t seed;

    /* What a hit does. */
    uint64_t ms;
    uint64_t after_ms;
    uint64_t every_ms;
    uint64_t mbps;
    uint64_t status;

    /* What a hit corrupts. Without a mask or a value, it flips one bit. */
    uint64_t offset;
    uint64_t bytes; /* 0: anywhere */
    uint64_t mask;
    bool has_value;
    uint64_t value;
} QhcaFaultSpec;

/* The @face gives the names of commands, and the number of vectors. */
bool qhca_fault_parse(const QhcaFace *face, const char *text,
                      QhcaFaultSpec *spec, GError **error);

#endif
