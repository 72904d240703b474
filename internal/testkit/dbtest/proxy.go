package dbtest

import (
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands before PostgreSQL on loopback, as a network would. It delays and counts round trips.
type Proxy struct {
	// URL reaches the database through the proxy.
	URL string

	delay      atomic.Int64
	roundTrips atomic.Int64
}

// NewProxy starts a proxy, with no delay, for a database from Postgres.
func NewProxy(t testing.TB, location string) *Proxy {
	t.Helper()
	through, err := url.Parse(location)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	server := through.Host
	through.Host = listener.Addr().String()
	p := &Proxy{URL: through.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.connect(client, server)
		}
	}()
	return p
}

// SetDelay adds a time to each round trip from now on.
func (p *Proxy) SetDelay(d time.Duration) { p.delay.Store(int64(d)) }

// RoundTrips counts how often, on any connection, the server has answered after the client spoke.
func (p *Proxy) RoundTrips() int { return int(p.roundTrips.Load()) }

func (p *Proxy) connect(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	type packet struct {
		data    []byte
		arrives time.Time
	}
	// Packets travel side by side, so a long request is delayed once.
	travelling := make(chan packet, 1024)
	var asked atomic.Bool
	go func() {
		defer close(travelling)
		forEachRead(client, func(data []byte) {
			asked.Store(true)
			travelling <- packet{append([]byte(nil), data...), time.Now().Add(time.Duration(p.delay.Load()))}
		})
	}()
	go func() {
		defer server.Close()
		for next := range travelling {
			sleep(time.Until(next.arrives))
			_, _ = server.Write(next.data)
		}
	}()
	forEachRead(server, func(data []byte) {
		if asked.Swap(false) {
			p.roundTrips.Add(1)
		}
		_, _ = client.Write(data)
	})
}

func forEachRead(conn net.Conn, use func([]byte)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		use(buffer[:n])
	}
}
