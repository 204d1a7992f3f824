package artifact

import (
	"strings"
	"testing"
)

func TestFindChecksum(t *testing.T) {
	a, b := strings.Repeat("a", 64), strings.Repeat("b", 64)
	for _, c := range []struct{ name, text, want string }{
		{"bare", a, a},
		{"bare, in capitals, with a newline", strings.ToUpper(a) + "\r\n", a},
		{"a list", b + "  runc.amd64\n" + a + "  runc.arm64\n", a},
		{"binary mode, with a folder", a + " *out/runc.arm64\n", a},
		{"clear-signed", "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + a + "  runc.arm64\n-----BEGIN PGP " +
			"SIGNATURE-----\n\n" + b + "\n-----END PGP SIGNATURE-----\n", a},
		{"other files only", a + "  runc.arm64.asc\n" + b + "  xrunc.arm64\n", ""},
		{"SHA-512", a + a + "  runc.arm64\n", ""},
		{"a login page", "<html>Sign in</html>", ""},
		{"empty", "", ""},
	} {
		if got, ok := findChecksum(c.text, "runc.arm64"); got != c.want || ok != (c.want != "") {
			t.Errorf("%s: got %q, %t", c.name, got, ok)
		}
	}
}

func FuzzFindChecksum(f *testing.F) {
	f.Add(strings.Repeat("A", 64)+" *runc\n", "runc")
	f.Fuzz(func(t *testing.T, text, name string) {
		if sum, ok := findChecksum(text, name); ok &&
			(len(sum) != 64 || !strings.Contains(strings.ToLower(text), sum)) {
			t.Errorf("found %q", sum)
		}
	})
}
