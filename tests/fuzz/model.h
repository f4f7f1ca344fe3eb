/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a card is entitled to do, worked out from outside: from the commands and
 * WQEs that it reads, the frames that it is given, and the completions that it
 * writes. The model shares no code or state with the card.
 */
#ifndef QHCA_FUZZ_MODEL_H
#define QHCA_FUZZ_MODEL_H

#include "fuzz.h"
#include "journal.h"
#include "roce.h"
#include "sim.h"

#define RAM_PAGES (RAM_BYTES / DRV_PAGE)
#define MAX_RING_PAGES 16
#define IN_CLEAR (-1) /* in place of a SecY */
/* Marks the RoCE packets that a step sends through the Ethernet function. */
#define ETHERNET_SOURCE_PORT 7

typedef enum PageRole {
    PAGE_FREE,
    PAGE_COMMANDS, /* the command queue and its mailboxes */
    PAGE_LIST,     /* page addresses; these never change */
    PAGE_RING,
    PAGE_ETHERNET,
    PAGE_DATA,
    PAGE_BYSTANDER,
} PageRole;

typedef struct Page {
    uint8_t role;
    uint8_t ring;
    uint8_t position; /* among the ring's pages */
} Page;

typedef enum RingKind {
    RING_SQ,
    RING_RQ,
    RING_SRQ,
    RING_CQ,
    RING_EQ,
} RingKind;

typedef struct Ring {
    RingKind kind;
    uint32_t number; /* of its object */
    bool live;
    bool privileged;
    bool overwrites; /* these two, of a CQ */
    uint32_t uar;
    uint32_t pd;
    uint32_t xrcd;
    struct qhca_ring_desc desc;
    uint32_t next;     /* the index to fetch, or to write */
    uint32_t consumer; /* of a CQ */
    bool stamp_seen;   /* the card has read the right one for next */
    uint32_t read_to;  /* in the slot before next */
} Ring;

typedef struct Qp {
    uint32_t number;
    bool live;
    bool datagram;
    bool bystander;
    bool privileged;
    uint32_t pd;
    uint32_t xrcd;
    uint32_t access; /* all that it ever had */
    uint32_t dest_qpn;
    uint8_t dgid[16];
    int secy;
    bool strict; /* it keeps the path of the live state, which is known */
    bool heard;  /* its peer has sent to it */
} Qp;

/* A WQE that the card has fetched. */
typedef struct Work {
    RingKind kind;
    uint32_t queue;
    uint32_t index;
    uint64_t wr_id;
    uint32_t remapped_key; /* what it binds, registers or invalidates, or 0 */
    uint32_t fetched_at;
    bool done;
} Work;

/* An access that a WQE or a packet asks for. */
typedef struct Request {
    const Work *work; /* NULL: remote, and then of qpn and srqn */
    uint32_t pd;
    uint32_t qpn; /* of a local one: the receiving QP, if that is known */
    uint32_t srqn;
    uint32_t key;
    uint32_t right;
    bool privileged;
    bool authentic;
    uint64_t addr;
    uint64_t length;
} Request;

#define MAPPING_WINDOW_1 0x81
#define MAPPING_WINDOW_2 0x82

/* An MR or MW, by its key without the low byte. */
typedef struct Entry {
    uint32_t number;
    uint32_t pd;
    uint8_t kind;
} Entry;

/* What a key may stand for. Until work completes, there can be several. */
typedef struct Mapping {
    uint32_t key; /* 0: gone */
    uint8_t kind;
    uint32_t pd;
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    struct qhca_page_list pages;
    uint32_t region_key; /* these three, of a window */
    uint64_t region_addr;
    uint32_t qpn;
    const Work *maker; /* while it is in flight */
    uint32_t settled_at;
} Mapping;

typedef struct DemandPage {
    uint32_t number; /* of its entry */
    uint64_t iova;
    uint64_t entry; /* 0: gone */
} DemandPage;

/* Physical memory that the kernel has named. */
typedef struct Range {
    uint64_t addr;
    uint64_t length;
    bool write;
} Range;

typedef struct Gid {
    uint8_t address[16];
    int secy;
} Gid;

typedef struct Command {
    uint64_t addr; /* of its descriptor; 0 between commands */
    struct qhca_cmd_desc desc;
    bool input_read;
    union {
        struct qhca_cmd_object object;
        struct qhca_cmd_alloc_uar uar;
        struct qhca_cmd_create_eq eq;
        struct qhca_cmd_create_mr mr;
        struct qhca_cmd_alloc_mw mw;
        struct qhca_cmd_map_pages map;
        struct qhca_cmd_unmap_pages unmap;
        struct qhca_cmd_create_cq cq;
        struct qhca_cmd_resize resize;
        struct qhca_cmd_create_srq srq;
        struct qhca_cmd_create_qp qp;
        struct qhca_qp_attr attr;
        struct qhca_cmd_set_gid gid;
        struct qhca_cmd_start_eth eth;
        uint32_t words[32];
    } in;
} Command;

#define LIST_OF(type, capacity) \
    struct {                    \
        unsigned count;         \
        type at[capacity];      \
    }
#define FOR_EACH(item, list)                         \
    for (__typeof__(&(list).at[0]) item = (list).at; \
         item < (list).at + (list).count; item++)
/* A full list stands the model down, and reuses its last item. */
#define APPEND(model, list) \
    (&(list).at[model_append(model, &(list).count, G_N_ELEMENTS((list).at))])

typedef struct Model Model;

struct Model {
    SimHost *host;
    Model *peer;
    bool down;
    bool sealed;     /* the live state is complete */
    bool sas_change; /* so a protected frame may pass by any SecY */
    uint32_t clock;
    uint32_t commands_done;
    Command command;
    struct qhca_cmd_start_eth eth;
    Page pages[RAM_PAGES];
    Gid gids[16];
    LIST_OF(Gid, 16) plain_gids; /* that there ever were */
    LIST_OF(uint32_t, 16) bystander_numbers;
    uint64_t kernel_uars; /* a bit for each */
    LIST_OF(uint32_t, 16) kernel_pds;
    LIST_OF(Ring, 64) rings;
    LIST_OF(Qp, 24) qps;
    LIST_OF(Entry, 32) entries;
    LIST_OF(Mapping, 40) mappings;
    LIST_OF(DemandPage, 24) demand_pages;
    LIST_OF(Work, 96) works;
    LIST_OF(Request, 192) requests;
    LIST_OF(Range, 16) command_ranges;
    LIST_OF(Range, 64) ranges;
};

/* model.c */

void model_init(Model *model, SimHost *host, Model *peer);
/* Ends the set-up. All in these pages and on these QPs is the bystander's. */
void model_seal(Model *model, uint64_t first_addr, uint64_t end_addr,
                uint32_t qpn);
void model_reset(Model *model);
/* Comes before each DMA that will succeed. */
void model_dma(Model *model, uint64_t addr, const void *written, size_t length);
/*
 * The kernel is trusted. Once it lays one thing over another, nobody can tell
 * what a DMA is for, and only the sanitizers judge the rest of the input.
 */
void model_stand_down(Model *model, const char *why);
unsigned model_append(Model *model, unsigned *count, unsigned capacity);
/* NULL unless all of it is RAM. */
uint8_t *model_ram(const Model *model, uint64_t addr, uint64_t length);
Page *model_page(Model *model, uint64_t addr);
/* Gives the pages of a range their role, or stands down if they have another.
 */
void model_claim(Model *model, uint64_t addr, uint64_t length, PageRole role);
uint64_t model_list_entry(const Model *model, uint64_t list, uint64_t index);
Qp *model_qp(Model *model, uint32_t number);
Ring *model_ring(Model *model, RingKind kind, uint32_t number);

/* model_command.c */

void model_command_dma(Model *model, uint64_t addr, const void *written,
                       size_t length);

/* Stands down if the running command is about the second owner. */
bool model_excuse_command(Model *model);

/* model_objects.c */

/* The command has succeeded; @made is the number in its output. */
void model_apply(Model *model, const Command *command, uint32_t made);

/* model_rings.c */

void model_ring_dma(Model *model, Ring *ring, uint64_t addr,
                    const void *written, size_t length);
void model_forget_work(Model *model, uint32_t qpn);

/* model_keys.c */

Entry *model_entry(Model *model, uint32_t key);
void model_claim_region(Model *model, const struct qhca_page_list *pages);
/* Drops what the key's entry stood for before @time. */
void model_unmap(Model *model, uint32_t key, uint32_t time);
/* By a global rkey, the kernel gives a peer whatever memory that names. */
void model_claim_for_peer(Model *model, const Request *request);
bool model_entitled(Model *model, uint64_t addr, size_t length, bool write);

/* model_wire.c */

/* A request may reach the card. */
void model_hear(Model *model, const RocePacket *packet, bool authentic);
/* A step gives the card this frame, under that SecY's valid protection. */
void model_inject(Model *model, const uint8_t *frame, size_t length, int secy);
void model_check_sent(Model *model, const uint8_t *frame, size_t length);

#endif
