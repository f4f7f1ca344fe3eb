/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs for the port, its GIDs and its multicast groups. */
#include "verbs/port.h"

#include "port/state.h"
#include "queue/mcast.h"

static const char *zero_or_group(bool zero)
{
    return zero ? "zero" : "a group's address";
}

QhcaReason qhca_port_configure(QhcaCard *card,
                               const uint8_t mac[QHCA_MAC_BYTES], uint16_t mtu,
                               uint32_t flags)
{
    if (flags & ~QHCA_PORT_FLAGS) {
        return QHCA_BAD_PARAMETER(card, "unknown port flags 0x%x",
                                  flags & ~QHCA_PORT_FLAGS);
    }
    if (mtu < QHCA_ETH_MIN_MTU || mtu > QHCA_ETH_MAX_MTU) {
        return QHCA_BAD_PARAMETER(card, "MTU %u is not from %u to %u", mtu,
                                  QHCA_ETH_MIN_MTU, QHCA_ETH_MAX_MTU);
    }
    if (!qhca_mac_is_station(mac)) {
        return QHCA_BAD_PARAMETER(
            card, "the port's MAC is %s",
            zero_or_group(qhca_is_zero(mac, QHCA_MAC_BYTES)));
    }
    card->port->flags = flags;
    card->port->mtu = mtu;
    qhca_port_set_mac(card, mac);
    return QHCA_OK;
}

static QhcaReason check_gid_index(QhcaCard *card, uint32_t index)
{
    if (index >= card->config.max_gids) {
        return QHCA_BAD_PARAMETER(card, "GID index %u is not below max-gids=%u",
                                  index, card->config.max_gids);
    }
    return QHCA_OK;
}

static QhcaReason make_entry(QhcaCard *card, const QhcaGidInit *init,
                             QhcaGidEntry *entry)
{
    unsigned flags = init->flags;
    uint16_t vlan_id = init->vlan_id;
    uint16_t secy = init->secy;
    QhcaReason reason =
        qhca_check_flags(card, flags, QHCA_GID_VLAN | QHCA_GID_MACSEC);

    if (!reason) {
        reason = qhca_check_range(card, "a GID's VLAN", vlan_id, 0,
                                  QHCA_MAX_VLAN_ID);
    }
    if (reason) {
        return reason;
    }
    if (vlan_id && !(flags & QHCA_GID_VLAN)) {
        return QHCA_BAD_PARAMETER(
            card, "a GID has VLAN %u, but not the flag VLAN", vlan_id);
    }
    if (secy && !(flags & QHCA_GID_MACSEC)) {
        return QHCA_BAD_PARAMETER(
            card, "a GID has SecY %u, but not the flag MACSEC", secy);
    }
    if (QHCA_IS_ZERO(init->gid) || qhca_gid_is_group(init->gid)) {
        return QHCA_BAD_PARAMETER(card, "GID %s is %s",
                                  qhca_address_text(init->gid).text,
                                  zero_or_group(QHCA_IS_ZERO(init->gid)));
    }
    if (!qhca_mac_is_station(init->mac)) {
        return QHCA_BAD_PARAMETER(card, "the MAC of GID %s is %s",
                                  qhca_address_text(init->gid).text,
                                  zero_or_group(QHCA_IS_ZERO(init->mac)));
    }
    if (flags & QHCA_GID_MACSEC && !qhca_gid_may_name(card, secy)) {
        return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                           "GID %s names SecY %u, which does not exist",
                           qhca_address_text(init->gid).text, secy);
    }
    memcpy(entry->gid, init->gid, QHCA_GID_BYTES);
    memcpy(entry->mac, init->mac, QHCA_MAC_BYTES);
    entry->has_vlan = flags & QHCA_GID_VLAN;
    entry->vlan_id = vlan_id;
    entry->secy = flags & QHCA_GID_MACSEC ? secy : QHCA_NO_SECY;
    return QHCA_OK;
}

QhcaReason qhca_port_set_gid(QhcaCard *card, uint32_t index,
                             const QhcaGidInit *init)
{
    QhcaReason reason = check_gid_index(card, index);
    QhcaGidEntry entry = { 0 };

    if (!reason) {
        reason = make_entry(card, init, &entry);
    }
    if (!reason) {
        qhca_gid_set(card, index, &entry);
    }
    return reason;
}

QhcaReason qhca_port_clear_gid(QhcaCard *card, uint32_t index)
{
    QhcaReason reason = check_gid_index(card, index);

    if (!reason) {
        qhca_gid_clear(card, index);
    }
    return reason;
}

QhcaReason qhca_port_attach(QhcaCard *card, QhcaQp *qp,
                            const uint8_t group[QHCA_GID_BYTES], uint16_t flags,
                            uint16_t secy)
{
    QhcaReason reason = qhca_check_flags(card, flags, QHCA_GID_MACSEC);

    if (reason) {
        return reason;
    }
    if (flags ? !qhca_secy_find(card, secy) : secy) {
        return QHCA_BAD_PARAMETER(
            card, "QP 0x%x joins under SecY %u, %s", qp->object.number, secy,
            flags ? "which does not exist" : "but without the flag MACSEC");
    }
    return qhca_group_join(card, qp, group, flags ? secy : QHCA_NO_SECY);
}
