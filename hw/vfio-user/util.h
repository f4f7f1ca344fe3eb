/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What all parts of qhca-server use: messages, waiting, options and sockets. */
#ifndef QHCA_VFIO_USER_UTIL_H
#define QHCA_VFIO_USER_UTIL_H

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define QHCA_NS_PER_MS INT64_C(1000000)
#define QHCA_NS_PER_SECOND INT64_C(1000000000)

/* process.c */
void qhca_process_init(void);
void qhca_report(const char *format, ...) G_GNUC_PRINTF(1, 2);
G_GNUC_NORETURN void qhca_die(const char *format, ...) G_GNUC_PRINTF(1, 2);
void qhca_unlink_at_exit(const char *path);
/* Since the server started. */
int64_t qhca_clock_ns(void);

/* wait.c: what one turn of the main loop waits for. */
typedef struct QhcaWait {
    GArray *fds; /* struct pollfd */
    int64_t deadline_ns;
} QhcaWait;

void qhca_wait_clear(QhcaWait *wait);
/* Returns a slot for qhca_wait_events(). An @fd of -1 has no events. */
int qhca_wait_for_fd(QhcaWait *wait, int fd, int events);
void qhca_wait_until(QhcaWait *wait, int64_t deadline_ns);
void qhca_wait(QhcaWait *wait);
int qhca_wait_events(const QhcaWait *wait, int slot);

/* keyval.c: options in QEMU's syntax. A bad value ends the process. */
bool qhca_keyval_bool(const char *name, const char *text);
uint64_t qhca_keyval_number(const char *name, const char *text, uint64_t max);
/* The words between commas. Two commas stand for one. */
GPtrArray *qhca_keyval_split(const char *text);
/* These remove the first KEY=VALUE with this key. */
char *qhca_keyval_take(GPtrArray *words, const char *key);
char *qhca_keyval_require(GPtrArray *words, const char *key);
bool qhca_keyval_take_bool(GPtrArray *words, const char *key, bool otherwise);
/* Takes the number of an open descriptor, and makes that non-blocking. */
int qhca_keyval_fd(const char *name, const char *text);

/* socket.c; the sockets do not block. */
typedef struct QhcaAddress {
    struct sockaddr_storage storage;
    socklen_t length;
    char *name;
} QhcaAddress;

void qhca_address_unix(QhcaAddress *address, const char *path);
void qhca_address_inet(QhcaAddress *address, const char *host,
                       const char *port);
/* Removes the socket file at @path, if nobody listens there any more. */
void qhca_socket_remove_stale(const char *path);
int qhca_socket_listen(const QhcaAddress *address);
/* These give -1 and errno. The connection may still be on its way. */
int qhca_socket_accept(int listener);
int qhca_socket_connect(const QhcaAddress *address);
/* Of a socket that has become writable: 0 if it is connected, or an errno. */
int qhca_socket_error(int fd);

static inline bool qhca_would_block(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

#endif
