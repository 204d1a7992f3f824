package configdiff

import "testing"

func FuzzATextDoesNotDifferFromItself(f *testing.F) {
	f.Add("[a]\nb = c\n")
	f.Add("a: [{name: b}, --c=d]\n")
	f.Add("a: [")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) List{Lines, YAML} {
			list := parse(text)
			// A text that cannot be read is reported as that, whatever it is compared with.
			_, broken := list[unreadable]
			if difference := Explain(list, parse(text), nil); (difference != "") != broken {
				t.Errorf("the difference is %q", difference)
			}
		}
	})
}
