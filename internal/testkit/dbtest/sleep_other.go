//go:build !linux

package dbtest

import "time"

func sleep(d time.Duration) { time.Sleep(d) }
