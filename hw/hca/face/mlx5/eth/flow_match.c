/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leading a frame through the flow tables. */
#include "face/mlx5/eth/flow.h"

#define VLAN_DROP_ELIGIBLE_SHIFT 12
#define ECN_BITS 2

#define SET(field, value) MLX5_SET(fte_match_set_lyr_2_4, match, field, value)
#define AT(field) MLX5_AT(fte_match_set_lyr_2_4, match, field)

static void describe_link(uint8_t *match, const QhcaFrame *frame)
{
    uint16_t type = qhca_get_be16(frame->bytes + QHCA_ETHERTYPE_OFFSET);

    memcpy(AT(dmac_47_16), frame->bytes, QHCA_MAC_BYTES);
    memcpy(AT(smac_47_16), frame->bytes + QHCA_MAC_BYTES, QHCA_MAC_BYTES);
    SET(ethertype, frame->ethertype);
    if (frame->has_vlan) {
        uint16_t tci = qhca_get_be16(frame->bytes + QHCA_ETH_HEADER_BYTES);

        SET(cvlan_tag, type == QHCA_ETHERTYPE_VLAN);
        SET(svlan_tag, type != QHCA_ETHERTYPE_VLAN);
        SET(first_prio, tci >> QHCA_VLAN_PRIORITY_SHIFT);
        SET(first_cfi, tci >> VLAN_DROP_ELIGIBLE_SHIFT);
        SET(first_vid, tci);
    }
}

/* An IPv4 address has the last four bytes of its field, as in a GID. */
static void describe_ip(uint8_t *match, const QhcaFrame *frame)
{
    size_t skip = frame->ipv4 ? QHCA_GID_IPV4_OFFSET : 0;
    uint8_t traffic_class = frame->ipv4 ?
                                frame->ip[QHCA_IPV4_TOS] :
                                qhca_get_be16(frame->ip) >> QHCA_IPV6_ECN_SHIFT;

    SET(ip_version, frame->ipv4 ? 4 : 6);
    SET(ip_protocol, frame->protocol);
    SET(ip_dscp, traffic_class >> ECN_BITS);
    SET(ip_ecn, traffic_class);
    SET(frag, frame->fragment);
    SET(ttl_hoplimit,
        frame->ip[frame->ipv4 ? QHCA_IPV4_TTL : QHCA_IPV6_HOP_LIMIT]);
    memcpy(AT(src_ipv4_src_ipv6) + skip, frame->sgid + skip,
           QHCA_GID_BYTES - skip);
    memcpy(AT(dst_ipv4_dst_ipv6) + skip, frame->dgid + skip,
           QHCA_GID_BYTES - skip);
}

static void describe_ports(uint8_t *match, const QhcaFrame *frame)
{
    uint16_t source = qhca_get_be16(frame->transport);
    uint16_t destination = qhca_get_be16(frame->transport + QHCA_UDP_DEST_PORT);

    if (frame->protocol == QHCA_PROTOCOL_TCP) {
        SET(tcp_sport, source);
        SET(tcp_dport, destination);
    } else if (frame->protocol == QHCA_PROTOCOL_UDP) {
        SET(udp_sport, source);
        SET(udp_dport, destination);
    }
}

/* Sets the bits that the three functions above fill. */
static void set_evaluated_bits(uint8_t *match)
{
    memset(AT(dmac_47_16), 0xff, QHCA_MAC_BYTES);
    memset(AT(smac_47_16), 0xff, QHCA_MAC_BYTES);
    memset(AT(src_ipv4_src_ipv6), 0xff, QHCA_GID_BYTES);
    memset(AT(dst_ipv4_dst_ipv6), 0xff, QHCA_GID_BYTES);
    SET(ethertype, UINT32_MAX);
    SET(cvlan_tag, UINT32_MAX);
    SET(svlan_tag, UINT32_MAX);
    SET(first_prio, UINT32_MAX);
    SET(first_cfi, UINT32_MAX);
    SET(first_vid, UINT32_MAX);
    SET(ip_version, UINT32_MAX);
    SET(ip_protocol, UINT32_MAX);
    SET(ip_dscp, UINT32_MAX);
    SET(ip_ecn, UINT32_MAX);
    SET(frag, UINT32_MAX);
    SET(ttl_hoplimit, UINT32_MAX);
    SET(tcp_sport, UINT32_MAX);
    SET(tcp_dport, UINT32_MAX);
    SET(udp_sport, UINT32_MAX);
    SET(udp_dport, UINT32_MAX);
}

QhcaReason qhca_mlx5_decode_mask(QhcaCard *card, const uint8_t *match,
                                 QhcaMlx5Match *mask)
{
    QhcaMlx5Match evaluated = { 0 };

    set_evaluated_bits(evaluated.bytes);
    for (size_t i = 0; i < sizeof(evaluated.bytes); i++) {
        if (match[i] & ~evaluated.bytes[i]) {
            return qhca_mlx5_lacks(
                card, "a match on bits 0x%02x of byte %zu of the outer headers",
                match[i] & ~evaluated.bytes[i], i);
        }
    }
    memcpy(mask->bytes, match, sizeof(mask->bytes));
    /* To Linux, "no customer tag" means no tag of either kind. */
    if (MLX5_GET(fte_match_set_lyr_2_4, match, cvlan_tag)) {
        MLX5_SET(fte_match_set_lyr_2_4, mask->bytes, svlan_tag, 1);
    }
    return QHCA_OK;
}

QhcaMlx5Match qhca_mlx5_masked(const uint8_t *match, const QhcaMlx5Match *mask)
{
    QhcaMlx5Match masked;

    for (size_t i = 0; i < sizeof(masked.bytes); i++) {
        masked.bytes[i] = match[i] & mask->bytes[i];
    }
    return masked;
}

static int compare_values(const QhcaMlx5FlowEntry *a,
                          const QhcaMlx5FlowEntry *b)
{
    return memcmp(a->value.bytes, b->value.bytes, sizeof(a->value.bytes));
}

int qhca_mlx5_compare_entries(const void *a, const void *b)
{
    const QhcaMlx5FlowEntry *first = a;
    const QhcaMlx5FlowEntry *second = b;
    int order = compare_values(first, second);

    return order ? order : (int)first->index - (int)second->index;
}

static const QhcaMlx5FlowEntry *look_up(const QhcaMlx5FlowTable *table,
                                        const QhcaMlx5Match *headers)
{
    for (const GList *link = table->groups; link; link = link->next) {
        const QhcaMlx5FlowGroup *group = link->data;
        QhcaMlx5FlowEntry wanted = {
            .value = qhca_mlx5_masked(headers->bytes, &group->mask),
        };
        GTreeNode *node = g_tree_lower_bound(group->by_value, &wanted);

        if (node && !compare_values(g_tree_node_key(node), &wanted)) {
            return g_tree_node_key(node);
        }
    }
    return NULL;
}

const QhcaMlx5Tir *qhca_mlx5_steer(const QhcaCard *card, const QhcaFrame *frame,
                                   uint32_t *flow_tag)
{
    const QhcaMlx5FlowTable *table = qhca_mlx5(card)->eth.root;
    QhcaMlx5Match headers = { 0 };

    describe_link(headers.bytes, frame);
    if (frame->ip) {
        describe_ip(headers.bytes, frame);
    }
    if (frame->transport) {
        describe_ports(headers.bytes, frame);
    }
    *flow_tag = 0;
    while (table) {
        const QhcaMlx5FlowEntry *entry = look_up(table, &headers);

        if (entry && entry->flow_tag) {
            *flow_tag = entry->flow_tag;
        }
        if (entry && !entry->table) {
            return entry->tir;
        }
        table = entry ? entry->table : table->on_miss;
    }
    return NULL;
}
