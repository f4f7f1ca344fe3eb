#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Installs the given .deb files in the sandbox, starting no service.
set -eu

[ $# != 0 ] || exit 0

printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d

# An ordinary user's namespace has one id, so changes of owner must be faked.
DEBIAN_FRONTEND=noninteractive FAKEROOTDONTTRYCHOWN=1 fakeroot \
    apt-get install --yes --no-install-recommends \
    --option=APT::Sandbox::User=root --option=Dpkg::Use-Pty=false "$@"

rm /usr/sbin/policy-rc.d
