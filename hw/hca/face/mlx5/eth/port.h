/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port, as its commands and registers share it. */
#ifndef QHCA_HCA_FACE_MLX5_ETH_PORT_H
#define QHCA_HCA_FACE_MLX5_ETH_PORT_H

#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/port.h"
#include "port/state.h"

/* An MTU of this interface also counts the header, one tag and the FCS. */
#define QHCA_MLX5_MTU_OVERHEAD \
    (QHCA_ETH_HEADER_BYTES + QHCA_VLAN_TAG_BYTES + QHCA_FCS_BYTES)
/* The longest lists that a command's 12 bits can count. */
#define QHCA_MLX5_LOG_LIST_ENTRIES 11
#define QHCA_MLX5_LIST_ENTRY_BYTES MLX5_BYTES(mac_address_layout)

/* vport.c */
QhcaReason qhca_mlx5_check_own_vport(QhcaCard *card, const QhcaMlx5Call *call);
/* Replaces the list's entries by a copy of these. */
QhcaReason qhca_mlx5_list_set(QhcaCard *card, QhcaMlx5List *list,
                              const uint8_t *entries, uint32_t count);
void qhca_mlx5_vport_clear(QhcaCard *card);
void qhca_mlx5_port_enable(QhcaCard *card, bool enabled);
QhcaReason qhca_mlx5_port_set_mtu(QhcaCard *card, uint32_t mtu);

static inline uint32_t qhca_mlx5_port_mtu(const QhcaCard *card)
{
    return card->port->mtu + QHCA_MLX5_MTU_OVERHEAD;
}

/* counters.c */
void qhca_mlx5_put_traffic(uint8_t *counter, QhcaTraffic traffic);
/* Fills the PPCNT register @reg, which says what is wanted. */
QhcaReason qhca_mlx5_read_port_counters(QhcaCard *card, uint8_t *reg);

/* cable.c: the same for PMLP and MCIA. */
QhcaReason qhca_mlx5_read_lanes(QhcaCard *card, uint8_t *reg);
QhcaReason qhca_mlx5_read_cable(QhcaCard *card, uint8_t *reg);

/* firmware.c: the same for MCAM, MCQS and MCQI. */
QhcaReason qhca_mlx5_read_catalogue(QhcaCard *card, uint8_t *reg);
QhcaReason qhca_mlx5_read_component(QhcaCard *card, uint8_t *reg);
QhcaReason qhca_mlx5_read_version(QhcaCard *card, uint8_t *reg);

#endif
