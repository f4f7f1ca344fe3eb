/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Options in QEMU's syntax, so that its manual and its users' habits apply. */
#include <fcntl.h>

#include "util.h"

bool qhca_keyval_bool(const char *name, const char *text)
{
    static const char *const yes[] = { "on", "yes", "true", "y", NULL };
    static const char *const no[] = { "off", "no", "false", "n", NULL };

    if (!g_strv_contains(yes, text) && !g_strv_contains(no, text)) {
        qhca_die("'%s' must be on or off, not '%s'", name, text);
    }
    return g_strv_contains(yes, text);
}

uint64_t qhca_keyval_number(const char *name, const char *text, uint64_t max)
{
    char *end;
    uint64_t value;

    errno = 0;
    value = g_ascii_strtoull(text, &end, 0);
    if (errno || !g_ascii_isdigit(*text) || *end || value > max) {
        qhca_die("'%s' must be a number up to %" PRIu64 ", not '%s'", name, max,
                 text);
    }
    return value;
}

int qhca_keyval_fd(const char *name, const char *text)
{
    int fd = qhca_keyval_number(name, text, INT_MAX);
    int flags = fcntl(fd, F_GETFL);

    if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0) {
        qhca_die("'%s': descriptor %d is not open", name, fd);
    }
    return fd;
}

GPtrArray *qhca_keyval_split(const char *text)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

    do {
        GString *word = g_string_new(NULL);

        for (; *text && (text[0] != ',' || text[1] == ','); text++) {
            g_string_append_c(word, *text);
            text += *text == ',';
        }
        g_ptr_array_add(words, g_string_free(word, false));
    } while (*text++);
    return words;
}

char *qhca_keyval_take(GPtrArray *words, const char *key)
{
    size_t length = strlen(key);

    for (unsigned i = 0; i < words->len; i++) {
        const char *word = words->pdata[i];

        if (g_str_has_prefix(word, key) && word[length] == '=') {
            char *value = g_strdup(word + length + 1);

            g_ptr_array_remove_index(words, i);
            return value;
        }
    }
    return NULL;
}

char *qhca_keyval_require(GPtrArray *words, const char *key)
{
    char *value = qhca_keyval_take(words, key);

    if (!value) {
        qhca_die("--netdev: '%s' is missing", key);
    }
    return value;
}

bool qhca_keyval_take_bool(GPtrArray *words, const char *key, bool otherwise)
{
    g_autofree char *value = qhca_keyval_take(words, key);

    return value ? qhca_keyval_bool(key, value) : otherwise;
}
