package remote

import (
	"crypto/rand"
	"fmt"
)

// A command is a conversation within one session. The host speaks in marks, made of a random
// tag that no shell rc can print by chance, and nothing secret is sent before it is asked for:
//
//	stderr  TAG-sudo    not root, so sudo comes next
//	stderr  TAG-ask     sudo's prompt, the same in any locale  ->  the password
//	both    TAG-root    now root; all output so far was noise  ->  the script
//	stdout  TAG-loaded  the script is in memory                ->  its stdin
//
// The last mark is there because some versions of head read ahead.
//
// The login shell may be fish or csh, so both stages are single-quoted words
// with no quote, backslash, newline or exclamation mark in them.
const (
	fullPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

	// Arguments: the tag, the script's length, rootStage, sudo's flag.
	userStage = `export LC_ALL=C PATH="$PATH:` + fullPath + `"; ` +
		`if [ "$(id -u)" = 0 ]; then exec /bin/sh -c "$3" sh "$1" "$2"; fi; ` +
		`echo "$1-sudo" >&2; ` +
		`exec sudo "$4" -H -p "$1-ask" -- /bin/sh -c "$3" sh "$1" "$2"`

	// Arguments: the tag, the script's length. A script that was cut short lacks the tag at its end, and never starts.
	rootStage = `set -eu; umask 022; export LC_ALL=C PATH=` + fullPath + `; cd /; ` +
		`echo "$1-root" >&2; echo; echo "$1-root"; ` +
		`unset slipway_script; slipway_script=$(head -c "$2"); ` +
		`case $slipway_script in *"#$1") ;; *) echo "the script did not arrive whole" >&2; exit 125;; esac; ` +
		`echo "$1-loaded"; set --; eval "unset slipway_script; $slipway_script"`
)

type tag string

func newTag() tag { return tag(rand.Text()) }

func (t tag) sudo() string   { return string(t) + "-sudo\n" }
func (t tag) ask() string    { return string(t) + "-ask" }
func (t tag) root() string   { return string(t) + "-root\n" }
func (t tag) loaded() string { return string(t) + "-loaded\n" }

// seal ends a script with the tag, by which the host knows that all of it has arrived.
func (t tag) seal(script string) string { return script + "\n\n#" + string(t) }

// commandLine is all that other users of the host, and its logs, get to see.
func (t tag) commandLine(sealed string, havePassword bool) string {
	flag := "-n" // fail rather than ask, so that no failed login is counted
	if havePassword {
		flag = "-S"
	}
	return fmt.Sprintf("exec /bin/sh -c '%s' sh %s %d '%s' %s", userStage, t, len(sealed), rootStage, flag)
}
