/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The vport: the function's addresses, MTU and link. */
#include "face/mlx5/eth/port.h"
#include "port/link.h"
#include "verbs/port.h"

#define VPORT_STATE_UP 1

bool qhca_mlx5_port_is_up(const QhcaCard *card)
{
    return card->port->flags & QHCA_PORT_ENABLED && qhca_link_is_up(card);
}

/* The port takes every frame, since the flow tables filter. */
void qhca_mlx5_port_enable(QhcaCard *card, bool enabled)
{
    qhca_port_configure(card, card->port->mac, card->port->mtu,
                        QHCA_PORT_PROMISCUOUS |
                            (enabled ? QHCA_PORT_ENABLED : 0));
}

static QhcaReason check_mtu(QhcaCard *card, uint32_t mtu)
{
    return qhca_check_range(card, "the MTU, with a frame's overhead,", mtu,
                            QHCA_ETH_MIN_MTU + QHCA_MLX5_MTU_OVERHEAD,
                            QHCA_ETH_MAX_MTU + QHCA_MLX5_MTU_OVERHEAD);
}

QhcaReason qhca_mlx5_port_set_mtu(QhcaCard *card, uint32_t mtu)
{
    QhcaReason reason = check_mtu(card, mtu);

    return reason ? reason :
                    qhca_port_configure(card, card->port->mac,
                                        mtu - QHCA_MLX5_MTU_OVERHEAD,
                                        card->port->flags);
}

QhcaReason qhca_mlx5_check_own_vport(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t vport =
        MLX5_GET(query_nic_vport_context_in, call->in, vport_number);

    return MLX5_GET(query_nic_vport_context_in, call->in, other_vport) ?
               qhca_mlx5_lacks(card, "another vport, %u", vport) :
               QHCA_OK;
}

static void clear_list(QhcaCard *card, QhcaMlx5List *list)
{
    qhca_memory_refund(card, NULL,
                       (uint64_t)list->count * QHCA_MLX5_LIST_ENTRY_BYTES);
    g_free(list->entries);
    *list = (QhcaMlx5List){ 0 };
}

QhcaReason qhca_mlx5_list_set(QhcaCard *card, QhcaMlx5List *list,
                              const uint8_t *entries, uint32_t count)
{
    size_t bytes = (size_t)count * QHCA_MLX5_LIST_ENTRY_BYTES;
    QhcaReason reason = qhca_memory_charge(card, NULL, bytes);

    if (!reason) {
        clear_list(card, list);
        *list = (QhcaMlx5List){ g_memdup2(entries, bytes), count };
    }
    return reason;
}

void qhca_mlx5_vport_clear(QhcaCard *card)
{
    for (unsigned type = 0; type < QHCA_MLX5_NUM_LISTS; type++) {
        clear_list(card, &qhca_mlx5(card)->eth.vport.lists[type]);
    }
}

static QhcaReason check_list_type(QhcaCard *card, uint32_t type)
{
    return qhca_check_range(card, "the type of a vport's list", type, 0,
                            QHCA_MLX5_NUM_LISTS - 1);
}

/* No command changes the MAC address, but Linux lists its own one first. */
static void adopt_address(QhcaCard *card, const QhcaMlx5List *list)
{
    const uint8_t *mac = list->count ? MLX5_AT(mac_address_layout,
                                               list->entries, mac_addr_47_32) :
                                       card->config.mac;

    if (qhca_mac_is_station(mac)) {
        qhca_port_configure(card, mac, card->port->mtu, card->port->flags);
    }
}

static QhcaReason set_list(QhcaCard *card, const QhcaMlx5Call *call,
                           const uint8_t *context)
{
    const uint8_t *entries =
        MLX5_AT(nic_vport_context, context, current_uc_mac_address);
    uint32_t type = MLX5_GET(nic_vport_context, context, allowed_list_type);
    uint32_t count = MLX5_GET(nic_vport_context, context, allowed_list_size);
    QhcaMlx5List *lists = qhca_mlx5(card)->eth.vport.lists;
    QhcaReason reason = check_list_type(card, type);

    if (!reason && count > qhca_mlx5_list_length(call, entries)) {
        reason = qhca_refuse(
            card, QHCA_REASON_CMD_BAD_LENGTH,
            "%s names %u entries of a list, but its input holds %u",
            card->command.name, count, qhca_mlx5_list_length(call, entries));
    }
    if (!reason) {
        reason = qhca_mlx5_list_set(card, &lists[type], entries, count);
    }
    if (!reason && type == MLX5_NVPRT_LIST_TYPE_UC) {
        adopt_address(card, &lists[type]);
    }
    return reason;
}

static uint32_t changeable_fields(void)
{
    uint8_t select[MLX5_BYTES(modify_nic_vport_field_select)] = { 0 };

    MLX5_SET(modify_nic_vport_field_select, select, mtu, 1);
    MLX5_SET(modify_nic_vport_field_select, select, promisc, 1);
    MLX5_SET(modify_nic_vport_field_select, select, addresses_list, 1);
    MLX5_SET(modify_nic_vport_field_select, select, roce_en, 1);
    return qhca_get_be32(select);
}

static QhcaReason modify_context(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *select =
        MLX5_AT(modify_nic_vport_context_in, call->in, field_select);
    const uint8_t *context =
        MLX5_AT(modify_nic_vport_context_in, call->in, nic_vport_context);
    bool sets_mtu = MLX5_GET(modify_nic_vport_field_select, select, mtu);
    uint32_t mtu = MLX5_GET(nic_vport_context, context, mtu);
    QhcaMlx5Vport *vport = &qhca_mlx5(card)->eth.vport;
    QhcaReason reason = qhca_mlx5_check_own_vport(card, call);

    if (!reason) {
        reason =
            qhca_check_flags(card, qhca_get_be32(select), changeable_fields());
    }
    if (!reason && sets_mtu) {
        reason = check_mtu(card, mtu);
    }
    if (!reason &&
        MLX5_GET(modify_nic_vport_field_select, select, addresses_list)) {
        reason = set_list(card, call, context);
    }
    if (reason) {
        return reason;
    }
    if (MLX5_GET(modify_nic_vport_field_select, select, promisc)) {
        vport->all_unicast = MLX5_GET(nic_vport_context, context, promisc_uc);
        vport->all_multicast = MLX5_GET(nic_vport_context, context, promisc_mc);
        vport->promiscuous = MLX5_GET(nic_vport_context, context, promisc_all);
    }
    if (MLX5_GET(modify_nic_vport_field_select, select, roce_en)) {
        vport->roce_enabled = MLX5_GET(nic_vport_context, context, roce_en);
    }
    return sets_mtu ? qhca_mlx5_port_set_mtu(card, mtu) : QHCA_OK;
}

/* The EUI-64 of the permanent MAC address. */
static uint64_t guid_of(const uint8_t mac[QHCA_MAC_BYTES])
{
    const uint8_t guid[] = { mac[0] ^ 2, mac[1], mac[2], 0xff,
                             0xfe,       mac[3], mac[4], mac[5] };

    return qhca_get_be64(guid);
}

/* Gives as many entries as the output holds, and the number of all. */
static void encode_list(const QhcaMlx5Call *call, uint8_t *context,
                        const QhcaMlx5List *list)
{
    uint8_t *entries =
        MLX5_AT(nic_vport_context, context, current_uc_mac_address);
    size_t room = call->out_length - MIN(entries - call->out, call->out_length);

    MLX5_SET(nic_vport_context, context, allowed_list_size, list->count);
    if (list->count) {
        memcpy(entries, list->entries,
               MIN(room, (size_t)list->count * QHCA_MLX5_LIST_ENTRY_BYTES));
    }
}

static QhcaReason query_context(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *context =
        MLX5_AT(query_nic_vport_context_out, call->out, nic_vport_context);
    uint8_t *address = MLX5_AT(nic_vport_context, context, permanent_address);
    uint32_t type =
        MLX5_GET(query_nic_vport_context_in, call->in, allowed_list_type);
    const QhcaMlx5Vport *vport = &qhca_mlx5(card)->eth.vport;
    uint64_t guid = guid_of(card->config.mac);
    QhcaReason reason = qhca_mlx5_check_own_vport(card, call);

    if (!reason) {
        reason = check_list_type(card, type);
    }
    if (reason) {
        return reason;
    }
    memcpy(MLX5_AT(mac_address_layout, address, mac_addr_47_32),
           card->config.mac, QHCA_MAC_BYTES);
    MLX5_SET64(nic_vport_context, context, system_image_guid, guid);
    MLX5_SET64(nic_vport_context, context, port_guid, guid);
    MLX5_SET64(nic_vport_context, context, node_guid, guid);
    MLX5_SET(nic_vport_context, context, mtu, qhca_mlx5_port_mtu(card));
    MLX5_SET(nic_vport_context, context, roce_en, vport->roce_enabled);
    MLX5_SET(nic_vport_context, context, qkey_violation_counter,
             MIN(card->reasons[QHCA_REASON_WRONG_QKEY], UINT16_MAX));
    MLX5_SET(nic_vport_context, context, promisc_uc, vport->all_unicast);
    MLX5_SET(nic_vport_context, context, promisc_mc, vport->all_multicast);
    MLX5_SET(nic_vport_context, context, promisc_all, vport->promiscuous);
    MLX5_SET(nic_vport_context, context, allowed_list_type, type);
    encode_list(call, context, &vport->lists[type]);
    return QHCA_OK;
}

static QhcaReason query_state(QhcaCard *card, const QhcaMlx5Call *call)
{
    MLX5_SET(query_vport_state_out, call->out, admin_state, VPORT_STATE_UP);
    MLX5_SET(query_vport_state_out, call->out, state,
             qhca_mlx5_port_is_up(card) ? VPORT_STATE_UP : 0);
    return qhca_mlx5_check_own_vport(card, call);
}

const QhcaMlx5Command qhca_mlx5_vport_commands[] = {
    { MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, query_context },
    { MLX5_CMD_OP_MODIFY_NIC_VPORT_CONTEXT, modify_context },
    { MLX5_CMD_OP_QUERY_VPORT_STATE, query_state },
    { 0 },
};
