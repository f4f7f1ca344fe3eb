/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completions. */
#include "face/mlx5/operations.h"
#include "face/mlx5/wqe.h"

#define NO_USER_INDEX 0xffffff
#define SOLICITED 0x2      /* in op_own */
#define VLAN_STRIPPED 0x1  /* in l4_l3_hdr_type */
#define HAS_GRH (1U << 28) /* in flags_rqpn, as the next */
#define NETWORK_SHIFT 24
/* Linux and rdma-core report any syndrome that they do not know as general. */
#define GENERAL_SYNDROME 0xff

G_STATIC_ASSERT(MLX5_BYTES(cqe64) == QHCA_ENTRY_BYTES);
G_STATIC_ASSERT(QHCA_NETWORK_IPV6 == 1 && QHCA_NETWORK_IPV4 == 2);

QhcaReason qhca_mlx5_read_consumer(QhcaCard *card, const QhcaCq *cq,
                                   uint32_t *consumer)
{
    uint32_t word;
    QhcaReason reason =
        qhca_mlx5_read_record(card, cq->ring, MLX5_RCV_DBR, &word);
    uint32_t behind = (cq->consumer - word) & QHCA_NUMBER_MASK;

    *consumer = qhca_mlx5_widen_index(cq->consumer, word);
    /* An arm doorbell can be ahead of the record, and UCX never writes that. */
    if (*consumer - cq->consumer > cq->producer - cq->consumer &&
        (cq->untracked || behind <= cq->ring->entries)) {
        *consumer = cq->consumer;
    }
    return reason;
}

static uint8_t syndrome_of(uint8_t status)
{
    static const uint8_t syndromes[] = {
        [QHCA_WC_LOC_LEN_ERR] = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
        [QHCA_WC_LOC_QP_OP_ERR] = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
        [QHCA_WC_LOC_PROT_ERR] = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR,
        [QHCA_WC_WR_FLUSH_ERR] = MLX5_CQE_SYNDROME_WR_FLUSH_ERR,
        [QHCA_WC_MW_BIND_ERR] = MLX5_CQE_SYNDROME_MW_BIND_ERR,
        [QHCA_WC_BAD_RESP_ERR] = MLX5_CQE_SYNDROME_BAD_RESP_ERR,
        [QHCA_WC_LOC_ACCESS_ERR] = MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR,
        [QHCA_WC_REM_INV_REQ_ERR] = MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
        [QHCA_WC_REM_ACCESS_ERR] = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR,
        [QHCA_WC_REM_OP_ERR] = MLX5_CQE_SYNDROME_REMOTE_OP_ERR,
        [QHCA_WC_RETRY_EXC_ERR] = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
        [QHCA_WC_RNR_RETRY_EXC_ERR] = MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR,
    };

    return status < G_N_ELEMENTS(syndromes) && syndromes[status] ?
               syndromes[status] :
               GENERAL_SYNDROME;
}

/* Returns the CQE's opcode. */
static uint8_t encode_receive(uint8_t *cqe, const QhcaCompletion *completion)
{
    uint8_t flags = completion->flags;

    MLX5_SET(cqe64, cqe, flags_rqpn,
             completion->source_qpn |
                 (uint32_t)completion->network << NETWORK_SHIFT |
                 (flags & QHCA_CQE_WITH_GRH ? HAS_GRH : 0));
    if (flags & QHCA_CQE_WITH_VLAN) {
        MLX5_SET(cqe64, cqe, l4_l3_hdr_type, VLAN_STRIPPED);
        MLX5_SET(cqe64, cqe, vlan_info, completion->vlan_tci);
    }
    if (flags & QHCA_CQE_WITH_IMM) {
        MLX5_SET(cqe64, cqe, immediate, completion->immediate);
        return completion->opcode == QHCA_CQE_RECV_WRITE_IMM ?
                   MLX5_CQE_RESP_WR_IMM :
                   MLX5_CQE_RESP_SEND_IMM;
    }
    if (flags & QHCA_CQE_WITH_INV) {
        MLX5_SET(cqe64, cqe, immediate, completion->invalidated_key);
        return MLX5_CQE_RESP_SEND_INV;
    }
    if (completion->qpn == QHCA_GSI_QPN) {
        MLX5_SET(cqe64, cqe, immediate, QHCA_DEFAULT_PKEY);
    }
    return MLX5_CQE_RESP_SEND;
}

static void encode(uint8_t *cqe, const QhcaCompletion *completion)
{
    bool receive = completion->flags & QHCA_CQE_RECEIVE;
    uint32_t wqe_opcode = completion->wr_id >> QHCA_MLX5_WR_ID_OPCODE_SHIFT;
    uint8_t opcode = MLX5_CQE_REQ;

    if (!completion->status && receive) {
        opcode = encode_receive(cqe, completion);
    }
    MLX5_SET(cqe64, cqe, srqn,
             completion->handle == NO_USER_INDEX ? completion->srqn :
                                                   completion->handle);
    MLX5_SET(cqe64, cqe, byte_cnt, completion->length);
    MLX5_SET(cqe64, cqe, sop_drop_qpn, wqe_opcode << 24 | completion->qpn);
    MLX5_SET(cqe64, cqe, wqe_counter, completion->wr_id);
    MLX5_SET(cqe64, cqe, op_own,
             opcode << 4 |
                 (completion->flags & QHCA_CQE_SOLICITED ? SOLICITED : 0));
}

void qhca_mlx5_encode_completion(QhcaCard *card,
                                 const QhcaCompletion *completion, uint8_t *cqe)
{
    encode(cqe, completion);
    if (completion->status) {
        /* The vendor's byte holds the reason, if that fits. */
        MLX5_SET(err_cqe, cqe, vendor_err_synd,
                 completion->reason <= UINT8_MAX ? completion->reason :
                                                   UINT8_MAX);
        MLX5_SET(err_cqe, cqe, syndrome, syndrome_of(completion->status));
        MLX5_SET(cqe64, cqe, op_own,
                 (completion->flags & QHCA_CQE_RECEIVE ? MLX5_CQE_RESP_ERR :
                                                         MLX5_CQE_REQ_ERR)
                     << 4);
    } else {
        MLX5_SET64(cqe64, cqe, timestamp_h, qhca_now_ns(card));
    }
}

QhcaReason qhca_mlx5_write_resize_mark(QhcaCard *card, const QhcaCq *cq)
{
    uint8_t cqe[MLX5_BYTES(cqe64)] = { 0 };

    MLX5_SET(cqe64, cqe, op_own, MLX5_CQE_RESIZE_CQ << 4);
    qhca_mlx5_stamp_entry(cq->ring, cq->producer, cqe);
    return qhca_mlx5_write_entry(card, cq->ring, cq->producer, cqe);
}
