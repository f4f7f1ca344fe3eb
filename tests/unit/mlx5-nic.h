/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An mlx5 card with Ethernet queues, and frames built with no code of its. */
#ifndef QHCA_TEST_MLX5_NIC_H
#define QHCA_TEST_MLX5_NIC_H

#include "face/mlx5/layout/ethernet.h"
#include "face/mlx5/layout/port.h"
#include "face/mlx5/layout/steering.h"
#include "fixture.h"
#include "mlx5.h"

#define NIC_LOG_ENTRIES 5
#define NIC_BUFFER_BYTES 10000

typedef struct NicQueue {
    uint32_t number;
    DrvRing ring;
    DrvCq *cq;
    uint32_t tir; /* of an RQ: leads only there */
} NicQueue;

/* Station 1. Its one flow table sends every frame to its RQ, by entry 0. */
typedef struct Nic {
    Sim *sim;
    SimHost *host;
    Drv *drv;
    DrvPd *pd; /* the kernel's */
    uint32_t domain;
    uint32_t tis;
    uint32_t counter_set;
    uint32_t table;
    NicQueue sq;
    NicQueue rq;
} Nic;

/* On a started card, of any station. nic_free() is not for this one. */
void nic_open(Nic *nic, SimHost *host);
Nic *nic_new_with(QhcaConfig config);
Nic *nic_new(void);
void nic_free(Nic *nic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nic, nic_free)
uint64_t nic_memory_used(const Nic *nic);
/* Runs the command, which must be refused and leave no memory charged. */
void nic_check_refused(const char *where, Nic *nic, MlxCmd *cmd,
                       enum qhca_reason wanted);
#define NIC_REFUSED(nic, cmd, NAME) \
    nic_check_refused(G_STRLOC, nic, cmd, QHCA_REASON_##NAME)

/* The context of each of these commands is at the same place. */
#define NIC_CONTEXT(cmd) MLX5_AT(create_sq_in, (cmd)->in, ctx)
/* @tis may be 0. */
MlxCmd *nic_sq_prepare(DrvPd *pd, uint32_t tis, NicQueue *sq);
MlxCmd *nic_rq_prepare(Nic *nic, DrvPd *pd, NicQueue *rq);
/* @opcode is that of MODIFY_SQ or MODIFY_RQ. */
MlxCmd *nic_move_cmd(Nic *nic, unsigned opcode, uint32_t number, unsigned from,
                     unsigned to);
#define NIC_MOVE(nic, KIND, number, FROM, TO)            \
    nic_move_cmd(nic, MLX5_CMD_OP_MODIFY_##KIND, number, \
                 MLX5_SQC_STATE_##FROM, MLX5_SQC_STATE_##TO)
/* These two are ready. */
NicQueue nic_sq_new(Nic *nic, DrvPd *pd, uint32_t tis);
NicQueue nic_rq_new(Nic *nic, DrvPd *pd);
MlxCmd *nic_tir_cmd(Nic *nic, uint32_t rq);
/* Its @count entries go round the @rqs. */
MlxCmd *nic_rqt_cmd(Nic *nic, uint32_t room, uint32_t count,
                    const NicQueue *rqs, unsigned num_rqs);
/* Sets a list of the vport to 02:00:00:00:01:00 and the addresses after it. */
MlxCmd *nic_list_cmd(Nic *nic, unsigned type, uint32_t count);

/* Of 2^16 entries. @on_miss may be 0. */
MlxCmd *nic_table_cmd(Nic *nic, unsigned level, uint32_t on_miss);
/* Any other command, which names a table. */
MlxCmd *nic_flow_cmd(Nic *nic, unsigned opcode, uint32_t table);
/* With an empty mask, at NIC_MASK(). */
MlxCmd *nic_group_cmd(Nic *nic, uint32_t table, uint32_t first, uint32_t last);
#define NIC_MASK(cmd) MLX5_AT(create_flow_group_in, (cmd)->in, match_criteria)
/* Forwards to @number, of an MLX5_IFC_FLOW_DESTINATION_TYPE. */
MlxCmd *nic_entry_cmd(Nic *nic, uint32_t table, uint32_t group, uint32_t index,
                      unsigned type, uint32_t number);
#define NIC_FLOW(cmd) MLX5_AT(set_fte_in, (cmd)->in, flow_context)
#define NIC_VALUE(cmd) MLX5_AT(flow_context, NIC_FLOW(cmd), match_value)
#define TO_TIR MLX5_IFC_FLOW_DESTINATION_TYPE_TIR
#define TO_TABLE MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE
/* These two add to an entry's command, in this order. */
void nic_entry_add(MlxCmd *entry, unsigned type, uint32_t number);
void nic_entry_count(MlxCmd *entry, uint32_t counter);
/* Asks for @count counters from this one on; 0 means one, which must exist. */
MlxCmd *nic_counter_cmd(Nic *nic, uint32_t counter, uint32_t count);
/* Makes the root a new table that sends every frame to @tir. */
uint32_t nic_steer_all(Nic *nic, uint32_t tir);

/* A packet between stations 1 and 2. Zero gives UDP over IPv4, for the card. */
typedef struct NicPacket {
    bool outbound;
    bool ipv6;
    bool tcp;
    uint16_t tag_type; /* 0: untagged */
    uint16_t tci;
    uint16_t id;
    uint16_t source_port;
    uint16_t dest_port;
    uint32_t sequence;
    uint8_t tcp_flags;
    /* Its payload is these bytes of PATTERN. */
    uint32_t from;
    uint32_t length;
} NicPacket;

typedef struct NicFrame {
    size_t length;
    size_t ip; /* the offsets of its parts */
    size_t transport;
    size_t payload;
    uint8_t bytes[NIC_BUFFER_BYTES];
} NicFrame;

/* With right lengths and checksums. */
NicFrame nic_frame(NicPacket packet);
/* Makes the checksums right again, after an edit. */
void nic_seal(NicFrame *frame);
void nic_insert(NicFrame *frame, size_t at, const void *data, size_t length);

/* A copy of @data, by the physical key. */
struct qhca_sge nic_sge(Nic *nic, const void *data, size_t length);
/* A WQE that asks for a CQE, and ends after its inline headers. */
MlxWqe nic_wqe(unsigned opcode, const void *headers, size_t length);
#define NIC_ETH_SEGMENT(wqe) ((wqe).bytes + MLX5_BYTES(wqe_ctrl_seg))
/* A SEND with the whole frame in one buffer. */
MlxWqe nic_send_wqe(Nic *nic, const NicFrame *frame);
/* An LSO with the headers of @frame, and @length bytes of PATTERN. */
MlxWqe nic_large_wqe(Nic *nic, const NicFrame *frame, uint32_t length,
                     unsigned mss);
/* Posts and rings, and gives the WQE's first block. */
uint16_t nic_post(Nic *nic, NicQueue *sq, MlxWqe wqe);
/* Posts a buffer of NIC_BUFFER_BYTES, and gives its address. */
uint64_t nic_post_buffer(Nic *nic, NicQueue *rq);

/* These let work settle. */
void nic_inject(Nic *nic, const NicFrame *frame);
/* The next CQE must be for this WQE, and have this syndrome or none. */
const uint8_t *nic_check_cqe(const char *where, NicQueue *queue, uint16_t index,
                             unsigned syndrome);
#define NIC_DONE(queue, index) nic_check_cqe(G_STRLOC, queue, index, 0)
#define NIC_FAILED(queue, index, SYNDROME) \
    nic_check_cqe(G_STRLOC, queue, index, MLX5_CQE_SYNDROME_##SYNDROME)
bool nic_take_cqe(NicQueue *queue);
void nic_expect_sent(Nic *nic, const NicFrame *frame);
/* Posts a buffer, and injects the frame. Gives the CQE, after checking it. */
const uint8_t *nic_receive(Nic *nic, NicQueue *rq, const NicFrame *frame);

#endif
