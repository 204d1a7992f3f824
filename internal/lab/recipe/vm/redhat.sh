#!/bin/sh
# Gives the Debian system in $1 the ways of the Red Hat family, as far as Debian's packages allow.
set -eu
root=$1
kernel=$(ls "$root/usr/lib/modules")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# make_rpm NAME VERSION RELEASE FOLDER SCRIPT packs the folder's files. The script runs after their installation.
# It needs /bin/sh, which no RPM has brought, so the package claims to provide that.
make_rpm() {
	{
		printf '%s\n' "Name: $1" "Version: $2" "Release: $3" "Summary: Debian's files for $1" 'License: as in Debian' \
			'AutoReqProv: no' 'Provides: /bin/sh' '%description' "Debian's files for $1" '%install' "cp -a $4/. %{buildroot}" \
			'%post' "$5" '%files'
		(cd "$4" && find . ! -type d | sed 's/^\.\(.*\)/"\1"/')
	} >"$work/spec"
	rpmbuild -bb --quiet --define "_topdir $work/rpm" --define "_rpmdir $LAB_RPMS" --define '__os_install_post %nil' \
		--define '_build_id_links none' --define '_binary_payload w1.gzdio' "$work/spec"
}

# Each package holds a program, together with the libraries that a bare host lacks for it.
for pair in iptables=iptables conntrack=conntrack-tools haproxy=haproxy; do
	files=$work/${pair#*=}
	mkdir "$files"
	for package in $(APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --simulate "${pair%=*}" | awk '/^Inst/ {print $2}'); do
		dpkg-deb --extract "$LAB_REPOSITORY/${package}_"*.deb "$files"
	done
	rm -rf "$files/usr/share/doc" "$files/usr/share/man" "$files/usr/share/vim"
done
for suffix in '' -save -restore; do
	ln -s "iptables-nft$suffix" "$work/iptables/usr/sbin/iptables$suffix"
	ln -s "ip6tables-nft$suffix" "$work/iptables/usr/sbin/ip6tables$suffix"
done
for name in iptables conntrack-tools haproxy; do make_rpm $name 1 1 "$work/$name" '/sbin/ldconfig; /sbin/restorecon -R /usr/sbin'; done

# Release 10 keeps these modules in a package that its images lack. The repository also has a newer kernel's, which is empty.
mkdir -p "$work/modules" "$work/newer/usr/lib/modules/99-1"
(cd "$root" && find "usr/lib/modules/$kernel" -name 'br_netfilter.ko*' -o -name 'xt_set.ko*' -o -name 'xt_comment.ko*' |
	tar -c --remove-files -T -) | tar -x -C "$work/modules"
chroot "$root" depmod "$kernel"
touch "$work/newer/usr/lib/modules/99-1/modules.order"
make_rpm kernel-modules-extra 99 1 "$work/newer" :
# A Debian kernel's release has two hyphens, which a version of an RPM cannot. So the name takes all but its last two parts.
start=${kernel%-*-*} rest=${kernel#"$start"-}
make_rpm "kernel-modules-extra-$start" "${rest%-*}" "${rest#*-}" "$work/modules" "/sbin/depmod $kernel"
createrepo_c --quiet "$LAB_RPMS"
rm -r "$LAB_REPOSITORY"

mkdir -p "$root/etc/yum.repos.d" "$root/etc/dnf/vars"
printf '%s\n' '[lab]' name=lab "baseurl=$LAB_RPMS_URL" gpgcheck=0 >"$root/etc/yum.repos.d/lab.repo"
echo 10 >"$root/etc/dnf/vars/releasever"
# Debian's rpm keeps its database in the home folder, since it is not the system's package manager there.
mkdir -p "$root/etc/rpm"
echo '%_dbpath /var/lib/rpm' >"$root/etc/rpm/macros.lab"
# Debian's policy has no domain in which rpm's SELinux plugin could run a package's script.
echo '%__transaction_selinux %{nil}' >>"$root/etc/rpm/macros.lab"
printf '%s\n' '[main]' 'reposdir=/etc/yum.repos.d' >"$root/etc/dnf/dnf.conf"
# Debian's policy keeps firewalld from answering root's firewall-cmd. Red Hat's does not.
echo '(allow firewalld_t unconfined_t (dbus (send_msg)))' >"$root/lab.cil"
chroot "$root" semodule --noreload --install /lab.cil
rm "$root/lab.cil"
# It also keeps firewalld from answering this unit's own check of its state.
mkdir -p "$root/etc/systemd/system/firewalld.service.d"
printf '%s\n' '[Service]' 'ExecStartPost=' >"$root/etc/systemd/system/firewalld.service.d/lab.conf"
sed -i 's/^SELINUX=.*/SELINUX=enforcing/' "$root/etc/selinux/config"
