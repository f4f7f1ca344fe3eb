/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "peer.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define MEETING_TIME_LIMIT (60 * SECOND)

unsigned int own_rank(void)
{
    const char *rank = getenv("QHCA_RANK");

    return rank ? parse_number(rank, 0, UINT16_MAX) : 0;
}

static struct sockaddr_in address_of(unsigned int rank, uint16_t port)
{
    struct sockaddr_in address = { AF_INET, htons(port), {}, {} };
    const char *list = getenv("QHCA_ADDRS");
    char *copy = strdup(list ? list : "");
    char *rest = copy;
    char *word = strsep(&rest, " ");

    for (unsigned int i = 0; i < rank && word; i++) {
        word = strsep(&rest, " ");
    }
    if (!word || inet_pton(AF_INET, word, &address.sin_addr) != 1) {
        fail("QHCA_ADDRS has no address for rank %u", rank);
    }
    free(copy);
    return address;
}

static int connect_to(const struct sockaddr_in *address)
{
    uint64_t deadline = now() + MEETING_TIME_LIMIT;

    for (;;) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);

        CHECK(fd >= 0);
        if (!connect(fd, (const struct sockaddr *)address, sizeof(*address))) {
            return fd;
        }
        if (now() > deadline) {
            fail("cannot reach the other side: %m");
        }
        close(fd);
        sleep_for(10 * MILLISECOND);
    }
}

static int accept_at(const struct sockaddr_in *address)
{
    struct timeval limit = { MEETING_TIME_LIMIT / SECOND, 0 }, none = {};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int on = 1, fd;

    CHECK(listener >= 0);
    MUST(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
    MUST(setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
    CHECK(!bind(listener, (const struct sockaddr *)address, sizeof(*address)));
    CHECK(!listen(listener, 1));
    fd = accept(listener, NULL, NULL);
    if (fd < 0) {
        fail("the other side did not come: %m");
    }
    close(listener);
    MUST(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &none, sizeof(none)));
    return fd;
}

struct peer peer_meet(unsigned int leader, unsigned int follower, uint16_t port)
{
    struct sockaddr_in address = address_of(follower, port);
    struct peer peer = { .leads = own_rank() == leader };
    int on = 1;

    peer.socket = peer.leads ? connect_to(&address) : accept_at(&address);
    MUST(setsockopt(peer.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
    return peer;
}

struct peer peer_fork(void)
{
    int sockets[2];
    pid_t child;

    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    fflush(stdout);
    child = fork();
    CHECK(child >= 0);
    if (!child) {
        MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
    }
    close(sockets[child == 0]);
    return (struct peer){ sockets[child != 0], child != 0, child };
}

void peer_send(const struct peer *peer, const void *data, size_t length)
{
    if (send(peer->socket, data, length, MSG_NOSIGNAL) != (ssize_t)length) {
        fail("the other side has gone");
    }
}

void peer_receive(const struct peer *peer, void *data, size_t length)
{
    if (recv(peer->socket, data, length, MSG_WAITALL) != (ssize_t)length) {
        fail("the other side has gone");
    }
}

void peer_swap(const struct peer *peer, void *data, size_t length)
{
    /* Both sides send first, so no piece may outgrow a socket's buffer. */
    const size_t piece = 8 * KiB;

    for (size_t done = 0; done < length; done += piece) {
        peer_send(peer, (uint8_t *)data + done, MIN(piece, length - done));
        peer_receive(peer, (uint8_t *)data + done, MIN(piece, length - done));
    }
}

void peer_sync(const struct peer *peer)
{
    uint8_t token = 0;

    peer_swap(peer, &token, sizeof(token));
}

struct qp_address peer_connect(const struct peer *peer, const struct nic *nic,
                               struct ibv_qp *qp, const struct path *path)
{
    struct qp_address address = { nic->gid, qp->qp_num };

    peer_swap(peer, &address, sizeof(address));
    qp_connect(nic, qp, address, path);
    peer_sync(peer);
    return address;
}

void peer_finish(const struct peer *peer)
{
    int status;

    peer_sync(peer);
    if (peer->child) {
        CHECK_EQUAL(waitpid(peer->child, &status, 0), peer->child);
        CHECK_EQUAL(status, 0);
    }
}
