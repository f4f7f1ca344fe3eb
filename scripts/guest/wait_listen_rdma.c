/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading the kernel's list of rdma_cm ids, as `rdma resource show` does. */

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wait_listen.h"

/* RDMA_CM_LISTEN, which no header for user space has. */
#define CM_STATE_LISTEN 8

typedef struct Attributes {
    const char *next;
    const char *end;
} Attributes;

/* Moves past the next attribute of this type, and gives its content. */
static bool take(Attributes *list, unsigned type, Attributes *content)
{
    while (list->end - list->next >= NLA_HDRLEN) {
        const struct nlattr *attribute = (const void *)list->next;

        if (attribute->nla_len < NLA_HDRLEN ||
            attribute->nla_len > list->end - list->next) {
            break;
        }
        content->next = list->next + NLA_HDRLEN;
        content->end = list->next + attribute->nla_len;
        list->next += NLA_ALIGN(attribute->nla_len);
        if ((attribute->nla_type & NLA_TYPE_MASK) == type) {
            return true;
        }
    }
    return false;
}

/* 0 if the list has no such attribute. */
static uint32_t number(Attributes list, unsigned type)
{
    Attributes content;
    uint32_t value = 0;

    if (take(&list, type, &content) &&
        content.end - content.next <= sizeof(value)) {
        memcpy(&value, content.next, content.end - content.next);
    }
    return value;
}

/* Whether any message of the kernel's answer passes the test. */
static bool any_in_dump(unsigned command, uint32_t device,
                        bool (*test)(Attributes message))
{
    struct {
        struct nlmsghdr header;
        struct nlattr attribute;
        uint32_t device;
    } request = {
        .header.nlmsg_len = sizeof(request),
        .header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command),
        .header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
        .attribute = { NLA_HDRLEN + sizeof(device), RDMA_NLDEV_ATTR_DEV_INDEX },
        .device = device,
    };
    int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
    bool is_found = false, is_done;
    struct nlmsghdr buffer[2048];

    if (fd < 0) {
        return false;
    }
    is_done = send(fd, &request, sizeof(request), 0) < 0;
    while (!is_done) {
        ssize_t left = recv(fd, buffer, sizeof(buffer), 0);

        is_done = left <= 0;
        for (struct nlmsghdr *each = buffer; !is_done && NLMSG_OK(each, left);
             each = NLMSG_NEXT(each, left)) {
            Attributes message = { NLMSG_DATA(each),
                                   (char *)each + each->nlmsg_len };

            is_found = each->nlmsg_type >= NLMSG_MIN_TYPE && test(message);
            is_done = is_found || each->nlmsg_type < NLMSG_MIN_TYPE;
        }
    }
    close(fd);
    return is_found;
}

static bool has_listener(Attributes message)
{
    Attributes ids, id;

    if (!take(&message, RDMA_NLDEV_ATTR_RES_CM_ID, &ids)) {
        return false;
    }
    while (take(&ids, RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY, &id)) {
        if (number(id, RDMA_NLDEV_ATTR_RES_STATE) == CM_STATE_LISTEN &&
            is_awaited(number(id, RDMA_NLDEV_ATTR_RES_PID))) {
            return true;
        }
    }
    return false;
}

static bool device_has_listener(Attributes device)
{
    return any_in_dump(RDMA_NLDEV_CMD_RES_CM_ID_GET,
                       number(device, RDMA_NLDEV_ATTR_DEV_INDEX), has_listener);
}

bool listens_on_rdma(void)
{
    return any_in_dump(RDMA_NLDEV_CMD_GET, 0, device_has_listener);
}
