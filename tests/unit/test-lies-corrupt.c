/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completions, events, replies and descriptors that faults corrupt. */
#include "fault.h"
#include "liar.h"
#include "qhca/eth.h"

/* Makes the card write something, and gives its bytes. */
typedef void Provoke(Pair *p, uint8_t bytes[ENTRY_BYTES]);

static void provoke_cqe(Pair *p, uint8_t bytes[ENTRY_BYTES])
{
    write_letters(p, "a");
    liar_peek_cqe(p, bytes);
}

static void provoke_event(Pair *p, uint8_t bytes[ENTRY_BYTES])
{
    const Drv *drv = p->a.drv;
    const DrvRing *ring =
        drv->mlx ? &drv->mlx->completions->ring : &drv->eq[DRV_COMPLETION_EQ];

    liar_arm(p);
    write_letters(p, "a");
    drv_buf_read(ring->buf, drv_ring_slot(ring, ring->index), bytes,
                 ENTRY_BYTES);
}

/* The reply has 16 bytes: the status, the reason, and the number of a domain.
 */
static void provoke_reply(Pair *p, uint8_t bytes[ENTRY_BYTES])
{
    Drv *drv = p->a.drv;
    uint64_t desc;

    memset(bytes, 0, ENTRY_BYTES);
    if (drv->mlx) {
        MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_ALLOC_XRCD, 0, 0);

        drv->takes_false_replies = true;
        mlx_run(cmd);
        memcpy(bytes, cmd->out, cmd->out_length);
        return;
    }
    desc = drv_cmd_post(drv, QHCA_CMD_ALLOC_XRCD, NULL, 0);
    sim_settle(p->sim);
    drv_mem_read(drv, desc + offsetof(struct qhca_cmd_desc, status), bytes, 4);
    drv_mem_read(drv, desc + offsetof(struct qhca_cmd_desc, reason), bytes + 4,
                 4);
    drv_mem_read(drv, drv->out_addr, bytes + 8, 8);
}

static const struct {
    const char *spec;
    Provoke *provoke;
    unsigned length;
} victims[] = {
    { "corrupt-cqe", provoke_cqe, ENTRY_BYTES },
    { "corrupt-event,event=completion", provoke_event, ENTRY_BYTES },
    { "corrupt-reply,command=alloc-xrcd", provoke_reply, 16 },
};

/* Gives the bytes of a victim on a new card, under @parameters or no fault. */
static void observe(const Pair *model, size_t victim, const char *parameters,
                    uint8_t bytes[ENTRY_BYTES])
{
    g_autoptr(Pair) p = liar_twin_new(model);

    if (parameters) {
        liar_add(p, "%s,%s", victims[victim].spec, parameters);
    }
    victims[victim].provoke(p, bytes);
}

static void test_chosen_places(Pair *model)
{
    bool big_endian = model->a.drv->mlx;

    for (size_t i = 0; i < G_N_ELEMENTS(victims); i++) {
        unsigned last = victims[i].length - 1;
        g_autofree char *at_end = g_strdup_printf("offset=%u,mask=0x81", last);
        uint8_t truth[ENTRY_BYTES], wanted[ENTRY_BYTES], lie[ENTRY_BYTES];

        observe(model, i, NULL, truth);

        observe(model, i, at_end, lie);
        memcpy(wanted, truth, sizeof(wanted));
        wanted[last] ^= 0x81;
        g_assert_cmpmem(lie, sizeof(lie), wanted, sizeof(wanted));

        observe(model, i, "offset=7,bytes=3,value=0x112233", lie);
        memcpy(wanted, truth, sizeof(wanted));
        wanted[7] = big_endian ? 0x11 : 0x33;
        wanted[8] = 0x22;
        wanted[9] = big_endian ? 0x33 : 0x11;
        g_assert_cmpmem(lie, sizeof(lie), wanted, sizeof(wanted));
    }
}

/* Exactly one bit must differ. */
static unsigned flipped_bit(const uint8_t *a, const uint8_t *b)
{
    unsigned count = 0, found = 0;

    for (unsigned bit = 0; bit < 8 * ENTRY_BYTES; bit++) {
        if ((a[bit / 8] ^ b[bit / 8]) >> bit % 8 & 1) {
            found = bit;
            count++;
        }
    }
    g_assert_cmpuint(count, ==, 1);
    return found;
}

static void test_random_bits(Pair *model)
{
    for (size_t i = 0; i < G_N_ELEMENTS(victims); i++) {
        uint8_t truth[ENTRY_BYTES], lie[ENTRY_BYTES];
        unsigned first;

        observe(model, i, NULL, truth);
        observe(model, i, "seed=1", lie);
        first = flipped_bit(truth, lie);
        observe(model, i, "seed=1", lie);
        g_assert_cmpuint(flipped_bit(truth, lie), ==, first);
        observe(model, i, "seed=2", lie);
        g_assert_cmpuint(flipped_bit(truth, lie), !=, first);
        observe(model, i, "offset=10,bytes=2", lie);
        g_assert_cmpuint(flipped_bit(truth, lie) / 16, ==, 5);
    }
}

static void test_why(Pair *p)
{
    uint8_t bytes[ENTRY_BYTES];

    liar_add(p, "corrupt-event,event=completion,offset=40,value=7");
    liar_add(p, "corrupt-event,event=completion,offset=42,bytes=2,value=0");
    provoke_event(p, bytes);
    EXPECT_IN_TABLE(
        p->a.host, "refusals",
        "hit the event COMPLETION of CQ 0x%x: byte 40 is 0x7, not 0x0",
        p->a.qp->send_cq->number);
    EXPECT_IN_TABLE(p->a.host, "refusals", "bytes 42 to 43 are 0x0 anyway");
}

static void test_short_reply_does_not_match(Pair *p)
{
    uint8_t bytes[ENTRY_BYTES];

    liar_add(p, "corrupt-reply,offset=15,bytes=2");
    provoke_reply(p, bytes);
    g_assert_cmpuint(liar_hits(p), ==, 0);
}

static void test_refusal_is_a_reply_too(Pair *p)
{
    uint8_t bytes[ENTRY_BYTES];

    liar_add(p, "fail-command");
    liar_add(p, "corrupt-reply,offset=0,value=0");
    provoke_reply(p, bytes);
    g_assert_cmpuint(bytes[0], ==, 0);
    g_assert_cmpuint(bytes[p->a.drv->mlx ? 7 : 4], ==,
                     QHCA_REASON_INJECTED_FAULT);
    EXPECT_IN_TABLE(p->a.host, "refusals",
                    "hit the reply to ALLOC_XRCD: byte 0");
}

static void test_descriptor(void)
{
    g_autoptr(Pair) p = pair_new();
    Drv *drv = p->a.drv;
    struct qhca_eth_rx_desc desc = { drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE),
                                     DRV_PAGE };
    struct qhca_cmd_start_eth rings = { drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE),
                                        drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE),
                                        4, 4 };
    uint8_t frame[60] = { [12] = 0x88, 0xb5 };

    DRV_OK(DRV_CMD(drv, START_ETH, &rings));
    drv_mem_write(drv, rings.rx_addr, &desc, sizeof(desc));
    drv_reg_write(drv, QHCA_REG_ETH_RX_PRODUCER, 1);
    liar_add(p, "corrupt-descriptor,offset=10,bytes=2,mask=0x1000");
    liar_add(p, "corrupt-descriptor,offset=28,value=5");
    drv_station_mac(drv->station, frame);
    sim_inject(p->a.host, frame, sizeof(frame));
    drv_mem_read(drv, rings.rx_addr, &desc, sizeof(desc));
    g_assert_cmphex(desc.length, ==, 0x1000 | sizeof(frame));
    g_assert_cmphex(desc.status, ==, QHCA_ETH_DONE | 5);
}

static void test_wrong_specs(Pair *p)
{
    static const char *const rows[][2] = {
        { "corrupt-cqe,offset=64",
          "invalid offset '64'; give a number from 0 to 63" },
        { "corrupt-cqe,offset=62,bytes=4",
          "4 bytes at offset 62 end past the 64 *" },
        { "corrupt-cqe,offset=0,bytes=9", "invalid bytes '9'*" },
        { "corrupt-cqe,mask=1", "*need an 'offset'" },
        { "corrupt-cqe,offset=0,mask=0", "invalid mask '0'*" },
        { "corrupt-cqe,offset=0,mask=1,value=1", "give either 'mask'*" },
        { "corrupt-reply,offset=0,value=256", "the value 0x100 does not fit*" },
        { "corrupt-reply,qp=2", "unknown corrupt-reply parameter 'qp'*" },
        { "corrupt-event,event=fatal", "unknown event 'fatal'*qp-fatal*" },
        { "repeat-event,qp=2,cq=2", "an event has one object*" },
        { "repeat-event,event=completion,qp=2",
          "*COMPLETION is not about a QP" },
        { "repeat-event,event=qp-fatal,cq=2", "*QP_FATAL is not about a CQ" },
        { "repeat-cqe,offset=1", "unknown repeat-cqe parameter 'offset'*" },
        { "delay-cqe", "'delay-cqe' needs the parameter 'ms'" },
        { "delay-event", "'delay-event' needs the parameter 'ms'" },
    };
    const QhcaConfig *config = &p->a.host->config;

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_false(qhca_fault_check_for(config, rows[i][0], &error));
        if (!g_pattern_match_simple(rows[i][1], error->message)) {
            g_error("%s: %s", rows[i][0], error->message);
        }
    }
    g_assert_true(qhca_fault_check_for(config, "corrupt-descriptor", NULL) ==
                  !p->a.drv->mlx);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    liar_add_test("/lies-corrupt/chosen-places", test_chosen_places);
    liar_add_test("/lies-corrupt/random-bits", test_random_bits);
    liar_add_test("/lies-corrupt/why", test_why);
    liar_add_test("/lies-corrupt/short-reply", test_short_reply_does_not_match);
    liar_add_test("/lies-corrupt/refusal", test_refusal_is_a_reply_too);
    g_test_add_func("/lies-corrupt/descriptor", test_descriptor);
    liar_add_test("/lies-corrupt/wrong-specs", test_wrong_specs);
    return g_test_run();
}
