/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting a command, on pipes or on a terminal. */

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent.h"
#include "command.h"

typedef struct Start {
    uint16_t rows; /* 0 for no terminal */
    uint16_t columns;
    uint32_t argc;
    char strings[]; /* working folder, arguments, environment */
} Start;

static char *next_string(char *string)
{
    return string + strlen(string) + 1;
}

static _Noreturn void execute(Frame *frame)
{
    Start *start = (Start *)frame->data;
    char **argv = calloc(start->argc + 1, sizeof(*argv));
    char *string = next_string(start->strings);
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (!argv || !start->argc) {
        _exit(EXIT_CANNOT_RUN);
    }
    for (uint32_t i = 0; i < start->argc; i++) {
        argv[i] = string;
        string = next_string(string);
    }
    clearenv();
    for (; string < frame->data + frame->length; string = next_string(string)) {
        putenv(string);
    }
    become_command(start->strings, argv);
}

static pid_t spawn_on_terminal(Frame *frame, int fds[3])
{
    const Start *start = (Start *)frame->data;
    struct winsize size = { .ws_row = start->rows, .ws_col = start->columns };
    pid_t pid = forkpty(&fds[0], NULL, NULL, &size);

    if (pid == 0) {
        execute(frame);
    }
    if (pid > 0) {
        fds[1] = dup(fds[0]);
    }
    return pid;
}

static pid_t spawn_on_pipes(Frame *frame, int fds[3])
{
    int theirs[3];
    int count = 0;
    pid_t pid = -1;

    for (int ends[2]; count < 3 && !pipe2(ends, O_CLOEXEC); count++) {
        fds[count] = ends[count == STDIN_FILENO];
        theirs[count] = ends[count != STDIN_FILENO];
    }
    if (count == 3) {
        pid = fork();
    }
    if (pid == 0) {
        setsid();
        for (int i = 0; i < 3; i++) {
            dup2(theirs[i], i);
        }
        execute(frame);
    }
    for (int i = 0; i < count; i++) {
        close(theirs[i]);
    }
    return pid;
}

pid_t spawn(Frame *frame, int fds[3])
{
    const Start *start = (Start *)frame->data;
    pid_t pid;

    fds[0] = fds[1] = fds[2] = -1;
    pid = start->rows ? spawn_on_terminal(frame, fds) :
                        spawn_on_pipes(frame, fds);
    for (int i = 0; i < 3; i++) {
        if (fds[i] >= 0) {
            fcntl(fds[i], F_SETFD, FD_CLOEXEC);
            fcntl(fds[i], F_SETFL, O_NONBLOCK);
        }
    }
    return pid;
}
