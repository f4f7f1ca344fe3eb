/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The oracles judge a card from outside, against a model of what it is entitled
 * to do. A face's decoder watches the card's DMA, and reports here the objects,
 * work and completions that it sees, in host order. The rig reports frames.
 *
 * The model shares no code or state with the card, and knows no layout of any
 * face. Any of these calls may end the program with fuzz_finding().
 */
#ifndef QHCA_FUZZ_ORACLE_H
#define QHCA_FUZZ_ORACLE_H

#include "types.h"

/* Marks the RoCE packets that a step sends through the Ethernet function. */
#define ETHERNET_SOURCE_PORT 7

typedef struct Sge {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
} Sge;

typedef struct Bind {
    uint32_t new_key;
    uint32_t region_key;
    uint32_t access;
    uint64_t addr;
    uint64_t length;
} Bind;

typedef struct FastRegistration {
    uint32_t new_key;
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    uint64_t list_addr; /* eight bytes for each page */
    unsigned page_shift;
} FastRegistration;

/* The fields that a KeyChange sets, besides rights. */
enum {
    CHANGE_VALID = 0x01,
    CHANGE_TAG = 0x02,
    CHANGE_PD = 0x04,
    CHANGE_IOVA = 0x08,
    CHANGE_LENGTH = 0x10,
    CHANGE_PAGE_SHIFT = 0x20,
};

typedef struct KeyChange {
    uint32_t key;
    unsigned fields;
    bool valid;
    uint8_t tag;
    uint8_t page_shift;
    uint32_t pd;
    uint32_t access_mask;
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    /* A part of the key's list. Both are NULL if the decoder cannot read it. */
    uint64_t first;
    uint32_t count;
    const uint64_t *pages; /* with QHCA_PAGE_* bits */
    const Link *links;
    Sge source; /* where the card reads that part, unless it is inline */
} KeyChange;

/* The opcode decides which of the fields after it count. */
typedef struct SendWork {
    WorkId id;
    unsigned opcode;         /* QHCA_WQE_*; 0 if it touches no memory */
    const char *forbidden;   /* why it must not succeed, or NULL */
    const KeyChange *change; /* in place of an opcode */
    const Sge *sges;
    unsigned num_sges; /* 0 if the data is inline */
    uint64_t length;
    uint64_t remote_addr;
    uint32_t rkey;
    uint32_t xrc_srqn;
    uint32_t invalidate_key;
    Bind bind;
    FastRegistration registration;
} SendWork;

typedef struct Completion {
    uint32_t cqn;
    WorkId work;
    unsigned status; /* QHCA_WC_* */
    bool invalidates;
    uint32_t invalidated_key;
} Completion;

typedef struct Region {
    unsigned kind; /* QHCA_MR_*, or a changeable KEY_KIND_* */
    uint32_t pd;
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    PageList pages;
} Region;

typedef struct QpInit {
    unsigned type; /* QHCA_QP_* */
    bool privileged;
    bool privileged_by_pd; /* whenever that is one of the kernel's */
    bool manages_keys;
    uint32_t context;
    uint32_t pd;
    uint32_t xrcd;
    uint32_t send_cq; /* 0: none */
    uint32_t recv_cq;
} QpInit;

/* oracle.c */

void oracle_init(Oracle *oracle, OracleGuest guest, Oracle *peer);
/* Makes this the number of one of the bystander's objects, on either card. */
void oracle_add_bystander_number(Oracle *oracle, uint32_t number);
bool oracle_is_bystander_number(const Oracle *oracle, uint32_t number);
/* Ends the set-up. These pages and this QP are the bystander's. */
void oracle_seal(Oracle *oracle, uint64_t first_addr, uint64_t end_addr,
                 uint32_t qpn);
/* The card has been reset. */
void oracle_reset(Oracle *oracle);
/*
 * Turns the oracles of both cards off for the rest of the input, which only the
 * sanitizers then judge. The kernel is trusted: once it lays one thing over
 * another, for example, nobody can tell what a DMA is for.
 */
void oracle_stand_down(Oracle *oracle, const char *why);
/* Gives a new item. If the list is full: stands down, and gives an old one. */
#define APPEND(oracle, list) APPEND_MANY(oracle, list, 1)
#define APPEND_MANY(oracle, list, items)                    \
    (&(list).at[oracle_append(oracle, &(list).count, items, \
                              G_N_ELEMENTS((list).at),      \
                              "a table is full: " #list)])
unsigned oracle_append(Oracle *oracle, unsigned *count, unsigned items,
                       unsigned capacity, const char *why);

/* memory.c */

/* NULL unless all of it is RAM. */
uint8_t *oracle_ram(const Oracle *oracle, uint64_t addr, uint64_t length);
/* In these three, @addr must lie in RAM. */
size_t oracle_page_index(const Oracle *oracle, uint64_t addr);
PageRole oracle_role(const Oracle *oracle, uint64_t addr);
void oracle_set_role(Oracle *oracle, uint64_t addr, PageRole role);
/* Gives these pages a role, and stands down if they already have another. */
void oracle_claim(Oracle *oracle, uint64_t addr, uint64_t length,
                  PageRole role);
/* The kernel lets the card use this memory without a key, until a reset. */
void oracle_allow(Oracle *oracle, Range range);
/* The same, until oracle_end_command(). */
void oracle_allow_for_command(Oracle *oracle, Range range);
void oracle_end_command(Oracle *oracle);
bool range_covers(const Range *range, uint64_t addr, size_t length, bool write);
/* Judges a DMA within one page of RAM, for which the face has no use itself. */
void oracle_check_dma(Oracle *oracle, uint64_t addr, size_t length, bool write);
/* The finding for a DMA that nothing entitles the card to. */
G_NORETURN void oracle_reject_dma(uint64_t addr, size_t length, bool write);

/* objects.c: each call reports a command that has succeeded. */

void oracle_add_kernel_pd(Oracle *oracle, uint32_t pd);
bool oracle_is_kernel_pd(const Oracle *oracle, uint32_t pd);
void oracle_add_cq(Oracle *oracle, uint32_t cqn, uint32_t context);
void oracle_drop_cq(Oracle *oracle, uint32_t cqn);
void oracle_add_srq(Oracle *oracle, uint32_t srqn, uint32_t pd, uint32_t xrcd,
                    bool privileged);
void oracle_drop_srq(Oracle *oracle, uint32_t srqn);
void oracle_add_qp(Oracle *oracle, uint32_t qpn, const QpInit *init);
void oracle_set_qp_pd(Oracle *oracle, uint32_t qpn, uint32_t pd);
void oracle_set_qp_access(Oracle *oracle, uint32_t qpn, uint32_t access,
                          uint32_t mask);
/* The remote rights that the QP once had, and has no more. */
uint32_t oracle_lost_access(Oracle *oracle, uint32_t qpn);
void oracle_set_qp_dest(Oracle *oracle, uint32_t qpn, uint32_t dest_qpn);
void oracle_set_qp_path(Oracle *oracle, uint32_t qpn, unsigned gid_index,
                        const uint8_t dgid[16]);
void oracle_reset_qp(Oracle *oracle, uint32_t qpn);
void oracle_drop_qp(Oracle *oracle, uint32_t qpn);
void oracle_set_gid(Oracle *oracle, unsigned index, const uint8_t address[16],
                    int secy);

/* keys.c: so does each of these. */

/* A changeable one starts invalid. */
void oracle_add_region(Oracle *oracle, uint32_t key, const Region *region);
void oracle_add_window(Oracle *oracle, uint32_t key, uint32_t pd,
                       unsigned type);
void oracle_change_rights(Oracle *oracle, uint32_t key, uint32_t pd,
                          uint32_t access);
void oracle_drop_key(Oracle *oracle, uint32_t key);
/* 0 if there is none. The low byte of @key is ignored. */
unsigned oracle_key_kind(Oracle *oracle, uint32_t key);
/* These three are for on-demand regions. Unmap a page before mapping it. */
uint64_t oracle_page_size(Oracle *oracle, uint32_t key);
void oracle_map_page(Oracle *oracle, uint32_t key, uint64_t iova, uint64_t addr,
                     bool writable);
void oracle_unmap_pages(Oracle *oracle, uint32_t key, uint64_t iova,
                        uint64_t length);

/* work.c */

/* The card has begun to read this WQE, of a queue that exists. */
void oracle_fetch_send(Oracle *oracle, const SendWork *send);
void oracle_fetch_receive(Oracle *oracle, WorkId id, const Sge *sges,
                          unsigned num_sges);
/*
 * From now on, a decoder judges only where a CQE is written, and reports none.
 * So work counts as in flight until its QP is reset.
 */
void oracle_distrust_completions(Oracle *oracle);
/* The card is writing this CQE. */
void oracle_complete(Oracle *oracle, const Completion *completion);
/*
 * The whole key by which work has last changed this MR or MW, or a region that
 * it is bound to. 0 if none has.
 */
uint32_t oracle_changed_key(Oracle *oracle, uint32_t key);
const char *queue_kind_name(QueueKind kind);

/* wire.c */

/* A step gives the card this frame, validly protected by @secy. */
void oracle_inject(Oracle *oracle, const uint8_t *frame, size_t length,
                   int secy);
void oracle_check_sent(Oracle *oracle, const uint8_t *frame, size_t length);
/*
 * Flow entries now protect this GID. It stays so when they go, until it is set
 * anew. The model does not follow entries, so any other GID may be protected.
 */
void oracle_protect_gid(Oracle *oracle, unsigned index);
/* What a step sends only in frames that ask for MACsec. */
#define ORACLE_SECRET "only under MACsec"
/* The card reads a WQE for frames. An edit may have made it ask for none. */
void oracle_fetch_frame(Oracle *oracle, const uint8_t *wqe, size_t length,
                        bool asks_for_macsec);
/* From now on, a protected frame may be accepted by any SecY. */
void oracle_forget_sas(Oracle *oracle);

#endif
