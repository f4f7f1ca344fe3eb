/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Multicast groups. */
#include "port/state.h"
#include "queue/mcast.h"
#include "wire/address.h"

static int compare_addresses(const void *a, const void *b, void *unused)
{
    return memcmp(a, b, QHCA_GID_BYTES);
}

static void free_group(void *data)
{
    QhcaGroup *group = data;

    g_ptr_array_unref(group->qps);
    g_array_unref(group->secys);
    g_free(group);
}

GTree *qhca_groups_new(void)
{
    return g_tree_new_full(compare_addresses, NULL, NULL, free_group);
}

QhcaGroup *qhca_group_find(const QhcaCard *card,
                           const uint8_t address[QHCA_GID_BYTES])
{
    return g_tree_lookup(card->groups, address);
}

QhcaReason qhca_group_join(QhcaCard *card, QhcaQp *qp,
                           const uint8_t address[QHCA_GID_BYTES], uint16_t secy)
{
    QhcaGroup *group = qhca_group_find(card, address);
    QhcaReason reason;
    unsigned member;

    if (qp->type != QHCA_QP_UD) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_PARAMETER,
                           "QP 0x%x has type %s, and only UD can join a group",
                           qp->object.number, qhca_qp_type_name(qp->type));
    }
    if (!qhca_gid_is_group(address)) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_PARAMETER,
            "QP 0x%x cannot join %s, which is no multicast address",
            qp->object.number, qhca_address_text(address).text);
    }
    if (group && g_ptr_array_find(group->qps, qp, &member)) {
        g_array_index(group->secys, uint16_t, member) = secy;
        return QHCA_OK;
    }
    if (group ? group->qps->len >= card->config.max_mcast_qps :
                (uint32_t)g_tree_nnodes(card->groups) >=
                    card->config.max_mcast_groups) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_OBJECT_LIMIT,
            "QP 0x%x: joining would exceed %s=%u", qp->object.number,
            group ? "max-mcast-qps" : "max-mcast-groups",
            group ? card->config.max_mcast_qps : card->config.max_mcast_groups);
    }
    reason =
        qhca_memory_charge(card, qp->object.context, QHCA_PRICE_GROUP_MEMBER);
    if (reason) {
        return reason;
    }
    if (!group) {
        group = g_new(QhcaGroup, 1);
        memcpy(group->address, address, sizeof(group->address));
        group->qps = g_ptr_array_new();
        group->secys = g_array_new(FALSE, FALSE, sizeof(secy));
        g_tree_insert(card->groups, group->address, group);
    }
    g_ptr_array_add(group->qps, qp);
    g_array_append_val(group->secys, secy);
    qp->groups = g_slist_prepend(qp->groups, group);
    return QHCA_OK;
}

static void leave(QhcaCard *card, QhcaQp *qp, QhcaGroup *group)
{
    unsigned member = 0;

    qp->groups = g_slist_remove(qp->groups, group);
    qhca_memory_refund(card, qp->object.context, QHCA_PRICE_GROUP_MEMBER);
    g_ptr_array_find(group->qps, qp, &member);
    g_ptr_array_remove_index(group->qps, member);
    g_array_remove_index(group->secys, member);
    if (!group->qps->len) {
        g_tree_remove(card->groups, group->address);
    }
}

QhcaReason qhca_group_leave(QhcaCard *card, QhcaQp *qp,
                            const uint8_t address[QHCA_GID_BYTES])
{
    QhcaGroup *group = qhca_group_find(card, address);

    if (!group || !g_ptr_array_find(group->qps, qp, NULL)) {
        return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                           "QP 0x%x has not joined group %s", qp->object.number,
                           qhca_address_text(address).text);
    }
    leave(card, qp, group);
    return QHCA_OK;
}

void qhca_groups_leave_all(QhcaCard *card, QhcaQp *qp)
{
    while (qp->groups) {
        leave(card, qp, qp->groups->data);
    }
}

static gboolean orphan_members(void *address, void *value, void *secy)
{
    GArray *secys = ((QhcaGroup *)value)->secys;

    for (unsigned i = 0; i < secys->len; i++) {
        if (g_array_index(secys, uint16_t, i) == *(uint16_t *)secy) {
            g_array_index(secys, uint16_t, i) = QHCA_DELETED_SECY;
        }
    }
    return FALSE;
}

void qhca_groups_orphan(QhcaCard *card, uint16_t secy)
{
    g_tree_foreach(card->groups, orphan_members, &secy);
}

static QhcaNames protection_text(uint16_t secy)
{
    QhcaNames names = { "in clear" };

    if (secy == QHCA_DELETED_SECY) {
        names = (QhcaNames){ "under a SecY that has been deleted" };
    } else if (secy != QHCA_NO_SECY) {
        g_snprintf(names.text, sizeof(names.text), "under SecY %u", secy);
    }
    return names;
}

QhcaReason qhca_group_check_member(QhcaCard *card, const QhcaGroup *group,
                                   unsigned member, const QhcaArrival *arrival)
{
    const QhcaQp *qp = group->qps->pdata[member];
    uint16_t joined = g_array_index(group->secys, uint16_t, member);
    uint16_t came = card->port->gids.entries[arrival->entry.index].secy;

    /* A driver that steers MACsec names no protection when a QP joins. */
    if (came == joined || came == QHCA_STEERED_SECY) {
        return QHCA_OK;
    }
    return qhca_refuse(card, QHCA_REASON_GROUP_WRONG_SECY,
                       "QP 0x%x: a packet for group %s came %s, by GID %u, but "
                       "the QP joined %s",
                       qp->object.number,
                       qhca_address_text(group->address).text,
                       protection_text(came).text, arrival->entry.index,
                       protection_text(joined).text);
}
