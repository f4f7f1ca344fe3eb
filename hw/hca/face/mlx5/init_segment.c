/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BAR 0: the init segment's registers here, and what follows it passed on. */
#include "face/mlx5/layout/function.h"
#include "face/mlx5/operations.h"
#include "memory/dm.h"

#define SEGMENT_BYTES QHCA_MLX5_DM_OFFSET

G_STATIC_ASSERT(QHCA_MLX5_DM_OFFSET + QHCA_MLX5_MAX_DM_BYTES ==
                QHCA_MLX5_FIRST_UAR * QHCA_MLX5_UAR_BYTES);

#define COMMAND_INTERFACE 5

/* In cmdq_addr_l_sz, below the address. */
#define STATE_SHIFT 8
#define STATE_MASK 0x7
#define ADDRESS_MASK (~(QHCA_MLX5_COMMAND_QUEUE_ALIGNMENT - 1))

#define HEALTH_SYNDROME_WORD (MLX5_OFFSET(init_seg, health) + 60)
#define HEALTH_FIRMWARE_ERROR (1 << 16)
#define HEALTH_TICK_NS 1000000
/* The counter must be neither 0 nor all ones. */
#define HEALTH_COUNTER_PERIOD 0xfffffe

/*
 * It stands still while commands hang, which Linux reports. After a fatal error
 * it must move, or Linux would not start the card again.
 */
static uint32_t health_counter(const QhcaCard *card)
{
    bool stands = qhca_mlx5(card)->cmdq.hung && !card->fatal;
    /* Linux reports a second hang only if it stands at another value. */
    uint64_t ticks = stands ? card->counters[QHCA_COUNTER_COMMANDS] :
                              (uint64_t)qhca_now_ns(card) / HEALTH_TICK_NS;

    return 1 + ticks % HEALTH_COUNTER_PERIOD;
}

static uint32_t read_word(const QhcaCard *card, uint64_t offset)
{
    const QhcaMlx5CommandQueue *cmdq = &qhca_mlx5(card)->cmdq;
    /* After a reset, it tells a driver that still runs to start again. */
    bool disabled = card->fatal || !cmdq->started;

    switch (offset) {
    case MLX5_OFFSET(init_seg, fw_rev):
        return QHCA_MLX5_FIRMWARE_MINOR << 16 | QHCA_MLX5_FIRMWARE_MAJOR;
    case MLX5_OFFSET(init_seg, cmdif_rev_fw_sub):
        return COMMAND_INTERFACE << 16 | QHCA_MLX5_FIRMWARE_SUBMINOR;
    case MLX5_OFFSET(init_seg, cmdq_addr_h):
        return cmdq->addr >> 32;
    case MLX5_OFFSET(init_seg, cmdq_addr_l_sz):
        return (uint32_t)cmdq->addr |
               (disabled ? MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED : 0)
                   << STATE_SHIFT |
               QHCA_MLX5_LOG_COMMAND_SLOTS << 4 | QHCA_MLX5_LOG_SLOT_BYTES;
    case HEALTH_SYNDROME_WORD:
        return card->fatal ? HEALTH_FIRMWARE_ERROR : 0;
    case MLX5_OFFSET(init_seg, internal_timer_h):
        return qhca_now_ns(card) >> 32;
    case MLX5_OFFSET(init_seg, internal_timer_l):
        return qhca_now_ns(card);
    case MLX5_OFFSET(init_seg, health_counter):
        return health_counter(card);
    default:
        return 0;
    }
}

static bool is_device_memory(unsigned bar, uint64_t offset)
{
    return bar == 0 && offset - QHCA_MLX5_DM_OFFSET < QHCA_MLX5_MAX_DM_BYTES;
}

uint64_t qhca_mlx5_bar_read(QhcaCard *card, unsigned bar, uint64_t offset,
                            unsigned size)
{
    uint64_t words = 0;

    if (is_device_memory(bar, offset)) {
        return qhca_dm_read(card, offset - QHCA_MLX5_DM_OFFSET, size);
    }
    if (bar != 0 || offset >= SEGMENT_BYTES || !qhca_is_power_of_2(size) ||
        size > sizeof(words) || offset % size) {
        qhca_refuse(
            card, QHCA_REASON_BAD_REGISTER,
            "cannot read %u bytes at 0x%" PRIx64
            " of BAR %u: only device memory can be read, and aligned parts of the init segment",
            size, offset, bar);
        return 0;
    }
    for (unsigned i = 0; i * 4 < size; i++) {
        words |= (uint64_t)GUINT32_SWAP_LE_BE(
                     read_word(card, offset / 4 * 4 + i * 4))
                 << i * 32;
    }
    return words >> offset % 4 * 8 & UINT64_MAX >> (64 - size * 8);
}

/* Either a new queue or a new state of the interface: both start afresh. */
static void write_queue_address(QhcaCard *card, uint32_t value)
{
    QhcaMlx5CommandQueue *cmdq = &qhca_mlx5(card)->cmdq;
    uint64_t addr = (uint64_t)cmdq->addr_high << 32 | (value & ADDRESS_MASK);

    qhca_reset(card);
    if (!(value >> STATE_SHIFT & STATE_MASK)) {
        qhca_mlx5_cmdq_start(card, addr);
    }
}

static bool write_word(QhcaCard *card, uint64_t offset, uint32_t value)
{
    switch (offset) {
    case MLX5_OFFSET(init_seg, cmdq_addr_h):
        qhca_mlx5(card)->cmdq.addr_high = value;
        return true;
    case MLX5_OFFSET(init_seg, cmdq_addr_l_sz):
        write_queue_address(card, value);
        return true;
    case MLX5_OFFSET(init_seg, cmd_dbell):
        qhca_mlx5_cmdq_doorbell(card, value);
        return true;
    default:
        return false;
    }
}

void qhca_mlx5_bar_write(QhcaCard *card, unsigned bar, uint64_t offset,
                         uint64_t value, unsigned size)
{
    if (is_device_memory(bar, offset)) {
        qhca_dm_write(card, offset - QHCA_MLX5_DM_OFFSET, value, size);
    } else if (bar == 0 && offset >= SEGMENT_BYTES) {
        qhca_mlx5_uar_write(card, offset, value, size);
    } else if (bar != 0 || size != 4 ||
               !write_word(card, offset, GUINT32_SWAP_LE_BE((uint32_t)value))) {
        qhca_refuse(card, QHCA_REASON_BAD_REGISTER,
                    "cannot write 0x%" PRIx64 " (%u bytes) at 0x%" PRIx64
                    " of BAR %u: no register there allows that",
                    value, size, offset, bar);
    }
}
