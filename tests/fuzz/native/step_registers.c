/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A kernel reads and writes anywhere in the BARs, and resets the card. */
#include "native.h"

void native_access(Side *side, const AccessStep *step)
{
    static const struct {
        uint8_t bar;
        uint32_t base;
        uint32_t scale;
    } areas[] = {
        { QHCA_BAR_REGS, 0, 4 },
        { QHCA_BAR_REGS, QHCA_REG_CMDQ_ADDR_LO, 4 },
        { QHCA_BAR_REGS, QHCA_REG_ETH_TX_PRODUCER, 4 },
        { QHCA_BAR_REGS, QHCA_REG_EQ_CONSUMER(0), 4 },
        { QHCA_BAR_REGS, 0, 1 },
        { QHCA_BAR_REGS, QHCA_MSIX_TABLE_OFFSET + 16, 4 },
        { QHCA_BAR_UAR, QHCA_UAR_STRIDE, 4 },
        { QHCA_BAR_UAR, QHCA_UAR_CLOCK, 1 },
        { QHCA_BAR_DM, 0, 1 },
        { QHCA_BAR_DM, DRV_PAGE - 8, 1 },
        { QHCA_BAR_DM, 0, 256 },
    };
    unsigned bar = PICK(areas, step->target).bar;
    uint64_t offset = PICK(areas, step->target).base +
                      PICK(areas, step->target).scale * step->offset;
    unsigned size = 1U << (step->size + 2) % 4;
    Drv *drv = side->drv;
    uint32_t value;

    memcpy(&value, step->value, sizeof(value));
    if (step->read % 2) {
        NARRATE("read %u bytes at 0x%" PRIx64 " of BAR %u", size, offset, bar);
        drv->backend->bar_read(drv->opaque, bar, offset, size);
        return;
    }
    value &= size < sizeof(value) ? (1U << 8 * size) - 1 : UINT32_MAX;
    if (bar == QHCA_BAR_REGS && offset == QHCA_REG_CMDQ_PRODUCER) {
        value += drv->cmdq_producer;
    }
    NARRATE("write 0x%x in %u bytes at 0x%" PRIx64 " of BAR %u", value, size,
            offset, bar);
    drv->backend->bar_write(drv->opaque, bar, offset, value, size);
}

void native_reset_card(Side *side)
{
    drv_reg_write(side->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
}

void native_reset(Side *side, const SimpleStep *step)
{
    static const char *const sequels[] = { ", and start the driver", "",
                                           ", and start its command queue" };
    unsigned sequel = step->what % G_N_ELEMENTS(sequels);

    NARRATE("reset the card%s", sequels[sequel]);
    if (sequel != 1) {
        side->world->rig->calm(side);
    }
    native_reset_card(side);
    side->drv->cmdq_producer = 0;
    if (sequel == 0) {
        drv_start(side->drv, side->index + 1);
    } else if (sequel == 2) {
        drv_start_cmdq(side->drv);
    }
}
