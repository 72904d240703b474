package view

import (
	"testing"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
)

func TestADeniedPullRequestIsToldWhatWouldFreeIt(t *testing.T) {
	for _, code := range []reason.Code{
		reason.Paused, reason.Held, reason.RepoNotAllowed, reason.RuleDenies, reason.FloorDenies,
		reason.SecretFound, reason.ListTruncated, reason.PolicyInvalid, reason.ReleaseBlocked, reason.Malware,
	} {
		if l := (Listed{PullBrief: state.PullBrief{Reason: code}}); l.remedy() == "" {
			t.Errorf("%s is listed as a wait that ends by itself", code)
		}
	}
}
