/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A socket to QEMU's "stream" back end, or to another server: each frame comes
 * after its length, in 32 bits, big-endian. Frames are read and written many
 * at a time. A full socket holds the card back, and loses nothing.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "server.h"

#define PREFIX_BYTES sizeof(uint32_t)
#define MAX_FRAME_BYTES 69632 /* QEMU's NET_BUFSIZE */
#define INPUT_BYTES (256 * 1024)
#define BATCH_BYTES (128 * 1024)
#define SOCKET_BUFFER_BYTES (4 << 20)

typedef struct QhcaStream {
    QhcaNetdev netdev;
    QhcaAddress address;
    int listener;
    int fd; /* open but not connected while a connection is on its way */
    int slot;
    int64_t reconnect_ns; /* 0: never */
    int64_t next_try_ns;
    GByteArray *output;
    bool blocked; /* the card has been told to wait */
    size_t input_length;
    uint8_t input[INPUT_BYTES];
} QhcaStream;

static void stream_connected(QhcaStream *stream, int fd)
{
    int size = SOCKET_BUFFER_BYTES;
    int on = 1;

    /* Neither matters to correctness, and a Unix socket refuses the second. */
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    stream->fd = fd;
    stream->netdev.connected = true;
}

static void stream_unblock(QhcaStream *stream)
{
    if (stream->blocked && stream->output->len < BATCH_BYTES) {
        stream->blocked = false;
        stream->netdev.server->net.writable = true;
    }
}

static void stream_close(QhcaStream *stream, const char *cause)
{
    if (stream->netdev.connected) {
        qhca_report("the link is down: %s", cause);
    }
    close(stream->fd);
    stream->fd = -1;
    stream->netdev.connected = false;
    stream->next_try_ns = qhca_clock_ns() + stream->reconnect_ns;
    stream->input_length = 0;
    g_byte_array_set_size(stream->output, 0);
    stream_unblock(stream);
}

static void stream_flush(QhcaNetdev *netdev)
{
    QhcaStream *stream = (QhcaStream *)netdev;
    ssize_t sent;

    if (!stream->output->len) {
        return;
    }
    sent = write(stream->fd, stream->output->data, stream->output->len);
    if (sent >= 0) {
        g_byte_array_remove_range(stream->output, 0, sent);
        stream_unblock(stream);
    } else if (!qhca_would_block(sent)) {
        stream_close(stream, g_strerror(errno));
    }
}

static bool stream_send(QhcaNetdev *netdev, const uint8_t *frame, size_t length)
{
    QhcaStream *stream = (QhcaStream *)netdev;
    uint32_t prefix = GUINT32_TO_BE(length);

    /*
     * The card sends while we are blocked only if a reset has made it forget
     * that. Drop the frame, or repeated resets could fill our memory.
     */
    if (!netdev->connected || stream->blocked) {
        return !stream->blocked;
    }
    g_byte_array_append(stream->output, (uint8_t *)&prefix, sizeof(prefix));
    g_byte_array_append(stream->output, frame, length);
    if (stream->output->len >= BATCH_BYTES) {
        stream_flush(netdev);
        stream->blocked = stream->output->len >= BATCH_BYTES;
    }
    return !stream->blocked;
}

static void stream_deliver(QhcaStream *stream)
{
    const uint8_t *next = stream->input;
    size_t left = stream->input_length;

    while (left >= PREFIX_BYTES) {
        uint32_t length;

        memcpy(&length, next, sizeof(length));
        length = GUINT32_FROM_BE(length);
        if (length > MAX_FRAME_BYTES) {
            stream_close(stream, "the peer has sent a frame that is too long");
            return;
        }
        if (length > left - PREFIX_BYTES) {
            break;
        }
        qhca_net_receive(stream->netdev.server, next + PREFIX_BYTES, length);
        /*
         * If the card has answered and that write failed, the stream is closed.
         */
        if (!stream->netdev.connected) {
            return;
        }
        next += PREFIX_BYTES + length;
        left -= PREFIX_BYTES + length;
    }
    memmove(stream->input, next, left);
    stream->input_length = left;
}

static void stream_read(QhcaStream *stream)
{
    ssize_t got = read(stream->fd, stream->input + stream->input_length,
                       sizeof(stream->input) - stream->input_length);

    if (got > 0) {
        stream->input_length += got;
        stream_deliver(stream);
    } else if (!qhca_would_block(got)) {
        stream_close(stream,
                     got ? g_strerror(errno) : "the peer has disconnected");
    }
}

static void stream_prepare(QhcaNetdev *netdev, QhcaWait *wait)
{
    QhcaStream *stream = (QhcaStream *)netdev;
    int events = POLLOUT;

    if (stream->fd < 0 && stream->reconnect_ns &&
        stream->next_try_ns <= qhca_clock_ns()) {
        stream->fd = qhca_socket_connect(&stream->address);
        stream->next_try_ns = qhca_clock_ns() + stream->reconnect_ns;
    }
    if (stream->fd < 0) {
        stream->slot = qhca_wait_for_fd(wait, stream->listener, POLLIN);
        if (stream->reconnect_ns) {
            qhca_wait_until(wait, stream->next_try_ns);
        }
        return;
    }
    if (netdev->connected) {
        events = stream->output->len ? POLLIN | POLLOUT : POLLIN;
    }
    stream->slot = qhca_wait_for_fd(wait, stream->fd, events);
}

static void stream_dispatch(QhcaNetdev *netdev, const QhcaWait *wait)
{
    QhcaStream *stream = (QhcaStream *)netdev;
    int events = qhca_wait_events(wait, stream->slot);
    int fd;

    if (!events) {
        return;
    }
    if (netdev->connected) {
        if (events != POLLOUT) {
            stream_read(stream);
        }
    } else if (stream->fd < 0) {
        fd = qhca_socket_accept(stream->listener);
        if (fd >= 0) {
            stream_connected(stream, fd);
        }
    } else if (qhca_socket_error(stream->fd)) {
        stream_close(stream, NULL);
    } else {
        stream_connected(stream, stream->fd);
    }
}

static void stream_adopt(QhcaStream *stream, GPtrArray *options, bool is_server)
{
    g_autofree char *number = qhca_keyval_require(options, "addr.str");
    int fd = qhca_keyval_fd("addr.str", number);
    int type = 0;
    int listens = 0;
    socklen_t size = sizeof(int);

    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) ||
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) ||
        type != SOCK_STREAM || listens != is_server) {
        qhca_die("descriptor %d is not a %s stream socket", fd,
                 is_server ? "listening" : "connected");
    }
    if (is_server) {
        stream->listener = fd;
    } else {
        stream_connected(stream, fd);
    }
}

static void stream_parse_address(QhcaAddress *address, const char *type,
                                 GPtrArray *options)
{
    if (g_str_equal(type, "unix")) {
        g_autofree char *path = qhca_keyval_require(options, "addr.path");

        qhca_address_unix(address, path);
    } else if (g_str_equal(type, "inet")) {
        g_autofree char *host = qhca_keyval_require(options, "addr.host");
        g_autofree char *port = qhca_keyval_require(options, "addr.port");

        qhca_address_inet(address, host, port);
    } else {
        qhca_die("'addr.type' must be unix, inet or fd, not '%s'", type);
    }
}

static void stream_connect(QhcaStream *stream, GPtrArray *options)
{
    g_autofree char *reconnect = qhca_keyval_take(options, "reconnect-ms");
    struct pollfd pending = { .events = POLLOUT };
    int error;

    if (reconnect) {
        stream->reconnect_ns =
            qhca_keyval_number("reconnect-ms", reconnect, UINT32_MAX) *
            QHCA_NS_PER_MS;
    }
    if (stream->reconnect_ns) {
        return;
    }
    pending.fd = qhca_socket_connect(&stream->address);
    error = pending.fd < 0 || poll(&pending, 1, -1) < 0 ?
                errno :
                qhca_socket_error(pending.fd);
    if (error) {
        qhca_die("cannot connect to %s: %s", stream->address.name,
                 g_strerror(error));
    }
    stream_connected(stream, pending.fd);
}

QhcaNetdev *qhca_stream_open(GPtrArray *options)
{
    QhcaStream *stream = g_new0(QhcaStream, 1);
    g_autofree char *type = qhca_keyval_require(options, "addr.type");
    bool is_server = qhca_keyval_take_bool(options, "server", false);

    stream->netdev = (QhcaNetdev){ .send = stream_send,
                                   .flush = stream_flush,
                                   .prepare = stream_prepare,
                                   .dispatch = stream_dispatch };
    stream->listener = -1;
    stream->fd = -1;
    stream->output = g_byte_array_new();
    if (g_str_equal(type, "fd")) {
        stream_adopt(stream, options, is_server);
        return &stream->netdev;
    }
    stream_parse_address(&stream->address, type, options);
    if (is_server) {
        stream->listener = qhca_socket_listen(&stream->address);
    } else {
        stream_connect(stream, options);
    }
    return &stream->netdev;
}
