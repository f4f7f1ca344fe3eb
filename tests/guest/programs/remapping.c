/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads the card's clock on one CPU, while another turns a device's BAR on and
 * off. Usage: qhca-remapping PATH-OF-THE-DEVICE'S-CONFIG-SPACE
 */
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <pthread.h>
#include <stdatomic.h>

#include "lib/raw.h"

#define CHANGES 2000
#define MAX_PAUSE 20011

static atomic_bool done;

static void *change_the_memory_map(void *path)
{
    int fd = open(path, O_RDWR);
    uint8_t command;

    CHECK_EQUAL(pread(fd, &command, 1, PCI_COMMAND), 1);
    for (int i = 0; i < CHANGES; i++) {
        command ^= PCI_COMMAND_MEMORY;
        CHECK_EQUAL(pwrite(fd, &command, 1, PCI_COMMAND), 1);
    }
    done = true;
    return NULL;
}

int main(int argc, char **argv)
{
    struct nic nic = nic_open();
    const volatile uint64_t *clock =
        (const void *)(uar_of(&nic).page + QHCA_UAR_CLOCK);
    uint64_t last = *clock;
    pthread_t changer;

    CHECK_EQUAL(argc, 2);
    MUST(pthread_create(&changer, NULL, change_the_memory_map, argv[1]));
    while (!done) {
        uint64_t value = *clock;

        CHECK(value >= last && value != UINT64_MAX);
        last = value;
        /* A read that waits for QEMU's lock has found its way already. */
        for (volatile uint64_t left = value % MAX_PAUSE; left; left--) {
        }
    }
    MUST(pthread_join(changer, NULL));
    return 0;
}
