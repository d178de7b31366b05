package vault

import "github.com/godbus/dbus/v5"

// reachKeyring fails unless a session bus is running. Left to itself, the
// library would launch one, which nobody would ever end.
func reachKeyring() error {
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err == nil {
		_ = bus.Close()
	}
	return err
}
