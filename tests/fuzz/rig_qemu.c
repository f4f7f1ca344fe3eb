/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The target on two real devices in a QEMU process, through qtest. */
#include <linux/pci_regs.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../qtest/machine.h"
#include "native/native.h"

#define CANARY UINT64_C(0x1122334455667788)
#define RAM_FOR_INPUTS (32 << 20)
#define QUIET_TURNS 3
#define MUTATIONS_AT_ONCE 30

static Machine *machine;
static int wire_fd;

/* QEMU's code gives no feedback, so what the cards count stands in for it. */
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t
    refusals_seen[QHCA_REASON_LIMIT];

static Card *card_of(const Side *side)
{
    return &machine->card[side->index];
}

/* Each access takes a turn of QEMU's main loop, and so of the cards. */
static void take_turns(void)
{
    uint8_t frame[64];

    for (unsigned quiet = 0, turns = 0; quiet < QUIET_TURNS && turns < 200;
         quiet++, turns++) {
        machine_read(machine, MACHINE_RAM_BASE, 1);
        while (recv(wire_fd, frame, sizeof(frame), MSG_DONTWAIT) >= 0) {
            quiet = 0;
        }
    }
}

static void advance(void *card, int64_t ns)
{
    take_turns();
}

static void settle(World *world)
{
    take_turns();
}

static bool has_ram(Side *side)
{
    return machine->ram_used < RAM_FOR_INPUTS;
}

static uint32_t awaited_psn(Side *side, uint32_t qpn, bool response)
{
    struct qhca_cmd_object query = { qpn };
    struct qhca_qp_attr attr;

    side_command(side, side_descriptor(side, QHCA_CMD_QUERY_QP, sizeof(query)),
                 &query, NULL);
    drv_mem_read(side->drv, side->drv->out_addr, &attr, sizeof(attr));
    return response ? attr.sq_psn - 1 : attr.rq_psn;
}

/* A full socket loses the frame, as a wire would. */
static void inject(Side *side, const GByteArray *frame)
{
    if (frame->len) {
        send(wire_fd, frame->data, frame->len, MSG_DONTWAIT);
    }
}

static void give_fault(Side *side, const char *spec)
{
    g_autofree char *json = g_strdup_printf("'%s'", spec);

    /* An edited spec must not break the JSON of the QMP command. */
    g_strcanon(json + 1, G_CSET_a_2_z G_CSET_DIGITS "-,=.%;", '?');
    json[strlen(json) - 1] = '\'';
    card_set(card_of(side), "fault", json);
}

static void set_link(const Card *card, bool up)
{
    QMP_OK(machine,
           "{'execute':'set_link','arguments':{'name':'nic%u','up':%s}}",
           card->slot, up ? "true" : "false");
}

static void calm(Side *side)
{
    QMP_OK(machine, "{'execute':'cont'}");
    card_set(card_of(side), "clear-fault", "'all'");
    card_set_bus_master(card_of(side), true);
}

static void wait_a_while(Side *side, const SimpleStep *step)
{
    static const int64_t times_ms[] = { 600, 1, 20 };

    NARRATE("wait for %" PRId64 " ms", PICK(times_ms, step->what));
    machine_advance(machine, PICK(times_ms, step->what) * DRV_MS);
}

static void change_link(Side *side, const SimpleStep *step)
{
    NARRATE("link: %s the cable", step->what % 2 ? "plug" : "pull");
    set_link(card_of(side), step->what % 2);
}

static void plant_canary(Card *card)
{
    card_route_vector(card, 0, MACHINE_NO_MEMORY, 0);
    machine_write(machine,
                  card_bar(card, QHCA_BAR_REGS) + QHCA_MSIX_TABLE_OFFSET,
                  CANARY, 8);
}

/* Steps aim rings and buffers at this entry, but never write it themselves. */
static void check_canary(const Card *card)
{
    uint64_t found = machine_read(
        machine, card_bar(card, QHCA_BAR_REGS) + QHCA_MSIX_TABLE_OFFSET, 8);

    if (found != CANARY) {
        fuzz_finding("DMA to RAM only",
                     "the MSI-X table of card %u now holds 0x%" PRIx64,
                     card->slot, found);
    }
}

static void reset_function(Card *card)
{
    machine_write(machine,
                  card_capability(card, PCI_CAP_ID_EXP) + PCI_EXP_DEVCTL,
                  PCI_EXP_DEVCTL_BCR_FLR, 2);
    card_map(card);
    plant_canary(card);
}

static void act_as_host(Side *side, const SimpleStep *step)
{
    static const char *const actions[] = {
        "stop the machine", "continue",          "forbid DMA",
        "allow DMA",        "read the QP table", "reset the function",
    };
    unsigned action = step->what % G_N_ELEMENTS(actions);
    Card *card = card_of(side);

    NARRATE("host: %s", actions[action]);
    if (action < 2) {
        QMP_OK(machine, "{'execute':'%s'}", action ? "cont" : "stop");
    } else if (action < 4) {
        card_set_bus_master(card, action == 3);
    } else if (action == 4) {
        EXPECT_TEXT(card_get(card, "inspect-qp"), "rows");
    } else {
        check_canary(card);
        reset_function(card);
    }
}

static const Rig qemu_rig = {
    .settle = settle,
    .has_ram = has_ram,
    .awaited_psn = awaited_psn,
    .inject = inject,
    .add_fault = give_fault,
    .calm = calm,
    .wait = wait_a_while,
    .link = change_link,
    .host = act_as_host,
};

static void start_machine(void)
{
    struct sigaction alarm_action;
    int fds[2];

    /* The engine's watchdog must not cut short a wait for QEMU's reply. */
    sigaction(SIGALRM, NULL, &alarm_action);
    alarm_action.sa_flags |= SA_RESTART;
    sigaction(SIGALRM, &alarm_action, NULL);
    machine_socket_pair(SOCK_DGRAM, fds);
    machine = machine_new(
        "-netdev dgram,id=peer,local.type=fd,local.str=%d"
        " -netdev hubport,id=tap,hubid=0,netdev=peer"
        " -netdev hubport,id=wire0,hubid=0 -netdev hubport,id=wire1,hubid=0" CARD0
        ",netdev=wire0,seed=1,dm-kib=64" CARD1 ",netdev=wire1,seed=1,dm-kib=64",
        fds[1]);
    close(fds[1]);
    wire_fd = fds[0];
}

static void read_refusals(Drv *drv, uint64_t counts[QHCA_REASON_LIMIT])
{
    struct qhca_cmd_query_counters query = { QHCA_COUNTERS_REASONS, 0,
                                             QHCA_REASON_LIMIT };

    DRV_OK(drv_cmd(drv, QHCA_CMD_QUERY_COUNTERS, &query, sizeof(query), counts,
                   QHCA_REASON_LIMIT * sizeof(*counts)));
}

/* The driver's own assertions say whether the card has recovered. */
static void recover(Side *side, const uint64_t before[QHCA_REASON_LIMIT])
{
    uint64_t after[QHCA_REASON_LIMIT];

    check_canary(card_of(side));
    calm(side);
    set_link(card_of(side), true);
    drv_reg_write(side->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    drv_start(side->drv, side->index + 1);
    read_refusals(side->drv, after);
    drv_reg_write(side->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    for (unsigned i = 0; i < QHCA_REASON_LIMIT; i++) {
        refusals_seen[i] += after[i] != before[i];
    }
}

static void run(const FuzzTarget *target, const uint8_t *data, size_t size)
{
    g_autofree World *world = g_new0(World, 1);
    uint64_t refusals[2][QHCA_REASON_LIMIT];
    DrvBackend backend = card_backend;

    if (!machine) {
        start_machine();
    }
    backend.advance = advance;
    world->rig = &qemu_rig;
    world->face = target->face;
    for (unsigned i = 0; i < 2; i++) {
        Side *side = &world->sides[i];

        side->drv = drv_new(&backend, &machine->card[i]);
        for (unsigned bar = 0; bar < G_N_ELEMENTS(side->bars); bar++) {
            side->bars[bar] = card_bar(&machine->card[i], 2 * bar);
        }
        plant_canary(&machine->card[i]);
    }
    world_build(world);
    read_refusals(world->sides[0].drv, refusals[0]);
    read_refusals(world->sides[1].drv, refusals[1]);
    world_run(world, target, data, size);
    /* One card's stray DMA could spoil the other's start: they share RAM. */
    drv_reg_write(world->sides[1].drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    for (unsigned i = 0; i < 2; i++) {
        recover(&world->sides[i], refusals[i]);
        drv_free(world->sides[i].drv);
    }
    take_turns();
    memset(machine->ram, 0, machine->ram_used);
    machine->ram_used = 0;
}

/* Each input builds the live state anew, so it should try much that is new. */
static size_t mutate_much(const FuzzTarget *target, uint8_t *data, size_t size,
                          size_t max_size, unsigned seed)
{
    for (unsigned i = 0; i < MUTATIONS_AT_ONCE; i++) {
        size =
            steps_mutate(target, data, size, max_size, seed + i * 0x9e3779b9);
    }
    return size;
}

const FuzzTarget fuzz_qemu = {
    "qemu",
    run,
    steps_make_device_seeds,
    mutate_much,
    ((1U << NUM_STEP_KINDS) - 1) & ~(KIND(RACE) | KIND(MIGRATE)),
    48,
};
