/* SPDX-License-Identifier: GPL-2.0-or-later */
/* More datagrams than a link holds. */
#include "flood.h"

#define PSN_OFFSET (14 + 20 + 8 + 8)

void flood_start(Flood *flood)
{
    DrvWr wr = { .opcode = QHCA_WQE_SEND };
    DrvPd *pd;

    flood->drv = flood->machine->card[0].drv;
    machine_start_drivers(flood->machine);

    pd = drv_context_new(flood->drv);
    flood->qp = drv_qp_new(
        pd, (DrvQpInit){ .type = QHCA_QP_UD, .log_entries = FLOOD_LOG_FRAMES });
    drv_qp_start(flood->qp, drv_default_attr());
    wr.datagram.dest_qpn = 9;
    wr.datagram.ah = drv_ah_new(pd, drv_av(9, DRV_GID_IPV4));
    wr.sge = drv_sge(drv_mr_new(pd, FLOOD_PAYLOAD, 0), 0, FLOOD_PAYLOAD);
    for (wr.id = 1; wr.id <= FLOOD_FRAMES; wr.id++) {
        wr.unsignaled = wr.id < FLOOD_FRAMES;
        drv_post(flood->qp, &wr);
    }
    DRV_EXPECT_NONE(flood->qp->send_cq);
    flood->last = wr;
    flood->last.id = FLOOD_FRAMES;
}

void flood_check_frame(const uint8_t *frame, size_t length, unsigned number)
{
    uint32_t word;

    g_assert_cmpuint(length, >, FLOOD_PAYLOAD);
    memcpy(&word, frame + PSN_OFFSET, sizeof(word));
    g_assert_cmphex(GUINT32_FROM_BE(word) & 0xffffff, ==, DRV_PSN + number);
}
