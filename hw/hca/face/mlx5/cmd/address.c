/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for RoCE's addresses: GIDs, multicast groups and the P_Key. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/objects.h"
#include "face/mlx5/macsec/macsec.h"
#include "queue/mcast.h"
#include "verbs/port.h"

/* The shortest table that the capability can describe. */
#define NUM_PKEYS 128

static QhcaReason set_roce_address(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *address =
        MLX5_AT(set_roce_address_in, call->in, roce_address);
    uint32_t index =
        MLX5_GET(set_roce_address_in, call->in, roce_address_index);
    QhcaGidInit init = { 0 };

    memcpy(init.gid, MLX5_AT(roce_addr_layout, address, source_l3_address),
           sizeof(init.gid));
    memcpy(init.mac, MLX5_AT(roce_addr_layout, address, source_mac_47_32),
           sizeof(init.mac));
    if (QHCA_IS_ZERO(init.gid)) {
        return qhca_mlx5_clear_gid(card, index);
    }
    if (MLX5_GET(roce_addr_layout, address, roce_version) !=
        MLX5_ROCE_VERSION_2) {
        return qhca_mlx5_lacks(card, "RoCE version 1");
    }
    if (MLX5_GET(roce_addr_layout, address, vlan_valid)) {
        init.flags = QHCA_GID_VLAN;
        init.vlan_id = MLX5_GET(roce_addr_layout, address, vlan_id);
    }
    return qhca_mlx5_set_gid(card, index, init);
}

/*
 * Linux counts each LID as an attachment of its own, and detaches each. If one
 * of those failed, it would never free the QP. So a QP joins a group only once.
 */
static QhcaReason attach(QhcaCard *card, QhcaQp *qp, const uint8_t *address)
{
    const QhcaGroup *group = qhca_group_find(card, address);

    if (group && g_slist_find(qp->groups, group)) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "QP 0x%x has joined group %s already",
                           qp->object.number, qhca_address_text(address).text);
    }
    return qhca_port_attach(card, qp, address, 0, 0);
}

static QhcaReason change_group(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *group = MLX5_AT(attach_to_mcg_in, call->in, multicast_gid);
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP, qhca_mlx5_in_number(call),
                                NULL, &reason);

    if (!qp) {
        return reason;
    }
    return call->opcode == MLX5_CMD_OP_ATTACH_TO_MCG ?
               attach(card, qp, group) :
               qhca_group_leave(card, qp, group);
}

/* All entries but the first are empty. */
static QhcaReason query_pkey(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t index = MLX5_GET(query_hca_vport_pkey_in, call->in, pkey_index);

    MLX5_SET(pkey, MLX5_AT(query_hca_vport_pkey_out, call->out, pkey), pkey,
             index ? 0 : QHCA_DEFAULT_PKEY);
    return qhca_check_range(card, "a P_Key's index", index, 0, NUM_PKEYS - 1);
}

const QhcaMlx5Command qhca_mlx5_address_commands[] = {
    { MLX5_CMD_OP_SET_ROCE_ADDRESS, set_roce_address },
    { MLX5_CMD_OP_ATTACH_TO_MCG, change_group },
    { MLX5_CMD_OP_DETACH_FROM_MCG, change_group },
    { MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY, query_pkey },
    { 0 },
};
