/* SPDX-License-Identifier: GPL-2.0-or-later */
/* qhca-barrier: returns once every guest has called it. */

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent.h"

int main(void)
{
    struct sockaddr_un address = { AF_UNIX, BARRIER_SOCKET };
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    char complaint[256];
    ssize_t length = -1;

    if (!connect(fd, (struct sockaddr *)&address, sizeof(address))) {
        length = recv(fd, complaint, sizeof(complaint), 0);
    }
    if (length < 0) {
        perror("qhca-barrier");
    } else if (length > 0) {
        fprintf(stderr, "qhca-barrier: %.*s\n", (int)length, complaint);
    }
    return length != 0;
}
