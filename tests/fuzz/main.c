/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The entry points of libFuzzer, which other engines call too. */
#include <stdlib.h>
#include <unistd.h>

#include "face.h"

#define PROGRAM_PREFIX "qhca-fuzz-"
#define MAX_STAND_DOWN_CAUSES 64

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
static const FuzzFace *const faces[] = { &fuzz_native, &fuzz_mlx5 };

/* Not on the heap, which goes back to its snapshot after each input. */
static struct {
    const char *why;
    uint64_t inputs;
} stand_downs[MAX_STAND_DOWN_CAUSES];

bool fuzz_narrating;
static FuzzTarget target;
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

void fuzz_count_stand_down(const char *why)
{
    size_t i = 0;

    while (stand_downs[i].why && strcmp(stand_downs[i].why, why) != 0) {
        i++;
        g_assert_cmpuint(i, <, MAX_STAND_DOWN_CAUSES);
    }
    stand_downs[i].why = why;
    stand_downs[i].inputs++;
}

/* In the form of libFuzzer's own statistics, which the launcher reads. */
static void print_stand_downs(void)
{
    for (size_t i = 0; i < MAX_STAND_DOWN_CAUSES && stand_downs[i].why; i++) {
        fprintf(stderr, "stat::stood_down: %" PRIu64 " %s\n",
                stand_downs[i].inputs, stand_downs[i].why);
    }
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

/* Chooses the target that the program is named for, or else lists them all. */
static bool choose_target(const char *program)
{
    for (size_t i = 0; i < G_N_ELEMENTS(faces) * G_N_ELEMENTS(targets); i++) {
        const FuzzFace *face = faces[i / G_N_ELEMENTS(targets)];
        const FuzzTarget *model = targets[i % G_N_ELEMENTS(targets)];
        g_autofree char *name =
            g_strconcat(PROGRAM_PREFIX, face->prefix, model->name, NULL);

        if (model == &fuzz_qemu && face != &fuzz_native) {
            continue;
        }
        if (!program) {
            puts(name + strlen(PROGRAM_PREFIX));
        } else if (strcmp(program, name) == 0) {
            target = *model;
            target.face = face;
            target.step_kinds &= face_step_kinds(face);
            return true;
        }
    }
    return false;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    g_autofree char *program = g_path_get_basename(**argv);

    if (getenv("QHCA_FUZZ_LIST")) {
        choose_target(NULL);
        exit(EXIT_SUCCESS);
    }
    make_glib_use_malloc(*argv);
    g_log_set_default_handler(on_glib_error, NULL);
    if (!choose_target(program)) {
        fprintf(stderr, "%s: run me as " PROGRAM_PREFIX "TARGET\n", program);
        exit(EXIT_FAILURE);
    }
    g_strlcpy(header.target, target.name, sizeof(header.target));
    header.face = target.face->kind;
    fuzz_narrating = getenv("QHCA_FUZZ_NARRATE");
    if (getenv("QHCA_FUZZ_SEEDS")) {
        target.make_seeds(&target);
        exit(EXIT_SUCCESS);
    }
    atexit(print_stand_downs);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= sizeof(header) && memcmp(data, &header, sizeof(header)) == 0) {
        target.run(&target, data + sizeof(header), size - sizeof(header));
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
           (target.mutate ? target.mutate(&target, data, size, max_size, seed) :
                            fuzz_mutate_bytes(data, size, max_size));
}
