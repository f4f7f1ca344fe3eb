/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A small driver for unit tests, qtests and fuzzers.
 *
 * Functions that make an object abort if the card refuses; those that return an
 * enum qhca_reason leave the verdict to the caller. Everything that a Drv hands
 * out lives until drv_free().
 */
#ifndef QHCA_TEST_DRIVER_H
#define QHCA_TEST_DRIVER_H

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "qhca/cmd.h"
#include "qhca/counters.h"
#include "qhca/cqe.h"
#include "qhca/event.h"
#include "qhca/flow.h"
#include "qhca/reasons.h"
#include "qhca/regs.h"
#include "qhca/uar.h"

/* Tests fill in the hardware's structures without swapping bytes. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define DRV_MS INT64_C(1000000)
#define DRV_SECOND (1000 * DRV_MS)
#define DRV_PAGE 4096U

typedef struct DrvBackend {
    uint64_t (*bar_read)(void *opaque, unsigned bar, uint64_t offset,
                         unsigned size);
    void (*bar_write)(void *opaque, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size);
    void (*mem_read)(void *opaque, uint64_t addr, void *data, size_t length);
    void (*mem_write)(void *opaque, uint64_t addr, const void *data,
                      size_t length);
    /* Zeroed guest memory, which is never given back. */
    uint64_t (*mem_alloc)(void *opaque, uint64_t length, uint64_t align);
    /* Lets this much time pass, maybe none, and all due work settle. */
    void (*advance)(void *opaque, int64_t ns);
} DrvBackend;

typedef struct Drv Drv;
typedef struct DrvOps DrvOps;
typedef struct Mlx Mlx;

/* Bytes in scattered pages of guest memory. */
typedef struct DrvBuf {
    Drv *drv;
    uint64_t length;
    uint32_t offset; /* of the first byte, in the first page */
    unsigned page_shift;
    uint32_t count;
    uint64_t *pages;
    uint64_t list_addr; /* 0 until drv_buf_list() */
} DrvBuf;

typedef struct DrvRing {
    DrvBuf *buf; /* NULL: the object lacks this ring */
    unsigned log_entries;
    unsigned log_stride;
    uint32_t first_index;
    uint32_t index; /* the next that the driver posts or polls */
    /* For the mlx5 face. */
    uint64_t record; /* its address */
    uint64_t *ids;   /* of the requests, by slot */
} DrvRing;

enum {
    DRV_GID_IPV4,
    DRV_GID_IPV6,
    DRV_NUM_GIDS
};

#define DRV_COMPLETION_EQ 1
#define DRV_CMDQ_ENTRIES 8
#define DRV_PORT_MTU 4200

struct Drv {
    const DrvBackend *backend;
    void *opaque;
    const DrvOps *ops;
    Mlx *mlx; /* NULL unless mlx5.h has started the card */
    /* May be changed before drv_start(). */
    uint64_t features;       /* to enable, of those that the card has; all */
    unsigned log_eq_entries; /* 6 */
    /* May be changed at any time; for the rings and buffers made later. */
    unsigned page_shift;  /* 12 */
    uint32_t first_index; /* 0 */
    /* For a card that lies: a status and its reason may then disagree. */
    bool takes_false_replies;

    unsigned station;
    struct qhca_caps caps;
    DrvRing eq[QHCA_NUM_EQS];
    uint64_t cmdq_addr;
    uint32_t cmdq_producer;
    uint64_t in_addr; /* two mailboxes of QHCA_CMD_MAX_LENGTH bytes */
    uint64_t out_addr;
    enum qhca_cmd_status status; /* of the last command */
    uint32_t next_handle;
    GPtrArray *owned;
};

/* driver.c: the card and its commands */

/* Does not touch the card. */
Drv *drv_new(const DrvBackend *backend, void *opaque);
void drv_free(Drv *drv);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drv, drv_free)
/* Zeroed host memory that lives until drv_free(). */
void *drv_own(Drv *drv, size_t size);

void drv_start_cmdq(Drv *drv);
/*
 * Sets up the command queue, features, event queues 0 and 1, the port, and the
 * two GIDs of @station (1 to 254). Also serves after a reset.
 */
void drv_start(Drv *drv, unsigned station);

/* Station n is 02:00:00:00:00:n, 10.0.0.n and fd00::n. */
void drv_station_mac(unsigned station, uint8_t mac[6]);
void drv_station_gid(unsigned station, unsigned gid_index, uint8_t gid[16]);
struct qhca_av drv_av(unsigned to_station, unsigned gid_index);
/* The input of SET_GID for one of the two standard entries. */
struct qhca_cmd_set_gid drv_gid_entry(unsigned station, unsigned gid_index);

uint32_t drv_reg_read(Drv *drv, uint64_t offset);
void drv_reg_write(Drv *drv, uint64_t offset, uint32_t value);
void drv_doorbell(Drv *drv, uint32_t uar, unsigned offset, uint32_t value);
void drv_mem_read(Drv *drv, uint64_t addr, void *data, size_t length);
void drv_mem_write(Drv *drv, uint64_t addr, const void *data, size_t length);
uint64_t drv_mem_alloc(Drv *drv, uint64_t length, uint64_t align);
/* A copy of @data in new guest memory. */
uint64_t drv_mem_dup(Drv *drv, const void *data, size_t length);
void drv_advance(Drv *drv, int64_t ns);
void drv_settle(Drv *drv);

/* Starts a command that makes an object, and gives its descriptor's address. */
uint64_t drv_cmd_post(Drv *drv, unsigned opcode, const void *in,
                      size_t in_length);
/* Gives QHCA_REASON_CARD_FATAL if the card does not answer. */
enum qhca_reason drv_cmd_desc(Drv *drv, const struct qhca_cmd_desc *desc);
enum qhca_reason drv_cmd(Drv *drv, unsigned opcode, const void *in,
                         size_t in_length, void *out, size_t out_length);
/* For commands whose input is a struct qhca_cmd_object, with no output. */
enum qhca_reason drv_cmd_on(Drv *drv, unsigned opcode, uint32_t number);
/* For commands that make an object. @number may be NULL. */
enum qhca_reason drv_cmd_make(Drv *drv, unsigned opcode, const void *in,
                              size_t in_length, uint32_t *number);
#define DRV_CMD(drv, NAME, in) \
    drv_cmd(drv, QHCA_CMD_##NAME, in, sizeof(*(in)), NULL, 0)
#define DRV_MAKE(drv, NAME, in, number) \
    drv_cmd_make(drv, QHCA_CMD_##NAME, in, sizeof(*(in)), number)

/* @group is a QHCA_COUNTERS_*. */
uint64_t drv_query_counter(Drv *drv, unsigned group, unsigned number);
#define DRV_COUNTER(drv, NAME) \
    drv_query_counter(drv, QHCA_COUNTERS_TRAFFIC, QHCA_COUNTER_##NAME)
#define DRV_REFUSALS(drv, NAME) \
    drv_query_counter(drv, QHCA_COUNTERS_REASONS, QHCA_REASON_##NAME)
#define DRV_OBJECTS(drv, NAME) \
    drv_query_counter(drv, QHCA_COUNTERS_OBJECTS, QHCA_OBJECT_##NAME)

void drv_eq_new(Drv *drv, unsigned index);
/* Consumes the next event, which arms the queue again. */
bool drv_poll_event(Drv *drv, unsigned eq, struct qhca_event *event);

/* buffer.c: guest memory and rings */

DrvBuf *drv_buf_new(Drv *drv, uint64_t length, uint32_t offset);
uint64_t drv_buf_addr(const DrvBuf *buf, uint64_t at);
void drv_buf_read(const DrvBuf *buf, uint64_t at, void *data, size_t length);
void drv_buf_write(const DrvBuf *buf, uint64_t at, const void *data,
                   size_t length);
struct qhca_page_list drv_buf_list(DrvBuf *buf);

DrvRing drv_ring_new(Drv *drv, unsigned log_entries, unsigned log_stride);
struct qhca_ring_desc drv_ring_desc(const DrvRing *ring);
/* Zeroes the ring, and goes back to its first index. */
void drv_ring_reset(DrvRing *ring);
/* Where in ring->buf the slot of @index starts. */
uint64_t drv_ring_slot(const DrvRing *ring, uint32_t index);
/* Posts any bytes as a WQE, with the right stamp and producer index. */
void drv_ring_push(DrvRing *ring, const void *wqe, size_t length);
/* Takes the next CQE or event, without telling the card. */
bool drv_ring_pop(DrvRing *ring, void *entry);
uint32_t drv_record_get(const DrvRing *ring, size_t field);
void drv_record_set(const DrvRing *ring, size_t field, uint32_t value);
#define DRV_RECORD(field) offsetof(struct qhca_ring_record, field)

/* objects.c */

typedef struct DrvPd {
    Drv *drv;
    uint32_t uar;
    uint32_t number;
} DrvPd;

typedef struct DrvMr {
    DrvBuf *buf;
    uint32_t key;
    uint64_t iova;
} DrvMr;

typedef struct DrvCq {
    Drv *drv;
    uint32_t uar;
    uint32_t number;
    DrvRing ring;
    uint32_t arm_sequence;
} DrvCq;

typedef struct DrvSrq {
    DrvPd *pd;
    uint32_t number;
    uint32_t handle; /* XRC only */
    DrvRing ring;
    uint32_t first_free; /* these two are slots, for the mlx5 face */
    uint32_t last_free;
} DrvSrq;

/* Zero gives the default. */
typedef struct DrvQpInit {
    enum qhca_qp_type type; /* RC */
    uint32_t flags;         /* a GSI QP is always privileged */
    DrvCq *send_cq;         /* a new one, as large as the ring */
    DrvCq *recv_cq;         /* likewise */
    DrvSrq *srq;
    uint32_t xrcd;
    unsigned log_entries;   /* 5 */
    unsigned sq_log_stride; /* the largest */
    unsigned rq_log_stride; /* the largest */
} DrvQpInit;

typedef struct DrvQp {
    Drv *drv;
    DrvPd *pd;
    enum qhca_qp_type type;
    uint32_t number;
    uint32_t handle;
    DrvCq *send_cq;
    DrvCq *recv_cq;
    DrvSrq *srq;
    DrvRing sq;
    DrvRing rq;
} DrvQp;

#define DRV_ACCESS_REMOTE                                 \
    (QHCA_ACCESS_REMOTE_WRITE | QHCA_ACCESS_REMOTE_READ | \
     QHCA_ACCESS_REMOTE_ATOMIC)
#define DRV_ACCESS_ALL \
    (QHCA_ACCESS_LOCAL_WRITE | DRV_ACCESS_REMOTE | QHCA_ACCESS_MW_BIND)
#define DRV_IOVA UINT64_C(0x7f0000000000)

uint32_t drv_uar_new(Drv *drv, uint32_t flags);
DrvPd *drv_pd_new(Drv *drv, uint32_t uar);
/* A user context: a new UAR with one PD. */
DrvPd *drv_context_new(Drv *drv);
uint32_t drv_xrcd_new(Drv *drv);
uint32_t drv_ah_new(DrvPd *pd, struct qhca_av av);
uint32_t drv_dm_new(DrvPd *pd, uint32_t length);
uint32_t drv_mw_new(DrvPd *pd, unsigned type);

/* The input of CREATE_MR for @buf, at DRV_IOVA plus its offset. */
struct qhca_cmd_create_mr drv_mr_cmd(DrvPd *pd, DrvBuf *buf, uint32_t access);
/* The same for @pages pages that are all @page: one block, chained to itself.
 */
struct qhca_cmd_create_mr drv_huge_mr_cmd(DrvPd *pd, uint64_t page,
                                          uint32_t pages);
/* @buf may be NULL for the kinds that have none. */
DrvMr *drv_mr_make(DrvPd *pd, const struct qhca_cmd_create_mr *cmd,
                   DrvBuf *buf);
DrvMr *drv_mr_register(DrvPd *pd, DrvBuf *buf, uint32_t access);
DrvMr *drv_mr_new(DrvPd *pd, uint64_t length, uint32_t access);
uint32_t drv_physical_mr_new(DrvPd *pd);
uint32_t drv_fast_mr_new(DrvPd *pd, uint32_t max_pages);
/* No page is present at first. */
DrvMr *drv_on_demand_mr_new(DrvPd *pd, uint64_t length, uint32_t access);
/* Maps each page that holds a byte of the range, with QHCA_PAGE_* @flags. */
enum qhca_reason drv_map_pages(const DrvMr *mr, uint64_t iova, uint64_t length,
                               unsigned flags);
enum qhca_reason drv_unmap_pages(const DrvMr *mr, uint64_t iova,
                                 uint64_t length);
/* Maps what a page fault of @mr asks for, and no more, and resumes its QP. */
void drv_serve_fault(const DrvMr *mr, const struct qhca_event *event);

DrvCq *drv_cq_new(DrvPd *pd, unsigned log_entries);
DrvCq *drv_cq_new_with(DrvPd *pd, unsigned log_entries, uint32_t flags);
enum qhca_reason drv_cq_resize(DrvCq *cq, unsigned log_entries);
/* With @xrcd and @cq for XRC, else 0 and NULL. */
DrvSrq *drv_srq_new(DrvPd *pd, unsigned log_entries, uint32_t xrcd, DrvCq *cq);
enum qhca_reason drv_srq_resize(DrvSrq *srq, unsigned log_entries);

/* All of drv_qp_new() but the command, whose input it leaves in @cmd. */
DrvQp *drv_qp_prepare(DrvPd *pd, DrvQpInit init,
                      struct qhca_cmd_create_qp *cmd);
DrvQp *drv_qp_new(DrvPd *pd, DrvQpInit init);
/* A raw packet QP without a send side, in RTR. */
DrvQp *drv_work_queue_new(DrvPd *pd, uint32_t flags);
/* The input of CREATE_RQ_TABLE, in the UAR of the first QP. */
struct qhca_cmd_create_rq_table drv_rq_table_cmd(DrvQp *const *qps,
                                                 unsigned count);
uint32_t drv_rq_table_new(DrvQp *const *qps, unsigned count);
uint32_t drv_flow_new(Drv *drv, struct qhca_cmd_create_flow cmd);

/* connect.c: QP states */

#define DRV_QKEY 0x11111111U
#define DRV_GSI_QKEY 0x80010000U
#define DRV_PSN 0x1000U

/*
 * IPv4, MTU 1024, both PSNs DRV_PSN, every remote right, 16 READs, timeout 14,
 * 7 retries of each kind, RNR timer 12, DRV_QKEY. Change what the test needs.
 */
struct qhca_qp_attr drv_default_attr(void);
/* What the verbs API requires on the way up to @state, from the one before. */
uint32_t drv_required_mask(enum qhca_qp_type type, enum qhca_qp_state state);
enum qhca_reason drv_qp_modify(DrvQp *qp, struct qhca_qp_attr attr);
/* Modifies only the state. A move to RESET also resets the rings. */
enum qhca_reason drv_qp_move(DrvQp *qp, enum qhca_qp_state state);
struct qhca_qp_attr drv_qp_query(DrvQp *qp);
/* One step up, to INIT, RTR or RTS, with the required attributes. */
enum qhca_reason drv_qp_step(DrvQp *qp, struct qhca_qp_attr attr,
                             enum qhca_qp_state state);
/* From RESET to RTS. A datagram QP needs no more than drv_default_attr(). */
void drv_qp_start(DrvQp *qp, struct qhca_qp_attr attr);
/* @attr with the peer filled in; of attr.av, the GID index picks the family. */
struct qhca_qp_attr drv_attr_to(struct qhca_qp_attr attr, unsigned station,
                                uint32_t qpn);
/* Starts both QPs, on any cards. The PSNs of @attr are those of @a. */
void drv_connect(DrvQp *a, DrvQp *b, struct qhca_qp_attr attr);

/* work.c: posting and polling. Nothing here lets work settle. */

typedef struct DrvWr {
    enum qhca_wqe_opcode opcode;
    uint64_t id;
    unsigned flags; /* beside SIGNALED, INLINE and INLINE_AV */
    bool unsignaled;
    uint32_t immediate;
    uint32_t invalidate_key;
    uint32_t xrc_srqn;
    union {
        struct qhca_wqe_remote remote;
        struct qhca_wqe_flush flush;
        struct qhca_wqe_datagram datagram;
        struct qhca_wqe_bind bind;
        struct qhca_wqe_reg reg;
    };
    const struct qhca_av *av;
    /* The data: one SGE, or a list, or inline bytes, or none. */
    struct qhca_sge sge;
    const struct qhca_sge *sges;
    unsigned num_sge;
    const void *inline_data;
    unsigned inline_length;
} DrvWr;

#define DRV_MAX_WQE (1U << QHCA_MAX_SQ_LOG_STRIDE)

typedef union DrvWqe {
    struct qhca_send_wqe send;
    struct qhca_recv_wqe recv;
    uint8_t bytes[DRV_MAX_WQE];
} DrvWqe;

struct qhca_sge drv_sge(const DrvMr *mr, uint64_t at, uint32_t length);
struct qhca_wqe_remote drv_remote(const DrvMr *mr, uint64_t at);
/* The segment that registers @buf under @key, at DRV_IOVA plus its offset. */
struct qhca_wqe_reg drv_reg(DrvBuf *buf, uint32_t key, uint32_t access);
/* @key with another low byte. */
uint32_t drv_next_key(uint32_t key);

/* These two leave the stamp 0, and return the bytes used. */
size_t drv_encode_send(const DrvWr *wr, DrvWqe *wqe);
size_t drv_encode_recv(uint64_t id, const struct qhca_sge *sges,
                       unsigned num_sge, DrvWqe *wqe);
/* Posts without ringing. */
void drv_stage(DrvQp *qp, const DrvWr *wr);
void drv_ring_sq(DrvQp *qp);
void drv_post(DrvQp *qp, const DrvWr *wr);
#define DRV_POST(qp, NAME, ...) \
    drv_post(qp, &(DrvWr){ .opcode = QHCA_WQE_##NAME, __VA_ARGS__ })
void drv_post_recv_list(DrvQp *qp, uint64_t id, const struct qhca_sge *sges,
                        unsigned num_sge);
void drv_post_recv(DrvQp *qp, uint64_t id, struct qhca_sge sge);
void drv_post_srq(DrvSrq *srq, uint64_t id, struct qhca_sge sge);

bool drv_poll(DrvCq *cq, struct qhca_cqe *cqe);
/* @kind is QHCA_ARM_SOLICITED or QHCA_ARM_ANY. */
void drv_cq_arm(DrvCq *cq, unsigned kind);

/* What the driver of each face can do, for tests that run on any. */
struct DrvOps {
    DrvPd *(*context_new)(Drv *drv);
    uint32_t (*xrcd_new)(Drv *drv);
    DrvMr *(*mr_register)(DrvPd *pd, DrvBuf *buf, uint32_t access);
    DrvCq *(*cq_new)(DrvPd *pd, unsigned log_entries);
    DrvSrq *(*srq_new)(DrvPd *pd, unsigned log_entries, uint32_t xrcd,
                       DrvCq *cq);
    DrvQp *(*qp_new)(DrvPd *pd, DrvQpInit init);
    void (*qp_start)(DrvQp *qp, struct qhca_qp_attr attr);
    void (*post)(DrvQp *qp, const DrvWr *wr);
    void (*post_recv)(DrvQp *qp, uint64_t id, struct qhca_sge sge);
    void (*post_srq)(DrvSrq *srq, uint64_t id, struct qhca_sge sge);
    bool (*poll)(DrvCq *cq, struct qhca_cqe *cqe);
};

/* expect.c: assertions, which report their caller's line */

const char *drv_reason_name(unsigned reason);
void drv_check_reason(const char *where, unsigned got, unsigned wanted);
#define DRV_OK(call) drv_check_reason(G_STRLOC, call, QHCA_OK)
#define DRV_REFUSED(call, NAME) \
    drv_check_reason(G_STRLOC, call, QHCA_REASON_##NAME)

/* Lets up to a minute pass until there is a CQE, on any face. */
bool drv_wait(DrvCq *cq, struct qhca_cqe *cqe);
struct qhca_cqe drv_check_cqe(const char *where, DrvCq *cq, uint64_t id,
                              enum qhca_cqe_status status);
#define DRV_EXPECT(cq, id, STATUS) \
    drv_check_cqe(G_STRLOC, cq, id, QHCA_WC_##STATUS)
/* These let work settle, but no time pass. */
void drv_check_no_cqe(const char *where, DrvCq *cq);
#define DRV_EXPECT_NONE(cq) drv_check_no_cqe(G_STRLOC, cq)
struct qhca_event drv_check_event(const char *where, Drv *drv,
                                  enum qhca_event_type type, uint32_t object);
#define DRV_EXPECT_EVENT(drv, TYPE, object) \
    drv_check_event(G_STRLOC, drv, QHCA_EVENT_##TYPE, object)
void drv_check_no_event(const char *where, Drv *drv, unsigned eq);
#define DRV_EXPECT_NO_EVENT(drv, eq) drv_check_no_event(G_STRLOC, drv, eq)

/* Byte @at of pattern @seed. Pattern 0 is zeroes; no other has a zero. */
uint8_t drv_pattern_byte(unsigned seed, uint64_t at);
/* Puts a pattern, from its byte 0, at @at of the buffer. */
void drv_fill(const DrvBuf *buf, uint64_t at, size_t length, unsigned seed);
void drv_check_bytes(const char *where, const DrvBuf *buf, uint64_t at,
                     size_t length, unsigned seed, uint64_t from);
#define DRV_EXPECT_BYTES(buf, at, length, seed) \
    drv_check_bytes(G_STRLOC, buf, at, length, seed, 0)

#endif
