/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A small driver for the mlx5 face, which does what Linux and rdma-core do.
 *
 * It takes memory, objects and requests in the types of driver.h, and follows
 * its rules. A refused command gives its syndrome, which is the reason.
 */
#ifndef QHCA_TEST_MLX5_H
#define QHCA_TEST_MLX5_H

#include "driver.h"
#include "face/mlx5/layout/commands.h"
#include "face/mlx5/layout/entries.h"
#include "face/mlx5/layout/function.h"
#include "face/mlx5/layout/memory.h"
#include "face/mlx5/layout/objects.h"

#define MLX_ENTRY_BYTES 64 /* of a command slot, a CQE or an EQE */
#define MLX_CONTROL_VECTOR 0
#define MLX_COMPLETION_VECTOR 1

typedef struct MlxEq {
    uint32_t number;
    uint32_t uar;
    DrvRing ring;
} MlxEq;

/* What a Drv knows beside its own fields, from mlx_start_cmdq() on. */
struct Mlx {
    uint8_t status;  /* of the last command */
    uint32_t uar;    /* the kernel's */
    MlxEq *commands; /* NULL: commands are polled */
    MlxEq *events;
    MlxEq *completions;
    /* mlx_kernel_pd() and mlx_umr_qp() make these at first use. */
    DrvPd *kernel_pd;
    uint32_t physical_key;
    DrvQp *umr_qp;
    uint8_t next_tag;
    struct MlxOwner *owners; /* what each user index of a CQE stands for */
};

extern const DrvOps mlx_ops;

/* mlx5.c: the card, its commands and its events */

/* Registers and doorbells take their values in host order. */
uint32_t mlx_reg_read(Drv *drv, uint64_t offset);
void mlx_reg_write(Drv *drv, uint64_t offset, uint32_t value);
void mlx_doorbell(Drv *drv, uint32_t uar, unsigned offset, uint32_t first,
                  uint32_t second);

/* Gives the card a command queue, which resets it. */
void mlx_start_cmdq(Drv *drv);
/* Then takes it through ENABLE_HCA and INIT_HCA, and gives it a UAR. */
void mlx_start_function(Drv *drv);
/* Then makes the three EQs, and the two GIDs of @station. It can loop back. */
void mlx_start_alone(Drv *drv, unsigned station);
/* Then sets the port's MTU, and brings it up. Each also serves after a reset.
 */
void mlx_start(Drv *drv, unsigned station);

typedef struct MlxCmd {
    Drv *drv;
    uint8_t *in;
    uint8_t *out;
    uint32_t in_length;
    uint32_t out_length;
    /* In guest memory, from mlx_cmd_stage() on. */
    uint64_t slot;
    uint64_t in_blocks;
    uint64_t out_blocks;
} MlxCmd;

/* Each block of a chain lies this far after the one before. */
#define MLX_BLOCK_SPACING 1024

/* All zero but the opcode. Either length is raised to the 16 of a slot. */
MlxCmd *mlx_cmd(Drv *drv, unsigned opcode, size_t in_length, size_t out_length);
/* The same, naming an object. */
MlxCmd *mlx_cmd_for(Drv *drv, unsigned opcode, uint32_t number,
                    size_t in_length, size_t out_length);
/* The same, with the pages of @buf after the @in_length bytes. */
MlxCmd *mlx_cmd_with_pages(Drv *drv, unsigned opcode, size_t in_length,
                           const DrvBuf *buf);
/* The three steps of mlx_run(), which uses slot 0. */
void mlx_cmd_stage(MlxCmd *cmd, unsigned slot);
void mlx_cmd_ring(Drv *drv, uint32_t slots);
/* Gives QHCA_REASON_CARD_FATAL if the card has not answered. */
enum qhca_reason mlx_cmd_collect(MlxCmd *cmd);
/* With an EQ for commands, it also demands the one event, and takes it. */
enum qhca_reason mlx_run(MlxCmd *cmd);
/* Runs a command that makes an object, and gives the number. */
uint32_t mlx_make(MlxCmd *cmd);
/* For commands whose input or output is only a number. */
#define MLX_ALLOC(drv, NAME) mlx_make(mlx_cmd(drv, MLX5_CMD_OP_##NAME, 0, 0))
#define MLX_ON(drv, NAME, number) \
    mlx_run(mlx_cmd_for(drv, MLX5_CMD_OP_##NAME, number, 0, 0))

/* @group is an MLX5_CAP_*. */
const uint8_t *mlx_caps(Drv *drv, unsigned group);
MlxCmd *mlx_gid_cmd(Drv *drv, unsigned index, const uint8_t gid[16]);

/* A ring of zeroes, with a record. */
DrvRing mlx_ring_new(Drv *drv, unsigned log_entries, unsigned log_stride);
/* The same for CQEs or EQEs, none of which is valid. */
DrvRing mlx_entries_new(Drv *drv, unsigned log_entries, unsigned log_stride);
/* Takes the next CQE or EQE, without telling the card. */
bool mlx_ring_pop(DrvRing *ring, uint8_t entry[MLX_ENTRY_BYTES]);
/* @word is MLX5_RCV_DBR or MLX5_SND_DBR. */
void mlx_record_set(const DrvRing *ring, unsigned word, uint32_t value);

/* All of mlx_eq_new() but running the command. @types has MLX5_EVENT_TYPEs. */
MlxCmd *mlx_eq_prepare(Drv *drv, uint64_t types, unsigned vector, MlxEq *eq);
MlxEq *mlx_eq_new(Drv *drv, uint64_t types, unsigned vector);
/* Tells the card how far the EQ has been read. */
void mlx_eq_update(const MlxEq *eq, bool arm);
/* Consumes the next event, and arms the queue again. */
bool mlx_poll_event(MlxEq *eq, uint8_t eqe[MLX_ENTRY_BYTES]);
/* These let work settle, but no time pass. */
void mlx_check_event(const char *where, Drv *drv, unsigned type,
                     uint32_t object);
#define MLX_EXPECT_EVENT(drv, TYPE, object) \
    mlx_check_event(G_STRLOC, drv, MLX5_EVENT_TYPE_##TYPE, object)
void mlx_check_no_event(const char *where, MlxEq *eq);
#define MLX_EXPECT_NO_EVENT(eq) mlx_check_no_event(G_STRLOC, eq)

/* mlx5-objects.c: domains, CQs, SRQs and QPs */

DrvPd *mlx_pd_new(Drv *drv, uint32_t uar);
/* A user context: a new UAR with one PD. */
DrvPd *mlx_context_new(Drv *drv);
uint32_t mlx_xrcd_new(Drv *drv);

/*
 * Each object has a function that prepares its command, for a test to edit, and
 * one that also runs it and sets the number.
 */
MlxCmd *mlx_cq_prepare(DrvPd *pd, unsigned log_entries, unsigned log_stride,
                       DrvCq *cq);
DrvCq *mlx_cq_new(DrvPd *pd, unsigned log_entries);
/* Copies the unpolled CQEs over, as the drivers do. */
enum qhca_reason mlx_cq_resize(DrvCq *cq, unsigned log_entries);

/*
 * With @xrcd and @cq for XRC, else 0 and NULL. The ring has twice the entries,
 * since the list of free slots must never be empty.
 */
MlxCmd *mlx_srq_prepare(DrvPd *pd, unsigned log_entries, uint32_t xrcd,
                        DrvCq *cq, DrvSrq *srq);
DrvSrq *mlx_srq_new(DrvPd *pd, unsigned log_entries, uint32_t xrcd, DrvCq *cq);

/* As a type of QP, the kernel's for UMR. */
#define MLX_QP_UMR ((enum qhca_qp_type)7)

/*
 * The SQ has room for init.log_entries WQEs of init.sq_log_stride, in blocks.
 * Of the flags, only QHCA_QUEUE_PRIVILEGED counts.
 */
MlxCmd *mlx_qp_prepare(DrvPd *pd, DrvQpInit init, DrvQp *qp);
DrvQp *mlx_qp_new(DrvPd *pd, DrvQpInit init);
/* A transition, with all of @attr in its context, and no option. */
MlxCmd *mlx_modify_cmd(DrvQp *qp, unsigned opcode, struct qhca_qp_attr attr);
/* From RESET to RTS. */
void mlx_qp_start(DrvQp *qp, struct qhca_qp_attr attr);
/* Also resets the rings. */
void mlx_qp_reset(DrvQp *qp);
/* Gives a qpc. */
const uint8_t *mlx_qp_query(DrvQp *qp);

/* mlx5-keys.c */

/* The kernel's PD, which has drv->mlx->physical_key. */
DrvPd *mlx_kernel_pd(Drv *drv);
DrvQp *mlx_umr_qp(Drv *drv);

MlxCmd *mlx_physical_key_cmd(DrvPd *pd, uint32_t access);
/* A key that UMR is to fill. */
MlxCmd *mlx_free_key_cmd(DrvPd *pd, uint32_t max_pages);
/* A key that the command fills, at DRV_IOVA plus the offset of @buf. */
MlxCmd *mlx_filled_key_cmd(DrvPd *pd, const DrvBuf *buf, uint32_t access);
/*
 * A free key of @mode KLMS or KSM, with room for @entries other keys. In the
 * kernel's PD, KLMS makes a list.
 */
MlxCmd *mlx_indirect_key_cmd(DrvPd *pd, unsigned mode, uint32_t entries);
MlxCmd *mlx_window_cmd(DrvPd *pd, unsigned type);
/* For @length bytes of device memory, at this address of BAR 0. */
MlxCmd *mlx_dm_key_cmd(DrvPd *pd, uint64_t address, uint64_t length,
                       uint32_t access);
/* Runs one of those, and gives the whole key. */
uint32_t mlx_key_make(MlxCmd *cmd);

typedef struct MlxUmr {
    uint32_t key;
    uint8_t flags; /* MLX5_UMR_* */
    uint64_t mask; /* MLX5_MKEY_MASK_*: which of the next seven count */
    bool free;
    bool peer_may_invalidate;
    uint32_t pd;
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    unsigned page_shift;
    /* A part of the page list. Unless it is inline, @list_key must reach it. */
    const uint64_t *pages;
    uint32_t count;
    uint32_t first_page;
    uint32_t list_key;
    bool on_demand;  /* @pages bring their own QHCA_PAGE_* bits */
    bool spans_list; /* in place of a length */
    /* In place of @pages; @first_page then counts these. */
    const struct qhca_sge *keys;
} MlxUmr;

#define MLX_MASK_RIGHTS                                          \
    (MLX5_MKEY_MASK_LR | MLX5_MKEY_MASK_LW | MLX5_MKEY_MASK_RR | \
     MLX5_MKEY_MASK_RW | MLX5_MKEY_MASK_A)
#define MLX_UMR_ID 0x756d72 /* of each UMR's completion */

/* The UMRs of Linux: for a process's region, and on a kernel user's own QP. */
MlxUmr mlx_umr_register(DrvPd *pd, uint32_t key, const DrvBuf *buf,
                        uint32_t access);
MlxUmr mlx_umr_revoke(Drv *drv, uint32_t key);
MlxUmr mlx_umr_fast_register(uint32_t key, const DrvBuf *buf, uint32_t access);
MlxUmr mlx_umr_invalidate(uint32_t key);
/* Makes a list valid at @iova, as a kernel user does on its own QP. */
MlxUmr mlx_umr_list(Drv *drv, uint32_t key, uint64_t iova,
                    const struct qhca_sge *keys, uint32_t count,
                    uint32_t access);
/* Loads @count pages or keys into a valid key, and changes no field. */
MlxUmr mlx_umr_update(Drv *drv, uint32_t key, uint32_t first, uint32_t count);
/*
 * The UMRs of rdma-core for a window, whose new low byte is that of @key. With
 * no @range, they unbind one of type 1, and invalidate one of type 2.
 */
MlxUmr mlx_umr_bind(uint32_t key, unsigned type, const struct qhca_sge *range,
                    uint32_t access);
void mlx_post_umr(DrvQp *qp, MlxUmr umr);
/* Posts it, waits, and gives the completion's reason. */
enum qhca_reason mlx_umr(DrvQp *qp, MlxUmr umr);

/* Takes a free key of the kernel's PD, and fills it through the UMR QP. */
DrvMr *mlx_mr_register(DrvPd *pd, DrvBuf *buf, uint32_t access);

/* mlx5-memory.c: device memory and page faults */

/* A block of @length bytes, at this address of BAR 0. */
MlxCmd *mlx_dm_alloc_cmd(Drv *drv, uint64_t address, uint32_t length);
MlxCmd *mlx_dm_free_cmd(Drv *drv, uint64_t address);

typedef struct MlxPageFault {
    uint32_t qpn;
    uint8_t type; /* MLX5_PFAULT_* */
    uint32_t key;
    uint32_t length;
    uint64_t iova;
} MlxPageFault;

MlxEq *mlx_paging_eq_new(Drv *drv);
bool mlx_poll_page_fault(MlxEq *eq, MlxPageFault *fault);
MlxCmd *mlx_resume_cmd(Drv *drv, const MlxPageFault *fault, bool failed);

/* mlx5-work.c: posting and polling. Nothing here lets work settle. */

typedef struct MlxWqe {
    uint32_t length;
    uint8_t bytes[1024];
} MlxWqe;

/* A control segment. @flags is its fm_ce_se. */
MlxWqe mlx_wqe(unsigned opcode, unsigned flags, uint32_t immediate);
/* Appends whole segments with room for @length bytes, and gives the zeroes. */
uint8_t *mlx_wqe_add(MlxWqe *wqe, size_t length);
void mlx_wqe_add_sge(MlxWqe *wqe, struct qhca_sge sge);
void mlx_wqe_add_inline(MlxWqe *wqe, const void *data, size_t length);
/* A datagram needs wr->av. LOCAL_INV and REG_MR are UMRs instead. */
MlxWqe mlx_encode_send(const DrvQp *qp, const DrvWr *wr);
MlxWqe mlx_encode_umr(Drv *drv, const MlxUmr *umr);

/* Posts to the SQ of @number, with the right index and size. Does not ring. */
void mlx_push(DrvRing *sq, uint32_t number, MlxWqe wqe, uint64_t id);
void mlx_ring_sq(Drv *drv, uint32_t uar, uint32_t number);
void mlx_post_wqe(DrvQp *qp, MlxWqe wqe, uint64_t id);
void mlx_post(DrvQp *qp, const DrvWr *wr);
#define MLX_POST(qp, NAME, ...) \
    mlx_post(qp, &(DrvWr){ .opcode = QHCA_WQE_##NAME, __VA_ARGS__ })

/* Posts to a cyclic RQ. */
void mlx_push_recv(DrvRing *rq, uint64_t id, const struct qhca_sge *sges,
                   unsigned num_sge);
void mlx_post_recv(DrvQp *qp, uint64_t id, struct qhca_sge sge);
void mlx_post_srq(DrvSrq *srq, uint64_t id, struct qhca_sge sge);
/* Links a slot to the end of the free ones, as mlx_poll() does. */
void mlx_srq_free_slot(DrvSrq *srq, uint32_t slot);

/* Gives the user index by which mlx_poll() will find a QP, or an XRC SRQ. */
uint32_t mlx_new_user_index(Drv *drv, DrvQp *qp, DrvSrq *srq);
bool mlx_poll_raw(DrvCq *cq, uint8_t cqe[MLX_ENTRY_BYTES]);
/*
 * Decodes it. A send's opcode stays an MLX5_OPCODE. A reason above 255 does not
 * fit a CQE, and comes as 255.
 */
bool mlx_poll(DrvCq *cq, struct qhca_cqe *cqe);
/* @kind is QHCA_ARM_SOLICITED or QHCA_ARM_ANY. */
void mlx_cq_arm(DrvCq *cq, unsigned kind);

#endif
