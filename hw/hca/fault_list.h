/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults as a user gives them to a host: a list of specs, separated by ';'.
 * Part of the public interface. The errors are ready to be shown.
 */
#ifndef QHCA_HCA_FAULT_LIST_H
#define QHCA_HCA_FAULT_LIST_H

#include "fault.h"

#define QHCA_ALL_FAULTS "all"

/* Adds all of the faults to the card, or none. */
bool qhca_fault_list_add(QhcaCard *card, const char *list, GError **error);

/* @which is a fault's id in decimal, or QHCA_ALL_FAULTS. */
bool qhca_fault_list_remove(QhcaCard *card, const char *which, GError **error);

/*
 * The rest is for a host that keeps faults back until its guest runs. It holds
 * them in an allocated list, which is NULL while it is empty.
 */

/*
 * Appends @list to *@pending, if each spec is valid and the card has room for
 * both lists. @card is NULL if it has not been created yet.
 */
bool qhca_fault_list_append(char **pending, const char *list,
                            const QhcaConfig *config, const QhcaCard *card,
                            GError **error);

/* Removes from *@pending the specs that the card has already. */
void qhca_fault_list_drop_known(char **pending, const QhcaCard *card);

/* The specs, for qhca_fault_add(). Free them with g_strfreev(). */
GStrv qhca_fault_list_split(const char *pending);

#endif
