/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The host's own limits, in MiB/s: what the card is compared with. */
#include <err.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1 << 20)
#define PAYLOAD_BYTES 4096
#define FRAME_BYTES 4174 /* with the headers of a WRITE's first packet */
#define FRAMES 400000
#define SOCKET_BUFFER (4 * MIB) /* as the launcher's */
#define READ_BYTES 69632        /* as QEMU's */
#define COPIES 10000

static double mib_per_second(double bytes, int64_t start_us)
{
    return bytes / MIB * G_USEC_PER_SEC /
           (double)(g_get_monotonic_time() - start_us);
}

G_GNUC_NORETURN static void drain(int fd)
{
    static char buffer[READ_BYTES];
    ssize_t length;

    do {
        length = read(fd, buffer, sizeof(buffer));
    } while (length > 0);
    _exit(length != 0);
}

/* One frame a call, to another process. */
static double measure_socket(void)
{
    static const char frame[FRAME_BYTES];
    int size = SOCKET_BUFFER;
    int64_t start_us;
    int status;
    int fds[2];
    pid_t reader;

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) ||
        setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size))) {
        err(1, "socket");
    }
    reader = fork();
    if (reader < 0) {
        err(1, "fork");
    }
    close(fds[!!reader]);
    if (!reader) {
        drain(fds[1]);
    }
    start_us = g_get_monotonic_time();
    for (int i = 0; i < FRAMES; i++) {
        if (write(fds[0], frame, sizeof(frame)) != sizeof(frame)) {
            err(1, "write");
        }
    }
    close(fds[0]);
    if (waitpid(reader, &status, 0) < 0 || status) {
        errx(1, "the reader failed");
    }
    return mib_per_second((double)FRAMES * PAYLOAD_BYTES, start_us);
}

static double measure_memcpy(void)
{
    /* Through a pointer, so that no copy is optimised away. */
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    static char from[MIB];
    static char to[MIB];
    int64_t start_us;

    memset(from, 1, sizeof(from));
    memset(to, 2, sizeof(to));
    start_us = g_get_monotonic_time();
    for (int i = 0; i < COPIES; i++) {
        copy(to, from, sizeof(to));
    }
    return mib_per_second((double)COPIES * MIB, start_us);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "socket") == 0) {
        printf("%.0f\n", measure_socket());
    } else if (argc == 2 && strcmp(argv[1], "memcpy") == 0) {
        printf("%.0f\n", measure_memcpy());
    } else {
        errx(2, "usage: host socket|memcpy");
    }
    return 0;
}
