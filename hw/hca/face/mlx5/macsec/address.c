/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which GIDs need MACsec. The driver never says so. It only makes flow entries
 * for an address, and takes them away whenever the address has no SA: also for
 * a moment in each change of key. RoCE would then leave in clear. So a GID that
 * such an entry has named needs MACsec for as long as the GID exists.
 *
 * For a new address Linux clears the first GID that has it already, adds the
 * entries, and sets the new GID. To remove one it clears the GID, sets that
 * twin again, and only then deletes the entries. The twin is the port's, or
 * that of another MACsec interface.
 */
#include "face/mlx5/macsec/macsec.h"

static uint8_t *own_address(QhcaHeaders *headers, QhcaFlowDomain domain)
{
    return domain == QHCA_FLOW_RDMA_SEND ? headers->source :
                                           headers->destination;
}

static bool is_all_ones(const uint8_t *bytes, size_t length)
{
    return bytes[0] == UINT8_MAX && !memcmp(bytes, bytes + 1, length - 1);
}

/* Whether an entry of RDMA leads just one own address on, and which. */
static bool protects(const QhcaFlowTable *table, const QhcaFlowGroup *group,
                     const QhcaFlowEntry *entry, uint8_t gid[QHCA_GID_BYTES])
{
    QhcaHeaders mask = group->mask;
    QhcaHeaders value = qhca_headers_masked(&entry->value, &mask);
    const uint8_t *address = own_address(&value, table->domain);
    size_t skip = value.ip_version == 4 ? QHCA_GID_IPV4_OFFSET : 0;

    if (table->domain < QHCA_FLOW_RDMA_RECEIVE || !entry->next ||
        !is_all_ones(own_address(&mask, table->domain) + skip,
                     QHCA_GID_BYTES - skip)) {
        return false;
    }
    if (skip) {
        qhca_gid_from_ipv4(gid, address + skip);
    } else {
        memcpy(gid, address, QHCA_GID_BYTES);
    }
    return true;
}

static bool table_protects(const QhcaFlowTable *table, const uint8_t *gid)
{
    size_t skip = qhca_gid_is_ipv4(gid) ? QHCA_GID_IPV4_OFFSET : 0;
    QhcaHeaders headers = { .ip_version = skip ? 4 : 6 };
    uint8_t named[QHCA_GID_BYTES];

    memcpy(own_address(&headers, table->domain) + skip, gid + skip,
           QHCA_GID_BYTES - skip);
    for (const GList *link = table->groups; link; link = link->next) {
        const QhcaFlowEntry *entry =
            qhca_flow_group_look_up(link->data, &headers);

        if (entry && protects(table, link->data, entry, named)) {
            return true;
        }
    }
    return false;
}

static bool any_table_protects(const QhcaCard *card, const uint8_t *gid)
{
    const QhcaFlowTable *table = NULL;

    while ((table = qhca_mlx5_next(card, QHCA_MLX5_FLOW_TABLE, table))) {
        if (table->domain >= QHCA_FLOW_RDMA_RECEIVE &&
            table_protects(table, gid)) {
            return true;
        }
    }
    return false;
}

static bool was_plain(const QhcaCard *card, uint32_t index, const uint8_t *gid)
{
    const QhcaGidEntry *entries = card->port->gids.entries;

    return index < card->config.max_gids && entries[index].withdrawn &&
           !memcmp(entries[index].gid, gid, QHCA_GID_BYTES);
}

static bool needs_macsec(const QhcaCard *card, uint32_t index,
                         const QhcaGidInit *init)
{
    const QhcaGidEntry *twin =
        qhca_gid_find_protected(card, init->gid, init->vlan_id);
    bool follows_clearing =
        !memcmp(qhca_mlx5(card)->released_gid, init->gid, QHCA_GID_BYTES);

    if (follows_clearing && was_plain(card, index, init->gid)) {
        return false;
    }
    /* Linux clears nothing to make way for an address on the port itself. */
    if (twin) {
        return twin->index == index || follows_clearing;
    }
    return any_table_protects(card, init->gid);
}

QhcaReason qhca_mlx5_set_gid(QhcaCard *card, uint32_t index, QhcaGidInit init)
{
    QhcaReason reason;

    if (needs_macsec(card, index, &init)) {
        init.flags |= QHCA_GID_MACSEC;
        init.secy = QHCA_STEERED_SECY;
    }
    reason = qhca_port_set_gid(card, index, &init);
    if (!reason) {
        memset(qhca_mlx5(card)->released_gid, 0, QHCA_GID_BYTES);
    }
    return reason;
}

QhcaReason qhca_mlx5_clear_gid(QhcaCard *card, uint32_t index)
{
    const QhcaGidEntry *entries = card->port->gids.entries;

    if (index < card->config.max_gids &&
        (entries[index].secy == QHCA_STEERED_SECY ||
         entries[index].withdrawn)) {
        memcpy(qhca_mlx5(card)->released_gid, entries[index].gid,
               QHCA_GID_BYTES);
    }
    return qhca_port_clear_gid(card, index);
}

/* An SA with XPN is made without its SCI, which its entries match or add. */
static void note_sci(QhcaCard *card, const QhcaFlowGroup *group,
                     const QhcaFlowEntry *entry)
{
    QhcaSecy *secy = qhca_secy_find(card, entry->sa->secy);

    if (secy->num_rx_scs) {
        if (is_all_ones(group->mask.sectag + QHCA_SECTAG_BYTES,
                        QHCA_SCI_BYTES)) {
            qhca_steered_sa_learn_sci(
                card, secy,
                qhca_get_be64(entry->value.sectag + QHCA_SECTAG_BYTES));
        }
    } else if (entry->reformat->sectag.tci & QHCA_TCI_HAS_SCI) {
        qhca_steered_sa_learn_sci(card, secy, entry->reformat->sectag.sci);
    }
}

void qhca_mlx5_note_flow_entry(QhcaCard *card, const QhcaFlowTable *table,
                               const QhcaFlowGroup *group,
                               const QhcaFlowEntry *entry)
{
    uint8_t *released = qhca_mlx5(card)->released_gid;
    uint8_t gid[QHCA_GID_BYTES];

    if (entry->sa) {
        note_sci(card, group, entry);
    }
    if (!protects(table, group, entry, gid)) {
        return;
    }
    if (!memcmp(released, gid, sizeof(gid)) &&
        !qhca_gid_has_protected(card, gid)) {
        memset(released, 0, sizeof(gid));
    }
    qhca_gids_protect(card, gid);
}
