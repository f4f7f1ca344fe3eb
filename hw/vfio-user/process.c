/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server as a process: its messages, its clock and its end. */
#include <signal.h>
#include <time.h>

#include "util.h"

/* The sockets of --socket, of --control and of a stream back end. */
#define MAX_SOCKET_FILES 3

static char *volatile socket_files[MAX_SOCKET_FILES];
static int64_t start_ns;

static void report(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

static void report(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);

    fprintf(stderr, "qhca-server: %s\n", text);
}

void qhca_report(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
}

void qhca_die(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void qhca_unlink_at_exit(const char *path)
{
    unsigned slot = 0;

    while (socket_files[slot]) {
        slot++;
        g_assert(slot < MAX_SOCKET_FILES);
    }
    socket_files[slot] = g_strdup(path);
}

static void unlink_socket_files(void)
{
    for (unsigned i = 0; i < MAX_SOCKET_FILES && socket_files[i]; i++) {
        unlink(socket_files[i]);
    }
}

/*
 * The handler ends the process itself. The main loop might never run again:
 * libvfio-user does not return while a client stops in the middle of a message.
 */
static void terminate(int number)
{
    unlink_socket_files();
    _exit(EXIT_SUCCESS);
}

int64_t qhca_clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * QHCA_NS_PER_SECOND + now.tv_nsec - start_ns;
}

void qhca_process_init(void)
{
    start_ns = qhca_clock_ns();
    atexit(unlink_socket_files);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, terminate);
    signal(SIGTERM, terminate);
}
