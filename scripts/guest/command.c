/* SPDX-License-Identifier: GPL-2.0-or-later */

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

void become_command(const char *folder, char **argv)
{
    int error;

    if (chdir(folder)) {
        perror(folder);
        _exit(EXIT_CANNOT_RUN);
    }
    execvp(argv[0], argv);
    error = errno;
    fprintf(stderr, "%s: %s\n", argv[0],
            error == ENOENT ? "command not found" : strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}
