/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A snapshot of guest memory, which copies only what has been written. */
#include "journal.h"

void journal_note(Journal *journal, size_t offset, size_t length)
{
    for (size_t chunk = offset / CHUNK_BYTES;
         length && chunk <= (offset + length - 1) / CHUNK_BYTES; chunk++) {
        if (!journal->is_dirty[chunk]) {
            journal->is_dirty[chunk] = true;
            journal->dirty[journal->count++] = chunk;
        }
    }
}

static void copy_dirty(Journal *journal, uint8_t *to, const uint8_t *from)
{
    while (journal->count) {
        size_t chunk = journal->dirty[--journal->count];

        journal->is_dirty[chunk] = false;
        memcpy(to + chunk * CHUNK_BYTES, from + chunk * CHUNK_BYTES,
               CHUNK_BYTES);
    }
}

void journal_save(Journal *journal, const uint8_t *ram)
{
    copy_dirty(journal, journal->saved, ram);
}

void journal_restore(Journal *journal, uint8_t *ram)
{
    copy_dirty(journal, ram, journal->saved);
}
