// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * MACsec offload: the keys that must outlast sleep. All under RTNL.
 *
 * Linux passes a key only once, and the card loses it in any reset. The driver
 * gives it back only with the packet number that the SA had reached, since an
 * earlier one would repeat nonces. It can read that before sleep, but not after
 * a failure.
 */
#include <linux/rtnetlink.h>
#include <net/macsec.h>

#include "net.h"

struct qhca_key {
	struct list_head node;
	struct qhca_cmd_set_sa cmd; /* the command that recreates the SA */
	bool saved; /* no frame has passed since cmd's packet number was read */
	bool spent; /* the SA had used its last packet number by then */
};

/* Whether @path names the SA of @key, or an object that holds it. */
static bool qhca_key_is_under(const struct qhca_key *key,
			      const struct qhca_macsec_path *path)
{
	const struct qhca_macsec_path *own = &key->cmd.path;

	switch (path->level) {
	case QHCA_MACSEC_SECY:
		return true;
	case QHCA_MACSEC_RX_SC:
		return own->level == QHCA_MACSEC_RX_SA &&
		       !memcmp(own->sci, path->sci, sizeof(own->sci));
	default:
		return !memcmp(own, path, sizeof(*own));
	}
}

static struct qhca_key *qhca_key_find(struct qhca_secy *secy,
				      const struct qhca_macsec_path *path)
{
	struct qhca_key *key;

	list_for_each_entry(key, &secy->keys, node)
		if (qhca_key_is_under(key, path))
			return key;
	return NULL;
}

static void qhca_key_free(struct qhca_key *key)
{
	list_del(&key->node);
	kfree_sensitive(key);
}

void qhca_keys_drop(struct qhca_secy *secy, const struct qhca_macsec_path *path)
{
	struct qhca_key *key;

	while ((key = qhca_key_find(secy, path)))
		qhca_key_free(key);
}

static int qhca_set_sa(struct qhca_card *card,
		       const struct qhca_cmd_set_sa *cmd)
{
	return qhca_cmd(card, QHCA_CMD_SET_SA, cmd, sizeof(*cmd), NULL, 0);
}

static int qhca_key_add(struct qhca_card *card, struct qhca_secy *secy,
			const struct qhca_cmd_set_sa *cmd)
{
	struct qhca_key *key = kzalloc(sizeof(*key), GFP_KERNEL);
	int err = key ? qhca_set_sa(card, cmd) : -ENOMEM;

	if (err) {
		kfree(key);
		return err;
	}

	key->cmd = *cmd;
	list_add(&key->node, &secy->keys);
	return 0;
}

/* Makes or changes an SA in the card, and keeps a copy of it. */
int qhca_keys_set_sa(struct qhca_card *card, struct qhca_secy *secy,
		     const struct qhca_cmd_set_sa *cmd)
{
	const __le32 active = cpu_to_le32(QHCA_SA_ACTIVE);
	struct qhca_key *key;
	int err;

	if (le32_to_cpu(cmd->flags) & QHCA_SA_SET_KEY)
		return qhca_key_add(card, secy, cmd);

	err = qhca_set_sa(card, cmd);
	key = qhca_key_find(secy, &cmd->path);
	if (!err && key)
		key->cmd.flags = (key->cmd.flags & ~active) |
				 (cmd->flags & active);
	return err;
}

static void qhca_key_save(struct qhca_card *card, struct qhca_key *key,
			  bool xpn)
{
	struct qhca_macsec_stats stats;

	if (qhca_cmd(card, QHCA_CMD_QUERY_MACSEC, &key->cmd.path,
		     sizeof(key->cmd.path), &stats, sizeof(stats)))
		return;

	key->spent = stats.exhausted ||
		     (!xpn && le64_to_cpu(stats.next_pn) > U32_MAX);
	key->saved = !key->spent;
	key->cmd.next_pn = stats.next_pn;
}

/* Call when the port has stopped, and before the reset. Takes RTNL. */
void qhca_keys_save(struct qhca_card *card)
{
	struct qhca_secy *secy;
	struct qhca_key *key;
	unsigned long index;

	rtnl_lock();
	xa_for_each(&qhca_card_net(card)->macsec.secys, index, secy)
		list_for_each_entry(key, &secy->keys, node)
			qhca_key_save(card, key, secy->secy->xpn);
	rtnl_unlock();
}

/* Undoes qhca_keys_save(), if frames may have passed since. Takes RTNL. */
void qhca_keys_distrust(struct qhca_card *card)
{
	struct qhca_secy *secy;
	struct qhca_key *key;
	unsigned long index;

	rtnl_lock();
	xa_for_each(&qhca_card_net(card)->macsec.secys, index, secy)
		list_for_each_entry(key, &secy->keys, node)
			key->saved = false;
	rtnl_unlock();
}

/* Marks the SA as inactive in Linux, after a reset took it from the card. */
static void qhca_sa_turn_off(struct macsec_secy *secy,
			     const struct qhca_macsec_path *path)
{
	struct macsec_rx_sc *sc;

	if (path->level == QHCA_MACSEC_TX_SA) {
		macsec_pn_wrapped(secy,
				  rtnl_dereference(secy->tx_sc.sa[path->an]));
		return;
	}

	for (sc = rtnl_dereference(secy->rx_sc); sc;
	     sc = rtnl_dereference(sc->next))
		if (!memcmp(&sc->sci, path->sci, sizeof(path->sci)))
			rtnl_dereference(sc->sa[path->an])->active = false;
}

/* After a reset, drops the keys whose packet numbers were not saved first. */
void qhca_keys_forget_unsaved(struct qhca_secy *secy)
{
	struct qhca_key *key, *next;
	bool lost = false;

	list_for_each_entry_safe(key, next, &secy->keys, node) {
		if (key->saved)
			continue;

		qhca_sa_turn_off(secy->secy, &key->cmd.path);
		lost |= !key->spent;
		qhca_key_free(key);
	}
	if (lost)
		netdev_warn(
			secy->netdev,
			"the card's reset erased the MACsec keys: nothing passes until the SAs are replaced, with new keys\n");
}

int qhca_keys_restore(struct qhca_card *card, struct qhca_secy *secy)
{
	struct qhca_key *key;
	int err;

	list_for_each_entry(key, &secy->keys, node) {
		key->saved = false;
		err = qhca_set_sa(card, &key->cmd);
		if (err)
			return err;
	}
	return 0;
}
