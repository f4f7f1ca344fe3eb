/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The agent runs commands for the launcher, which it reaches through a
 * virtio-serial port. frames.py is the other end, and describes the frames.
 * It is the guest's process 1, except with --image.
 */

#ifndef QHCA_AGENT_H
#define QHCA_AGENT_H

#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define BARRIER_SOCKET "/run/qhca-barrier"

#define MAX_PROCESSES 256
#define MAX_WAITERS 64
#define POLLS_PER_PROCESS 3
#define PROCESS_POLLS (MAX_PROCESSES * POLLS_PER_PROCESS)
#define BARRIER_POLLS (MAX_WAITERS + 1)

typedef enum FrameKind {
    FRAME_HELLO = 1,
    FRAME_START,
    FRAME_STARTED,
    FRAME_STDIN,
    FRAME_STDOUT,
    FRAME_STDERR,
    FRAME_ACK,
    FRAME_EXIT,
    FRAME_SIGNAL,
    FRAME_RESIZE,
    FRAME_CLOSE,
    FRAME_BARRIER_ENTER,
    FRAME_BARRIER_LEAVE,
    FRAME_BARRIER_RELEASE,
} FrameKind;

typedef struct Frame {
    uint32_t kind;
    uint32_t channel;
    uint32_t length;
    char data[];
} Frame;

#define CHUNK_SIZE 16384

void agent_send(FrameKind kind, uint32_t channel, const void *data,
                size_t length);

/* Each part says what it waits for, and is then shown what happened. */
void process_prepare_poll(struct pollfd *polls);
void process_handle_poll(const struct pollfd *polls);
void process_handle_frame(Frame *frame);
void process_handle_exit(pid_t pid, int status);

int barrier_listen(void);
void barrier_prepare_poll(struct pollfd *polls);
void barrier_handle_poll(const struct pollfd *polls);
void barrier_release(const Frame *frame);

/* Starts a FRAME_START's command; fds gets our ends of its three streams. */
pid_t spawn(Frame *frame, int fds[3]);

#endif
