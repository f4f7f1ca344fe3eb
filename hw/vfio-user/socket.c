/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unix and TCP stream sockets. */
#include <netdb.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "util.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define BACKLOG 16

void qhca_address_unix(QhcaAddress *address, const char *path)
{
    struct sockaddr_un un = { .sun_family = AF_UNIX };

    if (!*path || g_strlcpy(un.sun_path, path, sizeof(un.sun_path)) >=
                      sizeof(un.sun_path)) {
        qhca_die("a socket's path must have 1 to %zu bytes, unlike '%s'",
                 sizeof(un.sun_path) - 1, path);
    }
    memcpy(&address->storage, &un, sizeof(un));
    address->length = sizeof(un);
    address->name = g_strdup(path);
}

void qhca_address_inet(QhcaAddress *address, const char *host, const char *port)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    struct addrinfo *found;
    int error;

    /* getaddrinfo() would silently cut a larger port number to 16 bits. */
    qhca_keyval_number("addr.port", port, UINT16_MAX);
    error = getaddrinfo(host, port, &hints, &found);
    if (error) {
        qhca_die("cannot resolve '%s': %s", host, gai_strerror(error));
    }
    memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
    address->length = found->ai_addrlen;
    address->name = g_strdup_printf("%s:%s", host, port);
    freeaddrinfo(found);
}

void qhca_socket_remove_stale(const char *path)
{
    QhcaAddress address;
    struct stat status;
    int probe;

    qhca_address_unix(&address, path);
    /*
     * Connecting a datagram socket tells a live listener (EPROTOTYPE) from a
     * stale file (ECONNREFUSED), and the listener sees no connection.
     */
    probe = socket(AF_UNIX, SOCK_DGRAM | SOCKET_FLAGS, 0);
    if (probe >= 0) {
        if (!lstat(path, &status) && S_ISSOCK(status.st_mode) &&
            connect(probe, (struct sockaddr *)&address.storage,
                    address.length) < 0 &&
            errno == ECONNREFUSED) {
            unlink(path);
        }
        close(probe);
    }
    g_free(address.name);
}

int qhca_socket_listen(const QhcaAddress *address)
{
    int family = address->storage.ss_family;
    int fd = socket(family, SOCK_STREAM | SOCKET_FLAGS, 0);
    int on = 1;

    if (family == AF_UNIX) {
        qhca_socket_remove_stale(address->name);
    }
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
        bind(fd, (const struct sockaddr *)&address->storage, address->length) ||
        listen(fd, BACKLOG)) {
        qhca_die("cannot listen at %s: %s", address->name, g_strerror(errno));
    }
    if (family == AF_UNIX) {
        qhca_unlink_at_exit(address->name);
    }
    return fd;
}

int qhca_socket_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCKET_FLAGS);
}

int qhca_socket_connect(const QhcaAddress *address)
{
    int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCKET_FLAGS, 0);

    if (fd >= 0 &&
        connect(fd, (const struct sockaddr *)&address->storage,
                address->length) &&
        errno != EINPROGRESS) {
        int error = errno;

        close(fd);
        errno = error;
        return -1;
    }
    return fd;
}

int qhca_socket_error(int fd)
{
    int error;
    socklen_t length = sizeof(error);

    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length) ? errno :
                                                                   error;
}
