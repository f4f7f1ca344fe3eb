/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the launcher who waits in qhca-barrier, and passes its answer on. */

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent.h"

typedef struct Waiter {
    uint32_t ticket; /* 0 if the slot is free */
    int fd;
} Waiter;

static Waiter waiters[MAX_WAITERS];
static uint32_t last_ticket;
static int listener;

int barrier_listen(void)
{
    struct sockaddr_un address = { AF_UNIX, BARRIER_SOCKET };

    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
        chmod(BARRIER_SOCKET, 0666)) {
        return -1;
    }
    return listen(listener, MAX_WAITERS);
}

static void dismiss(Waiter *waiter)
{
    close(waiter->fd);
    waiter->ticket = 0;
}

void barrier_prepare_poll(struct pollfd *polls)
{
    polls[MAX_WAITERS] = (struct pollfd){ .fd = -1, .events = POLLIN };
    for (int i = 0; i < MAX_WAITERS; i++) {
        polls[i].fd = waiters[i].ticket ? waiters[i].fd : -1;
        polls[i].events = POLLIN;
        if (!waiters[i].ticket) {
            polls[MAX_WAITERS].fd = listener;
        }
    }
}

void barrier_handle_poll(const struct pollfd *polls)
{
    Waiter *vacant = NULL;

    for (int i = 0; i < MAX_WAITERS; i++) {
        if (polls[i].revents) {
            agent_send(FRAME_BARRIER_LEAVE, waiters[i].ticket, NULL, 0);
            dismiss(&waiters[i]);
        }
        if (!waiters[i].ticket) {
            vacant = &waiters[i];
        }
    }
    if (vacant && polls[MAX_WAITERS].revents) {
        vacant->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (vacant->fd >= 0) {
            vacant->ticket = ++last_ticket;
            agent_send(FRAME_BARRIER_ENTER, vacant->ticket, NULL, 0);
        }
    }
}

void barrier_release(const Frame *frame)
{
    for (int i = 0; i < MAX_WAITERS; i++) {
        if (waiters[i].ticket == frame->channel) {
            send(waiters[i].fd, frame->data, frame->length, MSG_NOSIGNAL);
            dismiss(&waiters[i]);
        }
    }
}
