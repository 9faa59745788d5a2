//go:build !windows

package secret

import "errors"

func unwrapDPAPI(string) (string, error) {
	return "", errors.New("only that account, on Windows, can read it")
}
