/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's port and main loop. */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"

enum {
    POLL_PORT,
    POLL_CHILDREN,
    POLL_BARRIER,
    POLL_PROCESSES = POLL_BARRIER + BARRIER_POLLS,
    POLL_COUNT = POLL_PROCESSES + PROCESS_POLLS,
};

static int port;

/* A guest does not outlive its launcher. */
static _Noreturn void power_off(const char *why)
{
    fprintf(stderr, "qhca-agent: %s\n", why);
    reboot(RB_POWER_OFF);
    exit(1);
}

void agent_send(FrameKind kind, uint32_t channel, const void *data,
                size_t length)
{
    static char buffer[sizeof(Frame) + CHUNK_SIZE];
    Frame header = { .kind = kind, .channel = channel, .length = length };

    memcpy(buffer, &header, sizeof(header));
    if (length) {
        memcpy(buffer + sizeof(header), data, length);
    }
    length += sizeof(header);
    for (size_t done = 0; done < length;) {
        ssize_t count = write(port, buffer + done, length - done);

        if (count <= 0) {
            power_off("cannot write to the launcher");
        }
        done += count;
    }
}

static void read_port(void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(port, (char *)data + done, length - done);

        if (count <= 0) {
            power_off("the launcher has gone");
        }
        done += count;
    }
}

static void receive_frame(void)
{
    Frame header, *frame;

    read_port(&header, sizeof(header));
    frame = malloc(sizeof(header) + header.length);
    if (!frame) {
        power_off("out of memory");
    }
    *frame = header;
    read_port(frame->data, frame->length);
    if (frame->kind == FRAME_BARRIER_RELEASE) {
        barrier_release(frame);
    } else {
        process_handle_frame(frame);
    }
    free(frame);
}

static void open_port(void)
{
    glob_t found;

    while (glob("/dev/vport*p1", 0, NULL, &found)) {
        usleep(1000);
    }
    port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
    globfree(&found);
    if (port < 0) {
        power_off("cannot open the launcher's port");
    }
}

static void reap_children(int signals)
{
    struct signalfd_siginfo info;
    int status;
    pid_t pid;

    if (read(signals, &info, sizeof(info)) < 0) {
        return;
    }
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        process_handle_exit(pid, WIFSIGNALED(status) ? 128 + WTERMSIG(status) :
                                                       WEXITSTATUS(status));
    }
}

int main(void)
{
    static const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
    static const struct rlimit files = { 1024, 1024 * 1024 };
    static struct pollfd polls[POLL_COUNT];
    sigset_t mask;
    int signals;

    setrlimit(RLIMIT_MEMLOCK, &unlimited);
    setrlimit(RLIMIT_NOFILE, &files);
    /* We still run while the kernel shuts down, when our disk has gone. */
    mlockall(MCL_CURRENT);
    sigemptyset(&mask);
    sigaddset(&mask, SIGCHLD);
    signals = signalfd(-1, &mask, SFD_CLOEXEC);
    sigaddset(&mask, SIGPIPE);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    if (signals < 0 || barrier_listen() < 0) {
        power_off(strerror(errno));
    }
    open_port();
    agent_send(FRAME_HELLO, 0, NULL, 0);

    polls[POLL_PORT] = (struct pollfd){ .fd = port, .events = POLLIN };
    polls[POLL_CHILDREN] = (struct pollfd){ .fd = signals, .events = POLLIN };
    for (;;) {
        barrier_prepare_poll(polls + POLL_BARRIER);
        process_prepare_poll(polls + POLL_PROCESSES);
        if (poll(polls, POLL_COUNT, -1) < 0) {
            continue;
        }
        barrier_handle_poll(polls + POLL_BARRIER);
        process_handle_poll(polls + POLL_PROCESSES);
        if (polls[POLL_CHILDREN].revents) {
            reap_children(signals);
        }
        if (polls[POLL_PORT].revents) {
            receive_frame();
        }
    }
}
