//go:build !linux

package campaign

func (*disk) mount() {}

func (*disk) fill(int) (name string, free func()) {
	return "full disk left out: needs Linux", func() {}
}
