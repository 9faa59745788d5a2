package secret

import (
	"encoding/hex"
	"errors"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

func unwrapDPAPI(digits string) (string, error) {
	wrapped, err := hex.DecodeString(digits)
	if err != nil || len(wrapped) == 0 {
		return "", errors.New("its content is damaged")
	}
	in := windows.DataBlob{Size: uint32(len(wrapped)), Data: &wrapped[0]}
	var out windows.DataBlob
	if err := windows.CryptUnprotectData(&in, nil, nil, 0, nil, windows.CRYPTPROTECT_UI_FORBIDDEN, &out); err != nil {
		return "", err
	}
	plain := string(unsafe.Slice(out.Data, out.Size))
	_, _ = windows.LocalFree(windows.Handle(unsafe.Pointer(out.Data)))
	return strings.TrimSpace(plain), nil
}
