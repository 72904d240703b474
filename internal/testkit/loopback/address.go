// Package loopback gives tests addresses for their servers.
package loopback

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Address reserves a TCP port until the test ends, even while its server is down for a restart.
// The port is below the range that the system hands out by itself.
func Address(t testing.TB) string {
	t.Helper()
	for range 100 {
		if address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(22000)); reserve(t, address) {
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

// reserve holds the UDP port of the same number as a lock, which the tests of other packages see too.
func reserve(t testing.TB, address string) bool {
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = lock.Close() })
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
