/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing one page of a table. */
#ifndef QHCA_HCA_INSPECT_ROWS_H
#define QHCA_HCA_INSPECT_ROWS_H

#include "core/card.h"

struct QhcaRows {
    GString *json;
    GPtrArray *columns; /* the names used so far, which are constants */
    uint64_t offset;
    uint64_t total;
    const QhcaCard *card;
};

void qhca_rows_begin(QhcaRows *rows, uint32_t offset);
char *qhca_rows_end(QhcaRows *rows);

/* Counts a row. If it is on the page, this starts it, and it needs a field. */
bool qhca_row(QhcaRows *rows);
/* Counts @count rows at once if none is on the page, and says whether so. */
bool qhca_rows_skip(QhcaRows *rows, uint64_t count);

void qhca_put_number(QhcaRows *rows, const char *name, uint64_t value);
void qhca_put_bool(QhcaRows *rows, const char *name, bool value);
/* The next two give null for NULL. */
void qhca_put_text(QhcaRows *rows, const char *name, const char *text);
void qhca_put_object(QhcaRows *rows, const char *name, const void *object);
/* As a string in hexadecimal: many readers of JSON keep only 53 bits. */
void qhca_put_address(QhcaRows *rows, const char *name, uint64_t value);
void qhca_put_mac(QhcaRows *rows, const char *name, const uint8_t mac[6]);
void qhca_put_gid(QhcaRows *rows, const char *name,
                  const uint8_t gid[QHCA_GID_BYTES]);

/* A list with the name of each bit that is set; @names is by bit number. */
void qhca_put_flags(QhcaRows *rows, const char *name, uint64_t flags,
                    const char *const *names, size_t count);

#endif
