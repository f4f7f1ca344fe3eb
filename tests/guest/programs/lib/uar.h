/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's own doorbell page, reached past the provider. */
#ifndef PROGRAMS_UAR_H
#define PROGRAMS_UAR_H

#include "rdma.h"

struct uar {
    uint8_t *page;
    int fd;
    off_t offset;
};

/* One register of the page. */
struct doorbell {
    size_t offset;
    size_t size; /* 1, 2, 4 or 8 */
};

/* Of the process's only context. */
struct uar uar_of(const struct nic *nic);
/* One store, of bytes that are in the card's order already. */
void uar_store(const struct uar *uar, struct doorbell doorbell, uint64_t bytes);

/* While a page is muted, doorbells go to plain memory and can be read back. */
void uar_mute(const struct uar *uar);
uint64_t uar_unmute(const struct uar *uar, struct doorbell doorbell);

#endif
