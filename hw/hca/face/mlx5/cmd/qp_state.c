/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The commands for a QP's transitions. Each brings a whole context, of which
 * only what the transition needs counts, and what its mask of options adds.
 */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/objects.h"
#include "face/mlx5/operations.h"
#include "verbs/qp.h"

#define ANY_STATE 0xff

#define RIGHTS_OPTIONS \
    (MLX5_QP_OPTPAR_RRE | MLX5_QP_OPTPAR_RWE | MLX5_QP_OPTPAR_RAE)
#define KNOWN_OPTIONS                                                    \
    (RIGHTS_OPTIONS | MLX5_QP_OPTPAR_PKEY_INDEX | MLX5_QP_OPTPAR_Q_KEY | \
     MLX5_QP_OPTPAR_RNR_TIMEOUT | MLX5_QP_OPTPAR_PM_STATE |              \
     MLX5_QP_OPTPAR_PRI_PORT | MLX5_QP_OPTPAR_COUNTER_SET_ID)

typedef struct Transition {
    uint8_t from;
    uint8_t to;
} Transition;

static Transition transition_of(uint16_t opcode)
{
    switch (opcode) {
    case MLX5_CMD_OP_RST2INIT_QP:
        return (Transition){ QHCA_QPS_RESET, QHCA_QPS_INIT };
    case MLX5_CMD_OP_INIT2INIT_QP:
        return (Transition){ QHCA_QPS_INIT, QHCA_QPS_INIT };
    case MLX5_CMD_OP_INIT2RTR_QP:
        return (Transition){ QHCA_QPS_INIT, QHCA_QPS_RTR };
    case MLX5_CMD_OP_RTR2RTS_QP:
        return (Transition){ QHCA_QPS_RTR, QHCA_QPS_RTS };
    case MLX5_CMD_OP_RTS2RTS_QP:
        return (Transition){ QHCA_QPS_RTS, QHCA_QPS_RTS };
    case MLX5_CMD_OP_SQERR2RTS_QP:
        return (Transition){ QHCA_QPS_SQE, QHCA_QPS_RTS };
    case MLX5_CMD_OP_2RST_QP:
        return (Transition){ ANY_STATE, QHCA_QPS_RESET };
    default:
        return (Transition){ ANY_STATE, QHCA_QPS_ERR };
    }
}

static QhcaAv decode_path(const uint8_t *path)
{
    QhcaAv av = {
        .type = QHCA_AV_ROCE,
        .sl = MLX5_GET(ads, path, eth_prio),
        .traffic_class = MLX5_GET(ads, path, tclass),
        .hop_limit = MLX5_GET(ads, path, hop_limit),
        .flow_label = MLX5_GET(ads, path, flow_label),
        .gid_index = MLX5_GET(ads, path, src_addr_index),
        .udp_source_port = MLX5_GET(ads, path, udp_sport),
    };

    memcpy(av.dmac, MLX5_AT(ads, path, rmac_47_32), sizeof(av.dmac));
    memcpy(av.dgid, MLX5_AT(ads, path, rgid_rip), sizeof(av.dgid));
    return av;
}

/* Each right has an option of its own. */
static uint32_t decode_rights(const uint8_t *qpc, uint32_t options,
                              uint32_t old)
{
    uint32_t given = (MLX5_GET(qpc, qpc, rre) ? QHCA_ACCESS_REMOTE_READ : 0) |
                     (MLX5_GET(qpc, qpc, rwe) ? QHCA_ACCESS_REMOTE_WRITE : 0) |
                     (MLX5_GET(qpc, qpc, rae) ? QHCA_ACCESS_REMOTE_ATOMIC : 0);
    uint32_t mask =
        (options & MLX5_QP_OPTPAR_RRE ? QHCA_ACCESS_REMOTE_READ : 0) |
        (options & MLX5_QP_OPTPAR_RWE ? QHCA_ACCESS_REMOTE_WRITE : 0) |
        (options & MLX5_QP_OPTPAR_RAE ? QHCA_ACCESS_REMOTE_ATOMIC : 0);

    return (old & ~mask) | (given & mask);
}

static QhcaQpValues decode_values(const QhcaQp *qp, const uint8_t *qpc,
                                  uint32_t options)
{
    const uint8_t *path = MLX5_AT(qpc, qpc, primary_address_path);

    return (QhcaQpValues){
        .attr.access = decode_rights(qpc, options, qp->attr.access),
        .attr.qkey = MLX5_GET(qpc, qpc, q_key),
        .attr.dest_qpn = MLX5_GET(qpc, qpc, remote_qpn),
        .attr.path_mtu = 1U << (MLX5_LOG_MTU_BASE + MLX5_GET(qpc, qpc, mtu)),
        .attr.timeout = MLX5_GET(ads, path, ack_timeout),
        .attr.retry_count = MLX5_GET(qpc, qpc, retry_count),
        .attr.rnr_retry = MLX5_GET(qpc, qpc, rnr_retry),
        .attr.min_rnr_timer = MLX5_GET(qpc, qpc, min_rnr_nak),
        .attr.max_rd_atomic = 1U << MLX5_GET(qpc, qpc, log_sra_max),
        .attr.max_dest_rd_atomic = 1U << MLX5_GET(qpc, qpc, log_rra_max),
        .av = decode_path(path),
        .rq_psn = MLX5_GET(qpc, qpc, next_rcv_psn),
        .sq_psn = MLX5_GET(qpc, qpc, next_send_psn),
        .pd = MLX5_GET(qpc, qpc, pd),
    };
}

static uint32_t offered_attrs(uint32_t options)
{
    return (options & RIGHTS_OPTIONS ? QHCA_QP_ATTR_ACCESS : 0) |
           (options & MLX5_QP_OPTPAR_Q_KEY ? QHCA_QP_ATTR_QKEY : 0) |
           (options & MLX5_QP_OPTPAR_RNR_TIMEOUT ? QHCA_QP_ATTR_MIN_RNR_TIMER :
                                                   0);
}

/* For the options of which the card has only one value. */
static QhcaReason check_options(QhcaCard *card, const uint8_t *qpc,
                                uint32_t options)
{
    const uint8_t *path = MLX5_AT(qpc, qpc, primary_address_path);

    if (options & ~KNOWN_OPTIONS) {
        return qhca_mlx5_lacks(card,
                               "the options 0x%x, such as an alternate path",
                               options & ~KNOWN_OPTIONS);
    }
    if (options & MLX5_QP_OPTPAR_PM_STATE &&
        MLX5_GET(qpc, qpc, pm_state) != MLX5_QP_PM_MIGRATED) {
        return qhca_mlx5_lacks(card, "path migration");
    }
    if (options & MLX5_QP_OPTPAR_PKEY_INDEX &&
        MLX5_GET(ads, path, pkey_index)) {
        return qhca_mlx5_lacks(card, "P_Key index %u",
                               MLX5_GET(ads, path, pkey_index));
    }
    if (options & MLX5_QP_OPTPAR_PRI_PORT &&
        MLX5_GET(ads, path, vhca_port_num) != QHCA_PORT_NUMBER) {
        return qhca_mlx5_lacks(card, "port %u",
                               MLX5_GET(ads, path, vhca_port_num));
    }
    return QHCA_OK;
}

static void update_rings(QhcaCard *card, QhcaQp *qp)
{
    if (qp->state == QHCA_QPS_RESET && qp->sq.work.ring) {
        qhca_mlx5_ring(qp->sq.work.ring)->head = 0;
    }
    /* Also if it was in ERR already: the driver is about to drain it. */
    if (qp->state == QHCA_QPS_ERR && qp->rq.ring) {
        qhca_mlx5_watch_receives(card, qp);
    }
}

static QhcaReason change(QhcaCard *card, QhcaQp *qp, uint8_t state,
                         const uint8_t *qpc, uint32_t options)
{
    uint32_t set_id = options & MLX5_QP_OPTPAR_COUNTER_SET_ID ?
                          MLX5_GET(qpc, qpc, counter_set_id) :
                          0;
    QhcaQpValues values = decode_values(qp, qpc, options);
    QhcaReason reason = check_options(card, qpc, options);
    QhcaCounterSet *set = NULL;

    if (!reason && set_id) {
        set = qhca_mlx5_lookup(card, QHCA_MLX5_COUNTER_SET, set_id, &reason);
    }
    values.state = state;
    qhca_mlx5_resolve_mac(card, &values.av);
    if (!reason) {
        reason = qhca_qp_modify(
            card, qp, qhca_qp_attrs_for(qp, state, offered_attrs(options)),
            &values);
    }
    if (reason) {
        return reason;
    }
    if (options & MLX5_QP_OPTPAR_COUNTER_SET_ID || state == QHCA_QPS_RESET) {
        qhca_qp_count_into(qp, set);
    }
    update_rings(card, qp);
    return QHCA_OK;
}

static QhcaReason modify_qp(QhcaCard *card, const QhcaMlx5Call *call)
{
    Transition transition = transition_of(call->opcode);
    uint32_t options = MLX5_GET(rst2init_qp_in, call->in, opt_param_mask);
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP, qhca_mlx5_in_number(call),
                                NULL, &reason);

    if (!qp) {
        return reason;
    }
    if (transition.from == ANY_STATE) {
        options = 0;
    } else if (transition.from != qp->state) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_TRANSITION,
                           "%s came for QP 0x%x, which is in %s",
                           card->command.name, qp->object.number,
                           qhca_qp_state_name(qp->state));
    } else if (transition.from == QHCA_QPS_RESET) {
        options |= RIGHTS_OPTIONS | MLX5_QP_OPTPAR_PKEY_INDEX |
                   MLX5_QP_OPTPAR_COUNTER_SET_ID;
    }
    return change(card, qp, transition.to,
                  MLX5_AT(rst2init_qp_in, call->in, qpc), options);
}

const QhcaMlx5Command qhca_mlx5_qp_state_commands[] = {
    { MLX5_CMD_OP_RST2INIT_QP, modify_qp },
    { MLX5_CMD_OP_INIT2INIT_QP, modify_qp },
    { MLX5_CMD_OP_INIT2RTR_QP, modify_qp },
    { MLX5_CMD_OP_RTR2RTS_QP, modify_qp },
    { MLX5_CMD_OP_RTS2RTS_QP, modify_qp },
    { MLX5_CMD_OP_SQERR2RTS_QP, modify_qp },
    { MLX5_CMD_OP_2ERR_QP, modify_qp },
    { MLX5_CMD_OP_2RST_QP, modify_qp },
    { 0 },
};
