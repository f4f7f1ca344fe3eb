/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A QEMU process without a guest, driven by the qtest protocol and QMP. Its
 * cards sit behind root ports, and the RAM that they get lies above 4 GiB.
 */
#ifndef QHCA_QTEST_MACHINE_H
#define QHCA_QTEST_MACHINE_H

#include <stdio.h>

#include "driver.h"

#define MACHINE_SLOTS 2
#define MACHINE_LOW_RAM_BYTES (128L << 20)
#define MACHINE_RAM_BASE (UINT64_C(1) << 32)
#define MACHINE_RAM_BYTES (128L << 20)
#define MACHINE_NO_MEMORY UINT64_C(0x80000000)

typedef struct Machine Machine;

typedef struct Card {
    Machine *machine;
    unsigned slot;
    bool present;
    bool is_mlx5;
    Drv *drv;
} Card;

typedef struct Channel {
    int fd;
    FILE *replies;
} Channel;

struct Machine {
    GPid pid;
    Channel qtest;
    Channel qmp;
    char *reply;
    uint8_t *ram; /* shared with QEMU */
    uint64_t ram_used;
    Card card[MACHINE_SLOTS];
    /* If set: whether a thread of QEMU's, beside its main loop, has work. */
    bool (*is_busy)(void *opaque);
    void *busy_opaque;
};

/* machine.c */

/* The words that put a card in each slot; properties may follow. */
#define CARD0 " -device qhca,id=nic0,bus=slot0"
#define CARD1 " -device qhca,id=nic1,bus=slot1"
#define MLX5_CARD0 " -device qhca-mlx5,id=nic0,bus=slot0"
/* The same for a type of device that a format's argument gives. */
#define ANY_CARD0 " -device %s,id=nic0,bus=slot0"

/* The cards are mapped and may do DMA, but their drivers are not started. */
Machine *machine_new(const char *format, ...) G_GNUC_PRINTF(1, 2);
void machine_start_drivers(Machine *machine);
/* Also checks that QEMU ends in good order. */
void machine_free(Machine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Machine, machine_free)
/* What QEMU says as it refuses to start with these arguments. */
char *machine_refusal(const char *arguments);
/* fds[1] is for the next QEMU to inherit; close it after that. */
void machine_socket_pair(int type, int fds[2]);
uint64_t machine_resident_kib(const Machine *machine);

uint64_t machine_read(Machine *machine, uint64_t addr, unsigned size);
void machine_write(Machine *machine, uint64_t addr, uint64_t value,
                   unsigned size);
uint16_t machine_in16(Machine *machine, uint16_t port);
void machine_out(Machine *machine, uint16_t port, uint32_t value);
void machine_out16(Machine *machine, uint16_t port, uint16_t value);
/* Lets the virtual clock advance, and the cards come to rest. */
void machine_advance(Machine *machine, int64_t ns);
/* False if no timer runs on the virtual clock. */
bool machine_step_to_timer(Machine *machine);

/* QMP takes single quotes. The reply lasts until the next command. */
const char *machine_qmp(Machine *machine, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
void machine_check_text(const char *where, const char *text, const char *part);
#define EXPECT_TEXT(text, part) machine_check_text(G_STRLOC, text, part)
#define QMP_OK(machine, ...) \
    EXPECT_TEXT(machine_qmp(machine, __VA_ARGS__), "{\"return\"")
/* For what QEMU does in its own time. */
#define AWAIT(condition)                                            \
    for (int64_t end = g_get_monotonic_time() + G_TIME_SPAN_MINUTE; \
         !(condition); g_usleep(1000)) {                            \
        g_assert_cmpint(g_get_monotonic_time(), <, end);            \
    }
const char *card_get(Card *card, const char *property);
const char *card_set(Card *card, const char *property, const char *json);

/* card.c */

extern const DrvBackend card_backend;

/* The test's own pointer to what the card reaches at @addr. */
uint8_t *card_ram_at(const Card *card, uint64_t addr, size_t length);

/* Starts the driver of its face. Card n becomes station n + 1. */
void card_start_driver(Card *card);

/* ACPI's S3. QMP's system_wakeup ends it. */
void machine_suspend(Machine *machine);
/* As firmware would, after power-on or a reset of the machine. */
void machine_map_cards(Machine *machine);
/* Again after a function level reset. */
void card_map(Card *card);
uint64_t card_bar(const Card *card, unsigned bar);
/* The addresses of the configuration spaces, and of one capability. */
uint64_t machine_config(unsigned bus, unsigned device);
uint64_t card_config(const Card *card);
uint64_t card_capability(const Card *card, unsigned id);
uint64_t card_device_control(const Card *card);
uint64_t card_slot_control(const Card *card);
void card_set_bus_master(Card *card, bool on);
void card_route_vector(Card *card, unsigned vector, uint64_t addr,
                       uint32_t data);
/* Powering a slot off unplugs its card. */
#define SLOT_OFF (PCI_EXP_SLTCTL_PWR_IND_OFF | PCI_EXP_SLTCTL_PWR_OFF)
void card_set_power(Card *card, bool on);

/* traffic.c */

/* Adds the test for each face. Its data is the type of device. */
void add_test_on_both_faces(const char *path, GTestDataFunc test);

#define PAIR_BYTES 200000

/* Two connected RC QPs, each with a region of PAIR_BYTES. */
typedef struct Pair {
    DrvQp *qp[2];
    DrvMr *mr[2];
} Pair;

Pair pair_new(Drv *a, Drv *b);
/* Posts a WRITE of all of mr[0], filled with pattern @id, to mr[1]. */
void pair_post_write(const Pair *pair, unsigned id);
void pair_expect_write(const Pair *pair, unsigned id);
/* SEND, WRITE, READ and an atomic, with their data checked. */
void pair_exercise(const Pair *pair);
/* Checks that the card is as after a reset, and then that it works. */
void card_check_reset(Card *card);

#endif
