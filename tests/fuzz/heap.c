/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A snapshot of heap blocks, taken by standing in front of the allocator. */
#include "heap.h"

#include <stdlib.h>

#include "fuzz.h"

#define MAX_BLOCKS (1 << 18)
#define LOG_BUCKETS 13

/* The loader allocates before the sanitizers are ready. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))
#define WEAK __attribute__((weak))

/* The allocator behind us: a sanitizer's if there is one, or else glibc's. */
WEAK void *__interceptor_malloc(size_t size);
WEAK void *__interceptor_calloc(size_t count, size_t size);
WEAK void *__interceptor_realloc(void *memory, size_t size);
WEAK void __interceptor_free(void *memory);
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void __libc_free(void *memory);
#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

WEAK void __asan_poison_memory_region(const volatile void *memory, size_t size);
WEAK void __asan_unpoison_memory_region(const volatile void *memory,
                                        size_t size);

typedef struct Block Block;

struct Block {
    void *memory; /* NULL in a spare one */
    size_t size;
    size_t restored;
    void *copy; /* NULL if it came after the snapshot */
    bool freed;
    Block *next; /* in its bucket, or among the spare ones */
};

/* ASan would check each byte of a memcpy(), which doubles its time. */
static void *(*volatile const copy_unchecked)(void *, const void *,
                                              size_t) = mempcpy;

static __thread bool tracking;
static Block blocks[MAX_BLOCKS];
static Block *buckets[1 << LOG_BUCKETS];
static Block *spare;
static size_t used, used_at_save;
static size_t live, live_at_save;

static Block **link_to(const void *memory)
{
    uint64_t hash = (uintptr_t)memory * UINT64_C(0x9e3779b97f4a7c15);
    Block **link = &buckets[hash >> (64 - LOG_BUCKETS)];

    while (*link && (*link)->memory != memory) {
        link = &(*link)->next;
    }
    return link;
}

static void *remember(void *memory, size_t size)
{
    Block *block = spare;

    if (!memory) {
        return NULL;
    }
    if (block) {
        spare = block->next;
    } else if (used < MAX_BLOCKS) {
        block = &blocks[used++];
    } else {
        tracking = false;
        fuzz_finding("bounded work", "%d heap blocks are in use", MAX_BLOCKS);
    }
    *block = (Block){ memory, size, size };
    *link_to(memory) = block;
    live++;
    return memory;
}

static void release(void *memory)
{
    Block **link = link_to(memory);
    Block *block = *link;

    if (!block) {
        REAL(free)(memory);
        return;
    }
    live--;
    if (!block->copy) {
        *link = block->next;
        *block = (Block){ .next = spare };
        spare = block;
        REAL(free)(memory);
        return;
    }
    if (block->freed) {
        fuzz_finding("memory", "a block of %zu bytes is freed twice",
                     block->size);
    }
    block->freed = true;
    if (__asan_poison_memory_region) {
        __asan_poison_memory_region(memory, block->size);
    }
}

static void *resize(void *memory, size_t size)
{
    const Block *block = *link_to(memory);
    void *resized;

    if (memory && !block) {
        return REAL(realloc)(memory, size);
    }
    resized = remember(REAL(malloc)(size), size);
    if (memory && resized) {
        memcpy(resized, memory, MIN(size, block->size));
        release(memory);
    }
    return resized;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's */
EARLY void *malloc(size_t size)
{
    void *memory = REAL(malloc)(size);

    return tracking ? remember(memory, size) : memory;
}

EARLY void *calloc(size_t count, size_t size)
{
    void *memory = REAL(calloc)(count, size);

    return tracking ? remember(memory, count * size) : memory;
}

EARLY void *realloc(void *memory, size_t size)
{
    return tracking ? resize(memory, size) : REAL(realloc)(memory, size);
}

EARLY void free(void *memory)
{
    if (tracking) {
        release(memory);
    } else {
        REAL(free)(memory);
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void heap_track(bool on)
{
    tracking = on;
}

void heap_save(void)
{
    for (Block *block = blocks; block < blocks + used; block++) {
        if (block->memory) {
            block->copy = REAL(malloc)(block->size);
            memcpy(block->copy, block->memory, block->size);
        }
    }
    spare = NULL;
    used_at_save = used;
    live_at_save = live;
}

void heap_restore_only(const void *block, size_t size)
{
    Block *found = *link_to(block);

    g_assert(found && size <= found->size);
    found->restored = size;
}

void heap_restore(void)
{
    for (Block *block = blocks; block < blocks + used; block++) {
        if (block->freed && __asan_unpoison_memory_region) {
            __asan_unpoison_memory_region(block->memory, block->size);
        }
        block->freed = false;
        if (block->copy) {
            copy_unchecked(block->memory, block->copy, block->restored);
        } else if (block->memory) {
            release(block->memory);
        }
    }
    spare = NULL;
    used = used_at_save;
    live = live_at_save;
}

size_t heap_live_blocks(void)
{
    return live;
}

bool heap_unchanged(const void *block)
{
    const Block *found = *link_to(block);

    return found && !found->freed &&
           memcmp(block, found->copy, found->size) == 0;
}
