package dbtest

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sleep is exact. time.Sleep waits in whole milliseconds here, which would add half as much again to a delay of one.
func sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		panic(err)
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()
	if err = unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err == nil {
		_, err = timer.Read(make([]byte, 8))
	}
	if err != nil {
		panic(err)
	}
}
