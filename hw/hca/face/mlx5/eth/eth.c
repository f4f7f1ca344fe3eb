/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet side as a whole: its start, its reset and its rows. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/eth/port.h"
#include "inspect/rows.h"
#include "verbs/qp.h"

#define NODE_DESCRIPTION "qhca"

void qhca_mlx5_eth_init(QhcaCard *card)
{
    memcpy(qhca_mlx5(card)->eth.vport.node_description, NODE_DESCRIPTION,
           sizeof(NODE_DESCRIPTION));
    qhca_mlx5_port_enable(card, true);
}

void qhca_mlx5_eth_reset(QhcaCard *card)
{
    memset(card->steering.roots, 0, sizeof(card->steering.roots));
    qhca_mlx5_vport_clear(card);
    qhca_mlx5(card)->eth = (QhcaMlx5Eth){ 0 };
}

static void close_queue(QhcaCard *card, void *queue)
{
    qhca_qp_close(card, &((QhcaMlx5Queue *)queue)->qp);
}

bool qhca_mlx5_eth_clear(QhcaCard *card, int64_t *budget)
{
    QhcaFlowTable *table = NULL;

    while ((table = qhca_mlx5_next(card, QHCA_MLX5_FLOW_TABLE, table))) {
        if (!qhca_flow_table_drain(card, table, budget)) {
            return false;
        }
        qhca_flow_table_release(card, table);
    }
    /* In this order, what is left never points at what has gone. */
    return qhca_mlx5_clear(card, QHCA_MLX5_FLOW_COUNTER, NULL, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_REFORMAT, NULL, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_ASSIGNMENT, NULL, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_TIR, NULL, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_RQT, NULL, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_SQ, close_queue, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_RQ, close_queue, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_TIS, NULL, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_TRANSPORT_DOMAIN, NULL, budget);
}

static void inspect_queue(QhcaRows *rows, const QhcaQp *qp)
{
    const QhcaWorkQueue *work = qhca_mlx5_work_of(qp);

    qhca_put_text(rows, "state",
                  qhca_mlx5_queue_state_name(qhca_mlx5_queue_state(qp)));
    qhca_put_number(rows, "entries", work->ring->entries);
    qhca_put_number(rows, "posted", work->posted);
    qhca_put_object(rows, "pd", qp->pd);
    qhca_put_object(rows, "cq", qp->send_cq ? qp->send_cq : qp->recv_cq);
}

static void inspect_table(QhcaRows *rows, const QhcaFlowTable *table)
{
    uint64_t entries = 0;

    for (const GList *link = table->groups; link; link = link->next) {
        const QhcaFlowGroup *group = link->data;

        entries += g_tree_nnodes(group->by_index);
    }
    qhca_put_number(rows, "entries", entries);
    qhca_put_text(rows, "domain", qhca_flow_domain_name(table->domain));
    qhca_put_number(rows, "level", table->level);
    qhca_put_bool(rows, "root",
                  rows->card->steering.roots[table->domain] == table);
    qhca_put_object(rows, "next", table->on_miss);
}

void qhca_mlx5_eth_inspect(QhcaRows *rows, QhcaMlx5Kind kind,
                           const void *object)
{
    const QhcaRqTable *rqt = object;
    const QhcaSharedReceiver *tir = object;
    const QhcaFlowCounter *counter = object;

    if (kind == QHCA_MLX5_SQ || kind == QHCA_MLX5_RQ) {
        inspect_queue(rows, object);
    } else if (kind == QHCA_MLX5_RQT) {
        qhca_put_number(rows, "entries", rqt->count);
    } else if (kind == QHCA_MLX5_TIR) {
        qhca_put_object(rows, "next",
                        tir->receiver.table ? &tir->receiver.table->object :
                                              &tir->receiver.qp->object);
    } else if (kind == QHCA_MLX5_FLOW_COUNTER) {
        qhca_put_number(rows, "frames", counter->traffic.frames);
    } else if (kind == QHCA_MLX5_FLOW_TABLE) {
        inspect_table(rows, object);
    }
}
