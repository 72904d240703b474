//go:build unix

package request

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/toolcall"
)

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// BenchmarkWaiting gives the share of a core that 3,000 open waits take while nobody decides.
func BenchmarkWaiting(b *testing.B) {
	const waiters, records = 3000, 30
	a := &api{Config: alone(b, 0), scan: toolcall.Scan}
	ctx, cancel := context.WithCancel(b.Context())
	var waiting sync.WaitGroup
	for i := range records {
		who := caller{name: "owner"}
		who.record = must(a.ask(ctx, who, protocol.Request{Tool: "Bash", Arguments: json.RawMessage(fmt.Sprintf(`{"command":"touch %d"}`, i))})).Approval.ID
		for range waiters / records {
			waiting.Go(func() {
				for ctx.Err() == nil {
					must(a.watch(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/?wait=25s", nil), who))
				}
			})
		}
	}
	time.Sleep(5 * time.Second)
	began, before := time.Now(), cpuTime()
	for b.Loop() {
		time.Sleep(25 * time.Second) // each renews its wait once
	}
	b.ReportMetric(100*float64(cpuTime()-before)/float64(time.Since(began)), "%core")
	cancel()
	waiting.Wait()
}
