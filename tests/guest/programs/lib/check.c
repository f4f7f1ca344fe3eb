/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check.h"

#include <stdarg.h>
#include <time.h>

void fail(const char *format, ...)
{
    char message[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    _exit(1);
}

void check_equal(uint64_t actual, uint64_t expected, const char *text,
                 const char *file, int line)
{
    if (actual != expected) {
        fail("%s:%d: %s is %" PRId64 " (0x%" PRIx64 "), not %" PRId64, file,
             line, text, actual, actual, expected);
    }
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    CHECK(memory);
    return memory;
}

uint64_t parse_number(const char *text, uint64_t min, uint64_t max)
{
    static const char units[] = "KMG";
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    const char *unit = *end ? strchr(units, *end) : NULL;
    unsigned int shift = unit ? 10 * (unit - units + 1) : 0;

    if (end == text || end[unit != NULL] || value > max >> shift ||
        value << shift < min) {
        fail("'%s' is not a number from %" PRIu64 " to %" PRIu64, text, min,
             max);
    }
    return value << shift;
}

uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void sleep_for(uint64_t duration)
{
    struct timespec time = { (time_t)(duration / SECOND),
                             (long)(duration % SECOND) };

    nanosleep(&time, NULL);
}

/* SplitMix64. */
uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

void fill_seeded(void *bytes, size_t length, uint64_t seed)
{
    uint64_t start = scramble(seed);

    for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
        uint64_t word = scramble(start + done);

        if (length - done >= sizeof(word)) {
            memcpy((uint8_t *)bytes + done, &word, sizeof(word));
        } else {
            memcpy((uint8_t *)bytes + done, &word, length - done);
        }
    }
}

bool all_bytes_are(const void *bytes, size_t length, uint8_t value)
{
    const uint8_t *first = bytes;

    return !length ||
           (*first == value && !memcmp(first, first + 1, length - 1));
}

int run_cases(const struct test_case *cases, size_t count, int argc,
              char **argv)
{
    if (argc != 2) {
        fail("usage: %s CASE | --list", argv[0]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(argv[1], "--list")) {
            puts(cases[i].name);
        } else if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    if (strcmp(argv[1], "--list") != 0) {
        fail("no case is named '%s'", argv[1]);
    }
    return 0;
}
