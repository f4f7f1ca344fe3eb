/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What all fuzz targets share. docs/fuzzing.md describes them. */
#ifndef QHCA_FUZZ_H
#define QHCA_FUZZ_H

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Count this up whenever the same bytes come to mean something else. */
#define FUZZ_FORMAT_VERSION 1

/* Each input starts with this. */
typedef struct FuzzHeader {
    char magic[4]; /* "QHFZ" */
    uint8_t version;
    char target[10]; /* padded with zeroes */
    uint8_t face;    /* a QhcaFaceKind */
} FuzzHeader;

typedef struct FuzzFace FuzzFace;
typedef struct FuzzTarget FuzzTarget;

/* @data and @size are those of the input after its header. */
struct FuzzTarget {
    const char *name;
    void (*run)(const FuzzTarget *target, const uint8_t *data, size_t size);
    /* Calls fuzz_add_seed() for each input of the starting corpus. */
    void (*make_seeds)(const FuzzTarget *target);
    /* NULL leaves it to the engine. Gives the new size. */
    size_t (*mutate)(const FuzzTarget *target, uint8_t *data, size_t size,
                     size_t max_size, unsigned seed);
    /* Of targets whose input is steps. */
    uint32_t step_kinds;
    unsigned max_steps;
    /* main.c sets this, and takes the steps that it lacks from step_kinds. */
    const FuzzFace *face;
};

extern const FuzzTarget fuzz_doorbell, fuzz_wqe, fuzz_command, fuzz_wire,
    fuzz_mixed, fuzz_qemu, fuzz_state;

void fuzz_add_seed(const void *data, size_t size);

/* An oracle has caught the card. */
G_NORETURN void fuzz_finding(const char *oracle, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* The model has stopped judging this input. @why is a constant. */
void fuzz_count_stand_down(const char *why);

/* Prints a line, when an input is replayed for a person. */
extern bool fuzz_narrating;
#define NARRATE(format, ...)                             \
    do {                                                 \
        if (fuzz_narrating) {                            \
            fprintf(stderr, format "\n", ##__VA_ARGS__); \
        }                                                \
    } while (0)

/* The engine's own byte mutator, if it has one. Gives the new size. */
size_t fuzz_mutate_bytes(uint8_t *data, size_t size, size_t max_size);

#endif
