/* SPDX-License-Identifier: GPL-2.0-or-later */
/* qhca-enter FOLDER COMMAND...: runs a command in the system of --root. */

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>

#include "command.h"

int main(int argc, char **argv)
{
    int fd;

    if (argc < 3) {
        fputs("usage: qhca-enter FOLDER COMMAND...\n", stderr);
        return 2;
    }
    fd = open(ROOT_NAMESPACE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || setns(fd, CLONE_NEWNS)) {
        perror("qhca-enter: the system of --root is not ready");
        return EXIT_CANNOT_RUN;
    }
    become_command(argv[1], argv + 2);
}
