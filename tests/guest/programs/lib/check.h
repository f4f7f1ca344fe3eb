/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Failing, time and seeded data, for the programs that run in guests. */
#ifndef PROGRAMS_CHECK_H
#define PROGRAMS_CHECK_H

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)

/* Times are in nanoseconds. */
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

_Noreturn void fail(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

#define CHECK(condition)                                                  \
    ((condition) ? (void)0 :                                              \
                   fail("%s:%d: not true: %s (errno: %m)", __FILE_NAME__, \
                        __LINE__, #condition))

void check_equal(uint64_t actual, uint64_t expected, const char *text,
                 const char *file, int line);

#define CHECK_EQUAL(actual, expected) \
    check_equal(actual, expected, #actual, __FILE_NAME__, __LINE__)

/* For calls that return 0 or an error number. */
#define MUST(call) CHECK_EQUAL(call, 0)

void *allocate(size_t count, size_t size);

/* A number with an optional K, M or G, or the program ends. */
uint64_t parse_number(const char *text, uint64_t min, uint64_t max);

uint64_t now(void);
void sleep_for(uint64_t duration);

/* Scrambles a number: consecutive inputs give a random sequence. */
uint64_t scramble(uint64_t value);

void fill_seeded(void *bytes, size_t length, uint64_t seed);
bool all_bytes_are(const void *bytes, size_t length, uint8_t value);

struct test_case {
    const char *name;
    void (*run)(void);
};

#define CASE(function)      \
    {                       \
#function, function \
    }

/* Runs the case that argv names, or lists them all for --list. */
int run_cases(const struct test_case *cases, size_t count, int argc,
              char **argv);

#endif
