/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What init and qhca-root both need to put a system together. */

#ifndef QHCA_SYSTEM_H
#define QHCA_SYSTEM_H

#include <stdbool.h>

#define MAX_DISKS 26

/* Ends the program if result is negative. For init, that ends the guest. */
void check(long result, const char *what);

/* Makes the target, though not its parents. */
void mount_at(const char *source, const char *target, const char *type,
              unsigned long flags, const char *options);

/* Whether /dev/vd<letter> is the disk of --root. */
bool is_users_disk(char letter);

#endif
