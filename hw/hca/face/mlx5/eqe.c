/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events. */
#include "face/mlx5/layout/memory.h"
#include "face/mlx5/macsec/macsec.h"
#include "face/mlx5/operations.h"
#include "face/mlx5/ring.h"
#include "queue/cq.h"

#define CQ_OVERRUN 1

G_STATIC_ASSERT(MLX5_BYTES(eqe) == QHCA_ENTRY_BYTES);

/* The engine raises its other events only for features that this face lacks. */
static const uint8_t types[] = {
    [QHCA_EVENT_COMPLETION] = MLX5_EVENT_TYPE_COMP,
    [QHCA_EVENT_CQ_ERROR] = MLX5_EVENT_TYPE_CQ_ERROR,
    [QHCA_EVENT_QP_FATAL] = MLX5_EVENT_TYPE_WQ_CATAS_ERROR,
    [QHCA_EVENT_QP_REQUEST_ERROR] = MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR,
    [QHCA_EVENT_QP_ACCESS_ERROR] = MLX5_EVENT_TYPE_WQ_ACCESS_ERROR,
    [QHCA_EVENT_COMM_ESTABLISHED] = MLX5_EVENT_TYPE_COMM_EST,
    [QHCA_EVENT_LAST_WQE_REACHED] = MLX5_EVENT_TYPE_SRQ_LAST_WQE,
    [QHCA_EVENT_REQUESTER_PAGE_FAULT] = MLX5_EVENT_TYPE_PAGE_FAULT,
    [QHCA_EVENT_RESPONDER_PAGE_FAULT] = MLX5_EVENT_TYPE_PAGE_FAULT,
    [QHCA_EVENT_SRQ_LIMIT] = MLX5_EVENT_TYPE_SRQ_RQ_LIMIT,
    [QHCA_EVENT_SRQ_ERROR] = MLX5_EVENT_TYPE_SRQ_CATAS_ERROR,
    [QHCA_EVENT_PORT_CHANGE] = MLX5_EVENT_TYPE_PORT_CHANGE,
    [QHCA_EVENT_SECY] = MLX5_EVENT_TYPE_OBJECT_CHANGE,
    [QHCA_EVENT_COMMAND] = MLX5_EVENT_TYPE_CMD,
};

uint32_t qhca_mlx5_events_in(uint64_t mask)
{
    uint32_t events = 0;

    for (unsigned event = 0; event < G_N_ELEMENTS(types); event++) {
        if (types[event] && mask >> types[event] & 1) {
            events |= 1U << event;
        }
    }
    return events;
}

/*
 * Hardware uses this form only for a peer's requests, and else names a WQE,
 * which Linux reads again. The card knows the key and address of any fault, and
 * every Linux takes them so. Type and token come back in PAGE_FAULT_RESUME.
 */
static void encode_page_fault(uint8_t *eqe, const QhcaEvent *event)
{
    const QhcaPageFault *fault = event->page_fault;
    uint8_t *data = MLX5_AT(eqe, eqe, data);
    uint32_t type = MLX5_PFAULT_RDMA | (fault->write ? MLX5_PFAULT_WRITE : 0) |
                    (event->type == QHCA_EVENT_REQUESTER_PAGE_FAULT ?
                         MLX5_PFAULT_REQUESTOR :
                         0);

    MLX5_SET(eqe, eqe, sub_type, MLX5_PFAULT_SUBTYPE_RDMA);
    qhca_put_be32(data + MLX5_PFAULT_KEY_OFFSET, fault->key);
    qhca_put_be32(data + MLX5_PFAULT_LENGTH_OFFSET, fault->length);
    qhca_put_be64(data + MLX5_PFAULT_ADDRESS_OFFSET, fault->iova);
    qhca_put_be32(data + MLX5_PFAULT_TOKEN_OFFSET, type << 24 | event->object);
}

/* Linux finds a queue by its kind and its number together. */
static uint8_t queue_type(const QhcaCard *card, uint32_t number)
{
    return qhca_mlx5_find(card, QHCA_MLX5_SQ, number) ?
               MLX5_EVENT_QUEUE_TYPE_SQ :
               MLX5_EVENT_QUEUE_TYPE_QP;
}

void qhca_mlx5_encode_event(QhcaCard *card, const QhcaEvent *event,
                            uint8_t *eqe)
{
    uint8_t *data = MLX5_AT(eqe, eqe, data);

    MLX5_SET(eqe, eqe, type, types[event->type]);
    switch (event->type) {
    case QHCA_EVENT_COMPLETION:
        MLX5_SET(eqe_comp, data, cqn, event->object);
        break;
    case QHCA_EVENT_CQ_ERROR:
        MLX5_SET(eqe_cq_err, data, cqn, event->object);
        MLX5_SET(eqe_cq_err, data, syndrome, CQ_OVERRUN);
        break;
    case QHCA_EVENT_PORT_CHANGE:
        MLX5_SET(eqe, eqe, sub_type,
                 qhca_mlx5_port_is_up(card) ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE :
                                              MLX5_PORT_CHANGE_SUBTYPE_DOWN);
        MLX5_SET(eqe_port_state, data, port, QHCA_PORT_NUMBER << 4);
        break;
    case QHCA_EVENT_REQUESTER_PAGE_FAULT:
    case QHCA_EVENT_RESPONDER_PAGE_FAULT:
        encode_page_fault(eqe, event);
        break;
    case QHCA_EVENT_SECY:
        MLX5_SET(eqe_obj_change, data, obj_type,
                 MLX5_GENERAL_OBJECT_TYPES_MACSEC);
        MLX5_SET(eqe_obj_change, data, obj_id,
                 qhca_mlx5_sa_of_secy(card, event->object));
        break;
    case QHCA_EVENT_COMMAND:
        MLX5_SET(eqe_cmd, data, vector,
                 qhca_mlx5_cmdq_take_done(&qhca_mlx5(card)->cmdq));
        break;
    default:
        MLX5_SET(eqe_qp_srq, data, type, queue_type(card, event->object));
        MLX5_SET(eqe_qp_srq, data, qp_srq_n, event->object);
        break;
    }
}
