/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live state that each input starts from, on simulated cards or QEMU's. */
#ifndef QHCA_FUZZ_WORLD_H
#define QHCA_FUZZ_WORLD_H

#include "roce.h"
#include "sim.h"
#include "steps.h"

/*
 * The objects of each card, in the order in which steps choose them. The
 * bystander is the second owner: no step acts for it, so nothing of its own may
 * change.
 */
enum {
    QP_RC,
    QP_MACSEC,
    QP_UC,
    QP_UD,
    QP_KERNEL,
    QP_XRC,
    QP_XRC_TARGET,
    QP_GSI,
    QP_LOOPBACK, /* RC, with an SRQ and a small CQ */
    QP_INIT,
    QP_ERROR,
    QP_BYSTANDER,
    NUM_QPS,
};

enum {
    KEY_MAIN, /* as a choice, this means the QP's own region */
    KEY_READ_ONLY,
    KEY_OTHER_PD,
    KEY_WINDOW_1,
    KEY_WINDOW_2, /* bound to QP_RC */
    KEY_FREE_WINDOW,
    KEY_ON_DEMAND, /* its first page is present */
    KEY_DEVICE,
    KEY_KERNEL,
    KEY_PHYSICAL,
    KEY_FAST,
    KEY_FREE_FAST,
    KEY_USER_PHYSICAL, /* which no user QP may use */
    KEY_DESTROYED,
    KEY_BYSTANDER,
    NUM_KEYS,
};

enum {
    PD_USER,
    PD_KERNEL,
    PD_OTHER,
    PD_BYSTANDER,
};

enum {
    GID_MACSEC = DRV_NUM_GIDS,
    GID_BYSTANDER, /* IPv6, with a VLAN and its own SecY */
    GID_VLAN,
    NUM_GIDS,
};

/* Raw Ethernet queues are QPs, in pools of their own, by what they can do. */
enum {
    POOL_SQ = QHCA_NUM_OBJECT_KINDS,
    POOL_RQ,
    FIRST_POOL_OF_FACE,
    MAX_POOLS = FIRST_POOL_OF_FACE + 8,
};

/* In the order of those two pools. */
enum {
    RAW_KERNEL,
    RAW_USER,
    RAW_OTHER, /* shares an indirection table with one of those */
};

/* Whose an object is. Each has one UAR, and they get them in this order. */
enum {
    OWNER_KERNEL,
    OWNER_USER,
    OWNER_BYSTANDER,
};

#define NUM_SECYS 2
#define NUM_ADDRESSES 5 /* of side_av() */
#define REGION_BYTES 6000
#define REGION_OFFSET 3000 /* so that a region has three pages */
#define WINDOW_OFFSET 1000
#define WINDOW_BYTES 2000
#define MAX_COPIES 10 /* of a WQE: more than a ring holds */
/* Flows sort frames by this port and the three after it. */
#define FIRST_PORT 4000

/* Choices of choose_length(). */
enum {
    BYTES_8 = 3,
    BYTES_256 = 5,
    BYTES_2500 = 10,
    BYTES_WHOLE_REGION = 13, /* enough for several middle packets */
};

typedef struct Object {
    uint32_t number;
    uint32_t uar;
    union {
        DrvPd *pd;
        DrvMr *mr; /* also of a window */
        DrvCq *cq;
        DrvSrq *srq;
        DrvQp *qp;
        void *other; /* of a kind that only one face has */
    };
    uint64_t length; /* of a region or window */
    uint8_t gid;     /* of a QP */
} Object;

typedef struct Pool {
    unsigned count;
    Object at[24];
} Pool;

/* The bytes that a Span has chosen. */
typedef struct Extent {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
} Extent;

typedef struct SgeList {
    unsigned count;
    struct qhca_sge at[QHCA_MAX_SGE + 1];
} SgeList;

struct NicFrame;
typedef struct World World;
typedef struct Side Side;

/* One card and its driver. */
struct Side {
    World *world;
    Side *peer;
    unsigned index;
    Drv *drv;
    /* Windows are among the MRs. Destroyed objects stay, as stale numbers. */
    Pool pools[MAX_POOLS];
    uint32_t first_uar;
    union {
        struct Eth *eth;     /* on the native face */
        struct MlxSide *mlx; /* on the other */
    };
    uint64_t fast_pages; /* an array for REG_MR */
    uint64_t bystander_start;
    uint64_t bystander_end;
    uint64_t bars[3]; /* their addresses */
    uint64_t next_wr_id;
    uint64_t next_pn;
};

/* What differs between the hosts of the cards. */
typedef struct Rig {
    void (*settle)(World *world);
    bool (*has_ram)(Side *side);
    /* The PSN that the QP waits for, from its peer's requester or responder. */
    uint32_t (*awaited_psn)(Side *side, uint32_t qpn, bool response);
    void (*inject)(Side *side, const GByteArray *frame);
    void (*add_fault)(Side *side, const char *spec);
    /* Removes faults, and all else that could make the driver's start fail. */
    void (*calm)(Side *side);
    void (*wait)(Side *side, const SimpleStep *step);
    void (*link)(Side *side, const SimpleStep *step);
    void (*host)(Side *side, const SimpleStep *step);
    /* The rest may be NULL. */
    void (*race)(Side *side, const SimpleStep *step);
    void (*migrate)(Side *side, const SimpleStep *step);
    /* The card is about to get this frame, validly protected by @secy. */
    void (*foresee_frame)(Side *side, const GByteArray *clear, int secy);
    /* From now on, the card must not send in clear from this GID. */
    void (*foresee_protection)(Side *side, unsigned gid_index);
} Rig;

struct World {
    const Rig *rig;
    const FuzzFace *face;
    Side sides[2];
    unsigned steps_run; /* of this input */
    bool macsec_added;  /* by a step, to a face whose live state has none */
};

/* world.c */

void side_add(Side *side, unsigned kind, Object object);
/* Choices from 128 up count back from the newest object. */
Object *side_pick(Side *side, unsigned kind, uint8_t choice);
#define SIDE_PICK(side, KIND, choice) \
    side_pick(side, QHCA_OBJECT_##KIND, choice)
/* An OWNER_*, or a higher number for a UAR that a step has made. */
unsigned side_owner(const Side *side, const Object *object);
/* @good for most choices; else no memory, a BAR, or memory that is in use. */
uint64_t side_address(Side *side, uint8_t choice, uint64_t good);
/* The peer by three paths, the card itself, or a group. */
struct qhca_av side_av(const Side *side, unsigned choice);
struct qhca_av world_av(unsigned to_station, unsigned gid_index);
/* Copies the bytes to fresh pages of guest memory, and gives their address. */
uint64_t side_store(Side *side, const void *data, size_t length);
void world_gid(unsigned station, unsigned index, uint8_t gid[16]);
/* 0 if that GID has no VLAN. */
unsigned world_vlan(unsigned gid_index);
/* An empty packet between the GIDs that the two cards have at this index. */
RocePacket world_packet(const Side *from, const Side *to, unsigned gid_index);
struct Association world_association(unsigned station, unsigned secy,
                                     unsigned an);
void world_group(unsigned choice, uint8_t group[16]);
uint32_t choose_length(uint8_t choice, uint64_t whole);
uint32_t choose_access(uint8_t choice);
/* The bytes that @span chooses, of which @qp's own region is the default. */
Extent span_resolve(Side *side, const Object *qp, const Span *span);

/* Cuts the bytes of @whole into pieces, some of which may be empty. */
SgeList extent_split(Extent whole, uint8_t choice);

/* live_state.c */

/* Each side must already have its driver and the addresses of its BARs. */
void world_build(World *world);
/* The rest serve a face's add_objects(). Each joins its pool. */
DrvPd *side_add_pd(Side *side, DrvPd *pd);
DrvMr *side_add_key(Side *side, const DrvPd *pd, DrvMr mr, uint64_t length);
DrvMr *side_add_region(Side *side, DrvPd *pd, uint32_t access);
void side_add_cq(Side *side, DrvCq *cq);
/* The QPs before QP_BYSTANDER, with their CQs and SRQs. */
void side_add_queues(Side *side, DrvPd *user, DrvPd *kernel);
/* The face then gives its queues work, and calls side_end_bystander(). */
void side_add_bystander(Side *side, DrvPd *pd, uint32_t access);
void side_end_bystander(Side *side);

/* steps.c and step_*.c */

void world_run(World *world, const FuzzTarget *target, const uint8_t *data,
               size_t size);
/* False if there is no such ring, or if it is the bystander's. */
bool can_fill(const Side *side, const Object *owner, const DrvRing *ring);
/* The QP's own ring, or else an SRQ's. */
DrvRing *receive_ring(Side *side, const Object *qp);
void post_receives(Side *side, const Object *qp, const ReceiveStep *step);
/* Puts the frame, from byte @from on, where @step's buffers normally are. */
SgeList frame_store(Side *side, const Object *sq, const FrameStep *step,
                    const struct NicFrame *frame, size_t from);

/* The steps that are the same on each face. */
void step_send(Side *side, const SendStep *step);
void step_receive(Side *side, const ReceiveStep *step);
void step_frame(Side *side, const FrameStep *step);
void step_packet(Side *side, const PacketStep *step);
void step_fault(Side *side, const FaultStep *step);
void step_lie(Side *side, const LieStep *step);
void step_wait(Side *side, const SimpleStep *step);
void step_link(Side *side, const SimpleStep *step);
void step_race(Side *side, const SimpleStep *step);
void step_host(Side *side, const SimpleStep *step);
void step_migrate(Side *side, const SimpleStep *step);

#endif
