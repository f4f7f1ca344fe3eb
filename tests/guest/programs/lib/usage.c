/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "usage.h"

static uint64_t bytes_in(const char *path, const char *label)
{
    FILE *file = fopen(path, "r");
    char line[256];

    CHECK(file);
    do {
        CHECK(fgets(line, sizeof(line), file));
    } while (strncmp(line, label, strlen(label)) != 0);
    fclose(file);
    return strtoull(line + strlen(label), NULL, 10) * KiB;
}

uint64_t pinned_bytes(void)
{
    return bytes_in("/proc/self/status", "VmPin:");
}

uint64_t kernel_bytes(void)
{
    return bytes_in("/proc/meminfo", "SUnreclaim:");
}
