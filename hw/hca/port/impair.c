/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults on the wire, which lose, change, hold back or slow down frames. */
#include "port/impair.h"

#include "port/link.h"
#include "wire/roce.h"

/* How far the link may run ahead of its rate, or catch up on lost time. */
#define RATE_SLACK_NS QHCA_NS_PER_MS
#define NS_PER_BYTE_AT_1_MBPS 8000

/* What all the faults together do to a frame. */
typedef struct Verdict {
    bool drop;
    bool duplicate;
    bool corrupt;
    uint64_t corruption; /* picks the bit */
    uint64_t delay_ms;
    uint64_t reorder_ms;
} Verdict;

static void apply(QhcaCard *card, QhcaFault *fault, Verdict *verdict)
{
    switch (fault->spec.kind) {
    case QHCA_FAULT_DROP:
        verdict->drop = true;
        break;
    case QHCA_FAULT_DUPLICATE:
        verdict->duplicate = true;
        break;
    case QHCA_FAULT_CORRUPT:
        verdict->corrupt = true;
        verdict->corruption = qhca_fault_draw(card, fault) / QHCA_PPM;
        break;
    case QHCA_FAULT_DELAY:
        verdict->delay_ms += fault->spec.ms;
        break;
    case QHCA_FAULT_REORDER:
        verdict->reorder_ms = fault->spec.ms;
        break;
    default:
        qhca_fault_arm(card, fault);
        break;
    }
}

static QhcaFaultQuery query_about(QhcaFaultPoint direction,
                                  const QhcaPacket *packet)
{
    return (QhcaFaultQuery){
        .point = direction,
        .object =
            direction == QHCA_FAULT_TX ? packet->source_qpn : packet->dest_qpn,
        .packet = packet,
    };
}

bool qhca_fault_marks(QhcaCard *card, QhcaFaultPoint direction,
                      const QhcaPacket *packet)
{
    const QhcaFaultQuery query = query_about(direction, packet);
    const GPtrArray *list = card->faults->list;
    bool marks = false;

    for (unsigned i = 0; i < list->len; i++) {
        QhcaFault *fault = list->pdata[i];

        marks |= fault->spec.kind == QHCA_FAULT_MARK &&
                 qhca_fault_hits(card, fault, &query);
    }
    return marks;
}

static Verdict judge(QhcaCard *card, QhcaFaultPoint direction,
                     const QhcaPacket *packet)
{
    const QhcaFaultQuery query = query_about(direction, packet);
    const GPtrArray *list = card->faults->list;
    Verdict verdict = { 0 };

    for (unsigned i = 0; i < list->len; i++) {
        QhcaFault *fault = list->pdata[i];

        if (fault->spec.kind != QHCA_FAULT_MARK &&
            qhca_fault_hits(card, fault, &query)) {
            apply(card, fault, &verdict);
        }
    }
    return verdict;
}

static void update_timer(QhcaCard *card, QhcaDelayLine *line)
{
    const QhcaHeldFrame *next = g_queue_peek_head(&line->waiting);

    if (next) {
        qhca_timer_start(card, &line->timer, next->release_ns);
    } else {
        qhca_timer_stop(card, &line->timer);
    }
}

static void make_due(QhcaDelayLine *line, QhcaHeldFrame *frame)
{
    if (line->overtaken == frame) {
        line->overtaken = NULL;
    }
    qhca_unlink(&line->waiting, &frame->link);
    qhca_enqueue(&line->due, &frame->link, frame);
}

static void make_due_until(QhcaCard *card, QhcaDelayLine *line, int64_t time_ns)
{
    QhcaHeldFrame *frame;

    while ((frame = g_queue_peek_head(&line->waiting)) &&
           frame->release_ns <= time_ns) {
        make_due(line, frame);
    }
    update_timer(card, line);
}

static void release_time_reached(QhcaCard *card, QhcaTimer *timer)
{
    make_due_until(card, QHCA_CONTAINER_OF(timer, QhcaDelayLine, timer),
                   qhca_now_ns(card));
}

/* Behind the frames that are released no later. */
static void insert_waiting(QhcaDelayLine *line, QhcaHeldFrame *frame)
{
    GList *before = line->waiting.tail;

    while (before &&
           ((QhcaHeldFrame *)before->data)->release_ns > frame->release_ns) {
        before = before->prev;
    }
    frame->link.data = frame;
    g_queue_insert_after_link(&line->waiting, before, &frame->link);
}

/* Puts the overtaken frame behind the one that is released at this time. */
static void follow(QhcaDelayLine *line, int64_t release_ns)
{
    QhcaHeldFrame *frame = g_steal_pointer(&line->overtaken);

    qhca_unlink(&line->waiting, &frame->link);
    frame->release_ns = release_ns;
    insert_waiting(line, frame);
}

static QhcaHeldFrame *copy_frame(const uint8_t *bytes, size_t length,
                                 QhcaGidBinding entry, int64_t release_ns)
{
    QhcaHeldFrame *frame = g_malloc(sizeof(*frame) + length);

    memset(frame, 0, sizeof(*frame));
    frame->release_ns = release_ns;
    frame->entry = entry;
    frame->length = length;
    memcpy(frame->bytes, bytes, length);
    return frame;
}

/* Flips a bit near the end, where the ICRC or the ICV is sure to notice. */
static void corrupt(QhcaHeldFrame *frame, const QhcaPacket *packet,
                    uint64_t choice)
{
    size_t span = (size_t)packet->payload_length + QHCA_ICRC_BYTES;

    frame->bytes[frame->length - 1 - choice / 8 % span] ^= 1U << choice % 8;
}

static bool can_release(const QhcaCard *card, QhcaFaultPoint direction)
{
    return card->port->impairments.lines[direction].due.length &&
           (direction == QHCA_FAULT_RX || qhca_link_has_room(card));
}

QhcaHeldFrame *qhca_fault_take_due(QhcaCard *card, QhcaFaultPoint direction)
{
    return can_release(card, direction) ?
               qhca_dequeue(&card->port->impairments.lines[direction].due) :
               NULL;
}

unsigned qhca_fault_send_due(QhcaCard *card, unsigned budget)
{
    unsigned sent = 0;

    for (; sent < budget; sent++) {
        g_autofree QhcaHeldFrame *frame =
            qhca_fault_take_due(card, QHCA_FAULT_TX);

        if (!frame) {
            break;
        }
        if (!qhca_link_check(card)) {
            qhca_link_send(card, frame->bytes, frame->length);
        }
    }
    return sent;
}

QhcaFaultOutcome qhca_fault_frame(QhcaCard *card, QhcaFaultPoint direction,
                                  const QhcaPacket *packet,
                                  const uint8_t *bytes, size_t length,
                                  QhcaGidBinding entry)
{
    QhcaDelayLine *line = &card->port->impairments.lines[direction];
    Verdict verdict = judge(card, direction, packet);
    int64_t now_ns, release_ns;
    QhcaHeldFrame *frame;

    if (verdict.drop) {
        return QHCA_FRAME_IS_LOST;
    }
    if (!verdict.delay_ms && !verdict.reorder_ms && !verdict.duplicate &&
        !verdict.corrupt && !qhca_delay_line_length(line)) {
        return QHCA_FRAME_PASSES;
    }

    now_ns = qhca_now_ns(card);
    release_ns = now_ns + (int64_t)verdict.delay_ms * QHCA_NS_PER_MS;
    frame = copy_frame(bytes, length, entry, release_ns);
    if (verdict.corrupt) {
        corrupt(frame, packet, verdict.corruption);
    }
    if (verdict.duplicate) {
        insert_waiting(line,
                       copy_frame(frame->bytes, length, entry, release_ns));
    }
    if (line->overtaken) {
        insert_waiting(line, frame);
        follow(line, release_ns);
    } else {
        frame->release_ns += (int64_t)verdict.reorder_ms * QHCA_NS_PER_MS;
        line->overtaken = verdict.reorder_ms ? frame : NULL;
        insert_waiting(line, frame);
    }

    while (line->waiting.length > QHCA_MAX_HELD_FRAMES) {
        make_due(line, g_queue_peek_head(&line->waiting));
    }
    make_due_until(card, line, now_ns);
    return QHCA_FRAME_IS_HELD;
}

bool qhca_fault_frames_due(const QhcaCard *card)
{
    return can_release(card, QHCA_FAULT_RX) || can_release(card, QHCA_FAULT_TX);
}

void qhca_fault_pace(QhcaCard *card, size_t length)
{
    QhcaFault *fault = card->faults->slowest;
    int64_t now_ns;

    if (!fault) {
        return;
    }
    now_ns = qhca_now_ns(card);
    card->port->impairments.link_free_ns =
        MAX(card->port->impairments.link_free_ns, now_ns - RATE_SLACK_NS) +
        (int64_t)(length * NS_PER_BYTE_AT_1_MBPS / fault->spec.mbps);
    fault->matches++;
    if (card->port->impairments.link_free_ns > now_ns + RATE_SLACK_NS) {
        fault->hits++;
        qhca_timer_start(card, &card->port->impairments.throttle,
                         card->port->impairments.link_free_ns);
    }
}

/* Nothing to do: the card sends again because the timer no longer runs. */
static void throttle_expired(QhcaCard *card, QhcaTimer *timer)
{
}

void qhca_fault_init_frames(QhcaCard *card)
{
    card->port->impairments.lines[QHCA_FAULT_TX].timer.expired =
        release_time_reached;
    card->port->impairments.lines[QHCA_FAULT_RX].timer.expired =
        release_time_reached;
    card->port->impairments.throttle.expired = throttle_expired;
}

static void stop_throttle(QhcaCard *card)
{
    qhca_timer_stop(card, &card->port->impairments.throttle);
    card->port->impairments.link_free_ns = 0;
}

void qhca_fault_discard_frames(QhcaCard *card)
{
    for (size_t i = 0; i < G_N_ELEMENTS(card->port->impairments.lines); i++) {
        QhcaDelayLine *line = &card->port->impairments.lines[i];

        make_due_until(card, line, INT64_MAX);
        while (line->due.length) {
            g_free(qhca_dequeue(&line->due));
        }
    }
    stop_throttle(card);
}

void qhca_fault_relax(QhcaCard *card)
{
    const GPtrArray *list = card->faults->list;
    uint64_t points = 0;

    if (!card->faults->slowest) {
        stop_throttle(card);
    }
    /* Also faults that cannot hit again: their frames may still be waiting. */
    for (unsigned i = 0; i < list->len; i++) {
        points |= ((const QhcaFault *)list->pdata[i])->spec.points;
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(card->port->impairments.lines); i++) {
        if (!(points & QHCA_FAULT_POINT(i))) {
            make_due_until(card, &card->port->impairments.lines[i], INT64_MAX);
        }
    }
}
