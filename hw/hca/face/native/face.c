/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native face's table of operations. */
#include "face/native/face.h"

#include "face/native/native.h"
#include "face/native/operations.h"
#include "port/port.h"

G_STATIC_ASSERT(QHCA_ASYNC_EQ == QHCA_DEFAULT_EQ);
G_STATIC_ASSERT(QHCA_NUM_EQS <= QHCA_MAX_EQS);

#define COMMAND_NAME(opcode, id) { opcode, #id },
static const QhcaCommandName commands[] = { QHCA_COMMANDS(COMMAND_NAME){ 0 } };

static void reset(QhcaCard *card)
{
    qhca_cmdq_reset(card);
    qhca_native(card)->eth = (QhcaEth){ 0 };
}

static void report_fatal(QhcaCard *card)
{
    qhca_interrupt(card, QHCA_ASYNC_EQ);
}

static bool has_work(const QhcaCard *card)
{
    const QhcaNativeCard *native = qhca_native(card);

    return qhca_cmdq_has_command(&native->cmdq) ||
           (qhca_eth_tx_pending(&native->eth) && !qhca_port_link_blocked(card));
}

static bool is_hung(const QhcaCard *card)
{
    return qhca_native(card)->cmdq.hung;
}

const QhcaFace qhca_native_face = {
    .card_size = sizeof(QhcaNativeCard),
    .num_eqs = QHCA_NUM_EQS,
    .num_vectors = QHCA_NUM_VECTORS,
    .commands = commands,
    /* Each context has one doorbell page, with the context's number. */
    .context_noun = "UAR",
    .context_column = "uar",
    .context_limit = QHCA_LIMIT(max_uars),
    .max_srq_sges = QHCA_MAX_SGE,
    .parts_share_context = true,
    .user_datagrams_need_ah = true,

    .pci_layout = qhca_native_pci_layout,
    .is_send_doorbell = qhca_native_is_send_doorbell,
    .bar_read = qhca_native_bar_read,
    .bar_write = qhca_native_bar_write,
    .reset = reset,
    .report_fatal = report_fatal,

    .has_work = has_work,
    .run_commands = qhca_native_run_commands,
    .is_hung = is_hung,
    .send_frames = qhca_native_send_frames,
    .receive_frame = qhca_native_receive_frame,

    .open_ring = qhca_native_open_ring,
    .close_ring = qhca_native_close_ring,
    .read_addresses = qhca_native_read_addresses,

    .read_producer = qhca_native_read_producer,
    .fetch_send = qhca_native_fetch_send,
    .fetch_send_to_flush = qhca_native_fetch_send_to_flush,
    .fetch_receive = qhca_native_fetch_receive,
    .report_fetched = qhca_native_report_fetched,
    .watch_receives = qhca_native_watch_receives,

    .read_consumer = qhca_native_read_consumer,
    .encode_completion = qhca_native_encode_completion,
    .encode_event = qhca_native_encode_event,
    .stamp_entry = qhca_native_stamp_entry,
    .write_entry = qhca_native_write_entry,
    .withdraw_completion = qhca_native_withdraw_completion,

    .state_magic = QHCA_STATE_MAGIC_PREFIX "stat",
    .code_function = qhca_native_code_function,
    .code_ethernet = qhca_native_code_ethernet,
    .code_ring = qhca_native_code_ring,
};
