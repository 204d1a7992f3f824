package compat

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, s := range []string{"1.34.3", "v1.34.3"} {
		if v, err := Parse(s); err != nil || v != (Version{1, 34, 3}) || v.Tag() != "v1.34.3" {
			t.Errorf("%q: got %v, %v", s, v, err)
		}
	}
	for _, s := range []string{"", "1.34", "latest", "1.34.3.1", "1.34.3-rc.1", " 1.34.3", "1.34.3\n", "1.034.3",
		"V1.34.3", "1.-1.0", "1.99999999999999999999.0"} {
		if v, err := Parse(s); err == nil || !strings.Contains(err.Error(), "MAJOR.MINOR.PATCH") {
			t.Errorf("%q: got %v, %v", s, v, err)
		}
	}
}

func TestFind(t *testing.T) {
	for output, want := range map[string]Version{
		"etcd Version: 3.6.17\nGit SHA: abc\nGo Version: go1.24.9": {3, 6, 17},
		"containerd github.com/containerd/containerd/v2 v2.2.10 a": {2, 2, 10},
		"runc version 1.4.1\nspec: 1.3.0":                          {1, 4, 1},
		"v1.30.2-eks-abc":                                          {1, 30, 2},
		"10.77.0.1:5000/kube-apiserver:v1.34.3":                    {1, 34, 3},
		"registry.k8s.io/pause:3.10":                               {},
		"kubelet: not found":                                       {},
	} {
		if got, ok := Find(output); got != want || ok == want.IsZero() {
			t.Errorf("%q: got %v, %t", output, got, ok)
		}
	}
}

func TestOrder(t *testing.T) {
	ascending := []Version{{}, {1, 9, 30}, {1, 10, 2}, {1, 10, 10}, {2, 0, 0}}
	for i, v := range ascending[1:] {
		if before := ascending[i]; before.Compare(v) != -1 || v.Compare(before) != 1 {
			t.Errorf("%s is not before %s", before, v)
		}
		if !v.AtLeast(v.Major, v.Minor) || v.AtLeast(v.Major, v.Minor+1) || !v.AtLeast(0, 99) {
			t.Errorf("AtLeast is wrong for %s", v)
		}
	}
}

func TestJSON(t *testing.T) {
	const want = `["1.34.3",""]`
	if got, err := json.Marshal([]Version{{1, 34, 3}, {}}); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	got := [2]Version{{9, 9, 9}, {9, 9, 9}}
	if err := json.Unmarshal([]byte(want), &got); err != nil || got != [2]Version{{1, 34, 3}, {}} {
		t.Errorf("got %v, %v", got, err)
	}
	if err := json.Unmarshal([]byte(`["1.34"]`), &got); err == nil {
		t.Error("1.34 was accepted")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("v1.34.3")
	f.Add("10.0.0.1/a:1.2.3-rc")
	f.Fuzz(func(t *testing.T, s string) {
		found, ok := Find(s)
		if ok && !strings.Contains(s, found.String()) {
			t.Errorf("found %s", found)
		}
		if v, err := Parse(s); err == nil && (v != found || v.String() != strings.TrimPrefix(s, "v")) {
			t.Errorf("parsed %s, found %s", v, found)
		}
	})
}
