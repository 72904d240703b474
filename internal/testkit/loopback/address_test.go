package loopback

import (
	"net"
	"testing"
)

func TestAnAddressIsReservedWhileNothingListensOnIt(t *testing.T) {
	address := Address(t)
	if reserve(t, address) {
		t.Errorf("%s was reserved twice", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
}
