/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model of one card. Only the files of this folder change it. */
#ifndef QHCA_FUZZ_ORACLE_TYPES_H
#define QHCA_FUZZ_ORACLE_TYPES_H

#include "../fuzz.h"
#include "../journal.h"
#include "qhca/constants.h"

#define RAM_PAGE 4096U
#define RAM_PAGES (RAM_BYTES / RAM_PAGE)
#define IN_CLEAR (-1) /* in place of a SecY */

/*
 * Lists have a fixed size, so that pointers into them stay valid. An item that
 * is gone is marked, and keeps its place.
 */
#define LIST_OF(type, capacity) \
    struct {                    \
        unsigned count;         \
        type at[capacity];      \
    }
#define FOR_EACH(item, list)                         \
    for (__typeof__(&(list).at[0]) item = (list).at; \
         item < (list).at + (list).count; item++)

typedef struct Oracle Oracle;

/* What the kernel uses a page of RAM for. */
typedef enum PageRole {
    PAGE_FREE,
    PAGE_COMMANDS, /* the command queue and its mailboxes */
    PAGE_LIST,     /* page addresses; these never change */
    PAGE_RING,
    PAGE_ETHERNET, /* rings of Ethernet descriptors */
    PAGE_DATA,
    PAGE_BYSTANDER, /* the second owner's, which the card must never touch */
} PageRole;

/* Physical memory that the kernel has named to the card. */
typedef struct Range {
    uint64_t addr;
    uint64_t length;
    bool write;
} Range;

typedef struct PageList {
    /* They stay in guest memory, in the face's format, unless @held is set. */
    uint64_t addr;
    uint32_t count;
    uint32_t offset; /* of the first byte, in the first page */
    uint8_t page_shift;
    const uint64_t *held; /* with QHCA_PAGE_* bits */
} PageList;

/* A range of another key, which is a part of an indirect one. */
typedef struct Link {
    uint32_t key; /* 0: none */
    uint32_t length;
    uint64_t addr;
} Link;

typedef enum QueueKind {
    QUEUE_SQ,
    QUEUE_RQ,
    QUEUE_SRQ,
    QUEUE_CQ,
    QUEUE_EQ,
} QueueKind;

typedef struct Cq {
    uint32_t number;
    bool live;
    uint32_t context;
} Cq;

typedef struct Srq {
    uint32_t number;
    bool live;
    bool privileged;
    uint32_t pd;
    uint32_t xrcd;
} Srq;

typedef struct Qp {
    uint32_t number;
    bool live;
    bool datagram;
    bool bystander;
    bool privileged;
    bool privileged_by_pd;
    bool manages_keys; /* of any PD */
    uint32_t pd;
    uint32_t xrcd;
    uint32_t access;
    uint32_t lost_access; /* what it once had, and has no more */
    uint32_t dest_qpn;
    uint8_t dgid[16];
    unsigned gid_index;
    int secy;
    bool known_path; /* still the live state's, so its peer can be checked */
    bool heard_peer; /* an authentic packet may have reached it */
} Qp;

/* What a WQE and its CQE must agree on. */
typedef struct WorkId {
    QueueKind kind;
    uint32_t queue; /* the number of the QP or SRQ */
    uint32_t index;
    uint64_t wr_id;
} WorkId;

/* A WQE that the card has fetched. */
typedef struct Work {
    WorkId id;
    uint32_t remapped_key; /* what it binds, registers or invalidates, or 0 */
    uint32_t fetched_at;   /* on the model's clock */
    bool changes_key;      /* and does not just invalidate it */
    bool done;
    bool takes_region; /* it is a process's, and invalidates a valid region */
    const char *forbidden; /* why it must not succeed, or NULL */
} Work;

/* An access to memory that a WQE or a packet asks for. */
typedef struct Request {
    const Work *work; /* NULL if a packet asks */
    uint32_t pd;
    uint32_t qpn;  /* the receiving QP; 0 for a send's or an SRQ's buffers */
    uint32_t srqn; /* of an XRC packet */
    uint32_t key;
    uint32_t right;
    /* What its QP has allowed at any time since the packet may have come. */
    uint32_t qp_access;
    bool privileged;
    bool authentic; /* from the QP's peer, and rightly protected */
    uint64_t addr;
    uint64_t length;
} Request;

/* The kind of a key is QHCA_MR_*, or one of these. */
#define KEY_KIND_WINDOW_1 0x81
#define KEY_KIND_WINDOW_2 0x82
/* Work can set any field of the rest: see changes.c. */
#define KEY_KIND_CHANGEABLE 0x83 /* has pages */
#define KEY_KIND_LIST 0x84       /* has links, one after the other */
#define KEY_KIND_DIRECTORY 0x85  /* has a link in place of each page */

static inline bool key_kind_is_window(unsigned kind)
{
    return kind == KEY_KIND_WINDOW_1 || kind == KEY_KIND_WINDOW_2;
}

static inline bool key_kind_is_changeable(unsigned kind)
{
    return kind >= KEY_KIND_CHANGEABLE;
}

static inline bool key_kind_is_indirect(unsigned kind)
{
    return kind >= KEY_KIND_LIST;
}

/* An MR or MW. */
typedef struct KeyEntry {
    uint32_t number; /* its key without the low byte */
    uint32_t pd;
    uint8_t kind;
} KeyEntry;

/*
 * What a key may stand for. While a bind, a registration or an invalidation is
 * in flight, nobody can tell whether it has run, so a key can have several.
 */
typedef struct Mapping {
    uint32_t key; /* 0: gone */
    uint8_t kind;
    uint32_t pd;
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    PageList pages;
    /* Of a changeable key. An indirect one has pages.count links. */
    bool invalid;
    uint32_t born_at; /* the earliest that its fields can have been set */
    const Link *links;
    /* Of a window. */
    uint32_t region_key;
    uint64_t region_addr;
    uint32_t qpn;
    const Work *maker;   /* the WQE that makes it, until that completes */
    uint32_t settled_at; /* when it completed, on the model's clock */
} Mapping;

/* A page of an on-demand region. */
typedef struct DemandPage {
    uint32_t number; /* of its KeyEntry */
    bool present;
    bool writable;
    uint64_t iova;
    uint64_t addr;
} DemandPage;

typedef struct Gid {
    uint8_t address[16];
    int secy;
} Gid;

/* A face's decoder reads one address of the page list at @list. */
typedef uint64_t OracleListEntry(const Oracle *oracle, uint64_t list,
                                 uint64_t index);

/* What the model must know of the machine around the card. */
typedef struct OracleGuest {
    uint8_t *ram; /* RAM_BYTES of it */
    uint64_t ram_base;
    const uint64_t *ram_used; /* how much the driver has handed out so far */
    uint32_t max_fast_reg_pages;
    OracleListEntry *list_entry;
} OracleGuest;

struct Oracle {
    OracleGuest guest;
    Oracle *peer; /* of the other card */
    bool down;    /* see oracle_stand_down() */
    bool sealed;  /* the live state is complete */
    bool was_reset;
    bool completions_lie;     /* see oracle_distrust_completions() */
    bool sas_change;          /* see oracle_forget_sas() */
    bool by_address;          /* see oracle_protect_gid() */
    bool secret_excused;      /* see oracle_fetch_frame() */
    uint32_t clock;           /* orders fetches and changes of keys */
    uint8_t roles[RAM_PAGES]; /* of PageRole */
    Gid gids[16];
    LIST_OF(Gid, 16) plain_gids; /* each that was ever set without a SecY */
    LIST_OF(uint32_t, 24) bystander_numbers;
    LIST_OF(uint32_t, 16) kernel_pds;
    LIST_OF(Cq, 64) cqs;
    LIST_OF(Srq, 64) srqs;
    LIST_OF(Qp, 32) qps;
    LIST_OF(KeyEntry, 32) keys;
    LIST_OF(Mapping, 56) mappings;
    LIST_OF(uint64_t, 384) held_pages;
    LIST_OF(Link, 96) links;
    LIST_OF(DemandPage, 24) demand_pages;
    LIST_OF(Work, 96) works;
    LIST_OF(Request, 192) requests;
    LIST_OF(Range, 16) command_ranges;
    LIST_OF(Range, 64) ranges;
};

#endif
