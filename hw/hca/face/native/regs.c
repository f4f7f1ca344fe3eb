/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BARs: registers here, doorbells and device memory passed on. */
#include "face/native/native.h"
#include "face/native/operations.h"
#include "face/native/uar.h"
#include "memory/dm.h"

static bool read_register(const QhcaCard *card, uint64_t offset,
                          uint64_t *value)
{
    switch (offset) {
    case QHCA_REG_MAGIC:
        *value = QHCA_MAGIC;
        return true;
    case QHCA_REG_VERSION:
        *value = QHCA_HW_VERSION;
        return true;
    case QHCA_REG_STATUS:
        *value = card->fatal                     ? QHCA_STATUS_FATAL :
                 qhca_native(card)->cmdq.entries ? QHCA_STATUS_READY :
                                                   0;
        return true;
    case QHCA_REG_CMDQ_ADDR_LO:
        *value = (uint32_t)qhca_native(card)->cmdq.addr;
        return true;
    case QHCA_REG_CMDQ_ADDR_HI:
        *value = qhca_native(card)->cmdq.addr >> 32;
        return true;
    case QHCA_REG_CMDQ_ENTRIES:
        *value = qhca_native(card)->cmdq.entries;
        return true;
    case QHCA_REG_CMDQ_PRODUCER:
        *value = qhca_native(card)->cmdq.producer;
        return true;
    case QHCA_REG_CMDQ_CONSUMER:
        *value = qhca_native(card)->cmdq.consumer;
        return true;
    default:
        return false;
    }
}

static void set_cmdq_addr_half(QhcaCard *card, unsigned shift, uint32_t value)
{
    if (qhca_native(card)->cmdq.entries) {
        qhca_refuse(card, QHCA_REASON_CMDQ_BAD_SETUP,
                    "the command queue cannot move while it runs");
        return;
    }
    qhca_native(card)->cmdq.addr &= ~((uint64_t)UINT32_MAX << shift);
    qhca_native(card)->cmdq.addr |= (uint64_t)value << shift;
}

static bool write_register(QhcaCard *card, uint64_t offset, uint32_t value)
{
    switch (offset) {
    case QHCA_REG_RESET:
        if (value == QHCA_RESET_CARD) {
            qhca_reset(card);
        } else {
            qhca_refuse(card, QHCA_REASON_BAD_REGISTER,
                        "RESET takes only %u, not 0x%x", QHCA_RESET_CARD,
                        value);
        }
        return true;
    case QHCA_REG_CMDQ_ADDR_LO:
        set_cmdq_addr_half(card, 0, value);
        return true;
    case QHCA_REG_CMDQ_ADDR_HI:
        set_cmdq_addr_half(card, 32, value);
        return true;
    case QHCA_REG_CMDQ_ENTRIES:
        qhca_cmdq_start(card, value);
        return true;
    case QHCA_REG_CMDQ_PRODUCER:
        qhca_cmdq_set_producer(card, value);
        return true;
    case QHCA_REG_CMDQ_ARM:
        qhca_cmdq_arm(card);
        return true;
    case QHCA_REG_ETH_TX_PRODUCER:
    case QHCA_REG_ETH_RX_PRODUCER:
    case QHCA_REG_ETH_ARM:
        if (qhca_is_running(card)) {
            qhca_eth_write_register(card, offset, value);
        } else {
            qhca_refuse_quietly(card, QHCA_REASON_CARD_FATAL, offset);
        }
        return true;
    default:
        if (offset < QHCA_REG_EQ_CONSUMER(0) ||
            offset >= QHCA_REG_EQ_CONSUMER(QHCA_NUM_EQS) || offset % 4) {
            return false;
        }
        qhca_eq_set_consumer(card, (offset - QHCA_REG_EQ_CONSUMER(0)) / 4,
                             value, true);
        return true;
    }
}

static const char *why_no_register(unsigned bar, unsigned size)
{
    if (bar != QHCA_BAR_REGS) {
        return "the card has no such BAR";
    }
    return size != 4 ? "a register has 4 bytes" :
                       "no register there allows that";
}

uint64_t qhca_native_bar_read(QhcaCard *card, unsigned bar, uint64_t offset,
                              unsigned size)
{
    uint64_t value = 0;

    if (bar == QHCA_BAR_UAR) {
        return qhca_uar_read(card, offset, size);
    }
    if (bar == QHCA_BAR_DM) {
        return qhca_dm_read(card, offset, size);
    }
    if (bar != QHCA_BAR_REGS || size != 4 ||
        !read_register(card, offset, &value)) {
        qhca_refuse(card, QHCA_REASON_BAD_REGISTER,
                    "cannot read %u bytes at 0x%" PRIx64 " of BAR %u: %s", size,
                    offset, bar, why_no_register(bar, size));
    }
    return value;
}

void qhca_native_bar_write(QhcaCard *card, unsigned bar, uint64_t offset,
                           uint64_t value, unsigned size)
{
    if (bar == QHCA_BAR_UAR) {
        qhca_uar_write(card, offset, value, size);
    } else if (bar == QHCA_BAR_DM) {
        qhca_dm_write(card, offset, value, size);
    } else if (bar != QHCA_BAR_REGS || size != 4 ||
               !write_register(card, offset, value)) {
        qhca_refuse(card, QHCA_REASON_BAD_REGISTER,
                    "cannot write 0x%" PRIx64 " (%u bytes) at 0x%" PRIx64
                    " of BAR %u: %s",
                    value, size, offset, bar, why_no_register(bar, size));
    }
}
