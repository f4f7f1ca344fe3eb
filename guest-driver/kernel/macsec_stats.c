// SPDX-License-Identifier: GPL-2.0-or-later
/* MACsec offload: statistics, and the packet numbers shown beside them. */
#include <net/macsec.h>

#include "net.h"

static int qhca_macsec_query(struct macsec_context *ctx,
			     enum qhca_macsec_level level,
			     struct qhca_macsec_stats *stats)
{
	struct qhca_macsec_path path = qhca_macsec_path(ctx, level);

	return qhca_cmd(qhca_macsec_card(ctx), QHCA_CMD_QUERY_MACSEC, &path,
			sizeof(path), stats, sizeof(*stats));
}

int qhca_macsec_dev_stats(struct macsec_context *ctx)
{
	struct macsec_dev_stats *out = ctx->stats.dev_stats;
	struct qhca_macsec_stats stats;
	int err = qhca_macsec_query(ctx, QHCA_MACSEC_SECY, &stats);

	if (err)
		return err;

	out->OutPktsTooLong = le64_to_cpu(stats.out_pkts_too_long);
	out->InPktsBadTag = le64_to_cpu(stats.in_pkts_bad_tag);
	out->InPktsNoSCI = le64_to_cpu(stats.in_pkts_no_sci);
	return 0;
}

int qhca_macsec_tx_sc_stats(struct macsec_context *ctx)
{
	struct macsec_tx_sc_stats *out = ctx->stats.tx_sc_stats;
	struct qhca_macsec_stats stats;
	int err = qhca_macsec_query(ctx, QHCA_MACSEC_SECY, &stats);

	if (err)
		return err;

	out->OutPktsProtected = le64_to_cpu(stats.out_pkts_protected);
	out->OutPktsEncrypted = le64_to_cpu(stats.out_pkts_encrypted);
	out->OutOctetsProtected = le64_to_cpu(stats.out_octets_protected);
	out->OutOctetsEncrypted = le64_to_cpu(stats.out_octets_encrypted);
	return 0;
}

int qhca_macsec_tx_sa_stats(struct macsec_context *ctx)
{
	struct macsec_tx_sa_stats *out = ctx->stats.tx_sa_stats;
	struct qhca_macsec_stats stats;
	int err = qhca_macsec_query(ctx, QHCA_MACSEC_TX_SA, &stats);

	if (err)
		return err;

	out->OutPktsProtected = le64_to_cpu(stats.out_pkts_protected);
	out->OutPktsEncrypted = le64_to_cpu(stats.out_pkts_encrypted);

	spin_lock_bh(&ctx->sa.tx_sa->lock);
	ctx->sa.tx_sa->next_pn = le64_to_cpu(stats.next_pn);
	spin_unlock_bh(&ctx->sa.tx_sa->lock);
	return 0;
}

int qhca_macsec_rx_sc_stats(struct macsec_context *ctx)
{
	struct macsec_rx_sc_stats *out = ctx->stats.rx_sc_stats;
	struct qhca_macsec_stats stats;
	int err = qhca_macsec_query(ctx, QHCA_MACSEC_RX_SC, &stats);

	if (err)
		return err;

	out->InOctetsValidated = le64_to_cpu(stats.in_octets_validated);
	out->InOctetsDecrypted = le64_to_cpu(stats.in_octets_decrypted);
	out->InPktsOK = le64_to_cpu(stats.in_pkts_ok);
	out->InPktsDelayed = le64_to_cpu(stats.in_pkts_delayed);
	out->InPktsLate = le64_to_cpu(stats.in_pkts_late);
	out->InPktsNotValid = le64_to_cpu(stats.in_pkts_not_valid);
	out->InPktsNotUsingSA = le64_to_cpu(stats.in_pkts_not_using_sa);
	return 0;
}

int qhca_macsec_rx_sa_stats(struct macsec_context *ctx)
{
	struct macsec_rx_sa_stats *out = ctx->stats.rx_sa_stats;
	struct qhca_macsec_stats stats;
	int err = qhca_macsec_query(ctx, QHCA_MACSEC_RX_SA, &stats);

	if (err)
		return err;

	out->InPktsOK = le64_to_cpu(stats.in_pkts_ok);
	out->InPktsNotValid = le64_to_cpu(stats.in_pkts_not_valid);
	out->InPktsNotUsingSA = le64_to_cpu(stats.in_pkts_not_using_sa);

	spin_lock_bh(&ctx->sa.rx_sa->lock);
	ctx->sa.rx_sa->next_pn = le64_to_cpu(stats.next_pn);
	spin_unlock_bh(&ctx->sa.rx_sa->lock);
	return 0;
}
