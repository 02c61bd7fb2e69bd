package cloudhypervisor

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// openTerminal returns the two ends of a raw pseudo-terminal: pts(4).
func openTerminal() (keyboard, terminal *os.File, err error) {
	const flags = os.O_RDWR | unix.O_NOCTTY
	if keyboard, err = os.OpenFile("/dev/ptmx", flags, 0); err != nil {
		return nil, nil, err
	}
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	if err = cmp.Or(err, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)); err == nil {
		terminal, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), flags, 0)
	}
	if err == nil {
		_, err = term.MakeRaw(int(terminal.Fd()))
	}
	if err != nil {
		keyboard.Close()
		terminal.Close()
		return nil, nil, err
	}
	return keyboard, terminal, nil
}
