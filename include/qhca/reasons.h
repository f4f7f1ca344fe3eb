/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Why the card refused something. Each drop, NAK, error completion and failed
 * command has one of these, and each has a counter.
 */
#ifndef QHCA_REASONS_H
#define QHCA_REASONS_H

#include "qhca/port_reasons.h"

/* X(number, NAME, counter's name, sentence). Numbers are ABI. */
#define QHCA_CORE_REASONS(X)                                                  \
    X(1, BAD_REGISTER, "bad_register",                                        \
      "no such register, or a wrong access size")                             \
    X(2, CMDQ_NOT_READY, "cmdq_not_ready", "the command queue is not set up") \
    X(3, CMDQ_BAD_SETUP, "cmdq_bad_setup",                                    \
      "the command queue's size or address is invalid")                       \
    X(4, CMDQ_BAD_PRODUCER, "cmdq_bad_producer",                              \
      "the command producer index is impossible")                             \
    X(5, CMD_UNKNOWN_OPCODE, "cmd_unknown_opcode", "unknown command")         \
    X(6, CMD_BAD_LENGTH, "cmd_bad_length",                                    \
      "a command's input or output has a wrong length")                       \
    X(7, CMD_RESERVED_BITS, "cmd_reserved_bits",                              \
      "a command has reserved bits set")                                      \
    X(8, CMD_NOT_ENABLED, "cmd_not_enabled", "the card is not enabled")       \
    X(9, CMD_BAD_VERSION, "cmd_bad_version",                                  \
      "the driver speaks another interface version")                          \
    X(10, CMD_BAD_PARAMETER, "cmd_bad_parameter",                             \
      "a command has an invalid parameter")                                   \
    X(11, CMD_NO_SUCH_OBJECT, "cmd_no_such_object",                           \
      "a command names no existing object")                                   \
    X(12, CMD_WRONG_OWNER, "cmd_wrong_owner",                                 \
      "a command joins objects of different contexts")                        \
    X(13, CMD_OBJECT_BUSY, "cmd_object_busy", "the object is still in use")   \
    X(14, CMD_OBJECT_LIMIT, "cmd_object_limit",                               \
      "the limit for this kind of object is reached")                         \
    X(15, CMD_BAD_PAGE_LIST, "cmd_bad_page_list", "a page list is invalid")   \
    X(16, CMD_BAD_RING, "cmd_bad_ring", "a ring's size is invalid")           \
    X(17, CMD_BAD_TRANSITION, "cmd_bad_transition",                           \
      "the QP cannot make this transition with these attributes")             \
    X(18, CMD_CONNECTION_IN_USE, "cmd_connection_in_use",                     \
      "another context has this connection")                                  \
    X(19, FEATURE_DISABLED, "feature_disabled", "the feature is not enabled") \
    X(20, CONTEXT_MEMORY_LIMIT, "context_memory_limit",                       \
      "the context has used up its share of card memory")                     \
    X(21, CARD_MEMORY_LIMIT, "card_memory_limit",                             \
      "the card's memory is used up")                                         \
    X(22, DMA_FAILED, "dma_failed", "guest memory cannot be reached")         \
    X(23, CARD_FATAL, "card_fatal", "the card is stopped")                    \
    X(24, INJECTED_FAULT, "injected_fault", "a fault was injected")           \
    X(32, DOORBELL_BAD_ACCESS, "doorbell_bad_access",                         \
      "no such doorbell, or a wrong access size")                             \
    X(33, DOORBELL_NO_SUCH_QUEUE, "doorbell_no_such_queue",                   \
      "a doorbell names no existing queue")                                   \
    X(34, DOORBELL_WRONG_UAR, "doorbell_wrong_uar",                           \
      "a doorbell came from another context's page")                          \
    X(35, DOORBELL_WRONG_STATE, "doorbell_wrong_state",                       \
      "a send doorbell came before the QP was ready to send")                 \
    X(36, BAD_PRODUCER_INDEX, "bad_producer_index",                           \
      "a producer index is impossible")                                       \
    X(37, BAD_WQE_STAMP, "bad_wqe_stamp",                                     \
      "a WQE's stamp does not match its slot")                                \
    X(38, BAD_CONSUMER_INDEX, "bad_consumer_index",                           \
      "a consumer index is impossible")                                       \
    X(39, CQ_OVERRUN, "cq_overrun", "a CQ is full")                           \
    X(40, CQ_FAILED, "cq_failed", "the QP's CQ is in error")                  \
    X(41, SRQ_FAILED, "srq_failed", "the QP's SRQ is in error")               \
    X(42, DM_BAD_ACCESS, "dm_bad_access",                                     \
      "an access to device memory is outside any block")                      \
    X(43, CQE_OVERWRITTEN, "cqe_overwritten",                                 \
      "a full CQ that ignores overruns lost its oldest entry")                \
    X(44, DOORBELL_NOTHING_NEW, "doorbell_nothing_new",                       \
      "a doorbell came with no new producer index")                           \
    X(48, WQE_BAD_OPCODE, "wqe_bad_opcode",                                   \
      "this QP cannot run the WQE's opcode")                                  \
    X(49, WQE_MALFORMED, "wqe_malformed", "a WQE is malformed")               \
    X(50, WQE_TOO_LONG, "wqe_too_long", "the message is too long")            \
    X(51, WQE_NOT_PRIVILEGED, "wqe_not_privileged",                           \
      "only a kernel QP may do this")                                         \
    X(52, WQE_BAD_AH, "wqe_bad_ah", "the address handle is not of this PD")   \
    X(53, WQE_FLUSHED, "wqe_flushed", "the WQE was flushed")                  \
    X(54, WQE_NO_READ_CREDIT, "wqe_no_read_credit",                           \
      "the QP's max_rd_atomic is 0")                                          \
    X(64, KEY_UNKNOWN, "key_unknown", "no region or window has this key")     \
    X(65, KEY_NOT_VALID, "key_not_valid", "the key is not valid now")         \
    X(66, KEY_WRONG_PD, "key_wrong_pd", "the key belongs to another PD")      \
    X(67, KEY_WRONG_QP, "key_wrong_qp", "the window is bound to another QP")  \
    X(68, KEY_WRONG_KIND, "key_wrong_kind",                                   \
      "this kind of key cannot be used so")                                   \
    X(69, KEY_NO_RIGHTS, "key_no_rights", "the key lacks the access right")   \
    X(70, QP_NO_RIGHTS, "qp_no_rights", "the QP lacks the access right")      \
    X(71, KEY_OUT_OF_RANGE, "key_out_of_range",                               \
      "the access is outside the key's range")                                \
    X(72, KEY_STILL_VALID, "key_still_valid",                                 \
      "the key must be invalidated first")                                    \
    X(73, KEY_HAS_WINDOWS, "key_has_windows",                                 \
      "windows are bound to the region")                                      \
    X(74, BIND_INVALID, "bind_invalid", "the window cannot be bound so")      \
    X(75, PAGE_FAULT_FAILED, "page_fault_failed",                             \
      "an on-demand page cannot be mapped")                                   \
    X(76, PAGE_NOT_PRESENT, "page_not_present",                               \
      "an on-demand page is being fetched")                                   \
    X(96, NO_SUCH_QP, "no_such_qp", "the packet names no existing QP")        \
    X(97, QP_NOT_RECEIVING, "qp_not_receiving",                               \
      "the QP's state takes no packets")                                      \
    X(98, WRONG_TRANSPORT, "wrong_transport",                                 \
      "the packet is of another transport than its QP")                       \
    X(99, WRONG_PEER, "wrong_peer", "the packet is not from the QP's peer")   \
    X(100, WRONG_PKEY, "wrong_pkey", "the packet has a wrong P_Key")          \
    X(101, WRONG_QKEY, "wrong_qkey", "the packet has a wrong Q_Key")          \
    X(102, BAD_MAD_LENGTH, "bad_mad_length",                                  \
      "a management datagram is not 256 bytes long")                          \
    X(103, NO_SUCH_GROUP, "no_such_group",                                    \
      "no QP has joined the multicast group")                                 \
    X(104, OUT_OF_SEQUENCE, "out_of_sequence",                                \
      "a request's PSN is ahead of the expected one")                         \
    X(105, DUPLICATE_REQUEST, "duplicate_request",                            \
      "a request was received before")                                        \
    X(106, STALE_DUPLICATE, "stale_duplicate",                                \
      "a repeated request is too old to answer")                              \
    X(107, BAD_OPCODE_SEQUENCE, "bad_opcode_sequence",                        \
      "the packet does not continue the message")                             \
    X(108, BAD_PACKET_LENGTH, "bad_packet_length",                            \
      "the payload does not fit the path MTU or the message")                 \
    X(109, OUT_OF_BUFFER, "out_of_buffer", "no receive is posted")            \
    X(110, RECEIVE_TOO_SMALL, "receive_too_small",                            \
      "the receive buffer is too small")                                      \
    X(111, TOO_MANY_READS, "too_many_reads",                                  \
      "more READs or atomics came than max_dest_rd_atomic allows")            \
    X(112, MISALIGNED_ATOMIC, "misaligned_atomic",                            \
      "an atomic's address is not a multiple of 8")                           \
    X(113, BAD_XRC_SRQ, "bad_xrc_srq",                                        \
      "the packet names no SRQ of the QP's XRC domain")                       \
    X(114, UNSUPPORTED_REQUEST, "unsupported_request",                        \
      "the QP does not serve this request")                                   \
    X(115, BAD_DUPLICATE, "bad_duplicate",                                    \
      "a repeated READ is no part of its original, or too many wait")         \
    X(128, STALE_RESPONSE, "stale_response",                                  \
      "a response answers nothing that is outstanding")                       \
    X(129, BAD_RESPONSE, "bad_response",                                      \
      "a response does not fit its request")                                  \
    X(130, IMPLIED_NAK_SEQ_ERR, "implied_nak_seq_err",                        \
      "a response went missing")                                              \
    X(131, PACKET_SEQ_ERR, "packet_seq_err", "the peer missed a request")     \
    X(132, RNR_NAK, "rnr_nak", "the peer has no receive posted")              \
    X(133, LOCAL_ACK_TIMEOUT_ERR, "local_ack_timeout_err",                    \
      "no acknowledgement came in time")                                      \
    X(134, RETRY_EXCEEDED, "retry_exceeded", "the peer does not answer")      \
    X(135, RNR_NAK_RETRY_ERR, "rnr_nak_retry_err",                            \
      "the peer still has no receive posted")                                 \
    X(136, REQ_REMOTE_INVALID_REQUEST, "req_remote_invalid_request",          \
      "the peer found the request invalid")                                   \
    X(137, REQ_REMOTE_ACCESS_ERRORS, "req_remote_access_errors",              \
      "the peer refused the access")                                          \
    X(138, REQ_REMOTE_OPERATION_ERROR, "req_remote_operation_error",          \
      "the peer could not carry the request out")                             \
    X(139, REQ_REMOTE_PAGE_FAULT, "req_remote_page_fault",                    \
      "the peer had to fetch an on-demand page")

#define QHCA_REASONS(X) QHCA_CORE_REASONS(X) QHCA_PORT_REASONS(X)

enum qhca_reason {
    QHCA_OK = 0,
#define QHCA_REASON_ENUM(number, id, name, text) QHCA_REASON_##id = (number),
    QHCA_REASONS(QHCA_REASON_ENUM)
#undef QHCA_REASON_ENUM
};

#define QHCA_REASON_LIMIT 512

#endif
