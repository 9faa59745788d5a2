package wire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// ErrDone is what a stream's handler returns at the last event. The reader then returns nil.
var ErrDone = errors.New("end of reply")

// Lines hands each line of a stream to handle, without its ending. The slice is reused.
func Lines(r *bufio.Reader, handle func(line []byte) error) error {
	var line []byte
	for {
		piece, err := r.ReadSlice('\n')
		line = append(line, piece...)
		switch {
		case len(line) > maxEventBytes:
			return tooLarge(maxEventBytes)
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil && !errors.Is(err, io.EOF):
			return err
		}
		if stop := handle(bytes.TrimRight(line, "\r\n")); stop != nil || err != nil {
			return unlessDone(stop)
		}
		line = line[:0]
	}
}

// Events hands the data of each server-sent event to handle. The slice is reused.
func Events(r *bufio.Reader, handle func(data []byte) error) error {
	var data []byte
	dispatch := func() error {
		event := bytes.TrimSpace(data)
		data = data[:0]
		if len(event) == 0 {
			return nil
		}
		return handle(event)
	}
	err := Lines(r, func(line []byte) error {
		if len(line) == 0 {
			return dispatch()
		}
		if value, ok := bytes.CutPrefix(bytes.TrimPrefix(line, []byte("\uFEFF")), []byte("data:")); ok {
			data = append(append(data, value...), '\n')
		}
		if len(data) > maxEventBytes {
			return tooLarge(maxEventBytes)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return unlessDone(dispatch())
}

// Document hands a whole response to handle.
func Document(r io.Reader, handle func(data []byte) error) error {
	data, err := io.ReadAll(io.LimitReader(r, maxEventBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxEventBytes {
		return tooLarge(maxEventBytes)
	}
	return unlessDone(handle(data))
}

// EventsOrDocument also reads a server that ignored the request to stream, whatever type it declares.
func EventsOrDocument(r *bufio.Reader, handle func(data []byte) error) error {
	for n := 1; ; n++ {
		switch start, err := r.Peek(n); {
		case err == nil && start[n-1] == '{':
			return Document(r, handle)
		case err != nil || start[n-1] > ' ':
			return Events(r, handle)
		}
	}
}

// Decode parses one event of a reply.
func Decode(data []byte, into any) error {
	if err := json.Unmarshal(data, into); err != nil {
		return &Failure{Kind: Interrupted, Message: "part of it was unreadable: " + err.Error()}
	}
	return nil
}

// Present reports whether a JSON field was there and not null.
func Present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }

func unlessDone(err error) error {
	if errors.Is(err, ErrDone) {
		return nil
	}
	return err
}

func tooLarge(limit int) error {
	return &Failure{Kind: Oversized, Message: fmt.Sprintf("it is larger than %d MiB", limit>>20)}
}

// Prepare has encoding/json work out what it keeps about the values' types, for writing and reading alike.
func Prepare(values ...any) { _, _ = json.Marshal(values) }
