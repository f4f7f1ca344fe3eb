/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Random work between two cards over a bad link, checked against a model: each
 * request completes once and in order, and memory is as the model says.
 */
#ifndef QHCA_TEST_MODEL_H
#define QHCA_TEST_MODEL_H

#include "sim.h"

typedef struct ModelOptions {
    uint32_t seed;
    unsigned requests; /* for each QP */
    unsigned loss_percent;
    unsigned duplicate_percent;
    unsigned reorder_percent;
    /* Called between steps, and may replace the cards. May be NULL. */
    void (*between_steps)(Sim *sim, void *data);
    void *data;
    bool xrc;       /* in place of RC */
    bool on_demand; /* all regions, whose pages come and go at random */
    /*
     * With on_demand, on a clean link: faults are slow and come again, receives
     * are always there, rnr_retry is 0, and retry_cnt is the seed modulo 8.
     */
    bool page_storm;
    unsigned mark_percent;
    QhcaFaceKind faces[SIM_MAX_HOSTS]; /* on_demand needs the native one */
} ModelOptions;

typedef struct ModelResult {
    uint64_t completions;
    uint64_t retransmitted;
    uint64_t losses; /* NAKs and time-outs that a requester took for one */
    uint64_t page_faults;
    uint64_t digest; /* of each frame and each CQE, with their times */
} ModelResult;

/* Aborts at the first difference from the model. */
ModelResult model_run(const ModelOptions *options);

#endif
