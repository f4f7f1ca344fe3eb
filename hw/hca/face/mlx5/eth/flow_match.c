/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The matches of flow tables. */
#include "face/mlx5/eth/flow.h"

#define VLAN_DROP_ELIGIBLE_SHIFT 12
#define ECN_BITS 2
#define PART_BYTES MLX5_BYTES(fte_match_set_lyr_2_4)
#define EVALUATED_PARTS                                      \
    (MLX5_MATCH_OUTER_HEADERS | MLX5_MATCH_MISC_PARAMETERS | \
     MLX5_MATCH_MISC_PARAMETERS_2 | MLX5_MATCH_MISC_PARAMETERS_5)

#define GET(field) MLX5_GET(fte_match_set_lyr_2_4, match, field)
#define SET(field, value) MLX5_SET(fte_match_set_lyr_2_4, match, field, value)
#define AT(field) MLX5_AT(fte_match_set_lyr_2_4, match, field)
#define MISC MLX5_AT(fte_match_param, match, misc_parameters)
#define MISC2 MLX5_AT(fte_match_param, match, misc_parameters_2)
#define SECTAG                   \
    MLX5_AT(fte_match_set_misc5, \
            MLX5_AT(fte_match_param, match, misc_parameters_5), macsec_tag_0)

G_STATIC_ASSERT(MLX5_OFFSET(fte_match_param, misc_parameters) == PART_BYTES &&
                (int)MLX5_BYTES(fte_match_set_misc) == PART_BYTES);

QhcaHeaders qhca_mlx5_decode_match(const uint8_t *match)
{
    QhcaHeaders headers = {
        .flow_label = MLX5_GET(fte_match_set_misc, MISC, outer_ipv6_flow_label),
        .ethertype = GET(ethertype),
        .vlan_tci = GET(first_prio) << QHCA_VLAN_PRIORITY_SHIFT |
                    GET(first_cfi) << VLAN_DROP_ELIGIBLE_SHIFT | GET(first_vid),
        .tcp_source_port = GET(tcp_sport),
        .tcp_dest_port = GET(tcp_dport),
        .udp_source_port = GET(udp_sport),
        .udp_dest_port = GET(udp_dport),
        .tag_kind = (GET(cvlan_tag) ? QHCA_TAG_CUSTOMER : 0) |
                    (GET(svlan_tag) ? QHCA_TAG_SERVICE : 0),
        .ip_version = GET(ip_version),
        .protocol = GET(ip_protocol),
        .traffic_class = GET(ip_dscp) << ECN_BITS | GET(ip_ecn),
        .hop_limit = GET(ttl_hoplimit),
        .fragment = GET(frag),
        .tcp_flags = GET(tcp_flags),
        .registers = {
            [QHCA_REGISTER_SENDER] = MLX5_GET(fte_match_set_misc2, MISC2, metadata_reg_a),
            [QHCA_REGISTER_SCRATCH] = MLX5_GET(fte_match_set_misc2, MISC2, metadata_reg_c_5),
            /* Hardware has one of these for the ICV, and one for the PN. */
            [QHCA_REGISTER_SA_FAILED] = MLX5_GET(fte_match_set_misc2, MISC2, macsec_syndrome) | MLX5_GET(fte_match_set_misc2, MISC2, metadata_reg_c_4),
        },
    };

    memcpy(headers.dmac, AT(dmac_47_16), QHCA_MAC_BYTES);
    memcpy(headers.smac, AT(smac_47_16), QHCA_MAC_BYTES);
    memcpy(headers.source, AT(src_ipv4_src_ipv6), QHCA_GID_BYTES);
    memcpy(headers.destination, AT(dst_ipv4_dst_ipv6), QHCA_GID_BYTES);
    memcpy(headers.sectag, SECTAG, sizeof(headers.sectag));
    return headers;
}

/* Sets the bits that the function above takes. */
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
    SET(tcp_flags, UINT8_MAX);
    SET(tcp_sport, UINT32_MAX);
    SET(tcp_dport, UINT32_MAX);
    SET(udp_sport, UINT32_MAX);
    SET(udp_dport, UINT32_MAX);
    MLX5_SET(fte_match_set_misc, MISC, outer_ipv6_flow_label, UINT32_MAX);
    MLX5_SET(fte_match_set_misc2, MISC2, metadata_reg_a, UINT32_MAX);
    MLX5_SET(fte_match_set_misc2, MISC2, metadata_reg_c_4, UINT32_MAX);
    MLX5_SET(fte_match_set_misc2, MISC2, metadata_reg_c_5, UINT32_MAX);
    MLX5_SET(fte_match_set_misc2, MISC2, macsec_syndrome, UINT32_MAX);
    memset(SECTAG, 0xff, QHCA_SECTAG_BYTES + QHCA_SCI_BYTES);
}

QhcaReason qhca_mlx5_decode_mask(QhcaCard *card, const uint8_t *match,
                                 uint32_t parts, QhcaHeaders *mask)
{
    uint8_t evaluated[MLX5_BYTES(fte_match_param)] = { 0 };
    uint8_t enabled[sizeof(evaluated)];

    if (parts & ~EVALUATED_PARTS) {
        return qhca_mlx5_lacks(card, "a match on the parts 0x%x",
                               parts & ~EVALUATED_PARTS);
    }
    set_evaluated_bits(evaluated);
    for (size_t i = 0; i < sizeof(evaluated); i++) {
        enabled[i] = parts >> (i / PART_BYTES) & 1 ? match[i] : 0;
        if (enabled[i] & ~evaluated[i]) {
            return qhca_mlx5_lacks(card, "a match on bits 0x%02x of byte %zu",
                                   enabled[i] & ~evaluated[i], i);
        }
    }
    *mask = qhca_mlx5_decode_match(enabled);
    /* To Linux, "no customer tag" means no tag of either kind. */
    if (mask->tag_kind & QHCA_TAG_CUSTOMER) {
        mask->tag_kind |= QHCA_TAG_SERVICE;
    }
    return QHCA_OK;
}
