/* SPDX-License-Identifier: GPL-2.0-or-later */

#ifndef QHCA_COMMAND_H
#define QHCA_COMMAND_H

/* The mount namespace of --root: qhca-root makes it, qhca-enter enters it. */
#define ROOT_NAMESPACE "/run/qhca/root-namespace"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Becomes a user's command, or exits as a shell would, and says why. */
_Noreturn void become_command(const char *folder, char **argv);

#endif
