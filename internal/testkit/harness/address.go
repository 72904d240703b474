package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

var taken sync.Map

// freeAddress picks a port below the range that the system hands out by itself,
// so that nothing takes it while the server is stopped for a restart.
func freeAddress(w *World) string {
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(22000))
		if _, used := taken.LoadOrStore(address, true); used {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			w.Must(listener.Close())
			return address
		}
	}
	w.T.Fatal("no free port")
	return ""
}
