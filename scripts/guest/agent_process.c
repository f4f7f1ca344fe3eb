/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The streams and exit status of running commands. */

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent.h"

/* Unacknowledged output frames, so that a slow reader holds up only itself. */
#define WINDOW 8

/* Once a command has ended, this is the most that its pipes can still hold. */
#define FINAL_CHUNKS 128

typedef struct Process {
    bool used;
    uint32_t channel; /* 0 once the launcher has lost interest */
    pid_t pid;        /* 0 once it has ended */
    uint32_t status;
    int fds[3];
    int credit;
    int final_chunks;
    size_t input_start;
    size_t input_end;
} Process;

static Process processes[MAX_PROCESSES];
static char inputs[MAX_PROCESSES][CHUNK_SIZE];

static void close_stream(Process *process, int stream)
{
    if (process->fds[stream] >= 0) {
        close(process->fds[stream]);
        process->fds[stream] = -1;
    }
}

static bool may_read(const Process *process)
{
    return !process->channel || process->credit > 0;
}

static bool forward_output(Process *process, int stream)
{
    char data[CHUNK_SIZE];
    ssize_t count;

    if (process->fds[stream] < 0) {
        return false;
    }
    count = read(process->fds[stream], data, sizeof(data));
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        close_stream(process, stream);
    }
    if (count > 0 && process->channel) {
        agent_send(stream == STDOUT_FILENO ? FRAME_STDOUT : FRAME_STDERR,
                   process->channel, data, count);
        process->credit--;
    }
    return count > 0;
}

static void forward_input(Process *process)
{
    const char *input = inputs[process - processes];
    ssize_t count = write(process->fds[0], input + process->input_start,
                          process->input_end - process->input_start);

    if (count < 0 && errno != EAGAIN) {
        close_stream(process, STDIN_FILENO);
    } else if (count > 0) {
        process->input_start += count;
        if (process->input_start == process->input_end && process->channel) {
            agent_send(FRAME_ACK, process->channel, NULL, 0);
        }
    }
}

/*
 * Reports an ended command once its output is out. A daemon that it left
 * behind may keep the pipes: what that writes later is thrown away.
 */
static void finish(Process *process)
{
    close_stream(process, STDIN_FILENO);
    while (process->channel && may_read(process)) {
        if (!process->final_chunks-- ||
            !(forward_output(process, STDERR_FILENO) ||
              forward_output(process, STDOUT_FILENO))) {
            agent_send(FRAME_EXIT, process->channel, &process->status,
                       sizeof(process->status));
            process->channel = 0;
        }
    }
    if (!process->channel && process->fds[1] < 0 && process->fds[2] < 0) {
        process->used = false;
    }
}

void process_prepare_poll(struct pollfd *polls)
{
    for (int i = 0; i < MAX_PROCESSES; i++, polls += POLLS_PER_PROCESS) {
        Process *process = &processes[i];

        if (process->used && !process->pid) {
            finish(process);
        }
        for (int stream = 0; stream < POLLS_PER_PROCESS; stream++) {
            bool wanted = stream ? may_read(process) :
                                   process->input_start < process->input_end;

            polls[stream].fd =
                process->used && wanted ? process->fds[stream] : -1;
            polls[stream].events = stream ? POLLIN : POLLOUT;
        }
    }
}

void process_handle_poll(const struct pollfd *polls)
{
    for (int i = 0; i < MAX_PROCESSES; i++, polls += POLLS_PER_PROCESS) {
        if (polls[STDIN_FILENO].revents) {
            forward_input(&processes[i]);
        }
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
            if (polls[stream].revents) {
                forward_output(&processes[i], stream);
            }
        }
    }
}

void process_handle_exit(pid_t pid, int status)
{
    for (int i = 0; i < MAX_PROCESSES; i++) {
        if (processes[i].used && processes[i].pid == pid) {
            processes[i].pid = 0;
            processes[i].status = status;
        }
    }
}

static void refuse(uint32_t channel)
{
    static const char message[] = "qhca-agent: cannot start another command\n";
    uint32_t status = 126;

    agent_send(FRAME_STDERR, channel, message, strlen(message));
    agent_send(FRAME_EXIT, channel, &status, sizeof(status));
}

static void start(Frame *frame)
{
    Process *process = processes;

    while (process < processes + MAX_PROCESSES && process->used) {
        process++;
    }
    if (process == processes + MAX_PROCESSES) {
        refuse(frame->channel);
        return;
    }
    *process = (Process){ .credit = WINDOW, .final_chunks = FINAL_CHUNKS };
    process->used = true;
    process->pid = spawn(frame, process->fds);
    if (process->pid < 0) {
        process->pid = 0;
        refuse(frame->channel);
        return;
    }
    process->channel = frame->channel;
    agent_send(FRAME_STARTED, process->channel, &process->pid,
               sizeof(process->pid));
}

static void send_signal(const Process *process, int number)
{
    /* Just after the fork, the command has no group of its own yet. */
    if (process->pid && kill(-process->pid, number)) {
        kill(process->pid, number);
    }
}

static void handle_frame(Process *process, const Frame *frame)
{
    struct winsize size = { 0 };

    switch (frame->kind) {
    case FRAME_STDIN:
        if (!frame->length) {
            close_stream(process, STDIN_FILENO);
        } else if (frame->length <= CHUNK_SIZE) {
            memcpy(inputs[process - processes], frame->data, frame->length);
            process->input_start = 0;
            process->input_end = frame->length;
        }
        break;
    case FRAME_ACK:
        process->credit++;
        break;
    case FRAME_SIGNAL:
        send_signal(process, frame->data[0]);
        break;
    case FRAME_RESIZE:
        memcpy(&size, frame->data, 2 * sizeof(uint16_t));
        ioctl(process->fds[STDOUT_FILENO], TIOCSWINSZ, &size);
        break;
    case FRAME_CLOSE:
        send_signal(process, SIGKILL);
        process->channel = 0;
        break;
    default:
        break;
    }
}

void process_handle_frame(Frame *frame)
{
    if (frame->kind == FRAME_START) {
        start(frame);
        return;
    }
    for (int i = 0; i < MAX_PROCESSES; i++) {
        if (processes[i].used && processes[i].channel == frame->channel) {
            handle_frame(&processes[i], frame);
        }
    }
}
