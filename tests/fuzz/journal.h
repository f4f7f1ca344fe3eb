/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A snapshot of guest memory, which copies only what has been written. */
#ifndef QHCA_FUZZ_JOURNAL_H
#define QHCA_FUZZ_JOURNAL_H

#include "fuzz.h"

#define RAM_BYTES (UINT64_C(4) << 20)
#define CHUNK_BYTES 256
#define NUM_CHUNKS (RAM_BYTES / CHUNK_BYTES)

typedef struct Journal {
    uint8_t saved[RAM_BYTES];
    bool is_dirty[NUM_CHUNKS];
    uint16_t dirty[NUM_CHUNKS];
    unsigned count;
} Journal;

/* Call for each write. */
void journal_note(Journal *journal, size_t offset, size_t length);
void journal_save(Journal *journal, const uint8_t *ram);
void journal_restore(Journal *journal, uint8_t *ram);

#endif
