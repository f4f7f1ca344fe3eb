/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The Ethernet side, which is not built yet: only the port and its registers
 * answer.
 */
#include "face/mlx5/cmd/command.h"
#include "port/link.h"

void qhca_mlx5_eth_reset(QhcaCard *card)
{
}
void qhca_mlx5_eth_init(QhcaCard *card)
{
}
void qhca_mlx5_eth_caps(const QhcaCard *card, unsigned group, uint8_t *caps)
{
}
void qhca_mlx5_eth_inspect(QhcaRows *rows, QhcaMlx5Kind kind,
                           const void *object)
{
}
bool qhca_mlx5_port_is_up(const QhcaCard *card)
{
    return qhca_link_is_up(card);
}
const QhcaRing *qhca_mlx5_eth_send_ring(const QhcaCard *card, uint32_t number)
{
    return NULL;
}
void qhca_mlx5_eth_doorbell(QhcaCard *card, uint32_t number)
{
}
bool qhca_mlx5_eth_has_work(const QhcaCard *card)
{
    return false;
}
void qhca_mlx5_send_frames(QhcaCard *card, unsigned budget)
{
}
void qhca_mlx5_receive_frame(QhcaCard *card, const QhcaFrame *frame,
                             const QhcaRxSc *verifier)
{
}

const QhcaMlx5Command qhca_mlx5_port_commands[] = { { 0 } };
