/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "uar.h"

#include <sys/mman.h>

struct uar uar_of(const struct nic *nic)
{
    struct uar uar = { .fd = nic->context->cmd_fd };
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];

    CHECK(maps);
    while (fgets(line, sizeof(line), maps)) {
        /* mlx5's provider also maps two pages of clocks, only to read them. */
        if (strstr(line, "/dev/infiniband/uverbs") && strstr(line, "w-s ")) {
            CHECK(!uar.page);
            CHECK_EQUAL(sscanf(line, "%p-%*x %*s %lx", (void **)&uar.page,
                               (unsigned long *)&uar.offset),
                        2);
        }
    }
    fclose(maps);
    CHECK(uar.page);
    return uar;
}

void uar_store(const struct uar *uar, struct doorbell doorbell, uint64_t bytes)
{
    void *at = uar->page + doorbell.offset;

    switch (doorbell.size) {
    case sizeof(uint8_t):
        __atomic_store_n((uint8_t *)at, bytes, __ATOMIC_RELEASE);
        break;
    case sizeof(uint16_t):
        __atomic_store_n((uint16_t *)at, bytes, __ATOMIC_RELEASE);
        break;
    case sizeof(uint32_t):
        __atomic_store_n((uint32_t *)at, bytes, __ATOMIC_RELEASE);
        break;
    default:
        __atomic_store_n((uint64_t *)at, bytes, __ATOMIC_RELEASE);
        break;
    }
}

static void uar_map(const struct uar *uar, int flags, int fd, off_t offset)
{
    CHECK(mmap(uar->page, getpagesize(), PROT_READ | PROT_WRITE,
               MAP_FIXED | flags, fd, offset) == uar->page);
}

void uar_mute(const struct uar *uar)
{
    uar_map(uar, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

uint64_t uar_unmute(const struct uar *uar, struct doorbell doorbell)
{
    uint64_t bytes = 0;

    memcpy(&bytes, uar->page + doorbell.offset, doorbell.size);
    uar_map(uar, MAP_SHARED, uar->fd, uar->offset);
    return bytes;
}
