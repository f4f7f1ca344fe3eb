/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The refusals of the port: frames, GIDs, Ethernet and MACsec. */
#ifndef QHCA_PORT_REASONS_H
#define QHCA_PORT_REASONS_H

/* As in reasons.h, from 256 on. */
#define QHCA_PORT_REASONS(X) \
    X(256, LINK_DOWN, "link_down", "the link is down") \
    X(257, FRAME_MALFORMED, "frame_malformed", "a frame is truncated or malformed") \
    X(258, BAD_ICRC, "bad_icrc", "a packet has a wrong ICRC") \
    X(259, GID_NOT_SET, "gid_not_set", "the GID entry is empty") \
    X(260, GID_GONE, "gid_gone", "the GID entry was removed") \
    X(261, WRONG_GID_ENTRY, "wrong_gid_entry", "the packet came by another GID entry than the QP's")

#endif
