/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting QEMU, and talking to it. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine.h"

static void die_with_parent(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static char **command_line(const char *arguments)
{
    const char *binary = g_getenv("QTEST_QEMU_BINARY");
    g_autofree char *quoted = NULL;
    g_autofree char *line = NULL;
    char **argv = NULL;

    quoted = g_shell_quote(binary ? binary : DEFAULT_QEMU);
    line = g_strdup_printf(
        "%s -nodefaults -display none -accel qtest -M q35"
        " -global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"
        " -device pcie-root-port,id=slot0,addr=4,chassis=1"
        " -device pcie-root-port,id=slot1,addr=5,chassis=2 %s",
        quoted, arguments);
    g_assert_true(g_shell_parse_argv(line, NULL, &argv, NULL));
    return argv;
}

char *machine_refusal(const char *arguments)
{
    g_auto(GStrv) argv = command_line(arguments);
    char *complaint = NULL;
    int status = 0;

    g_assert_true(g_spawn_sync(NULL, argv, NULL, G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                               die_with_parent, NULL, NULL, &complaint, &status,
                               NULL));
    g_assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    return complaint;
}

void machine_socket_pair(int type, int fds[2])
{
    g_assert_no_errno(socketpair(AF_UNIX, type, 0, fds));
    g_assert_no_errno(fcntl(fds[0], F_SETFD, FD_CLOEXEC));
}

/* Returns QEMU's end. */
static int channel_open(Channel *channel)
{
    int fds[2];

    machine_socket_pair(SOCK_STREAM, fds);
    *channel = (Channel){ fds[0], fdopen(fds[0], "r") };
    return fds[1];
}

static const char *receive_line(Machine *machine, Channel *channel)
{
    size_t capacity = 0;

    g_clear_pointer(&machine->reply, free);
    if (getline(&machine->reply, &capacity, channel->replies) < 0) {
        g_error("QEMU has died");
    }
    return machine->reply;
}

const char *machine_qmp(Machine *machine, const char *format, ...)
{
    const char *reply;
    va_list args;

    va_start(args, format);
    vdprintf(machine->qmp.fd, format, args);
    va_end(args);
    do {
        reply = receive_line(machine, &machine->qmp);
    } while (!g_str_has_prefix(reply, "{\"return\"") &&
             !g_str_has_prefix(reply, "{\"error\""));
    return reply;
}

static G_GNUC_PRINTF(2, 3) uint64_t
    qtest(Machine *machine, const char *format, ...)
{
    const char *reply;
    va_list args;

    va_start(args, format);
    vdprintf(machine->qtest.fd, format, args);
    va_end(args);
    reply = receive_line(machine, &machine->qtest);
    EXPECT_TEXT(reply, "OK");
    return g_ascii_strtoull(reply + 2, NULL, 0);
}

static int share_ram(Machine *machine)
{
    int fd = memfd_create("guest", 0);

    g_assert_no_errno(ftruncate(fd, MACHINE_LOW_RAM_BYTES + MACHINE_RAM_BYTES));
    machine->ram = mmap(NULL, MACHINE_RAM_BYTES, PROT_READ | PROT_WRITE,
                        MAP_SHARED, fd, MACHINE_LOW_RAM_BYTES);
    g_assert_true(machine->ram != MAP_FAILED);
    return fd;
}

static void spawn(Machine *machine, const char *arguments)
{
    int fds[] = { share_ram(machine), channel_open(&machine->qtest),
                  channel_open(&machine->qmp) };
    g_autofree char *all = g_strdup_printf(
        "-M memory-backend=ram,max-ram-below-4g=%ld -object "
        "memory-backend-file,id=ram,size=%ld,share=on,mem-path=/proc/self/fd/%d"
        " -chardev socket,id=test,fd=%d -qtest chardev:test -qtest-log none"
        " -chardev socket,id=qmp,fd=%d -mon qmp,mode=control %s",
        MACHINE_LOW_RAM_BYTES, MACHINE_LOW_RAM_BYTES + MACHINE_RAM_BYTES,
        fds[0], fds[1], fds[2], arguments);
    g_auto(GStrv) argv = command_line(all);

    g_assert_true(g_spawn_async(NULL, argv, NULL,
                                G_SPAWN_DO_NOT_REAP_CHILD |
                                    G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                                die_with_parent, NULL, &machine->pid, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        close(fds[i]);
    }
}

Machine *machine_new(const char *format, ...)
{
    Machine *machine = g_new0(Machine, 1);
    g_autofree char *arguments = NULL;
    va_list args;

    va_start(args, format);
    arguments = g_strdup_vprintf(format, args);
    va_end(args);
    spawn(machine, arguments);
    QMP_OK(machine, "{'execute':'qmp_capabilities'}");
    for (unsigned slot = 0; slot < MACHINE_SLOTS; slot++) {
        Card *card = &machine->card[slot];

        *card = (Card){ machine, slot, .drv = drv_new(&card_backend, card) };
    }
    machine_map_cards(machine);
    return machine;
}

void machine_start_drivers(Machine *machine)
{
    /* A stream back end connects on a thread, in the host's time. */
    AWAIT(!strstr(machine_qmp(machine,
                              "{'execute':'human-monitor-command','arguments':"
                              "{'command-line':'info network'}}"),
                  "connecting"));
    for (unsigned slot = 0; slot < MACHINE_SLOTS; slot++) {
        if (machine->card[slot].present) {
            card_start_driver(&machine->card[slot]);
        }
    }
    machine_advance(machine, DRV_SECOND);
}

void machine_free(Machine *machine)
{
    int status = 0;

    QMP_OK(machine, "{'execute':'query-status'}");
    kill(machine->pid, SIGTERM);
    g_assert_no_errno(waitpid(machine->pid, &status, 0));
    g_assert_cmpint(status, ==, 0);
    for (unsigned slot = 0; slot < MACHINE_SLOTS; slot++) {
        drv_free(machine->card[slot].drv);
    }
    fclose(machine->qtest.replies);
    fclose(machine->qmp.replies);
    munmap(machine->ram, MACHINE_RAM_BYTES);
    free(machine->reply);
    g_free(machine);
}

uint64_t machine_resident_kib(const Machine *machine)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", machine->pid);
    g_autofree char *status = NULL;

    g_assert_true(g_file_get_contents(path, &status, NULL, NULL));
    return g_ascii_strtoull(strstr(status, "RssAnon:") + strlen("RssAnon:"),
                            NULL, 10);
}

static char size_letter(unsigned size)
{
    return "bw?l???q"[size - 1];
}

uint64_t machine_read(Machine *machine, uint64_t addr, unsigned size)
{
    return qtest(machine, "read%c 0x%" PRIx64 "\n", size_letter(size), addr);
}

void machine_write(Machine *machine, uint64_t addr, uint64_t value,
                   unsigned size)
{
    qtest(machine, "write%c 0x%" PRIx64 " 0x%" PRIx64 "\n", size_letter(size),
          addr, value);
}

uint16_t machine_in16(Machine *machine, uint16_t port)
{
    return qtest(machine, "inw 0x%x\n", port);
}

void machine_out(Machine *machine, uint16_t port, uint32_t value)
{
    qtest(machine, "outl 0x%x 0x%x\n", port, value);
}

void machine_out16(Machine *machine, uint16_t port, uint16_t value)
{
    qtest(machine, "outw 0x%x 0x%x\n", port, value);
}

/* Each command takes a turn of QEMU's main loop, and so of the cards. */
static char *counters_after_some_turns(Machine *machine)
{
    GString *counters = g_string_new(NULL);

    for (int turn = 0; turn < 4; turn++) {
        qtest(machine, "endianness\n");
    }
    for (unsigned slot = 0; slot < MACHINE_SLOTS; slot++) {
        g_string_append(counters,
                        card_get(&machine->card[slot], "inspect-counters"));
    }
    return g_string_free(counters, false);
}

void machine_advance(Machine *machine, int64_t ns)
{
    g_autofree char *before = NULL;
    g_autofree char *after = NULL;

    if (ns) {
        qtest(machine, "clock_step %" PRId64 "\n", ns);
    }
    do {
        g_free(before);
        before = after;
        AWAIT(!machine->is_busy || !machine->is_busy(machine->busy_opaque));
        after = counters_after_some_turns(machine);
    } while (g_strcmp0(before, after) != 0);
}

bool machine_step_to_timer(Machine *machine)
{
    dprintf(machine->qtest.fd, "clock_step\n");
    return g_str_has_prefix(receive_line(machine, &machine->qtest), "OK");
}

void machine_check_text(const char *where, const char *text, const char *part)
{
    if (!strstr(text, part)) {
        g_error("%s: no '%s' in: %s", where, part, text);
    }
}

const char *card_get(Card *card, const char *property)
{
    return machine_qmp(
        card->machine,
        "{'execute':'qom-get','arguments':{'path':'nic%u','property':'%s'}}",
        card->slot, property);
}

const char *card_set(Card *card, const char *property, const char *json)
{
    return machine_qmp(card->machine,
                       "{'execute':'qom-set','arguments':"
                       "{'path':'nic%u','property':'%s','value':%s}}",
                       card->slot, property, json);
}
