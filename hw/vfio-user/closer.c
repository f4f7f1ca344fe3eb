/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A child process that ends the client's connection in good order, however the
 * server dies. A socket that is closed with unread messages gives its peer
 * ECONNRESET, and on that QEMU 11.1 fails an assertion and takes the guest with
 * it. At a plain end of file, QEMU reports the loss and runs on.
 */
#include <signal.h>
#include <sys/wait.h>

#include "server.h"

#define CONNECTION STDIN_FILENO
#define LIFELINE STDOUT_FILENO

static G_GNUC_NORETURN void stand_by(int connection, int lifeline)
{
    char discarded[4096];

    /* A signal to the whole process group must end only the server. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    dup2(connection, CONNECTION);
    dup2(lifeline, LIFELINE);
    closefrom(LIFELINE + 1);

    while (read(LIFELINE, discarded, 1) < 0 && errno == EINTR) {
    }
    shutdown(CONNECTION, SHUT_RDWR);
    while (read(CONNECTION, discarded, sizeof(discarded)) > 0) {
    }
    _exit(EXIT_SUCCESS);
}

void qhca_closer_start(QhcaCloser *closer, int connection)
{
    int ends[2];

    closer->pid = pipe(ends) ? -1 : fork();
    if (closer->pid < 0) {
        qhca_die("cannot start a process: %s", g_strerror(errno));
    }
    if (!closer->pid) {
        stand_by(connection, ends[0]);
    }
    close(ends[0]);
    closer->lifeline = ends[1];
}

void qhca_closer_stop(QhcaCloser *closer)
{
    close(closer->lifeline);
    waitpid(closer->pid, NULL, 0);
}
