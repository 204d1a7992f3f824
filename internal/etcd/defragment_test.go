package etcd

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// fill gives members a file of one size in MiB, of which the other is in use.
func (s *scene) fill(size, inUse int64, names ...string) {
	for _, name := range names {
		s.status(name, func(st *Status) { st.FileSize, st.SizeInUse = size*host.MiB, inUse*host.MiB })
	}
}

func (s *scene) defragmentedAgo(name string, ago time.Duration) {
	s.write(name, host.File{Path: defragmentedPath, Content: fmt.Sprintln(s.At.Add(-ago).Unix())})
}

func TestMembersAreDefragmentedInTurnWhenThatIsWorthAPause(t *testing.T) {
	const line = "%s: more than half of etcd's file is free space; want it defragmented"
	const day = 24 * time.Hour
	check(t, []outcome{
		{"a small file is left alone", func(s *scene) { s.fill(90, 1, trio...) }, nil, nil},
		{"so is one that is mostly in use", func(s *scene) { s.fill(900, 500, trio...) }, nil, nil},
		{
			"one member goes at a time, and the leader last",
			func(s *scene) { s.fill(300, 20, trio...); s.lead("h1") },
			each(line, trio...), lines(stage(StepDefragment, "h2")),
		},
		{
			"a file that has grown back within a week is left alone",
			func(s *scene) {
				s.fill(300, 20, "h1", "h2")
				s.defragmentedAgo("h1", day)
				s.defragmentedAgo("h2", 8*day)
			},
			each(line, "h2"), lines(stage(StepDefragment, "h2")),
		},
		{
			"unless it is near the quota",
			func(s *scene) { s.fill(1900, 20, "h1"); s.defragmentedAgo("h1", day) },
			each(line, "h1"), lines(stage(StepDefragment, "h1")),
		},
	})
}

func TestNoMemberIsDefragmentedWhereThatIsARisk(t *testing.T) {
	for name, given := range map[string]func(*scene){
		"flawed": func(s *scene) {
			s.spec.Version = compat.MustParse("3.6.4")
			for _, name := range trio {
				s.install(name, "3.6.4")
			}
		},
		"down": func(s *scene) { s.cut("h2") },
		"full": func(s *scene) {
			edit(s.on("h1").Dirs, s.spec.DataDir, func(dir *host.Dir) { dir.Free = 900 * host.MiB })
		},
	} {
		s := recorded()
		s.fill(1500, 500, "h1")
		given(s)
		if plan := s.compare(); !plan.Idle() {
			t.Errorf("%s: the plan has the steps %v", name, stagesOf(plan))
		}
	}
}
