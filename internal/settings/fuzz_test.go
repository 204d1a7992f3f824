package settings

import "testing"

func FuzzATextDoesNotDifferFromItself(f *testing.F) {
	f.Add("[a]\nb = c\n")
	f.Add("a: [{name: b}, --c=d]\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) List{Lines, YAML} {
			if difference := Explain(parse(text), parse(text), nil); difference != "" {
				t.Error(difference)
			}
		}
	})
}
