/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * qhca-wait-listen PID: returns once that process, or a descendant, listens on
 * a TCP port or an rdma_cm address. Fails if the process ends first. It asks
 * the kernel itself, since a user's system may have no tools.
 */

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wait_listen.h"

#define POLL_US 30000
#define TCP_LISTEN "0A"

static long awaited;

typedef struct Status {
    char state; /* 0 if there is no such thread */
    long process;
    long parent;
} Status;

static FILE *open_of(long pid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%ld/%s", pid, name);
    return fopen(path, "r");
}

static Status status_of(long pid)
{
    FILE *file = open_of(pid, "status");
    Status status = { 0 };
    char line[256];

    if (!file) {
        return status;
    }
    while (fgets(line, sizeof(line), file)) {
        const char *value = strchr(line, '\t');

        if (!value) {
            continue;
        }
        if (!strncmp(line, "State:", strlen("State:"))) {
            status.state = value[1];
        } else if (!strncmp(line, "Tgid:", strlen("Tgid:"))) {
            status.process = strtol(value, NULL, 10);
        } else if (!strncmp(line, "PPid:", strlen("PPid:"))) {
            status.parent = strtol(value, NULL, 10);
            break;
        }
    }
    fclose(file);
    return status;
}

bool is_awaited(long pid)
{
    while (pid > 0) {
        Status status = status_of(pid);

        if (status.process == awaited) {
            return true;
        }
        pid = status.parent;
    }
    return false;
}

static bool holds_socket(long pid, const char *inode)
{
    char pattern[64], wanted[64], target[64];
    bool is_found = false;
    glob_t fds;

    snprintf(pattern, sizeof(pattern), "/proc/%ld/fd/*", pid);
    snprintf(wanted, sizeof(wanted), "socket:[%s]", inode);
    if (glob(pattern, GLOB_NOSORT, NULL, &fds)) {
        return false;
    }
    for (size_t i = 0; i < fds.gl_pathc && !is_found; i++) {
        ssize_t length = readlink(fds.gl_pathv[i], target, sizeof(target));

        is_found = length == strlen(wanted) && !memcmp(target, wanted, length);
    }
    globfree(&fds);
    return is_found;
}

/* The table has all the sockets of that process's network namespace. */
static bool listens_in(long pid, const char *table)
{
    FILE *file = open_of(pid, table);
    char line[512], state[3], inode[21];
    bool is_found = false;

    if (!file) {
        return false;
    }
    while (!is_found && fgets(line, sizeof(line), file)) {
        is_found = sscanf(line, "%*s %*s %*s %2s %*s %*s %*s %*s %*s %20s",
                          state, inode) == 2 &&
                   !strcmp(state, TCP_LISTEN) && holds_socket(pid, inode);
    }
    fclose(file);
    return is_found;
}

/* Reading a descendant's children is far quicker than reading all of /proc. */
static bool listens_on_tcp(long pid) /* NOLINT(misc-no-recursion) */
{
    bool is_found = listens_in(pid, "net/tcp") || listens_in(pid, "net/tcp6");
    char pattern[64], child[16];
    glob_t lists;

    snprintf(pattern, sizeof(pattern), "/proc/%ld/task/*/children", pid);
    if (is_found || glob(pattern, GLOB_NOSORT, NULL, &lists)) {
        return is_found;
    }
    for (size_t i = 0; i < lists.gl_pathc && !is_found; i++) {
        FILE *file = fopen(lists.gl_pathv[i], "r");

        while (file && !is_found && fscanf(file, "%15s", child) == 1) {
            is_found = listens_on_tcp(strtol(child, NULL, 10));
        }
        if (file) {
            fclose(file);
        }
    }
    globfree(&lists);
    return is_found;
}

static bool is_running(void)
{
    char state = status_of(awaited).state;

    return state && state != 'Z';
}

int main(int argc, char **argv)
{
    char *end = NULL;

    awaited = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    if (awaited <= 0 || awaited > INT_MAX || *end) {
        fputs("usage: qhca-wait-listen PID\n", stderr);
        return 2;
    }
    while (is_running()) {
        if (listens_on_tcp(awaited) || listens_on_rdma()) {
            return 0;
        }
        usleep(POLL_US);
    }
    fprintf(stderr, "qhca-wait-listen: process %ld ended without listening\n",
            awaited);
    return 1;
}
