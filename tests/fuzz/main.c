/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The entry points of libFuzzer, which other engines call too. */
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"

#define PROGRAM_PREFIX "qhca-fuzz-"

const char *__asan_default_options(void);
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed);
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size,
                                              size_t max_size);

static const FuzzTarget *const targets[] = {
    &fuzz_doorbell, &fuzz_wqe,  &fuzz_command, &fuzz_wire,
    &fuzz_mixed,    &fuzz_qemu, &fuzz_state,
};

bool fuzz_narrating;
static const FuzzTarget *target;
static FuzzHeader header = { { 'Q', 'H', 'F', 'Z' }, FUZZ_FORMAT_VERSION };

void fuzz_finding(const char *oracle, const char *format, ...)
{
    va_list args;

    fprintf(stderr, "FINDING (%s): ", oracle);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    abort();
}

/* GLib would raise SIGTRAP, at which libFuzzer saves no input. */
static void on_glib_error(const char *domain, GLogLevelFlags level,
                          const char *message, void *unused)
{
    fuzz_finding("assertion", "%s", message);
}

/* An input uses little memory, and fresh pages are slow. */
__attribute__((no_sanitize("address"))) const char *__asan_default_options(void)
{
    return "quarantine_size_mb=16:allocator_release_to_os_interval_ms=-1";
}

void fuzz_add_seed(const void *data, size_t size)
{
    static unsigned count;
    g_autofree char *path =
        g_strdup_printf("%s/seed-%04u", getenv("QHCA_FUZZ_SEEDS"), count++);
    FILE *file = fopen(path, "wb");

    if (!file || !fwrite(&header, sizeof(header), 1, file) ||
        fwrite(data, 1, size, file) != size || fclose(file)) {
        perror(path);
        exit(EXIT_FAILURE);
    }
}

size_t fuzz_mutate_bytes(uint8_t *data, size_t size, size_t max_size)
{
    return LLVMFuzzerMutate ? LLVMFuzzerMutate(data, size, max_size) : size;
}

/*
 * Before 2.76, GLib hides its small blocks from ASan and from heap.c, unless
 * it was told otherwise before it was loaded.
 */
static void make_glib_use_malloc(char **argv)
{
    if (glib_check_version(2, 76, 0) &&
        g_strcmp0(getenv("G_SLICE"), "always-malloc") != 0) {
        setenv("G_SLICE", "always-malloc", true);
        execv("/proc/self/exe", argv);
        perror("cannot restart with G_SLICE=always-malloc");
        exit(EXIT_FAILURE);
    }
}

static const FuzzTarget *target_named_by(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);

    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        if (g_str_has_prefix(name, PROGRAM_PREFIX) &&
            strcmp(name + strlen(PROGRAM_PREFIX), targets[i]->name) == 0) {
            return targets[i];
        }
    }
    fprintf(stderr, "%s: run me as " PROGRAM_PREFIX "TARGET\n", name);
    exit(EXIT_FAILURE);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    if (getenv("QHCA_FUZZ_LIST")) {
        for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
            puts(targets[i]->name);
        }
        exit(EXIT_SUCCESS);
    }
    make_glib_use_malloc(*argv);
    g_log_set_default_handler(on_glib_error, NULL);
    target = target_named_by(**argv);
    g_strlcpy(header.target, target->name, sizeof(header.target));
    fuzz_narrating = getenv("QHCA_FUZZ_NARRATE");
    if (getenv("QHCA_FUZZ_SEEDS")) {
        target->make_seeds(target);
        exit(EXIT_SUCCESS);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= sizeof(header) && memcmp(data, &header, sizeof(header)) == 0) {
        target->run(target, data + sizeof(header), size - sizeof(header));
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed)
{
    if (max_size <= sizeof(header)) {
        return size;
    }
    memcpy(data, &header, sizeof(header));
    data += sizeof(header);
    max_size -= sizeof(header);
    size = MIN(size - MIN(size, sizeof(header)), max_size);
    return sizeof(header) +
           (target->mutate ?
                target->mutate(target, data, size, max_size, seed) :
                fuzz_mutate_bytes(data, size, max_size));
}
