/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's place on the PCI bus, and the test driver's way to it. */
#include <linux/pci_regs.h>

#include "machine.h"
#include "mlx5.h"

#define MELLANOX 0x15b3
#define CONFIG_ADDRESS_PORT 0xcf8
#define CONFIG_DATA_PORT 0xcfc
#define Q35_ECAM_REGISTER 0x80000060U
#define LPC_PM_BASE_REGISTER 0x8000f840U
#define LPC_ACPI_CONTROL_REGISTER 0x8000f844U
#define LPC_ACPI_ENABLE 0x80
#define PM_BASE_PORT 0x600
#define PM1_CONTROL_PORT (PM_BASE_PORT + 4)
#define PM1_ENTER_S3 0x2400
#define ECAM_BASE 0xb0000000U
#define FIRST_PORT_DEVICE 4
#define WINDOW_BASE 0xc0000000U
#define WINDOW_BYTES 0x10000000U

uint64_t machine_config(unsigned bus, unsigned device)
{
    return ECAM_BASE + (bus << 20) + (device << 15);
}

static uint64_t port_config(const Card *card)
{
    return machine_config(0, FIRST_PORT_DEVICE + card->slot);
}

uint64_t card_config(const Card *card)
{
    return machine_config(card->slot + 1, 0);
}

static uint64_t find_capability(Machine *machine, uint64_t config, unsigned id)
{
    uint64_t at = machine_read(machine, config + PCI_CAPABILITY_LIST, 1);

    while (at && machine_read(machine, config + at, 1) != id) {
        at = machine_read(machine, config + at + PCI_CAP_LIST_NEXT, 1);
    }
    g_assert_cmphex(at, !=, 0);
    return config + at;
}

uint64_t card_capability(const Card *card, unsigned id)
{
    return find_capability(card->machine, card_config(card), id);
}

uint64_t card_device_control(const Card *card)
{
    return card_capability(card, PCI_CAP_ID_EXP) + PCI_EXP_DEVCTL;
}

uint64_t card_slot_control(const Card *card)
{
    return find_capability(card->machine, port_config(card), PCI_CAP_ID_EXP) +
           PCI_EXP_SLTCTL;
}

uint64_t card_bar(const Card *card, unsigned bar)
{
    return WINDOW_BASE + card->slot * WINDOW_BYTES + bar / 2 * WINDOW_BYTES / 4;
}

void card_set_bus_master(Card *card, bool on)
{
    machine_write(card->machine, card_config(card) + PCI_COMMAND,
                  PCI_COMMAND_MEMORY | (on ? PCI_COMMAND_MASTER : 0), 2);
}

void card_map(Card *card)
{
    uint64_t config = card_config(card);
    uint16_t vendor = machine_read(card->machine, config, 2);

    card->present = vendor != UINT16_MAX;
    card->is_mlx5 = vendor == MELLANOX;
    if (!card->present) {
        return;
    }
    for (uint64_t bar = 0; bar <= QHCA_BAR_DM; bar += 2) {
        machine_write(card->machine, config + PCI_BASE_ADDRESS_0 + 4 * bar,
                      card_bar(card, bar), 4);
    }
    card_set_bus_master(card, true);
}

void card_start_driver(Card *card)
{
    (card->is_mlx5 ? mlx_start : drv_start)(card->drv, card->slot + 1);
}

static void map_port(Card *card)
{
    uint64_t config = port_config(card);
    uint32_t bus = card->slot + 1;
    uint32_t first = card_bar(card, 0);
    uint32_t last = first + WINDOW_BYTES - 1;

    machine_write(card->machine, config + PCI_PRIMARY_BUS, bus << 8 | bus << 16,
                  4);
    machine_write(card->machine, config + PCI_MEMORY_BASE,
                  first >> 16 | (last & 0xfff00000U), 4);
    /* A base above its limit closes the prefetchable window. */
    machine_write(card->machine, config + PCI_PREF_MEMORY_BASE, 0xfff0, 4);
    machine_write(card->machine, config + PCI_COMMAND,
                  PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER, 2);
}

void machine_suspend(Machine *machine)
{
    machine_out(machine, CONFIG_ADDRESS_PORT, LPC_PM_BASE_REGISTER);
    machine_out(machine, CONFIG_DATA_PORT, PM_BASE_PORT | 1);
    machine_out(machine, CONFIG_ADDRESS_PORT, LPC_ACPI_CONTROL_REGISTER);
    machine_out(machine, CONFIG_DATA_PORT, LPC_ACPI_ENABLE);
    machine_out16(machine, PM1_CONTROL_PORT, PM1_ENTER_S3);
    AWAIT(strstr(machine_qmp(machine, "{'execute':'query-status'}"),
                 "suspended"));
}

void machine_map_cards(Machine *machine)
{
    machine_out(machine, CONFIG_ADDRESS_PORT, Q35_ECAM_REGISTER);
    machine_out(machine, CONFIG_DATA_PORT, ECAM_BASE | 1);
    for (unsigned slot = 0; slot < MACHINE_SLOTS; slot++) {
        map_port(&machine->card[slot]);
        card_map(&machine->card[slot]);
    }
}

void card_route_vector(Card *card, unsigned vector, uint64_t addr,
                       uint32_t data)
{
    Machine *machine = card->machine;
    uint64_t msix = card_capability(card, PCI_CAP_ID_MSIX);
    uint32_t table = machine_read(machine, msix + PCI_MSIX_TABLE, 4);
    uint64_t entry = card_bar(card, table & PCI_MSIX_TABLE_BIR) +
                     (table & PCI_MSIX_TABLE_OFFSET) +
                     (uint64_t)vector * PCI_MSIX_ENTRY_SIZE;

    machine_write(machine, msix + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE, 2);
    machine_write(machine, entry + PCI_MSIX_ENTRY_LOWER_ADDR, addr, 8);
    machine_write(machine, entry + PCI_MSIX_ENTRY_DATA, data, 4);
    machine_write(machine, entry + PCI_MSIX_ENTRY_VECTOR_CTRL, 0, 4);
}

void card_set_power(Card *card, bool on)
{
    machine_write(card->machine, card_slot_control(card),
                  on ? PCI_EXP_SLTCTL_PWR_IND_ON : SLOT_OFF, 2);
    card_map(card);
}

static uint64_t bar_read(void *opaque, unsigned bar, uint64_t offset,
                         unsigned size)
{
    Card *card = opaque;

    return machine_read(card->machine, card_bar(card, bar) + offset, size);
}

static void bar_write(void *opaque, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size)
{
    Card *card = opaque;

    machine_write(card->machine, card_bar(card, bar) + offset, value, size);
}

uint8_t *card_ram_at(const Card *card, uint64_t addr, size_t length)
{
    g_assert_cmphex(addr, >=, MACHINE_RAM_BASE);
    g_assert_cmphex(addr + length, <=, MACHINE_RAM_BASE + MACHINE_RAM_BYTES);
    return card->machine->ram + (addr - MACHINE_RAM_BASE);
}

static void mem_read(void *opaque, uint64_t addr, void *data, size_t length)
{
    memcpy(data, card_ram_at(opaque, addr, length), length);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

static void mem_write(void *opaque, uint64_t addr, const void *data,
                      size_t length)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(card_ram_at(opaque, addr, length), data, length);
}

static uint64_t mem_alloc(void *opaque, uint64_t length, uint64_t align)
{
    Machine *machine = ((Card *)opaque)->machine;
    uint64_t start = (machine->ram_used + align - 1) / align * align;

    machine->ram_used = start + length;
    return MACHINE_RAM_BASE + start;
}

static void advance(void *opaque, int64_t ns)
{
    machine_advance(((Card *)opaque)->machine, ns);
}

const DrvBackend card_backend = {
    .bar_read = bar_read,
    .bar_write = bar_write,
    .mem_read = mem_read,
    .mem_write = mem_write,
    .mem_alloc = mem_alloc,
    .advance = advance,
};
