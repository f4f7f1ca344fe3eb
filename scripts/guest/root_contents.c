/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What qhca-root looks for in the user's system, and adds to it. All that it
 * writes goes to the overlay, and never to the user's files.
 */

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "root.h"
#include "system.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define TOOLS "/usr/local/bin/"
#define SSH_CONFIG "/run/qhca/ssh/ssh_config"
#define MAX_FILE_BYTES (1 << 20)

static const char *architecture_name(unsigned machine)
{
    switch (machine) {
    case EM_AARCH64:
        return "arm64";
    case EM_ARM:
        return "32-bit Arm";
    case EM_PPC64:
        return "PowerPC";
    case EM_RISCV:
        return "RISC-V";
    case EM_S390:
        return "s390x";
    case EM_LOONGARCH:
        return "LoongArch";
    default:
        return "another architecture";
    }
}

/* EM_NONE if this is no ELF file. */
static unsigned machine_of(const char *program)
{
    /* Without O_NONBLOCK, a FIFO in this place would hold us for ever. */
    int fd = open(program, O_RDONLY | O_NONBLOCK);
    Elf32_Ehdr header;
    bool is_elf;

    if (fd < 0) {
        return EM_NONE;
    }
    is_elf = read(fd, &header, sizeof(header)) == sizeof(header) &&
             !memcmp(header.e_ident, ELFMAG, SELFMAG);
    close(fd);
    if (!is_elf) {
        return EM_NONE;
    }
    return header.e_ident[EI_DATA] == ELFDATA2MSB ?
               __builtin_bswap16(header.e_machine) :
               header.e_machine;
}

void check_architecture(void)
{
    static const char *const programs[] = {
        "/bin/sh",      "/usr/bin/sh",      "/usr/bin/env",
        "/bin/busybox", "/usr/bin/busybox",
    };

    for (size_t i = 0; i < COUNT(programs); i++) {
        unsigned machine = machine_of(programs[i]);

        if (machine == EM_X86_64 || machine == EM_386) {
            return;
        }
        if (machine != EM_NONE) {
            refuse("--root: its %s is for %s, and the guests are x86-64",
                   programs[i], architecture_name(machine));
        }
    }
}

/* Replaces a link too, and leaves what it led to. */
static int create(const char *path)
{
    int fd;

    unlink(path);
    fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    check(fd, path);
    return fd;
}

static void copy(const char *source, const char *target)
{
    int from = open(source, O_RDONLY);
    int to = create(target);

    check(from, source);
    check(sendfile(to, from, NULL, MAX_FILE_BYTES), target);
    close(from);
    close(to);
}

static void write_if_missing(const char *path, const char *text)
{
    if (access(path, F_OK)) {
        int fd = create(path);

        check(write(fd, text, strlen(text)), path);
        close(fd);
    }
}

static void link_tool(const char *source, const char *name)
{
    unlink(name);
    check(symlink(source, name), name);
}

/* For --internet. The script ssh-setup has made the settings. */
static void furnish_ssh(void)
{
    make_folders("/etc/ssh/ssh_config.d");
    copy(SSH_CONFIG, "/etc/ssh/ssh_config.d/00-qhca.conf");
    if (!access("/usr/bin/ssh", X_OK)) {
        /* Not otherwise, or dpkg would stop and ask when ssh is installed. */
        copy(SSH_CONFIG, "/etc/ssh/ssh_config");
    } else {
        link_tool(SYSTEM "/usr/lib/qhca/lend-ssh", TOOLS "ssh");
        link_tool(SYSTEM "/usr/lib/qhca/lend-ssh", TOOLS "scp");
        link_tool(SYSTEM "/usr/lib/qhca/lend-ssh", TOOLS "sftp");
    }
}

static void make_home(void)
{
    int fd;

    make_folders("/root");
    fd = open("/root", O_RDONLY);
    if (fd >= 0) {
        close(fd);
    } else {
        /* It is root's on the host too, and an ordinary user serves it. */
        mount_at("tmpfs", "/root", "tmpfs", 0, "mode=700");
    }
}

void furnish(void)
{
    make_folders("/etc");
    make_home();
    make_folders(TOOLS);
    make_folders("/tmp");
    check(chmod("/tmp", 01777), "/tmp");

    copy(SYSTEM "/etc/hosts", "/etc/hosts");
    copy("/proc/sys/kernel/hostname", "/etc/hostname");
    if (!access(SYSTEM "/etc/resolv.conf", F_OK)) {
        copy(SYSTEM "/etc/resolv.conf", "/etc/resolv.conf");
    }
    write_if_missing("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n");
    write_if_missing("/etc/group", "root:x:0:\n");

    link_tool(SYSTEM "/usr/lib/qhca/qhca-barrier", TOOLS "qhca-barrier");
    link_tool(SYSTEM "/usr/lib/qhca/qhca-wait-listen",
              TOOLS "qhca-wait-listen");
    /* For --on and `qhca shell`. Our busybox needs no library. */
    if (access("/bin/sh", X_OK)) {
        make_folders("/bin");
        link_tool(SYSTEM "/usr/bin/busybox", "/bin/sh");
    }
    if (!access(SSH_CONFIG, F_OK)) {
        furnish_ssh();
    }
}
