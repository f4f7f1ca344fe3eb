/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing one page of a table. */
#include "inspect/rows.h"

#include <arpa/inet.h>

#include "inspect/inspect.h"

void qhca_rows_begin(QhcaRows *rows, uint32_t offset)
{
    *rows =
        (QhcaRows){ g_string_new("{\"rows\":["), g_ptr_array_new(), offset, 0 };
}

bool qhca_row(QhcaRows *rows)
{
    uint64_t index = rows->total++;

    if (index < rows->offset || index >= rows->offset + QHCA_INSPECT_MAX_ROWS) {
        return false;
    }
    g_string_append(rows->json, index == rows->offset ? "{" : "},{");
    return true;
}

bool qhca_rows_skip(QhcaRows *rows, uint64_t count)
{
    bool off_page = rows->total + count <= rows->offset ||
                    rows->total >= rows->offset + QHCA_INSPECT_MAX_ROWS;

    rows->total += off_page ? count : 0;
    return off_page;
}

static void put_separator(GString *json)
{
    char last = json->str[json->len - 1];

    if (last != '{' && last != '[') {
        g_string_append_c(json, ',');
    }
}

static GString *put_name(QhcaRows *rows, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(rows->columns, name, g_str_equal,
                                          NULL)) {
        g_ptr_array_add(rows->columns, (char *)name);
    }
    put_separator(rows->json);
    g_string_append_printf(rows->json, "\"%s\":", name);
    return rows->json;
}

static void put_string(GString *json, const char *text)
{
    g_string_append_c(json, '"');
    for (const char *at = text; *at; at++) {
        if (g_ascii_isprint(*at) && *at != '"' && *at != '\\') {
            g_string_append_c(json, *at);
        } else {
            g_string_append_printf(json, "\\u%04x", (uint8_t)*at);
        }
    }
    g_string_append_c(json, '"');
}

void qhca_put_number(QhcaRows *rows, const char *name, uint64_t value)
{
    g_string_append_printf(put_name(rows, name), "%" PRIu64, value);
}

void qhca_put_bool(QhcaRows *rows, const char *name, bool value)
{
    g_string_append(put_name(rows, name), value ? "true" : "false");
}

void qhca_put_text(QhcaRows *rows, const char *name, const char *text)
{
    if (text) {
        put_string(put_name(rows, name), text);
    } else {
        g_string_append(put_name(rows, name), "null");
    }
}

void qhca_put_object(QhcaRows *rows, const char *name, const void *object)
{
    if (object) {
        qhca_put_number(rows, name, ((const QhcaObject *)object)->number);
    } else {
        qhca_put_text(rows, name, NULL);
    }
}

void qhca_put_address(QhcaRows *rows, const char *name, uint64_t value)
{
    g_string_append_printf(put_name(rows, name), "\"0x%" PRIx64 "\"", value);
}

void qhca_put_mac(QhcaRows *rows, const char *name, const uint8_t mac[6])
{
    g_string_append_printf(put_name(rows, name),
                           "\"%02x:%02x:%02x:%02x:%02x:%02x\"", mac[0], mac[1],
                           mac[2], mac[3], mac[4], mac[5]);
}

void qhca_put_gid(QhcaRows *rows, const char *name,
                  const uint8_t gid[QHCA_GID_BYTES])
{
    char text[INET6_ADDRSTRLEN];

    qhca_put_text(rows, name, inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

void qhca_put_flags(QhcaRows *rows, const char *name, uint64_t flags,
                    const char *const *names, size_t count)
{
    GString *json = put_name(rows, name);

    g_string_append_c(json, '[');
    for (size_t bit = 0; bit < count; bit++) {
        if (flags >> bit & 1 && names[bit]) {
            put_separator(json);
            put_string(json, names[bit]);
        }
    }
    g_string_append_c(json, ']');
}

char *qhca_rows_end(QhcaRows *rows)
{
    GString *json = rows->json;

    g_string_append(json, rows->total > rows->offset ? "}]" : "]");
    g_string_append(json, ",\"columns\":[");
    for (unsigned i = 0; i < rows->columns->len; i++) {
        put_separator(json);
        put_string(json, rows->columns->pdata[i]);
    }
    g_string_append_printf(json, "],\"total\":%" PRIu64 "}", rows->total);
    g_ptr_array_unref(rows->columns);
    return g_string_free(json, false);
}
