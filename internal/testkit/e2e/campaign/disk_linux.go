package campaign

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// roomy is only a ceiling: a tmpfs takes the memory that its files need.
const roomy = "size=4g"

func (d *disk) mount() {
	if d.mounted = unix.Mount("tmpfs", d.folder, "tmpfs", 0, roomy+",mode=700") == nil; d.mounted {
		d.t.Cleanup(func() { must(d.t, unix.Unmount(d.folder, unix.MNT_DETACH)) })
	}
}

// fill shrinks the tmpfs to what it holds, or else forbids a process to write to any file.
func (d *disk) fill(pid int) (name string, free func()) {
	if !d.mounted {
		var before unix.Rlimit
		must(d.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &before))
		must(d.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}, nil))
		return "full disk (RLIMIT_FSIZE)", func() { must(d.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &before, nil)) }
	}
	// The size is refused if the files grew since they were measured.
	err := error(unix.EINVAL)
	for try := 0; try < 100 && errors.Is(err, unix.EINVAL); try++ {
		var usage unix.Statfs_t
		must(d.t, unix.Statfs(d.folder, &usage))
		err = d.resize(fmt.Sprintf("nr_blocks=%d", usage.Blocks-usage.Bfree))
	}
	must(d.t, err)
	return "full disk (tmpfs)", func() { must(d.t, d.resize(roomy)) }
}

func (d *disk) resize(size string) error { return unix.Mount("", d.folder, "", unix.MS_REMOUNT, size) }
