/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mlx5 face's table of operations. */
#include "face/mlx5/face.h"

#include "face/mlx5/layout/commands.h"
#include "face/mlx5/macsec/macsec.h"
#include "face/mlx5/operations.h"
#include "face/mlx5/ring.h"
#include "face/mlx5/state/state.h"
#include "verbs/qp.h"

G_STATIC_ASSERT(QHCA_MLX5_NUM_EQS <= QHCA_MAX_EQS);

#define COMMAND_NAME(name, opcode) { opcode, #name },
static const QhcaCommandName commands[] = { MLX5_COMMANDS(COMMAND_NAME){ 0 } };

/* They are for what it lacks, or for what its drivers cannot do without. */
static const char *const unused_properties[] = {
    "max-ahs",   "max-sges",     "max-inline", "max-secys",     "max-rx-scs",
    "gid-twins", "srq",          "xrc",        "fast-reg",      "multicast",
    "flush",     "atomic-write", "checksum",   "command-event", NULL,
};

static void reset(QhcaCard *card)
{
    qhca_mlx5_cmdq_reset(card);
    qhca_mlx5_eth_reset(card);
    qhca_mlx5(card)->common = NULL;
    qhca_mlx5(card)->issi = 0;
    memset(qhca_mlx5(card)->released_gid, 0, QHCA_GID_BYTES);
}

/* QPs point at counter sets, so those are left to the end. */
static bool clear_objects(QhcaCard *card, int64_t *budget)
{
    return qhca_mlx5_eth_clear(card, budget) &&
           qhca_mlx5_macsec_clear(card, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_UAR, NULL, budget);
}

/* The driver finds out by polling the init segment. */
static void report_fatal(QhcaCard *card)
{
}

static bool has_work(const QhcaCard *card)
{
    return qhca_mlx5_cmdq_has_command(&qhca_mlx5(card)->cmdq);
}

static bool is_hung(const QhcaCard *card)
{
    return qhca_mlx5(card)->cmdq.hung;
}

static QhcaReason fetch_send(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    return qhca_qp_is_raw(qp) ? qhca_mlx5_fetch_frames(card, qp, wqe) :
                                qhca_mlx5_fetch_send(card, qp, wqe);
}

static void encode_completion(QhcaCard *card, const QhcaCompletion *completion,
                              uint8_t *cqe)
{
    if (completion->report) {
        qhca_mlx5_encode_frame_completion(card, completion, cqe);
    } else {
        qhca_mlx5_encode_completion(card, completion, cqe);
    }
}

/* The guest learns of a free slot from its completion. */
static QhcaReason report_fetched(QhcaCard *card, const QhcaWorkQueue *work)
{
    return QHCA_OK;
}

/*
 * It leaves out read_addresses and withdraw_completion, which serve what it
 * never asks of the engine.
 */
const QhcaFace qhca_mlx5_face = {
    .card_size = sizeof(QhcaMlx5Card),
    .num_eqs = QHCA_MLX5_NUM_EQS,
    .num_vectors = QHCA_MLX5_NUM_VECTORS,
    .commands = commands,
    .context_noun = "context",
    .context_column = "context",
    .context_limit = QHCA_LIMIT(max_pds),
    .own_contexts = 1,
    .unused_properties = unused_properties,
    .first_number = QHCA_MLX5_FIRST_ENGINE_NUMBER,
    .max_srq_sges = (1 << QHCA_MLX5_MAX_LOG_RQ_STRIDE) / MLX5_SEND_WQE_DS - 1,
    .changes_keys = true,
    .interface_has_qps = true,
    .free_form_wqes = true,
    .big_endian = true,
    .destroys_eqs = true,
    .paging_eq = QHCA_MLX5_PAGING_EQ,
    .steered_secys = 1 + QHCA_MLX5_MAX_ENCRYPTION_KEYS,

    .pci_layout = qhca_mlx5_pci_layout,
    .is_send_doorbell = qhca_mlx5_is_send_doorbell,
    .bar_read = qhca_mlx5_bar_read,
    .bar_write = qhca_mlx5_bar_write,
    .reset = reset,
    .clear_objects = clear_objects,
    .end_reset = qhca_mlx5_free_all,
    .report_fatal = report_fatal,

    .has_work = has_work,
    .run_commands = qhca_mlx5_run_commands,
    .is_hung = is_hung,
    .note_sent_frame = qhca_mlx5_note_next_hop,

    .open_ring = qhca_mlx5_open_ring,
    .close_ring = qhca_mlx5_close_ring,
    .decode_pages = qhca_mlx5_decode_pages,
    .decode_keys = qhca_mlx5_decode_keys,

    .read_producer = qhca_mlx5_read_producer,
    .fetch_send = fetch_send,
    .fetch_send_to_flush = qhca_mlx5_fetch_send_to_flush,
    .fetch_receive = qhca_mlx5_fetch_receive,
    .report_fetched = report_fetched,
    .watch_receives = qhca_mlx5_watch_receives,

    .read_consumer = qhca_mlx5_read_consumer,
    .encode_completion = encode_completion,
    .encode_event = qhca_mlx5_encode_event,
    .stamp_entry = qhca_mlx5_stamp_entry,
    .write_entry = qhca_mlx5_write_entry,
    .write_resize_mark = qhca_mlx5_write_resize_mark,

    .inspect = qhca_mlx5_inspect,

    .state_magic = QHCA_STATE_MAGIC_PREFIX "mlx5",
    .code_function = qhca_mlx5_code_function,
    .code_ethernet = qhca_mlx5_code_port,
    .code_objects = qhca_mlx5_code_objects,
    .code_ring = qhca_mlx5_code_ring,
};
