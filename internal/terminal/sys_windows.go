package terminal

import (
	"io"
	"os"
	"time"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
)

func enableEscapes(file *os.File) bool {
	console := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_PROCESSED_OUTPUT|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// readWithin returns no bytes and no error if nothing arrives in time.
func readWithin(file *os.File, buffer []byte, wait time.Duration) (int, error) {
	handle := windows.Handle(file.Fd())
	var mode uint32
	if windows.GetConsoleMode(handle, &mode) != nil {
		if pipeIsEmpty(handle) {
			time.Sleep(wait)
			return 0, nil
		}
		return file.Read(buffer)
	}
	event, err := windows.WaitForSingleObject(handle, uint32(wait.Milliseconds()))
	if event != windows.WAIT_OBJECT_0 {
		return 0, err
	}
	if mode&windows.ENABLE_LINE_INPUT != 0 {
		return file.Read(buffer)
	}
	return readKeyEvents(handle, buffer)
}

var kernel32 = windows.NewLazySystemDLL("kernel32.dll")

func pipeIsEmpty(handle windows.Handle) bool {
	var available uint32
	isPipe, _, _ := kernel32.NewProc("PeekNamedPipe").Call(uintptr(handle), 0, 0, 0, uintptr(unsafe.Pointer(&available)), 0)
	return isPipe != 0 && available == 0
}

// inputRecord is INPUT_RECORD holding a KEY_EVENT_RECORD.
type inputRecord struct {
	eventType, _ uint16
	keyDown      int32
	_, _, _      uint16
	char         uint16
	_            uint32
}

// readKeyEvents reads events rather than text, because a text read blocks when the event that woke
// it was a key release or a change of focus.
func readKeyEvents(console windows.Handle, buffer []byte) (int, error) {
	const maxBytesPerUnit = 4
	var units []uint16
	for len(units) < len(buffer)/maxBytesPerUnit {
		var waiting, read uint32
		if err := windows.GetNumberOfConsoleInputEvents(console, &waiting); err != nil {
			return 0, err
		}
		halfRune := len(units) > 0 && units[len(units)-1]&0xfc00 == 0xd800
		if !halfRune && (waiting == 0 || len(units) == len(buffer)/maxBytesPerUnit-1) {
			break
		}
		var record inputRecord
		ok, _, _ := kernel32.NewProc("ReadConsoleInputW").Call(uintptr(console), uintptr(unsafe.Pointer(&record)), 1, uintptr(unsafe.Pointer(&read)))
		if ok == 0 {
			return 0, io.EOF
		}
		if record.eventType == windows.KEY_EVENT && record.keyDown != 0 && record.char != 0 {
			units = append(units, record.char)
		}
	}
	return copy(buffer, string(utf16.Decode(units))), nil
}

func suspend() {}

func passKeys(file *os.File) (restore func(), _ error) {
	console := windows.Handle(file.Fd())
	var normal uint32
	if err := windows.GetConsoleMode(console, &normal); err != nil {
		return nil, err
	}
	return func() { _ = windows.SetConsoleMode(console, normal) }, windows.SetConsoleMode(console, normal&^(windows.ENABLE_LINE_INPUT|windows.ENABLE_ECHO_INPUT))
}

// IsOwnJob cannot be told here.
func IsOwnJob() bool { return false }
