/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The initramfs: stacks the guest's read-only disks under a layer of memory,
 * and hands over to the agent. The first disk is the top of the stack.
 */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"
#include "system.h"

#define DISK_WAIT_MS 30000

/* The launcher names the files so that they sort in the order of loading. */
static void load_modules(void)
{
    struct dirent **entries;
    int count = scandir("/modules", &entries, NULL, alphasort);

    check(count, "/modules");
    check(chdir("/modules"), "/modules");
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (name[0] != '.') {
            int fd = open(name, O_RDONLY);

            check(fd, name);
            check(syscall(SYS_finit_module, fd, "", 0), name);
            close(fd);
            unlink(name);
        }
        free(entries[i]);
    }
    free(entries);
}

static void mount_root(long disks)
{
    char options[512] = "upperdir=/memory/upper,workdir=/memory/work,lowerdir";

    for (int i = 0; i < disks; i++) {
        char device[16], target[16];
        size_t used = strlen(options);

        snprintf(device, sizeof(device), "/dev/vd%c", 'a' + i);
        snprintf(target, sizeof(target), "/disk-%c", 'a' + i);
        for (int ms = 0; ms < DISK_WAIT_MS && access(device, F_OK); ms++) {
            usleep(1000);
        }
        mount_at(device, target, "erofs", MS_RDONLY, NULL);
        snprintf(options + used, sizeof(options) - used, "%c%s", i ? ':' : '=',
                 target);
    }
    mount_at("tmpfs", "/memory", "tmpfs", 0, "mode=755");
    mkdir("/memory/upper", 0755);
    mkdir("/memory/work", 0755);
    mount_at("overlay", "/new", "overlay", 0, options);
}

/* The disk of --root comes after ours. */
static long count_disks(void)
{
    char device[] = "/dev/vda";
    long count = 0;

    while (count < MAX_DISKS && !access(device, F_OK) &&
           !is_users_disk((char)('a' + count))) {
        device[strlen(device) - 1]++;
        count++;
    }
    return count;
}

static void switch_root(void)
{
    check(umount("/sys"), "/sys");
    check(mount("/dev", "/new/dev", NULL, MS_MOVE, NULL), "/dev");
    check(chdir("/new"), "/new");
    check(mount(".", "/", NULL, MS_MOVE, NULL), "/");
    check(chroot("."), "chroot");
}

static void mount_system(void)
{
    mount_at("proc", "/proc", "proc", 0, NULL);
    mount_at("sysfs", "/sys", "sysfs", 0, NULL);
    mount_at("tmpfs", "/run", "tmpfs", 0, "mode=755");
    mount_at("tmpfs", "/tmp", "tmpfs", 0, NULL);
    mount_at("tmpfs", "/dev/shm", "tmpfs", 0, NULL);
    mount_at("devpts", "/dev/pts", "devpts", 0, NULL);
    mkdir("/run/lock", 01777);
    check(symlink("/proc/self/fd", "/dev/fd"), "/dev/fd");
    check(symlink("fd/0", "/dev/stdin"), "/dev/stdin");
    check(symlink("fd/1", "/dev/stdout"), "/dev/stdout");
    check(symlink("fd/2", "/dev/stderr"), "/dev/stderr");

    /* A user's own kernel may lack these. */
    mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
    mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
    mount("cgroup2", "/sys/fs/cgroup", "cgroup2", 0, NULL);
    mkdir("/dev/hugepages", 0755);
    mount("hugetlbfs", "/dev/hugepages", "hugetlbfs", 0, NULL);
}

int main(void)
{
    const char *value = getenv("qhca_disks");
    long disks = value ? strtol(value, NULL, 10) : 0;
    bool is_snapshot = getenv("qhca_snapshot");

    if (!is_snapshot && (disks < 1 || disks > MAX_DISKS)) {
        errno = EINVAL;
        check(-1, "qhca_disks");
    }
    mount_at("devtmpfs", "/dev", "devtmpfs", 0, NULL);
    mount_at("sysfs", "/sys", "sysfs", 0, NULL);
    load_modules();
    if (is_snapshot) {
        pause_for_snapshot();
        disks = count_disks();
    }
    mount_root(disks);
    switch_root();
    mount_system();
    check(execl("/usr/lib/qhca/qhca-agent", "qhca-agent", NULL), "qhca-agent");
    return 1;
}
