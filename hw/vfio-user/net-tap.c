/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A TAP device. Like a switch's port, it drops what it has no room for. */
#include <fcntl.h>
#include <net/if.h>
#include <linux/if_tun.h>
#include <sys/ioctl.h>

#include "server.h"

#define FRAMES_PER_TURN 64

typedef struct QhcaTap {
    QhcaNetdev netdev;
    int fd;
    int slot;
    uint8_t frame[UINT16_MAX + 1];
} QhcaTap;

static void tap_check(QhcaTap *tap, ssize_t result)
{
    if (result < 0 && errno == EBADFD && tap->netdev.connected) {
        qhca_report("the link is down: the TAP device has been deleted");
        tap->netdev.connected = false;
    }
}

static bool tap_send(QhcaNetdev *netdev, const uint8_t *frame, size_t length)
{
    QhcaTap *tap = (QhcaTap *)netdev;

    tap_check(tap, write(tap->fd, frame, length));
    return true;
}

static void tap_prepare(QhcaNetdev *netdev, QhcaWait *wait)
{
    QhcaTap *tap = (QhcaTap *)netdev;

    /* A device that is deleted wakes only those who wait for POLLRDNORM. */
    tap->slot = qhca_wait_for_fd(wait, netdev->connected ? tap->fd : -1,
                                 POLLIN | POLLRDNORM);
}

static void tap_dispatch(QhcaNetdev *netdev, const QhcaWait *wait)
{
    QhcaTap *tap = (QhcaTap *)netdev;

    if (!qhca_wait_events(wait, tap->slot)) {
        return;
    }
    for (unsigned i = 0; i < FRAMES_PER_TURN; i++) {
        ssize_t length = read(tap->fd, tap->frame, sizeof(tap->frame));

        if (length <= 0) {
            tap_check(tap, length);
            return;
        }
        qhca_net_receive(netdev->server, tap->frame, length);
    }
}

static int tap_adopt(const char *number)
{
    int fd = qhca_keyval_fd("fd", number);
    struct ifreq request = { 0 };

    if (ioctl(fd, TUNGETIFF, &request) ||
        (request.ifr_flags & (IFF_TAP | IFF_VNET_HDR)) != IFF_TAP) {
        qhca_die("descriptor %d is not a TAP device without vnet_hdr", fd);
    }
    return fd;
}

static int tap_attach(const char *name)
{
    struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };
    int fd;

    /*
     * TUNSETIFF would create a missing device, which nothing is connected to.
     */
    if (g_strlcpy(request.ifr_name, name, IFNAMSIZ) >= IFNAMSIZ ||
        !if_nametoindex(name)) {
        qhca_die("there is no TAP device '%s'", name);
    }
    fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request)) {
        qhca_die("cannot open '%s' as a TAP device: %s", name,
                 g_strerror(errno));
    }
    return fd;
}

static void tap_refuse_script(GPtrArray *options, const char *key)
{
    g_autofree char *script = qhca_keyval_take(options, key);

    if (script && !g_str_equal(script, "no")) {
        qhca_die("'%s' must be no: set the TAP device up beforehand", key);
    }
}

QhcaNetdev *qhca_tap_open(GPtrArray *options)
{
    QhcaTap *tap = g_new0(QhcaTap, 1);
    g_autofree char *number = qhca_keyval_take(options, "fd");

    tap_refuse_script(options, "script");
    tap_refuse_script(options, "downscript");
    tap->netdev = (QhcaNetdev){ .send = tap_send,
                                .prepare = tap_prepare,
                                .dispatch = tap_dispatch,
                                .connected = true };
    if (number) {
        tap->fd = tap_adopt(number);
    } else {
        g_autofree char *name = qhca_keyval_require(options, "ifname");

        tap->fd = tap_attach(name);
    }
    return &tap->netdev;
}
