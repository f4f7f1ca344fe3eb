/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The refusals of the port: frames, GIDs, Ethernet and MACsec. */
#ifndef QHCA_PORT_REASONS_H
#define QHCA_PORT_REASONS_H

/* X(number, NAME, counter's name, sentence), as in reasons.h. From 256 on. */
#define QHCA_PORT_REASONS(X)                                                   \
    X(256, LINK_DOWN, "link_down", "the link is down")                         \
    X(257, FRAME_MALFORMED, "frame_malformed",                                 \
      "a frame is truncated or malformed")                                     \
    X(258, BAD_ICRC, "bad_icrc", "a packet has a wrong ICRC")                  \
    X(259, GID_NOT_SET, "gid_not_set", "the GID entry is empty")               \
    X(260, GID_GONE, "gid_gone", "the GID entry was removed")                  \
    X(261, WRONG_GID_ENTRY, "wrong_gid_entry",                                 \
      "the packet came by another GID entry than the QP's")                    \
    X(262, PORT_DISABLED, "port_disabled", "the port is disabled")             \
    X(263, FRAME_TOO_LONG, "frame_too_long", "a frame exceeds the port's MTU") \
    X(264, WRONG_MAC, "wrong_mac", "a frame is for another station")           \
    X(265, OWN_ECHO, "own_echo", "the link sent the card's own frame back")    \
    X(266, BAD_IP_VERSION, "bad_ip_version",                                   \
      "a packet's IP version is not that of its EtherType")                    \
    X(267, IP_OPTIONS, "ip_options",                                           \
      "a packet has IP options or extension headers")                          \
    X(268, IP_FRAGMENT, "ip_fragment", "a packet is an IP fragment")           \
    X(269, BAD_IP_CHECKSUM, "bad_ip_checksum",                                 \
      "a packet has a wrong IPv4 checksum")                                    \
    X(270, BAD_IP_ADDRESS, "bad_ip_address",                                   \
      "a packet has an impossible IP address")                                 \
    X(271, BAD_UDP_LENGTH, "bad_udp_length",                                   \
      "a packet's UDP length disagrees with its IP length")                    \
    X(272, BAD_BTH_VERSION, "bad_bth_version",                                 \
      "a packet has an unknown transport version")                             \
    X(273, BAD_BTH_OPCODE, "bad_bth_opcode", "a packet has an unknown opcode") \
    X(274, BAD_PAYLOAD_LENGTH, "bad_payload_length",                           \
      "a packet's length does not suit its opcode")                            \
    X(275, BAD_ADDRESS_VECTOR, "bad_address_vector",                           \
      "an address vector is invalid")                                          \
    X(276, WRONG_VLAN, "wrong_vlan",                                           \
      "the address is not on the packet's VLAN")                               \
    X(277, GROUP_NO_GID, "group_no_gid",                                       \
      "no GID entry has the VLAN and protection of a multicast packet")        \
    X(288, GID_NEEDS_MACSEC, "gid_needs_macsec",                               \
      "a clear packet came for a protected address")                           \
    X(289, GID_NOT_PROTECTED, "gid_not_protected",                             \
      "a protected packet came for a plain address")                           \
    X(290, GID_WRONG_SECY, "gid_wrong_secy",                                   \
      "a packet came under another SecY than its address's")                   \
    X(291, GID_SHADOWED, "gid_shadowed",                                       \
      "the plain GID entry yields to a protected one of its address")          \
    X(292, GID_SECY_GONE, "gid_secy_gone", "the GID entry's SecY was deleted") \
    X(293, MAD_WRONG_TWIN, "mad_wrong_twin",                                   \
      "a management datagram would be answered under another protection")      \
    X(294, GROUP_WRONG_SECY, "group_wrong_secy",                               \
      "the QP joined the group under another protection")                      \
    X(304, ETH_NOT_STARTED, "eth_not_started",                                 \
      "the Ethernet rings are not started")                                    \
    X(305, ETH_BAD_PRODUCER, "eth_bad_producer",                               \
      "an Ethernet producer index is impossible")                              \
    X(306, ETH_BAD_DESCRIPTOR, "eth_bad_descriptor",                           \
      "an Ethernet descriptor is malformed")                                   \
    X(307, ETH_TOO_MANY_FRAGMENTS, "eth_too_many_fragments",                   \
      "a frame takes too many descriptors")                                    \
    X(308, ETH_NO_BUFFER, "eth_no_buffer",                                     \
      "too few Ethernet receive buffers are posted")                           \
    X(309, ETH_FORGED_ROCE, "eth_forged_roce",                                 \
      "only the card may send RoCE from its own addresses")                    \
    X(310, ETH_FILTERED, "eth_filtered",                                       \
      "flow steering leads the frame to no queue")                             \
    X(311, ETH_TOO_MANY_COPIES, "eth_too_many_copies",                         \
      "too many flows match the frame")                                        \
    X(312, ETH_ROCE_WITHHELD, "eth_roce_withheld",                             \
      "no process's flow gets RoCE for the card's addresses")                  \
    X(313, FLOW_DROPPED, "flow_dropped",                                       \
      "a flow table drops a RoCE packet, or a frame on its way out")           \
    X(320, MACSEC_NO_SECY, "macsec_no_secy",                                   \
      "the frame names no existing SecY")                                      \
    X(321, MACSEC_SECY_DOWN, "macsec_secy_down",                               \
      "the MACsec interface is down")                                          \
    X(322, MACSEC_NO_TX_SA, "macsec_no_tx_sa",                                 \
      "the SecY has no active transmit SA")                                    \
    X(323, MACSEC_PN_EXHAUSTED, "macsec_pn_exhausted",                         \
      "the transmit SA has used up its packet numbers")                        \
    X(324, MACSEC_PN_REUSE, "macsec_pn_reuse",                                 \
      "a transmit SA's packet number may not go back")                         \
    X(325, MACSEC_BAD_TAG, "macsec_bad_tag", "a frame has an invalid SecTAG")  \
    X(326, MACSEC_SC_INACTIVE, "macsec_sc_inactive",                           \
      "the receive channel is switched off")                                   \
    X(327, MACSEC_NO_RX_SA, "macsec_no_rx_sa",                                 \
      "the frame names no active receive SA")                                  \
    X(328, MACSEC_REPLAYED, "macsec_replayed",                                 \
      "a frame's packet number is below the replay window")                    \
    X(329, MACSEC_BAD_ICV, "macsec_bad_icv",                                   \
      "a frame was altered, or protected with another key")                    \
    X(330, MACSEC_CIPHER_FAILED, "macsec_cipher_failed",                       \
      "the host's cipher library failed")                                      \
    X(331, MACSEC_NO_RULE, "macsec_no_rule",                                   \
      "no flow entry leads the frame through the MACsec that it needs")        \
    X(332, MACSEC_WITHHELD, "macsec_withheld",                                 \
      "no process's flow gets what MACsec has protected")

#endif
