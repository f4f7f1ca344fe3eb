/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who may speak to which remote QP. */
#include "queue/connection.h"

typedef struct QhcaConnectionKey {
    uint32_t dest_qpn;
    uint8_t sgid[QHCA_GID_BYTES];
    uint8_t dgid[QHCA_GID_BYTES];
} QhcaConnectionKey;

struct QhcaConnection {
    QhcaConnectionKey key;
    const QhcaContext *context;
    uint32_t qps;
};

static int compare_keys(const void *a, const void *b, void *unused)
{
    return memcmp(a, b, sizeof(QhcaConnectionKey));
}

/* A tree, since a process could choose keys that collide in a hash table. */
GTree *qhca_connections_new(void)
{
    return g_tree_new_full(compare_keys, NULL, NULL, g_free);
}

QhcaReason qhca_connection_claim(QhcaCard *card, QhcaQp *qp,
                                 const QhcaPath *path, uint32_t dest_qpn)
{
    QhcaConnectionKey key = { .dest_qpn = dest_qpn };
    QhcaConnection *connection;

    memcpy(key.sgid, path->sgid, sizeof(key.sgid));
    memcpy(key.dgid, path->dgid, sizeof(key.dgid));
    connection = g_tree_lookup(card->connections, &key);
    if (!connection) {
        connection = g_new0(QhcaConnection, 1);
        connection->key = key;
        connection->context = qp->object.context;
        g_tree_insert(card->connections, &connection->key, connection);
    } else if (connection->context != qp->object.context) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_CONNECTION_IN_USE,
            "QP 0x%x: %s %u is already connected to remote QP 0x%x from this address",
            qp->object.number, card->face->context_noun,
            connection->context->object.number, dest_qpn);
    }
    connection->qps++;
    qhca_connection_release(card, qp);
    qp->connection = connection;
    return QHCA_OK;
}

void qhca_connection_release(QhcaCard *card, QhcaQp *qp)
{
    if (qp->connection && --qp->connection->qps == 0) {
        g_tree_remove(card->connections, &qp->connection->key);
    }
    qp->connection = NULL;
}
