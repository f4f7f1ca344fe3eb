/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The guest's side of snapshot.py. The kernel boots with no PCI devices and
 * waits here while it is saved. Each copy wakes up among devices of its own.
 */

#include <fcntl.h>
#include <linux/random.h>
#include <linux/rtc.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/io.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "init.h"
#include "system.h"

#define PCI_CONFIG_ADDRESS 0xcf8
#define PCI_CONFIG_DATA 0xcfc
#define PCI_SLOT_1_ID 0x80000800
#define PCI_ABSENT 0xffffffff

/* Asked behind the kernel's back: a scan that straddled the save would be
 * partial. */
static bool has_devices(void)
{
    outl(PCI_SLOT_1_ID, PCI_CONFIG_ADDRESS);
    return inl(PCI_CONFIG_DATA) != PCI_ABSENT;
}

static void control(const char *path, unsigned long request, void *argument)
{
    int fd = open(path, O_RDONLY);

    check(fd, path);
    check(ioctl(fd, request, argument), path);
    close(fd);
}

static void set_clock(void)
{
    struct timespec now = { 0 };
    struct tm time = { 0 }; /* starts as a struct rtc_time does */

    control("/dev/rtc0", RTC_RD_TIME, &time);
    now.tv_sec = timegm(&time);
    check(clock_settime(CLOCK_REALTIME, &now), "the clock");
}

static void scan_pci(void)
{
    int fd = open("/sys/bus/pci/rescan", O_WRONLY);

    check(fd, "PCI");
    check(write(fd, "1", 1), "PCI");
    close(fd);
}

void pause_for_snapshot(void)
{
    check(ioperm(PCI_CONFIG_ADDRESS, 8, 1), "ioperm");
    fputs("qhca init: ready for the snapshot\n", stderr);
    while (!has_devices()) {
        usleep(5000);
    }
    check(ioperm(PCI_CONFIG_ADDRESS, 8, 0), "ioperm");

    /* From RDRAND, or all guests would draw the same numbers. */
    control("/dev/urandom", RNDRESEEDCRNG, NULL);
    set_clock();
    scan_pci();
}
