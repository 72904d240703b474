package webhook

import "testing"

func TestOnlyAnEventOfCIIsAboutOneCommit(t *testing.T) {
	var d delivery
	d.CheckRun.HeadSHA, d.CheckSuite.HeadSHA, d.SHA = "of the run", "of the suite", "of the status"
	want := map[string]string{"check_run": "of the run", "check_suite": "of the suite", "status": "of the status"}
	for event := range hints {
		if got := d.checkedCommit(event); got != want[event] {
			t.Errorf("%s is about the commit %q, not %q", event, got, want[event])
		}
	}
}

func TestAnEventIsOrderedAgainstAllThatItMayTouch(t *testing.T) {
	for _, c := range []struct {
		repo         string
		look, scoped bool
		part         string
	}{
		{"acme/shop", false, true, "abc"},
		{"acme/shop", true, true, ""},
		{"acme/.GitHub", false, false, ""},
	} {
		var d delivery
		d.repo.Name, d.SHA = c.repo, "abc"
		if scope, part := d.touches("status", c.look); (scope != "") != c.scoped || part != c.part {
			t.Errorf("%+v: the scope is %q and the part %q", c, scope, part)
		}
	}
}
