/* SPDX-License-Identifier: GPL-2.0-or-later */

#ifndef QHCA_ROOT_H
#define QHCA_ROOT_H

/* Where the user's system sees ours. */
#define SYSTEM "/run/qhca/system"

/* Ends the program with a sentence that the launcher shows as it is. */
_Noreturn void refuse(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

/* Makes a folder and its parents, in place of whatever else is there. */
void make_folders(const char *path);

/* These two run within the user's system, so that its links lead there. */
void check_architecture(void);
void furnish(void);

#endif
