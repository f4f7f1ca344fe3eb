// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * After fork(), the card goes on with the parent's rings, and the child has
 * only copies that the card never sees. So a queue serves the process that made
 * it. A child may make queues of its own on an inherited context.
 */
#include "qhca.h"

unsigned int qhca_fork_depth;

static pthread_mutex_t qhca_fork_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Locks the handles and mappings, which a child must not find half changed. */
void qhca_hold_forks(void)
{
	pthread_mutex_lock(&qhca_fork_mutex);
}

void qhca_release_forks(void)
{
	pthread_mutex_unlock(&qhca_fork_mutex);
}

static void qhca_enter_child(void)
{
	int saved = errno;

	qhca_fork_depth++;
	qhca_mappings_restore();
	qhca_release_forks();
	errno = saved;
}

static __attribute__((constructor)) void qhca_watch_forks(void)
{
	pthread_atfork(qhca_hold_forks, qhca_release_forks, qhca_enter_child);
}

/* Fails a verb that was given an inherited queue. Prints why only once. */
int qhca_refuse_inherited(void)
{
	static atomic_uint told_at_depth;

	if (atomic_exchange(&told_at_depth, qhca_fork_depth) != qhca_fork_depth)
		fputs("qhca: a QP, CQ or SRQ serves only the process that made it: make new ones after fork().\n",
		      stderr);
	return qhca_result(EPERM);
}
