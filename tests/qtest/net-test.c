/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card on QEMU's network back ends. */
#include <glib/gstdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "flood.h"
#include "qhca/eth.h"

#define STREAM " -netdev stream,id=wire%d,server=off,addr.type=fd,addr.str=%d"

static bool link_is_up(Drv *drv)
{
    struct qhca_port_attr port;

    DRV_OK(drv_cmd(drv, QHCA_CMD_QUERY_PORT, NULL, 0, &port, sizeof(port)));
    return port.link_up;
}

static void check_traffic_between_cards(Machine *machine)
{
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(machine->card[0].drv, machine->card[1].drv);
    pair_exercise(&pair);
    for (unsigned slot = 0; slot < MACHINE_SLOTS; slot++) {
        Drv *drv = machine->card[slot].drv;

        g_assert_cmpuint(DRV_COUNTER(drv, LOOPBACK_PACKETS), ==, 0);
        g_assert_cmpuint(DRV_COUNTER(drv, RETRANSMITTED_PACKETS), ==, 0);
    }
}

static void test_two_cards_on_a_stream(void)
{
    g_autoptr(Machine) machine = NULL;
    int fds[2];

    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    machine =
        machine_new(STREAM STREAM CARD0 ",netdev=wire0" CARD1 ",netdev=wire1",
                    0, fds[0], 1, fds[1]);
    close(fds[0]);
    close(fds[1]);
    check_traffic_between_cards(machine);
}

static void test_two_cards_on_a_hub(void)
{
    g_autoptr(Machine) machine = machine_new(
        "-netdev hubport,id=wire0,hubid=0 -netdev hubport,id=wire1,hubid=0" CARD0
        ",netdev=wire0" CARD1 ",netdev=wire1");

    check_traffic_between_cards(machine);
}

static void flood_set_up(Flood *flood, const void *unused)
{
    /* The smallest buffer, so that the link stalls in mid-frame. */
    int buffer_bytes = 1;
    int fds[2];

    machine_socket_pair(SOCK_STREAM, fds);
    g_assert_no_errno(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &buffer_bytes,
                                 sizeof(buffer_bytes)));
    flood->machine = machine_new(STREAM CARD0 ",netdev=wire0", 0, fds[1]);
    close(fds[1]);
    flood->fd = fds[0];
    flood_start(flood);
    g_assert_cmpuint(DRV_COUNTER(flood->drv, TX_PACKETS), <, 8);
}

static void flood_tear_down(Flood *flood, const void *unused)
{
    machine_free(flood->machine);
    if (flood->fd >= 0) {
        close(flood->fd);
    }
}

static void expect_frames(Flood *flood, unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        uint8_t frame[FLOOD_MAX_FRAME];
        uint32_t word;
        size_t length;

        g_assert_cmpint(recv(flood->fd, &word, 4, MSG_WAITALL), ==, 4);
        length = GUINT32_FROM_BE(word);
        g_assert_cmpuint(length, <, sizeof(frame));
        g_assert_cmpint(recv(flood->fd, frame, length, MSG_WAITALL), ==,
                        length);
        flood_check_frame(frame, length, i);
    }
}

static void test_full_link_loses_nothing(Flood *flood, const void *unused)
{
    expect_frames(flood, 0, FLOOD_FRAMES);
    DRV_EXPECT(flood->qp->send_cq, FLOOD_FRAMES, SUCCESS);
}

static void test_stop_on_a_full_link(Flood *flood, const void *unused)
{
    for (unsigned done = 0; done < FLOOD_FRAMES; done += 64) {
        drv_settle(flood->drv);
        QMP_OK(flood->machine, "{'execute':'stop'}");
        QMP_OK(flood->machine, "{'execute':'cont'}");
        expect_frames(flood, done, done + 64);
    }
    DRV_EXPECT(flood->qp->send_cq, FLOOD_FRAMES, SUCCESS);
}

/* Returns once QEMU has read it. */
static void send_short_frame(int fd)
{
    const uint8_t record[4 + 60] = { [3] = 60 };
    int unread;

    g_assert_cmpint(write(fd, record, sizeof(record)), ==, sizeof(record));
    AWAIT(!ioctl(fd, TIOCOUTQ, &unread) && !unread);
}

static void test_frame_in_s3(Flood *flood, const void *unused)
{
    machine_suspend(flood->machine);
    send_short_frame(flood->fd);
    QMP_OK(flood->machine, "{'execute':'system_wakeup'}");
    send_short_frame(flood->fd);
}

static int listen_at(const char *path)
{
    struct sockaddr_un addr = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    g_strlcpy(addr.sun_path, path, sizeof(addr.sun_path));
    g_assert_no_errno(bind(fd, (struct sockaddr *)&addr, sizeof(addr)));
    g_assert_no_errno(listen(fd, 1));
    return fd;
}

static int accept_once(int listener, const char *path)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    close(listener);
    g_unlink(path);
    return fd;
}

static void test_peer_dies_on_a_full_link(void)
{
    char folder[] = "/tmp/qhca-XXXXXX";
    g_autofree char *path = g_build_filename(g_mkdtemp(folder), "wire", NULL);
    int listener = listen_at(path);
    Flood flood = {
        .machine =
            machine_new("-netdev stream,id=wire0,addr.type=unix,"
                        "addr.path=%s,reconnect-ms=200" CARD0 ",netdev=wire0",
                        path),
    };
    int old_fd = accept_once(listener, path);
    uint8_t byte;

    flood_start(&flood);
    /* The socket stays full: only its end of file tells of the death. */
    g_assert_no_errno(shutdown(old_fd, SHUT_WR));
    DRV_EXPECT(flood.qp->send_cq, FLOOD_FRAMES, SUCCESS);
    g_assert_false(link_is_up(flood.drv));

    flood.fd = accept_once(listen_at(path), path);
    while (!link_is_up(flood.drv)) {
        drv_advance(flood.drv, DRV_SECOND);
    }
    drv_post(flood.qp, &flood.last);
    DRV_EXPECT(flood.qp->send_cq, FLOOD_FRAMES, SUCCESS);
    g_assert_cmpint(recv(flood.fd, &byte, 1, MSG_DONTWAIT), ==, 1);

    flood_tear_down(&flood, NULL);
    close(old_fd);
    g_rmdir(folder);
}

static void test_reset_on_a_full_link(Flood *flood, const void *unused)
{
    uint64_t sent = DRV_COUNTER(flood->drv, TX_PACKETS);
    uint8_t byte;

    drv_reg_write(flood->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    expect_frames(flood, 0, sent);
    drv_settle(flood->drv);
    g_assert_cmpint(recv(flood->fd, &byte, 1, MSG_DONTWAIT), ==, -1);
}

static void test_unplug_on_a_full_link(Flood *flood, const void *unused)
{
    card_set_power(&flood->machine->card[0], false);
    close(flood->fd);
    flood->fd = -1;
    machine_advance(flood->machine, DRV_SECOND);
    EXPECT_TEXT(card_get(&flood->machine->card[0], "mac"), "DeviceNotFound");
}

static void test_idle_card_has_no_timer(void)
{
    g_autoptr(Machine) machine = machine_new("-M pit=off" CARD0);
    Drv *drv = machine->card[0].drv;
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(drv, drv);
    pair_exercise(&pair);
    g_assert_true(machine_step_to_timer(machine));
    machine_advance(machine, DRV_SECOND);
    g_assert_false(machine_step_to_timer(machine));
}

static void test_set_link(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Drv *drv = machine->card[0].drv;

    machine_start_drivers(machine);
    g_assert_true(link_is_up(drv));
    for (int up = 0; up < 2; up++) {
        QMP_OK(machine,
               "{'execute':'set_link','arguments':{'name':'nic0','up':%s}}",
               up ? "true" : "false");
        DRV_EXPECT_EVENT(drv, PORT_CHANGE, 0);
        g_assert_cmpint(link_is_up(drv), ==, up);
    }
}

/* Who has 10.0.2.2? Station 1 asks. Returns the descriptor for an answer. */
static uint64_t send_arp_request(Drv *drv)
{
    static const char arp[] = "\xff\xff\xff\xff\xff\xff\x02\0\0\0\0\x01\x08\x06"
                              "\0\x01\x08\0\x06\x04\0\x01\x02\0\0\0\0\x01"
                              "\x0a\0\x02\x0f\0\0\0\0\0\0\x0a\0\x02\x02";
    struct qhca_eth_tx_desc tx = { .addr = drv_mem_dup(drv, arp, sizeof(arp)),
                                   .length = sizeof(arp) - 1,
                                   .flags = QHCA_ETH_LAST };
    struct qhca_eth_rx_desc rx = { .addr = drv_mem_alloc(drv, 2048, 64),
                                   .capacity = 2048 };
    struct qhca_cmd_start_eth cmd = {
        .tx_addr = drv_mem_dup(drv, &tx, sizeof(tx)),
        .rx_addr = drv_mem_dup(drv, &rx, sizeof(rx)),
        .tx_entries = 2,
        .rx_entries = 2,
    };

    DRV_OK(DRV_CMD(drv, START_ETH, &cmd));
    drv_reg_write(drv, QHCA_REG_ETH_RX_PRODUCER, 1);
    drv_reg_write(drv, QHCA_REG_ETH_TX_PRODUCER, 1);
    drv_settle(drv);
    return cmd.rx_addr;
}

static bool has_received(Drv *drv, uint64_t desc)
{
    struct qhca_eth_rx_desc rx;

    drv_settle(drv);
    drv_mem_read(drv, desc, &rx, sizeof(rx));
    return rx.status == QHCA_ETH_DONE;
}

static void test_answer_within_send(void)
{
    g_autoptr(Machine) machine = machine_new(
        "-netdev user,id=wire0,restrict=on,ipv6=off" CARD0 ",netdev=wire0");
    Drv *drv = machine->card[0].drv;

    machine_start_drivers(machine);
    g_assert_true(has_received(drv, send_arp_request(drv)));
}

static void test_own_echo_is_dropped(void)
{
    g_autoptr(Machine) machine = NULL;
    uint8_t frame[100];
    uint64_t desc;
    int fds[2];

    machine_socket_pair(SOCK_DGRAM, fds);
    machine =
        machine_new("-netdev dgram,id=wire0,local.type=fd,local.str=%d" CARD0
                    ",netdev=wire0",
                    fds[1]);
    close(fds[1]);
    machine_start_drivers(machine);
    desc = send_arp_request(machine->card[0].drv);

    /* Padded, as on a real wire. */
    g_assert_cmpint(recv(fds[0], frame, sizeof(frame), 0), ==, 60);
    g_assert_cmpint(send(fds[0], frame, 60, 0), ==, 60);
    g_assert_false(has_received(machine->card[0].drv, desc));
    drv_station_mac(2, frame + 6);
    g_assert_cmpint(send(fds[0], frame, 60, 0), ==, 60);
    g_assert_true(has_received(machine->card[0].drv, desc));
    close(fds[0]);
}

static void add_flood_test(const char *path,
                           void (*test)(Flood *, const void *))
{
    g_test_add(path, Flood, NULL, flood_set_up, test, flood_tear_down);
}

static DrvQp *datagram_qp_new(DrvPd *pd)
{
    DrvQp *qp = drv_qp_new(pd, (DrvQpInit){ .type = QHCA_QP_UD });

    drv_qp_start(qp, drv_default_attr());
    return qp;
}

/* Posts a datagram, and returns whether it has left. */
static bool leaves_at_once(DrvQp *qp, uint32_t ah)
{
    struct qhca_cqe cqe;

    DRV_POST(qp, SEND, .datagram = { .dest_qpn = 9, .ah = ah });
    drv_settle(qp->pd->drv);
    return drv_poll(qp->send_cq, &cqe);
}

static void test_hold_delays_no_other_work(void)
{
    g_autoptr(Machine) machine = NULL;
    DrvQp *streaming;
    DrvQp *other;
    DrvPd *pd;
    uint32_t ah;

    machine = machine_new(CARD0 ",batch-us=65535");
    machine_start_drivers(machine);
    pd = drv_context_new(machine->card[0].drv);
    streaming = datagram_qp_new(pd);
    other = datagram_qp_new(pd);
    ah = drv_ah_new(pd, drv_av(9, DRV_GID_IPV4));
    g_assert_true(leaves_at_once(other, ah));
    AWAIT(!leaves_at_once(streaming, ah));
    g_assert_true(leaves_at_once(other, ah));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/net/two-cards/stream", test_two_cards_on_a_stream);
    g_test_add_func("/net/two-cards/hub", test_two_cards_on_a_hub);
    add_flood_test("/net/full/loses-nothing", test_full_link_loses_nothing);
    add_flood_test("/net/full/stop", test_stop_on_a_full_link);
    g_test_add_func("/net/full/peer-dies", test_peer_dies_on_a_full_link);
    add_flood_test("/net/full/reset", test_reset_on_a_full_link);
    add_flood_test("/net/full/unplug", test_unplug_on_a_full_link);
    add_flood_test("/net/frame-in-s3", test_frame_in_s3);
    g_test_add_func("/net/idle", test_idle_card_has_no_timer);
    g_test_add_func("/net/hold", test_hold_delays_no_other_work);
    g_test_add_func("/net/set-link", test_set_link);
    g_test_add_func("/net/answer-within-send", test_answer_within_send);
    g_test_add_func("/net/own-echo-is-dropped", test_own_echo_is_dropped);
    return g_test_run();
}
