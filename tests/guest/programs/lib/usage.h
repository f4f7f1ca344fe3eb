/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much memory Linux says is in use. */
#ifndef PROGRAMS_USAGE_H
#define PROGRAMS_USAGE_H

#include "check.h"

/* By this process. */
uint64_t pinned_bytes(void);

/* In slabs that cannot be reclaimed. */
uint64_t kernel_bytes(void);

#endif
