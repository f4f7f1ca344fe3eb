/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults on the wire. */
#include "port/impair.h"

#include "port/link.h"
#include "wire/roce.h"
#include "port/steer.h"

/* How far the link may run ahead of its rate, and catch up after a late timer.
 */
#define RATE_SLACK_NS QHCA_NS_PER_MS
#define NS_PER_BYTE_AT_1_MBPS 8000

/* What all the rules together do to a frame. */
typedef struct Verdict {
    bool drop;
    bool duplicate;
    bool corrupt;
    uint64_t corruption; /* picks the bit */
    uint64_t delay_ms;
    uint64_t reorder_ms;
} Verdict;

static void apply(QhcaCard *card, QhcaRule *rule, Verdict *verdict)
{
    switch (rule->spec.kind) {
    case QHCA_FAULT_DROP:
        verdict->drop = true;
        break;
    case QHCA_FAULT_DUPLICATE:
        verdict->duplicate = true;
        break;
    case QHCA_FAULT_CORRUPT:
        verdict->corrupt = true;
        verdict->corruption = qhca_rule_draw(card, rule) / QHCA_PPM;
        break;
    case QHCA_FAULT_DELAY:
        verdict->delay_ms += rule->spec.ms;
        break;
    case QHCA_FAULT_REORDER:
        verdict->reorder_ms = rule->spec.ms;
        break;
    default:
        qhca_rule_arm(card, rule);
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
    const GPtrArray *rules = card->faults->rules;
    bool marks = false;

    for (unsigned i = 0; i < rules->len; i++) {
        QhcaRule *rule = rules->pdata[i];

        marks |= rule->spec.kind == QHCA_FAULT_MARK &&
                 qhca_rule_hits(card, rule, &query);
    }
    return marks;
}

static Verdict judge(QhcaCard *card, QhcaFaultPoint direction,
                     const QhcaPacket *packet)
{
    const QhcaFaultQuery query = query_about(direction, packet);
    const GPtrArray *rules = card->faults->rules;
    Verdict verdict = { 0 };

    for (unsigned i = 0; i < rules->len; i++) {
        QhcaRule *rule = rules->pdata[i];

        if (rule->spec.kind != QHCA_FAULT_MARK &&
            qhca_rule_hits(card, rule, &query)) {
            apply(card, rule, &verdict);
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

/* The frame that waited to be overtaken now follows one released at this time.
 */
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

static void pass_on(QhcaCard *card, QhcaFaultPoint direction,
                    const uint8_t *bytes, size_t length, QhcaGidBinding entry)
{
    if (qhca_link_check(card)) {
        return;
    }
    if (direction == QHCA_FAULT_TX) {
        qhca_link_send(card, bytes, length);
    } else {
        qhca_steer_resume(card, bytes, length, entry);
    }
}

static bool can_release(const QhcaCard *card, QhcaFaultPoint direction)
{
    return card->faults->lines[direction].due.length &&
           (direction == QHCA_FAULT_RX || qhca_link_has_room(card));
}

static unsigned release(QhcaCard *card, QhcaFaultPoint direction,
                        unsigned budget)
{
    for (; budget && can_release(card, direction); budget--) {
        g_autofree QhcaHeldFrame *frame =
            qhca_dequeue(&card->faults->lines[direction].due);

        pass_on(card, direction, frame->bytes, frame->length, frame->entry);
    }
    return budget;
}

void qhca_fault_frame(QhcaCard *card, QhcaFaultPoint direction,
                      const QhcaPacket *packet, const uint8_t *bytes,
                      size_t length, QhcaGidBinding entry)
{
    const unsigned most_frames = 3; /* this one, its copy, an overtaken one */
    QhcaDelayLine *line = &card->faults->lines[direction];
    Verdict verdict = judge(card, direction, packet);
    int64_t now_ns, release_ns;
    QhcaHeldFrame *frame;

    if (verdict.drop) {
        return;
    }
    if (!verdict.delay_ms && !verdict.reorder_ms && !verdict.duplicate &&
        !verdict.corrupt && !qhca_delay_line_length(line)) {
        pass_on(card, direction, bytes, length, entry);
        return;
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
    release(card, direction, most_frames);
}

bool qhca_fault_frames_due(const QhcaCard *card)
{
    return can_release(card, QHCA_FAULT_RX) || can_release(card, QHCA_FAULT_TX);
}

unsigned qhca_fault_release_frames(QhcaCard *card, unsigned budget)
{
    /* Each direction has its share, and the Ethernet ring gets the rest. */
    unsigned share = budget / 3 + 1;
    unsigned used = share - release(card, QHCA_FAULT_RX, share);

    share = MIN(share, budget - MIN(used, budget));
    used += share - release(card, QHCA_FAULT_TX, share);
    return budget - MIN(used, budget);
}

void qhca_fault_pace(QhcaCard *card, size_t length)
{
    QhcaFaults *faults = card->faults;
    QhcaRule *rule = faults->slowest;
    int64_t now_ns;

    if (!rule) {
        return;
    }
    now_ns = qhca_now_ns(card);
    faults->link_free_ns =
        MAX(faults->link_free_ns, now_ns - RATE_SLACK_NS) +
        (int64_t)(length * NS_PER_BYTE_AT_1_MBPS / rule->spec.mbps);
    rule->matches++;
    if (faults->link_free_ns > now_ns + RATE_SLACK_NS) {
        rule->hits++;
        qhca_timer_start(card, &faults->throttle, faults->link_free_ns);
    }
}

/* That the timer no longer runs is what lets the card send. */
static void throttle_expired(QhcaCard *card, QhcaTimer *timer)
{
}

void qhca_fault_init_frames(QhcaCard *card)
{
    card->faults->lines[QHCA_FAULT_TX].timer.expired = release_time_reached;
    card->faults->lines[QHCA_FAULT_RX].timer.expired = release_time_reached;
    card->faults->throttle.expired = throttle_expired;
}

static void stop_throttle(QhcaCard *card)
{
    qhca_timer_stop(card, &card->faults->throttle);
    card->faults->link_free_ns = 0;
}

void qhca_fault_discard_frames(QhcaCard *card)
{
    for (size_t i = 0; i < G_N_ELEMENTS(card->faults->lines); i++) {
        QhcaDelayLine *line = &card->faults->lines[i];

        make_due_until(card, line, INT64_MAX);
        while (line->due.length) {
            g_free(qhca_dequeue(&line->due));
        }
    }
    stop_throttle(card);
}

void qhca_fault_relax(QhcaCard *card)
{
    const GPtrArray *rules = card->faults->rules;
    uint64_t points = 0;

    if (!card->faults->slowest) {
        stop_throttle(card);
    }
    /* Spent faults count too: their frames may still be held. */
    for (unsigned i = 0; i < rules->len; i++) {
        points |= ((const QhcaRule *)rules->pdata[i])->spec.points;
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(card->faults->lines); i++) {
        if (!(points & QHCA_FAULT_POINT(i))) {
            make_due_until(card, &card->faults->lines[i], INT64_MAX);
        }
    }
}
