/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The engine's only way to a face.
 *
 * A face is all that a guest sees of the card: PCI identity, registers,
 * commands, rings and their entries. It decodes what the guest writes into
 * calls of verbs/, and encodes what the engine hands it through these
 * operations. It holds no rule of RDMA. An operation that finds bad input
 * refuses it, with qhca_refuse(), and returns the reason.
 */
#ifndef QHCA_HCA_CORE_FACE_H
#define QHCA_HCA_CORE_FACE_H

#include "core/ring.h"
#include "pci_layout.h"

/* The layers that these belong to define them. */
typedef struct QhcaCodec QhcaCodec;
typedef struct QhcaCompletion QhcaCompletion;
typedef struct QhcaCq QhcaCq;
typedef struct QhcaEq QhcaEq;
typedef struct QhcaEvent QhcaEvent;
typedef struct QhcaFrame QhcaFrame;
typedef struct QhcaQp QhcaQp;
typedef struct QhcaRecvWqe QhcaRecvWqe;
typedef struct QhcaRows QhcaRows;
typedef struct QhcaRxSc QhcaRxSc;
typedef struct QhcaSendWqe QhcaSendWqe;
typedef struct QhcaSge QhcaSge;

/* The member of QhcaConfig that limits a kind of object. */
typedef struct QhcaLimit {
    const char *field;
    size_t offset;
} QhcaLimit;

#define QHCA_LIMIT(member)                                       \
    {                                                            \
        .field = #member, .offset = offsetof(QhcaConfig, member) \
    }

typedef struct QhcaCommandName {
    uint16_t opcode;
    const char *name; /* as in "CREATE_QP"; NULL ends a list */
} QhcaCommandName;

#define QHCA_MAX_EQS 32
#define QHCA_STATE_MAGIC_BYTES 8
#define QHCA_STATE_MAGIC_PREFIX "qhca" /* of every face's */

typedef struct QhcaFace {
    /* The size of the face's own struct, which starts with the QhcaCard. */
    size_t card_size;
    unsigned num_eqs; /* at most QHCA_MAX_EQS */
    unsigned num_vectors;
    const QhcaCommandName *commands; /* for fault specs and traces */
    /* What the face calls a context, in sentences and in tables' columns. */
    const char *context_noun;
    const char *context_column;
    QhcaLimit context_limit;
    uint8_t own_contexts; /* that the face keeps, beyond that limit */
    /* The names of the properties that do nothing on it, up to a NULL. */
    const char *const *unused_properties;
    /* The engine's objects get no number below this: those are the face's. */
    uint32_t first_number;
    uint8_t max_srq_sges; /* that a slot of an SRQ can hold */
    /* Whether it has QHCA_WQE_NOP, QHCA_WQE_CHANGE_KEY and QHCA_QP_KEYS. */
    bool changes_keys;
    /*
     * Only its size limits a WQE: max-sges does not, and inline bytes may come
     * before its SGEs.
     */
    bool free_form_wqes;
    bool big_endian;   /* its entries and replies, for fault specs */
    bool destroys_eqs; /* so a CQ may outlive its EQ */
    uint8_t paging_eq; /* for page faults; 0: with a QP's other events */
    /*
     * Not 0: flow tables choose the SA for each frame, and the port has this
     * many SecYs, of one SA each. See verbs/steered_sa.h.
     */
    uint16_t steered_secys;

    /*
     * Two promises of isolation, which only some interfaces can keep. Without
     * the first, a context only says who pays for an object and takes its
     * turns.
     */
    bool parts_share_context;    /* as a QP and its CQs */
    bool user_datagrams_need_ah; /* only the kernel's WQEs bring their own AV */

    /* The PCI function. Any BAR, offset and size must be safe. */

    void (*pci_layout)(const QhcaConfig *config, QhcaPciLayout *layout);
    bool (*is_send_doorbell)(unsigned bar, uint64_t offset);
    uint64_t (*bar_read)(QhcaCard *card, unsigned bar, uint64_t offset,
                         unsigned size);
    void (*bar_write)(QhcaCard *card, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size);
    /* Forgets the face's own state. The objects still exist. */
    void (*reset)(QhcaCard *card);
    /*
     * May be NULL. After that, frees the face's own objects while @budget
     * lasts: see qhca_objects_clear(). Returns whether that is done.
     */
    bool (*clear_objects)(QhcaCard *card, int64_t *budget);
    /* May be NULL. Frees the few that had to outlive the engine's objects. */
    void (*end_reset)(QhcaCard *card);
    /* Tells the driver that the card has stopped until the next reset. */
    void (*report_fatal)(QhcaCard *card);

    /* The face's own work, which qhca_run() calls for on a running card. */

    bool (*has_work)(const QhcaCard *card);
    /* Runs one slice of commands: see verbs/slice.h. */
    void (*run_commands)(QhcaCard *card);
    /* Whether an injected fault has stopped the commands. */
    bool (*is_hung)(const QhcaCard *card);

    /*
     * The kernel's network interface. A face has rings of its own for that, and
     * the first two operations; or else raw packet QPs and flow tables.
     */

    bool interface_has_qps; /* its privileged raw packet QPs */
    /* Sends up to @budget Ethernet frames, while the link takes them. */
    void (*send_frames)(QhcaCard *card, unsigned budget);
    /* Takes a frame that no flow has. A protected one came by @verifier. */
    void (*receive_frame)(QhcaCard *card, const QhcaFrame *frame,
                          const QhcaRxSc *verifier);
    /* May be NULL. Sees each frame that a privileged raw packet QP sends. */
    void (*note_sent_frame)(QhcaCard *card, const QhcaFrame *frame);

    /* Rings and page lists */

    /*
     * Makes a ring from a @description, which the face gave to a verb, and
     * which may be NULL. When a queue is resized, the new ring must have the
     * data_bytes of the one that is @replaced.
     */
    QhcaRing *(*open_ring)(QhcaCard *card, QhcaRingUse use,
                           const void *description, const QhcaRing *replaced,
                           QhcaReason *reason);
    void (*close_ring)(QhcaCard *card, QhcaRing *ring);
    /* Copies an array of page addresses from the guest, into host order. */
    QhcaReason (*read_addresses)(QhcaCard *card, uint64_t array_addr,
                                 uint64_t *addrs, uint32_t count);
    /*
     * With changes_keys, these two decode a WQE's list in place: to addresses
     * with QHCA_PAGE_* bits, or to ranges, of which an empty one is all zero.
     */
    void (*decode_pages)(uint64_t *addrs, uint32_t count);
    void (*decode_keys)(QhcaSge *ranges, uint32_t count);

    /* Work queues */

    /* Looks how far the guest has posted, and updates work->posted. */
    QhcaReason (*read_producer)(QhcaCard *card, QhcaWorkQueue *work);
    /*
     * Each of these three decodes the next posted WQE into a zeroed @wqe, and
     * takes it from work->posted. It refuses only if it finds no WQE there;
     * what is wrong with the WQE itself goes into wqe->reason.
     */
    QhcaReason (*fetch_send)(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe);
    /* Sets only wr_id and opcode, since the QP may be unable to run the WQE. */
    QhcaReason (*fetch_send_to_flush)(QhcaCard *card, QhcaQp *qp,
                                      QhcaSendWqe *wqe);
    QhcaReason (*fetch_receive)(QhcaCard *card, QhcaWorkQueue *work,
                                QhcaRecvWqe *wqe);
    /* Tells the guest which slots of an SRQ it may use again. */
    QhcaReason (*report_fetched)(QhcaCard *card, const QhcaWorkQueue *work);
    /* The QP is now in ERR: see to it that later receives get flushed. */
    void (*watch_receives)(QhcaCard *card, QhcaQp *qp);

    /* Completions and events */

    /* Reads how far the guest has polled. The engine checks the index. */
    QhcaReason (*read_consumer)(QhcaCard *card, const QhcaCq *cq,
                                uint32_t *consumer);
    /* These two fill in an @entry of QHCA_ENTRY_BYTES, which is zeroed. */
    void (*encode_completion)(QhcaCard *card, const QhcaCompletion *completion,
                              uint8_t *entry);
    void (*encode_event)(QhcaCard *card, const QhcaEvent *event,
                         uint8_t *entry);
    /* Adds what shows the guest that the entry at @index is new. */
    void (*stamp_entry)(const QhcaRing *ring, uint32_t index, uint8_t *entry);
    /* Writes the entry as it is, and its stamp last. There is room for it. */
    QhcaReason (*write_entry)(QhcaCard *card, const QhcaRing *ring,
                              uint32_t index, uint8_t *entry);
    /* Marks the entry at @index as invalid: it is about to be overwritten. */
    QhcaReason (*withdraw_completion)(QhcaCard *card, const QhcaCq *cq,
                                      uint32_t index);
    /* May be NULL. Writes, at cq->producer, the last entry of a resized ring.
     */
    QhcaReason (*write_resize_mark)(QhcaCard *card, const QhcaCq *cq);

    /* May be NULL. Lists the objects that only the face knows. */
    void (*inspect)(QhcaRows *rows, const QhcaCard *card);

    /* Saved state. Each of these both saves and loads: see state/codec.h. */

    /* Starts the stream, so that no face loads another's. */
    char state_magic[QHCA_STATE_MAGIC_BYTES + 1];
    /* Its registers, and its side of the port. The engine's objects follow. */
    void (*code_function)(QhcaCodec *c);
    void (*code_ethernet)(QhcaCodec *c);
    /* May be NULL. What depends on the engine's objects, and so comes last. */
    void (*code_objects)(QhcaCodec *c);
    /* Gives @ring when saving, and else a new one; NULL after an error. */
    QhcaRing *(*code_ring)(QhcaCodec *c, QhcaRingUse use, QhcaRing *ring);
} QhcaFace;

/* NULL for an unknown opcode. */
static inline const char *qhca_command_name(const QhcaFace *face,
                                            unsigned opcode)
{
    const QhcaCommandName *command = face->commands;

    while (command->name && command->opcode != opcode) {
        command++;
    }
    return command->name;
}

#endif
