/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A snapshot of heap blocks. Building the live state takes milliseconds;
 * putting its bytes back takes microseconds. The blocks stay the sanitizer's
 * own, with their red zones.
 */
#ifndef QHCA_FUZZ_HEAP_H
#define QHCA_FUZZ_HEAP_H

#include <stdbool.h>
#include <stddef.h>

/*
 * While this is on, what the thread allocates belongs to the snapshot. So a
 * library must have made its lasting allocations before.
 */
void heap_track(bool on);
/* Once. From now on, freeing one of these blocks only poisons it. */
void heap_save(void);
/* After heap_save(): the rest of this block is scratch, and is not restored. */
void heap_restore_only(const void *block, size_t size);
/* Frees the blocks that came after heap_save(), and restores the others. */
void heap_restore(void);
/* The tracked blocks that have not been freed. */
size_t heap_live_blocks(void);
/* Whether this block is still as it was at heap_save(). */
bool heap_unchanged(const void *block);

#endif
