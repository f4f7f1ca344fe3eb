// SPDX-License-Identifier: GPL-2.0-or-later
/* MACsec offload: secure associations. All under RTNL. */
#include <linux/rtnetlink.h>
#include <net/macsec.h>

#include "net.h"

/* Builds the card's name for the SecY, channel or SA that @ctx refers to. */
struct qhca_macsec_path qhca_macsec_path(const struct macsec_context *ctx,
					 enum qhca_macsec_level level)
{
	struct qhca_macsec_path path = {
		.secy = cpu_to_le16(qhca_macsec_secy(ctx)->index),
		.level = level,
	};

	if (level == QHCA_MACSEC_TX_SA || level == QHCA_MACSEC_RX_SA)
		path.an = ctx->sa.assoc_num;
	if (level == QHCA_MACSEC_RX_SC)
		memcpy(path.sci, &ctx->rx_sc->sci, sizeof(path.sci));
	if (level == QHCA_MACSEC_RX_SA)
		memcpy(path.sci, &ctx->sa.rx_sa->sc->sci, sizeof(path.sci));
	return path;
}

/* What transmit and receive SAs have in common. */
struct qhca_sa_view {
	enum qhca_macsec_level level;
	const struct macsec_key *key;
	ssci_t ssci;
	u64 next_pn;
	bool active;
};

#define QHCA_SA_VIEW(sa_level, sa)                                       \
	(&(const struct qhca_sa_view){ sa_level, &(sa)->key, (sa)->ssci, \
				       (sa)->next_pn, (sa)->active })

static int qhca_sa_push(struct macsec_context *ctx,
			const struct qhca_sa_view *sa, u32 flags)
{
	struct qhca_cmd_set_sa cmd = {
		.path = qhca_macsec_path(ctx, sa->level),
		.flags = cpu_to_le32(flags | (sa->active ? QHCA_SA_ACTIVE : 0)),
	};
	int err;

	if (flags & QHCA_SA_SET_PN)
		cmd.next_pn = cpu_to_le64(sa->next_pn);
	if (flags & QHCA_SA_SET_KEY) {
		memcpy(cmd.key, ctx->sa.key, ctx->secy->key_len);
		if (ctx->secy->xpn) {
			memcpy(cmd.ssci, &sa->ssci, sizeof(cmd.ssci));
			memcpy(cmd.salt, sa->key->salt.bytes, sizeof(cmd.salt));
		}
	}

	err = qhca_keys_set_sa(qhca_macsec_card(ctx), qhca_macsec_secy(ctx),
			       &cmd);
	memzero_explicit(&cmd, sizeof(cmd));
	return err;
}

static int qhca_sa_add(struct macsec_context *ctx,
		       const struct qhca_sa_view *sa)
{
	return qhca_sa_push(ctx, sa, QHCA_SA_SET_KEY | QHCA_SA_SET_PN);
}

static int qhca_sa_update(struct macsec_context *ctx,
			  const struct qhca_sa_view *sa)
{
	int err = qhca_sa_push(ctx, sa, ctx->sa.update_pn ? QHCA_SA_SET_PN : 0);

	if (err != -ENOENT)
		return err;

	/*
	 * A reset has taken the SA's key. Still let the user turn it off, which
	 * must come before deleting it.
	 */
	if (!sa->active)
		return 0;
	netdev_warn(
		ctx->secy->netdev,
		"SA %u lost its key in a reset: delete it and add it anew\n",
		ctx->sa.assoc_num);
	return -ENOKEY;
}

static int qhca_sa_delete(struct macsec_context *ctx,
			  enum qhca_macsec_level level)
{
	struct qhca_macsec_path path = qhca_macsec_path(ctx, level);

	qhca_keys_drop(qhca_macsec_secy(ctx), &path);
	qhca_cmd_insist(qhca_macsec_card(ctx), QHCA_CMD_DELETE_SA, &path,
			sizeof(path));
	return 0;
}

static int qhca_txsa_changed(struct macsec_context *ctx, int err)
{
	if (!err && ctx->sa.assoc_num == ctx->secy->tx_sc.encoding_sa)
		qhca_secy_check_sa(qhca_macsec_secy(ctx),
				   ctx->sa.tx_sa->active);
	return err;
}

int qhca_macsec_add_txsa(struct macsec_context *ctx)
{
	int err = qhca_sa_add(ctx,
			      QHCA_SA_VIEW(QHCA_MACSEC_TX_SA, ctx->sa.tx_sa));

	return qhca_txsa_changed(ctx, err);
}

int qhca_macsec_upd_txsa(struct macsec_context *ctx)
{
	int err = qhca_sa_update(ctx, QHCA_SA_VIEW(QHCA_MACSEC_TX_SA,
						   ctx->sa.tx_sa));

	return qhca_txsa_changed(ctx, err);
}

int qhca_macsec_del_txsa(struct macsec_context *ctx)
{
	return qhca_sa_delete(ctx, QHCA_MACSEC_TX_SA);
}

int qhca_macsec_add_rxsa(struct macsec_context *ctx)
{
	return qhca_sa_add(ctx, QHCA_SA_VIEW(QHCA_MACSEC_RX_SA, ctx->sa.rx_sa));
}

int qhca_macsec_upd_rxsa(struct macsec_context *ctx)
{
	return qhca_sa_update(ctx,
			      QHCA_SA_VIEW(QHCA_MACSEC_RX_SA, ctx->sa.rx_sa));
}

int qhca_macsec_del_rxsa(struct macsec_context *ctx)
{
	return qhca_sa_delete(ctx, QHCA_MACSEC_RX_SA);
}

static void qhca_check_exhausted(struct qhca_card *card, struct qhca_secy *own,
				 u8 an)
{
	struct macsec_tx_sa *sa = rtnl_dereference(own->secy->tx_sc.sa[an]);
	struct qhca_macsec_path path = {
		.secy = cpu_to_le16(own->index),
		.level = QHCA_MACSEC_TX_SA,
		.an = an,
	};
	struct qhca_macsec_stats stats;

	if (!sa || !sa->active ||
	    qhca_cmd(card, QHCA_CMD_QUERY_MACSEC, &path, sizeof(path), &stats,
		     sizeof(stats)) ||
	    !stats.exhausted)
		return;

	macsec_pn_wrapped(own->secy, sa);
	netdev_warn(own->netdev,
		    "transmit SA %u has used up its packet numbers and stops\n",
		    an);
}

void qhca_macsec_pn_work(struct work_struct *work)
{
	struct qhca_net *net =
		container_of(work, struct qhca_net, macsec.pn_work);
	struct qhca_secy *secy;
	unsigned long index;
	u8 an;

	rtnl_lock();
	xa_for_each(&net->macsec.secys, index, secy)
		for (an = 0; an < MACSEC_NUM_AN; an++)
			qhca_check_exhausted(net->card, secy, an);
	rtnl_unlock();
}

void qhca_macsec_pn_event(struct qhca_card *card)
{
	queue_work(card->wq, &qhca_card_net(card)->macsec.pn_work);
}
