/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A kernel reads and writes anywhere in the BARs, and resets the card. */
#include "side.h"

#define STATE_SHIFT 8

void mlx_step_access(Side *side, const AccessStep *step)
{
    const struct {
        uint8_t bar;
        uint32_t base;
        uint32_t scale;
    } areas[] = {
        { 0, 0, 4 },
        { 0, MLX5_OFFSET(init_seg, cmdq_addr_h), 4 },
        { 0, MLX5_OFFSET(init_seg, health) + 60, 4 },
        { 0, MLX5_OFFSET(init_seg, internal_timer_h), 4 },
        { 0, 0, 1 },
        { 0, (side->first_uar + OWNER_USER) * DRV_PAGE, 16 },
        { 0, DM_ADDRESS, 1 },
        { 0, DM_ADDRESS + DRV_PAGE - 8, 1 },
        { 0, DM_ADDRESS, DRV_PAGE },
        { 2, 0, 4 },
    };
    const __typeof__(areas[0]) *area = &PICK(areas, step->target);
    uint64_t offset = area->base + area->scale * step->offset;
    unsigned size = 1U << (step->size + 2) % 4;
    uint64_t value = (uint64_t)qhca_get_be32(step->value) << 32;
    Drv *drv = side->drv;

    NARRATE("%s %u bytes at 0x%" PRIx64 " of BAR %u",
            step->read % 2 ? "read" : "write", size, offset, area->bar);
    if (step->read % 2) {
        drv->backend->bar_read(drv->opaque, area->bar, offset, size);
        return;
    }
    NARRATE("      which start with 0x%08" PRIx64, value >> 32);
    drv->backend->bar_write(
        drv->opaque, area->bar, offset,
        GUINT64_TO_BE(value) & UINT64_MAX >> (64 - 8 * size), size);
}

void mlx_reset_card(Side *side)
{
    mlx_reg_write(side->drv, MLX5_OFFSET(init_seg, cmdq_addr_l_sz),
                  MLX5_INITIAL_SEG_NIC_INTERFACE_SW_RESET << STATE_SHIFT);
}

void mlx_step_reset(Side *side, const SimpleStep *step)
{
    static const char *const sequels[] = { ", and start the driver", "",
                                           ", and start its command queue" };
    const char *sequel = PICK(sequels, step->what);
    Drv *drv = side->drv;
    Mlx *old = drv->mlx;

    NARRATE("reset the card%s", sequel);
    mlx_reset_card(side);
    side->mlx->staged_slots = 0;
    if (sequel == sequels[0]) {
        side->world->rig->calm(side);
        mlx_start(drv, side->index + 1);
        old->commands = drv->mlx->commands;
        old->completions = drv->mlx->completions;
    } else if (sequel == sequels[2]) {
        mlx_start_cmdq(drv);
    }
    /* Later steps name what is gone, and the driver must not make it anew. */
    drv->mlx = old;
}
