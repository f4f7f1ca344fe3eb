/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * qhca-root START [SOURCE TARGET]...: puts the system of --root together.
 *
 * That system gets a mount namespace of its own, so the agent, the set-up and
 * the kernel's helpers go on with our programs, and need none of the user's.
 * Each SOURCE is a share that is to appear at TARGET. The share whose TARGET
 * is "/" has the system's files; without one, a disk has them. START is the
 * folder that commands will start in.
 */

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command.h"
#include "root.h"
#include "system.h"

#define EXIT_BAD_OPTION 64
#define WORK "/run/qhca/root"
#define OLD_ROOT "/.qhca-old-root"

void refuse(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    exit(EXIT_BAD_OPTION);
}

void make_folders(const char *path)
{
    size_t length = strlen(path);
    char part[PATH_MAX];

    if (length >= sizeof(part)) {
        refuse("--root: a folder's path is too long: %.60s...", path);
    }
    memcpy(part, path, length + 1);
    for (size_t end = 1; end <= length; end++) {
        struct stat status;

        if (path[end] && path[end] != '/') {
            continue;
        }
        part[end] = '\0';
        if (stat(part, &status) || !S_ISDIR(status.st_mode)) {
            unlink(part);
            check(mkdir(part, 0755), part);
        }
        part[end] = path[end];
    }
}

static const char *mount_disk(void)
{
    for (int i = 0; i < MAX_DISKS; i++) {
        char device[16];

        if (is_users_disk((char)('a' + i))) {
            snprintf(device, sizeof(device), "/dev/vd%c", 'a' + i);
            mount_at(device, WORK "/disk", "erofs", MS_RDONLY, NULL);
            return WORK "/disk";
        }
    }
    refuse("--root: the guest's kernel does not find the disk");
}

/* From here on, all paths are the user's system's. */
static void enter_overlay(const char *files)
{
    char options[PATH_MAX];

    mkdir(WORK "/upper", 0755);
    mkdir(WORK "/work", 0755);
    snprintf(options, sizeof(options),
             "lowerdir=%s,upperdir=" WORK "/upper,workdir=" WORK "/work",
             files);
    mount_at("overlay", WORK "/new", "overlay", 0, options);
    check(mkdir(WORK "/new" OLD_ROOT, 0755), OLD_ROOT);
    check(syscall(SYS_pivot_root, WORK "/new", WORK "/new" OLD_ROOT),
          "pivot_root");
    check(chdir("/"), "/");
}

static void bind(const char *ours, const char *source, const char *target,
                 unsigned long flags)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s%s", ours, source);
    check(mount(path, target, NULL, MS_BIND | flags, NULL), target);
}

static void bind_ours(const char *ours, const char *source, const char *target,
                      unsigned long flags)
{
    make_folders(target);
    bind(ours, source, target, flags);
}

static void mount_system(void)
{
    bind_ours(OLD_ROOT, "/run", "/run", 0);
    mount_at(OLD_ROOT, SYSTEM, NULL, MS_MOVE, NULL);
    check(rmdir(OLD_ROOT), OLD_ROOT);
    bind_ours(SYSTEM, "/dev", "/dev", MS_REC);
    bind_ours(SYSTEM, "/proc", "/proc", MS_REC);
    bind_ours(SYSTEM, "/sys", "/sys", MS_REC);
    bind_ours(SYSTEM, "/usr/lib/modules", "/lib/modules", 0);
}

/* Only from outside can a namespace be mounted, and so outlive us. */
static void keep_namespace(int outside)
{
    int inside = open("/proc/self/ns/mnt", O_RDONLY);
    char path[32];

    check(inside, "the new namespace");
    check(setns(outside, CLONE_NEWNS), "setns");
    check(mknod(ROOT_NAMESPACE, S_IFREG | 0444, 0), ROOT_NAMESPACE);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", inside);
    check(mount(path, ROOT_NAMESPACE, NULL, MS_BIND, NULL), ROOT_NAMESPACE);
}

int main(int argc, char **argv)
{
    int outside = open("/proc/self/ns/mnt", O_RDONLY);
    bool is_share = argc > 3 && !strcmp(argv[3], "/");

    if (argc < 2 || argc % 2) {
        fputs("usage: qhca-root START [SOURCE TARGET]...\n", stderr);
        return 2;
    }
    check(outside, "our namespace");
    make_folders(WORK);
    check(unshare(CLONE_NEWNS), "unshare");
    mount_at("tmpfs", WORK, "tmpfs", 0, "mode=755");
    enter_overlay(is_share ? argv[2] : mount_disk());
    check_architecture();
    mount_system();
    furnish();
    /* All folders first, so that none is made within a share. */
    for (int i = 1; i < argc; i += 2) {
        make_folders(argv[i]);
    }
    for (int i = is_share ? 4 : 2; i < argc; i += 2) {
        bind(SYSTEM, argv[i], argv[i + 1], 0);
    }
    keep_namespace(outside);
    return 0;
}
