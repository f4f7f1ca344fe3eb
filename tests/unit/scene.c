/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scene.h"

#include "fault.h"
#include "inspect/inspect.h"
#include "wire.h"

#define ROUNDS 4
#define STEPS_PER_ROUND 8

DrvQp *scene_qp_new(DrvPd *pd, DrvQpInit init, uint32_t dest_qpn)
{
    DrvQp *qp;

    init.log_entries = 3;
    qp = pd->drv->ops->qp_new(pd, init);
    pd->drv->ops->qp_start(qp, drv_attr_to(drv_default_attr(), 2, dest_qpn));
    return qp;
}

static void add_receiving(Peer *peer)
{
    End *end = &peer->card;
    struct qhca_cmd_create_mr cmd = {
        .kind = QHCA_MR_DEVICE,
        .pd = end->pd->number,
        .access = DRV_ACCESS_ALL,
        .length = DRV_PAGE,
        .dm = drv_dm_new(end->pd, DRV_PAGE),
    };
    RocePacket add = peer_packet(peer, ROCE_RC | ROCE_FETCH_ADD, DRV_PSN, 0);

    qhca_bar_write(end->host->card, QHCA_BAR_DM, cmd.dm, SCENE_DM_WORD,
                   sizeof(uint64_t));
    add.rkey = drv_mr_make(end->pd, &cmd, NULL)->key;
    add.addr = 0;
    add.swap_add = SCENE_ADDED;
    peer_send(peer, add);
    drv_post_recv(end->qp, 1, drv_sge(end->mr, 0, 4 * MTU));
    peer_send(peer,
              peer_packet(peer, ROCE_RC | ROCE_SEND_FIRST, DRV_PSN + 1, MTU));
}

/* The peer acknowledges none of it. */
static void add_sending(const End *end)
{
    DrvQp *qp = scene_qp_new(
        end->pd, (DrvQpInit){ .flags = QHCA_QUEUE_PRIVILEGED }, PEER_QPN + 1);
    struct qhca_wqe_remote remote = drv_remote(end->mr, 0);
    uint32_t fast_key = drv_fast_mr_new(end->pd, 4);
    struct qhca_wqe_bind bind = {
        .addr = end->mr->iova + 8,
        .length = 100,
        .new_key = drv_mw_new(end->pd, 2),
        .mr_key = end->mr->key,
        .access = DRV_ACCESS_REMOTE,
    };

    DRV_POST(qp, WRITE, .sge = drv_sge(end->mr, 0, 3 * MTU), .remote = remote);
    DRV_POST(qp, BIND_MW, .bind = bind);
    DRV_POST(qp, REG_MR,
             .reg = drv_reg(drv_buf_new(end->drv, 5000, 8), fast_key,
                            DRV_ACCESS_ALL));
    DRV_POST(qp, READ, .sge = drv_sge(end->mr, 0, 2 * MTU), .remote = remote);
    DRV_POST(qp, SEND_IMM, .inline_data = "inline", .inline_length = 6);
    DRV_POST(qp, FETCH_ADD, .sge = drv_sge(end->mr, 0, 8), .remote = remote);
    DRV_POST(qp, LOCAL_INV, .invalidate_key = fast_key);
}

static void add_page_fault(const End *end)
{
    DrvMr *mr = drv_on_demand_mr_new(end->pd, MR_BYTES, DRV_ACCESS_ALL);
    DrvQp *qp =
        scene_qp_new(end->pd, (DrvQpInit){ .type = QHCA_QP_UC }, PEER_QPN + 2);

    DRV_OK(drv_map_pages(mr, mr->iova, DRV_PAGE, QHCA_PAGE_PRESENT));
    DRV_POST(qp, SEND, .sge = drv_sge(mr, 0, 2 * DRV_PAGE));
}

static void add_other_kinds(Drv *drv)
{
    DrvPd *pd = drv_pd_new(drv, drv_uar_new(drv, QHCA_UAR_KERNEL));
    DrvCq *cq = drv_cq_new(pd, 2);
    DrvQpInit shared = { .srq = drv_srq_new(pd, 2, 0, NULL) };
    DrvQpInit target = { .type = QHCA_QP_XRC_TARGET,
                         .xrcd = drv_xrcd_new(drv) };
    struct qhca_cmd_mcast join = {
        .qpn = scene_qp_new(pd, (DrvQpInit){ .type = QHCA_QP_UD }, 0)->number,
        .group = { 0xff, 0x0e, [15] = 1 },
    };

    DRV_OK(DRV_CMD(drv, ATTACH_MCAST, &join));
    drv_srq_new(pd, 2, target.xrcd, cq);
    scene_qp_new(pd, target, PEER_QPN + 3);
    scene_qp_new(pd, (DrvQpInit){ .type = QHCA_QP_XRC_INITIATOR },
                 PEER_QPN + 4);
    scene_qp_new(pd, (DrvQpInit){ .type = QHCA_QP_GSI }, 0);
    DRV_OK(drv_qp_move(scene_qp_new(pd, shared, PEER_QPN + 5), QHCA_QPS_ERR));
    drv_qp_new(pd, (DrvQpInit){ .log_entries = 1 });
    drv_ah_new(pd, drv_av(2, DRV_GID_IPV6));
    drv_physical_mr_new(pd);
    drv_mw_new(pd, 1);
    drv_cq_arm(cq, QHCA_ARM_SOLICITED);
}

static void add_flows(DrvPd *pd)
{
    DrvQp *qps[] = {
        scene_qp_new(pd, (DrvQpInit){ .type = QHCA_QP_RAW_PACKET }, 0),
        drv_work_queue_new(pd, QHCA_QUEUE_STRIP_VLAN),
    };
    struct qhca_cmd_create_flow flow = {
        .uar = pd->uar,
        .tag = 7,
        .table = drv_rq_table_new(qps, G_N_ELEMENTS(qps)),
        .hash_fields = QHCA_HASH_IPV4_SOURCE,
        .hash_key = { 1, 2, 3 },
        .value.udp_dest_port = 9,
        .mask.udp_dest_port = UINT16_MAX,
    };

    drv_flow_new(pd->drv, flow);
}

Peer *scene_new(void)
{
    Peer *peer = peer_new_rc();
    End *end = &peer->card;

    install_secy(end->drv, 0, 2);
    set_own_gid(end->drv, DRV_GID_IPV6, DRV_GID_IPV6, 7, 0);
    eth_start(end->drv, 4);
    add_receiving(peer);
    add_sending(end);
    add_page_fault(end);
    add_other_kinds(end->drv);
    add_flows(end->pd);
    DRV_REFUSED(drv_cmd_on(end->drv, QHCA_CMD_FREE_PD, end->pd->number),
                CMD_OBJECT_BUSY);
    g_assert_cmpuint(qhca_fault_add(end->host->card, "drop,nth=1000", NULL), !=,
                     0);
    g_assert_cmpuint(
        qhca_fault_add(end->host->card, "flap,after-ms=30000,ms=10", NULL), !=,
        0);
    peer_drain(peer);
    return peer;
}

GBytes *state_save(QhcaCard *card)
{
    g_autoptr(GError) error = NULL;
    GBytes *stream = qhca_state_save(card, &error);

    g_assert_no_error(error);
    return stream;
}

bool state_load(QhcaCard *card, GBytes *stream, QhcaLoadMode mode,
                GError **error)
{
    qhca_set_paused(card, true);
    return qhca_state_load(card, g_bytes_get_data(stream, NULL),
                           g_bytes_get_size(stream), mode, error);
}

void state_must_load(QhcaCard *card, GBytes *stream, QhcaLoadMode mode)
{
    g_autoptr(GError) error = NULL;

    state_load(card, stream, mode, &error);
    g_assert_no_error(error);
}

void replace_card(SimHost *host)
{
    qhca_free(host->card);
    host->card = qhca_new(&host->config, &sim_host_ops, host, NULL);
}

void state_migrate(SimHost *host, QhcaLoadMode mode)
{
    g_autoptr(GBytes) stream = state_save(host->card);

    /* A full link is the host's state, which a new card could not know. */
    if (!host->tx.full) {
        replace_card(host);
    }
    state_must_load(host->card, stream, mode);
    qhca_set_paused(host->card, false);
}

static char *inspect_all(QhcaCard *card)
{
    GString *all = g_string_new(NULL);

    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        g_autofree char *json = qhca_inspect(card, table, 0);

        g_string_append(all, json);
    }
    return g_string_free(all, false);
}

void state_check_round_trip(SimHost *host)
{
    bool paused = host->card->paused;
    g_autoptr(GBytes) stream = state_save(host->card);
    g_autofree char *before = inspect_all(host->card);
    g_autofree char *after = NULL;
    g_autoptr(GBytes) again = NULL;
    uint64_t dma_count = host->dma_count;
    uint64_t sent = host->tx.sent;

    replace_card(host);
    state_must_load(host->card, stream, QHCA_LOAD_HANDOVER);
    g_assert_cmpuint(host->dma_count, ==, dma_count);
    g_assert_cmpuint(host->tx.sent, ==, sent);
    again = state_save(host->card);
    g_assert_true(g_bytes_equal(again, stream));
    qhca_set_paused(host->card, paused);
    after = inspect_all(host->card);
    g_assert_cmpstr(after, ==, before);
}

void state_check_refused(const char *what, SimHost *host, const char *complaint)
{
    g_autoptr(GBytes) stream = state_save(host->card);
    g_autoptr(GError) error = NULL;
    QhcaCard *other = qhca_new(&host->config, &sim_host_ops, host, NULL);

    if (state_load(other, stream, QHCA_LOAD_HANDOVER, &error) ||
        !strstr(error->message, complaint)) {
        g_error("%s: %s", what, error ? error->message : "it was taken");
    }
    g_assert_cmpuint(other->memory_used, ==, 0);
    qhca_free(other);
}

GBytes *state_read_stored(const char *name)
{
    g_autoptr(GError) error = NULL;
    size_t length;
    char *bytes;

    g_file_get_contents(g_test_get_filename(G_TEST_DIST, name, NULL), &bytes,
                        &length, &error);
    g_assert_no_error(error);
    return g_bytes_new_take(bytes, length);
}

void state_check_format(QhcaCard *card, const char *name)
{
    const char *path = g_getenv("QHCA_WRITE_STATE");
    g_autoptr(GBytes) stored =
        path ? state_save(card) : state_read_stored(name);
    g_autoptr(GBytes) again = NULL;

    g_assert_true(!path ||
                  g_file_set_contents(path, g_bytes_get_data(stored, NULL),
                                      (gssize)g_bytes_get_size(stored), NULL));
    state_must_load(card, stored, QHCA_LOAD_HANDOVER);
    again = state_save(card);
    g_assert_true(g_bytes_equal(again, stored));
}

void *scene_find(const QhcaCard *card, QhcaKind kind, size_t offset,
                 uint8_t value)
{
    g_autoptr(GPtrArray) objects = qhca_table_list(card, kind);

    for (unsigned i = 0; i < objects->len; i++) {
        if (G_STRUCT_MEMBER(uint8_t, objects->pdata[i], offset) == value) {
            return objects->pdata[i];
        }
    }
    g_assert_not_reached();
}

static void send_to(Peer *scene, const QhcaQp *qp, unsigned operation,
                    uint64_t psn, size_t length, const QhcaMpt *mpt)
{
    RocePacket packet = peer_packet(scene, qhca_qp_service(qp) | operation,
                                    psn & QHCA_NUMBER_MASK, length);

    packet.dest_qpn = qp->object.number;
    packet.qkey = qp->attr.qkey;
    packet.srqn = qp->responder.xrc_srqn;
    if (mpt) {
        packet.rkey = qhca_mpt_key(mpt);
        packet.addr = mpt->iova + mpt->length - MIN(mpt->length, 8);
        packet.dma_length = MIN(mpt->length, 8);
    }
    peer_inject(scene, packet);
}

/* The last bytes of each region and window. */
static void read_through_keys(Peer *scene, const QhcaQp *qp, QhcaKind table)
{
    g_autoptr(GPtrArray) mpts = qhca_table_list(scene->card.host->card, table);

    for (unsigned i = 0; i < mpts->len; i++) {
        const QhcaMpt *mpt = mpts->pdata[i];

        if (mpt->valid && mpt->pd == qp->pd &&
            mpt->access & QHCA_ACCESS_REMOTE_READ &&
            mpt->kind != QHCA_MR_ON_DEMAND &&
            (mpt->kind != QHCA_MPT_WINDOW_2 ||
             mpt->window.qpn == qp->object.number)) {
            send_to(scene, qp, ROCE_READ_REQUEST, qp->responder.expected_psn, 0,
                    mpt);
            qhca_run(scene->card.host->card);
        }
    }
}

/* With the PSNs that it waits for, which no blind guess would hit. */
static void prod(Peer *scene, const QhcaQp *qp, unsigned round)
{
    const QhcaResponder *resp = &qp->responder;
    unsigned last = !resp->message                ? ROCE_SEND_ONLY :
                    resp->message == QHCA_IS_SEND ? ROCE_SEND_LAST :
                                                    ROCE_WRITE_LAST;

    drv_doorbell(scene->card.drv, qp->object.context->object.number,
                 QHCA_UAR_SQ, qp->object.number);
    send_to(scene, qp, last, resp->expected_psn, 8, NULL);
    if (!qhca_qp_is_reliable(qp)) {
        return;
    }
    send_to(scene, qp, ROCE_FETCH_ADD,
            resp->replies[resp->newest_reply].first_psn, 0, NULL);
    if (round == 0) {
        read_through_keys(scene, qp, QHCA_OBJECT_MR);
        read_through_keys(scene, qp, QHCA_OBJECT_MW);
        return;
    }
    send_to(scene, qp, ROCE_ACK, qp->requester.sent_psn - 1, 0, NULL);
    send_to(scene, qp, round % 2 ? ROCE_READ_FIRST : ROCE_READ_LAST,
            qp->requester.acked_psn, MTU, NULL);
}

static void check_reloads(QhcaCard *card)
{
    g_autoptr(GBytes) stream = state_save(card);
    g_autoptr(GError) error = NULL;

    state_load(card, stream, QHCA_LOAD_HANDOVER, &error);
    g_assert_no_error(error);
}

static void put_to_work(Peer *scene, SceneProd *prod_face)
{
    SimHost *host = scene->card.host;
    g_autoptr(GPtrArray) qps = qhca_table_list(host->card, QHCA_OBJECT_QP);

    qhca_set_paused(host->card, false);
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (prod_face) {
            prod_face(scene, round);
        }
        for (unsigned i = 0; i < qps->len; i++) {
            prod(scene, qps->pdata[i], round);
        }
        for (unsigned i = 0; i < STEPS_PER_ROUND; i++) {
            qhca_run(host->card);
        }
        scene->sim->now_ns += 2 * ACK_TIMEOUT_NS;
        qhca_run(host->card);
    }
    check_reloads(host->card);
}

static bool pretend_to_write(void *host, uint64_t addr, const void *data,
                             size_t length)
{
    return addr - SIM_RAM_BASE < SIM_RAM_BYTES;
}

static bool pretend_to_send(void *host, const uint8_t *frame, size_t length)
{
    return true;
}

bool scene_try_with(Peer *scene, const void *stream, size_t length,
                    SceneProd *prod_face)
{
    SimHost *host = scene->card.host;
    QhcaCard *original = host->card;
    int64_t now_ns = scene->sim->now_ns;
    QhcaHostOps ops = sim_host_ops;
    g_autoptr(GError) error = NULL;
    bool taken;

    ops.dma_write = pretend_to_write;
    ops.send_frame = pretend_to_send;
    host->card = qhca_new(&host->config, &ops, host, NULL);
    qhca_set_paused(host->card, true);
    taken = qhca_state_load(
        host->card, stream, length,
        length % 2 ? QHCA_LOAD_SNAPSHOT : QHCA_LOAD_HANDOVER, &error);
    g_assert_true(taken == !error);
    if (taken) {
        put_to_work(scene, prod_face);
    } else {
        g_assert_cmpuint(host->card->memory_used, ==, 0);
        check_reloads(host->card);
    }
    qhca_free(host->card);
    host->card = original;
    scene->sim->now_ns = now_ns;
    return taken;
}

bool scene_try(Peer *scene, const void *stream, size_t length)
{
    return scene_try_with(scene, stream, length, NULL);
}

void scene_check_truncated(Peer *scene, size_t stride, SceneProd *prod_face)
{
    g_autoptr(GByteArray) stream =
        g_bytes_unref_to_array(state_save(scene->card.host->card));

    g_assert_true(scene_try_with(scene, stream->data, stream->len, prod_face));
    for (size_t length = 0; length < stream->len; length += stride) {
        g_autofree void *part = g_memdup2(stream->data, length);

        g_assert_false(scene_try(scene, part, length));
    }
    g_byte_array_append(stream, (const uint8_t *)"", 1);
    g_assert_false(scene_try(scene, stream->data, stream->len));
}
