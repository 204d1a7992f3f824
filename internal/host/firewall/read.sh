# shellcheck shell=sh
# Functions that read ufw and firewalld, as part of a host's probe. On a host that has neither, they start no program.

ufw_is_enabled() {
	if [ ! -f /etc/ufw/ufw.conf ] || ! command -v ufw >/dev/null; then return 1; fi
	while read -r setting || [ -n "$setting" ]; do
		case $setting in ENABLED=yes | ENABLED=YES | 'ENABLED="yes"') return 0 ;; esac
	done </etc/ufw/ufw.conf
	return 1
}

# show_ufw_chains prints the rules that are in force. It prints nothing if ufw has not loaded them.
show_ufw_chains() {
	rules=$(iptables -w -S) || return
	printf '%s\n' "$rules" "$(ip6tables -w -S 2>/dev/null)" | sed -n '/^-[NA] ufw6\{0,1\}-user-\(input\|forward\)/p'
}

# show_firewalld [--permanent] prints every zone, and Slipway's policy where that has been made.
show_firewalld() {
	firewall-cmd "$@" --list-all-zones || return
	if [ -f /etc/firewalld/policies/slipway.xml ]; then
		policies=$(firewall-cmd "$@" --list-all-policies) || return
		printf '%s\n' "$policies" | sed -n '/^slipway\( \|$\)/,/^$/{s/^slipway.*/policy:slipway/;p;}'
	fi
}

show_firewalld_host() {
	sed -n 's/^ *DefaultZone *= */default-zone /p' /etc/firewalld/firewalld.conf 2>/dev/null
	if [ -d /usr/lib/firewalld/policies ]; then echo has-policies; fi
	ip -o -4 address show | sed -n 's/^[0-9]*: *\([^ ]*\) *inet \([0-9.]*\).*/address \2 \1/p'
}

# read_firewalls reads once, though a host with two roles is asked twice.
read_firewalls() {
	[ -z "${firewalls_read-}" ] || return 0
	firewalls_read=yes
	if ufw_is_enabled; then record answer ufw show_ufw_chains; fi
	if [ -d /run/firewalld ] && systemctl is-active -q firewalld; then
		record answer firewalld show_firewalld
		record answer firewalld-permanent show_firewalld --permanent
		record answer firewalld-host show_firewalld_host
	fi
}
