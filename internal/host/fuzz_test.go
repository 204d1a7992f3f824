package host

import (
	"strings"
	"testing"
	"time"
)

func FuzzParseSnapshot(f *testing.F) {
	f.Add(
		"facts\x00\x00address=eth0 10.0.0.1/24\nmount=/ rw\nlistener=LISTEN 0 1 *:22 *:*\x000\x00files\x00\x00644 0 " +
			"/a\n==> /a <==\nb\x000\x00clock\x00\x001\x000\x00",
	)
	f.Fuzz(func(t *testing.T, out string) {
		snapshot, err := parseSnapshot(out, time.Now())
		if err == nil && !strings.Contains(out, "clock\x00") {
			t.Error("an answer that was cut short has passed")
		}
		if point := snapshot.Facts.MountOf(BinDir); !strings.HasPrefix(BinDir, point) {
			t.Errorf("%s is not under %s", BinDir, point)
		}
	})
}

func FuzzParseRoute(f *testing.F) {
	f.Add("edge/[::1]:2222")
	f.Fuzz(func(t *testing.T, route string) {
		if spec, err := ParseRoute(route); err == nil {
			if again, err := ParseRoute(spec.Route()); err != nil || again.Route() != spec.Route() {
				t.Errorf("%q becomes %q, and then %q: %v", route, spec.Route(), again.Route(), err)
			}
		}
	})
}
