package vault

// reachKeyring has nothing to check: the Keychain is always there.
func reachKeyring() error { return nil }
