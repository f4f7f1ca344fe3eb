/* SPDX-License-Identifier: GPL-2.0-or-later */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system.h"

/* qemu_command.py sets it. */
#define ROOT_SERIAL "qhca-root"

void check(long result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "qhca init: %s: %s\n", what, strerror(errno));
        exit(1);
    }
}

void mount_at(const char *source, const char *target, const char *type,
              unsigned long flags, const char *options)
{
    mkdir(target, 0755);
    check(mount(source, target, type, flags, options), target);
}

bool is_users_disk(char letter)
{
    char path[32], serial[32] = "";
    bool is_read;
    int fd;

    snprintf(path, sizeof(path), "/sys/block/vd%c/serial", letter);
    fd = open(path, O_RDONLY);
    if (fd < 0) {
        return false;
    }
    is_read = read(fd, serial, sizeof(serial) - 1) > 0;
    close(fd);
    return is_read && !strcmp(serial, ROOT_SERIAL);
}
