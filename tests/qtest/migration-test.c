/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Migration through a socket and through a file, and what it does to keys. */
#include <glib/gstdio.h>

#include "machine.h"
#include "mlx5.h"
#include "qhca/macsec.h"

static void install_key(Drv *drv)
{
    struct qhca_cmd_set_secy secy = { .key_length = 16 };
    struct qhca_cmd_set_sa sa = {
        .path.level = QHCA_MACSEC_TX_SA,
        .next_pn = 1,
        .flags = QHCA_SA_ACTIVE | QHCA_SA_SET_KEY | QHCA_SA_SET_PN,
    };

    DRV_OK(DRV_CMD(drv, SET_SECY, &secy));
    DRV_OK(DRV_CMD(drv, SET_SA, &sa));
}

static bool key_is_spent(Drv *drv)
{
    struct qhca_macsec_path path = { .level = QHCA_MACSEC_TX_SA };
    struct qhca_macsec_stats stats;

    DRV_OK(drv_cmd(drv, QHCA_CMD_QUERY_MACSEC, &path, sizeof(path), &stats,
                   sizeof(stats)));
    return stats.exhausted;
}

static void await(Machine *machine, const char *query, const char *status)
{
    const char *reply;

    while (!strstr(reply = machine_qmp(machine, "{'execute':'%s'}", query),
                   status)) {
        g_assert_null(strstr(reply, "failed"));
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
}

static void start(Machine *machine, const char *command, const char *uri)
{
    QMP_OK(machine, "{'execute':'%s','arguments':{'uri':'%s'}}", command, uri);
}

/* A socket or a file, in a folder of its own. */
static char *uri_new(const char *scheme)
{
    g_autofree char *folder = g_dir_make_tmp("qhca-XXXXXX", NULL);

    return g_strconcat(scheme, folder, "/state", NULL);
}

static void uri_remove(char *uri)
{
    const char *path = strchr(uri, ':') + 1;
    g_autofree char *folder = g_path_get_dirname(path);

    g_unlink(path);
    g_rmdir(folder);
    g_free(uri);
}

static void transfer(Machine *source, Machine *destination, const char *scheme)
{
    char *uri = uri_new(scheme);
    bool live = g_str_equal(scheme, "unix:");

    if (live) {
        start(destination, "migrate-incoming", uri);
    }
    start(source, "migrate", uri);
    await(source, "query-migrate", "completed");
    if (!live) {
        start(destination, "migrate-incoming", uri);
    }
    await(destination, "query-status", "\"status\": \"running\"");
    uri_remove(uri);
}

typedef struct Route {
    const char *name;
    const char *scheme;
    const char *property;
    bool spends_keys;
} Route;

static void test_route(const void *data)
{
    const Route *route = data;
    g_autoptr(Machine) source = machine_new(CARD0 ",fault=drop");
    g_autoptr(Machine) destination =
        machine_new("-incoming defer" CARD0 ",fault=drop%s", route->property);
    Drv *drv = source->card[0].drv;
    Pair pair;

    machine_start_drivers(source);
    install_key(drv);
    pair = pair_new(drv, drv);
    pair_exercise(&pair);
    QMP_OK(source,
           "{'execute':'set_link','arguments':{'name':'nic0','up':false}}");
    transfer(source, destination, route->scheme);

    drv->opaque = &destination->card[0];
    destination->ram_used = source->ram_used;
    pair_post_write(&pair, 7);
    pair_expect_write(&pair, 7);
    g_assert_cmpint(key_is_spent(drv), ==, route->spends_keys);
    EXPECT_TEXT(card_get(&destination->card[0], "inspect-faults"),
                "\"total\": 1");
    EXPECT_TEXT(card_get(&destination->card[0], "inspect-card"),
                "\"link_up\": false");

    /* As after a destination that failed. */
    drv->opaque = &source->card[0];
    drv->cmdq_producer = drv_reg_read(drv, QHCA_REG_CMDQ_PRODUCER);
    QMP_OK(source, "{'execute':'cont'}");
    g_assert_false(key_is_spent(drv));
}

static uint64_t pages_sent_with_data(Machine *machine)
{
    static const char key[] = "\"normal\": ";
    const char *at =
        strstr(machine_qmp(machine, "{'execute':'query-migrate'}"), key);

    return at ? g_ascii_strtoull(at + strlen(key), NULL, 10) : 0;
}

static void set_speed(Machine *machine, long bytes_per_second)
{
    QMP_OK(machine,
           "{'execute':'migrate-set-parameters',"
           "'arguments':{'max-bandwidth':%ld}}",
           bytes_per_second);
}

/* QEMU sends RAM in order, and the ballast holds it up behind the pair's. */
static void test_written_pages_go_again(void)
{
    g_autoptr(Machine) source = machine_new(CARD0);
    g_autoptr(Machine) destination = machine_new("-incoming defer" CARD0);
    char *uri = uri_new("unix:");
    Drv *drv = source->card[0].drv;
    Pair pair;

    machine_start_drivers(source);
    pair = pair_new(drv, drv);
    memset(source->ram + source->ram_used, 1,
           MACHINE_RAM_BYTES - source->ram_used);
    set_speed(source, 4L << 20);
    start(destination, "migrate-incoming", uri);
    start(source, "migrate", uri);
    AWAIT(pages_sent_with_data(source) > source->ram_used / DRV_PAGE);

    pair_post_write(&pair, 7);
    pair_expect_write(&pair, 7);
    set_speed(source, 4L << 30);
    await(destination, "query-status", "\"status\": \"running\"");
    drv->opaque = &destination->card[0];
    DRV_EXPECT_BYTES(pair.mr[1]->buf, 0, PAIR_BYTES, 7);
    uri_remove(uri);
}

#define MESSAGE_DATA 0x4321

/* The card moves while a SEND waits for its receive, and a CQ is armed. */
static void test_mlx5_moves_with_work(const void *scheme)
{
    g_autoptr(Machine) source = machine_new(MLX5_CARD0);
    g_autoptr(Machine) destination = machine_new("-incoming defer" MLX5_CARD0);
    Drv *drv = source->card[0].drv;
    uint64_t message = drv_mem_alloc(drv, sizeof(uint32_t), sizeof(uint32_t));
    Pair pair;

    mlx_start(drv, 1);
    pair = pair_new(drv, drv);
    pair_exercise(&pair);
    card_route_vector(&source->card[0], MLX_COMPLETION_VECTOR, message,
                      MESSAGE_DATA);
    mlx_cq_arm(pair.qp[1]->recv_cq, QHCA_ARM_ANY);
    drv_fill(pair.mr[0]->buf, 0, PAIR_BYTES, 7);
    MLX_POST(pair.qp[0], SEND, .id = 7,
             .sge = drv_sge(pair.mr[0], 0, PAIR_BYTES));
    DRV_EXPECT_NONE(pair.qp[0]->send_cq);
    transfer(source, destination, scheme);

    drv->opaque = &destination->card[0];
    destination->ram_used = source->ram_used;
    g_assert_cmphex(machine_read(destination, message, 4), ==, 0);
    mlx_post_recv(pair.qp[1], 7, drv_sge(pair.mr[1], 0, PAIR_BYTES));
    pair_expect_write(&pair, 7);
    DRV_EXPECT(pair.qp[1]->recv_cq, 7, SUCCESS);
    g_assert_cmphex(machine_read(destination, message, 4), ==, MESSAGE_DATA);
    pair = pair_new(drv, drv);
    pair_exercise(&pair);
}

static void test_other_face_is_refused(void)
{
    g_autoptr(Machine) source = machine_new(MLX5_CARD0);
    g_autofree char *folder = g_dir_make_tmp("qhca-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "state", NULL);
    g_autofree char *uri = g_strconcat("file:", path, NULL);
    g_autofree char *arguments = g_strdup_printf(
        "-M memory-backend=ram -object memory-backend-ram,id=ram,size=%ld"
        " -incoming %s" CARD0,
        MACHINE_LOW_RAM_BYTES + MACHINE_RAM_BYTES, uri);
    g_autofree char *complaint = NULL;

    start(source, "migrate", uri);
    await(source, "query-migrate", "completed");
    complaint = machine_refusal(arguments);
    EXPECT_TEXT(complaint,
                "nic0: the state was saved by a card with another face");
    g_unlink(path);
    g_rmdir(folder);
}

/* The launcher's guests resume from such a stream. */
static void test_mlx5_joins_a_stream_without_it(void)
{
    g_autoptr(Machine) source = machine_new(CARD1);
    g_autoptr(Machine) destination =
        machine_new("-incoming defer" CARD1 MLX5_CARD0);

    transfer(source, destination, "file:");
    EXPECT_TEXT(card_get(&destination->card[0], "inspect-card"),
                "\"total\": 1");
}

int main(int argc, char **argv)
{
    static const Route routes[] = {
        { "/migration/socket", "unix:", "", false },
        { "/migration/file", "file:", "", true },
        { "/migration/socket-without-keys", "unix:", ",keep-macsec-keys=off",
          true },
        { "/migration/file-with-keys", "file:", ",keep-macsec-keys=on", false },
    };

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        g_test_add_data_func(routes[i].name, &routes[i], test_route);
    }
    g_test_add_data_func("/migration/mlx5/socket",
                         "unix:", test_mlx5_moves_with_work);
    g_test_add_data_func("/migration/mlx5/file",
                         "file:", test_mlx5_moves_with_work);
    g_test_add_func("/migration/written-pages", test_written_pages_go_again);
    g_test_add_func("/migration/other-face", test_other_face_is_refused);
    g_test_add_func("/migration/mlx5/incoming",
                    test_mlx5_joins_a_stream_without_it);
    return g_test_run();
}
