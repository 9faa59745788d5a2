//go:build !windows

package secret

import (
	"errors"
	"os"
)

func createPrivate(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func unwrapDPAPI(string) (string, error) {
	return "", errors.New("only that account, on Windows, can read it")
}
