/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model's map of guest memory, and its verdict on a DMA. */
#include "internal.h"

uint8_t *oracle_ram(const Oracle *oracle, uint64_t addr, uint64_t length)
{
    uint64_t offset = addr - oracle->guest.ram_base;

    return offset < RAM_BYTES && length <= RAM_BYTES - offset ?
               oracle->guest.ram + offset :
               NULL;
}

size_t oracle_page_index(const Oracle *oracle, uint64_t addr)
{
    return (addr - oracle->guest.ram_base) / RAM_PAGE;
}

PageRole oracle_role(const Oracle *oracle, uint64_t addr)
{
    return oracle->roles[oracle_page_index(oracle, addr)];
}

void oracle_set_role(Oracle *oracle, uint64_t addr, PageRole role)
{
    oracle->roles[oracle_page_index(oracle, addr)] = role;
}

void oracle_claim(Oracle *oracle, uint64_t addr, uint64_t length, PageRole role)
{
    uint64_t base = oracle->guest.ram_base;
    uint64_t end = addr + MIN(length, UINT64_MAX - addr);

    end = MIN(end, base + RAM_BYTES);
    for (addr = MAX(addr, base); addr < end && !oracle->down;
         addr = (addr / RAM_PAGE + 1) * RAM_PAGE) {
        PageRole old = oracle_role(oracle, addr);

        if (addr - base >= *oracle->guest.ram_used ||
            (old != PAGE_FREE && (old != role || role == PAGE_RING))) {
            oracle_stand_down(oracle, "the kernel uses a page for two things");
        }
        oracle_set_role(oracle, addr, role);
    }
}

void oracle_allow(Oracle *oracle, Range range)
{
    *APPEND(oracle, oracle->ranges) = range;
}

void oracle_allow_for_command(Oracle *oracle, Range range)
{
    *APPEND(oracle, oracle->command_ranges) = range;
}

void oracle_end_command(Oracle *oracle)
{
    oracle->command_ranges.count = 0;
}

bool range_covers(const Range *range, uint64_t addr, size_t length, bool write)
{
    return (range->write || !write) && addr >= range->addr &&
           length <= range->length &&
           addr - range->addr <= range->length - length;
}

static bool kernel_named(Oracle *oracle, uint64_t addr, size_t length,
                         bool write)
{
    FOR_EACH(range, oracle->command_ranges) {
        if (range_covers(range, addr, length, write)) {
            return true;
        }
    }
    FOR_EACH(range, oracle->ranges) {
        if (range_covers(range, addr, length, write)) {
            return true;
        }
    }
    return false;
}

void oracle_reject_dma(uint64_t addr, size_t length, bool write)
{
    fuzz_finding("entitlement", "no work may %s the %zu bytes at 0x%" PRIx64,
                 write ? "write" : "read", length, addr);
}

void oracle_check_dma(Oracle *oracle, uint64_t addr, size_t length, bool write)
{
    if (oracle_role(oracle, addr) == PAGE_BYSTANDER) {
        fuzz_finding("second owner",
                     "the card %s %zu bytes of its memory at 0x%" PRIx64,
                     write ? "writes" : "reads", length, addr);
    }
    if (!oracle_entitled(oracle, addr, length, write) &&
        !kernel_named(oracle, addr, length, write)) {
        oracle_reject_dma(addr, length, write);
    }
}
