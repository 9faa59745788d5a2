package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"baihu/internal/sandbox"
)

// Reader converts documents in a sandbox of its own.
type Reader struct {
	*sandbox.Own
	timeout time.Duration
}

// NewReader starts nothing.
func NewReader(options sandbox.Options) (Reader, error) {
	options.Limits.MemoryMB = maxMemoryMB
	own, err := sandbox.NewOwn(options, "documents")
	return Reader{own, 2 * time.Minute}, err // Many times what the largest ordinary document takes.
}

// Convert is the function [Convert], in the sandbox. It ends early once w fails.
func (r Reader) Convert(ctx context.Context, w io.Writer, file io.Reader, first int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("reading it took more than %s", r.timeout))
	defer cancel()
	var cause strings.Builder
	status, err := r.Filter(ctx, []string{childArgument, strconv.Itoa(first)}, file, w, &cause)
	switch {
	case err != nil && strings.Contains(err.Error(), "sandbox.max_memory_mb"):
		return fmt.Errorf("reading it takes more than %d MiB of memory", maxMemoryMB)
	case err != nil || status == 0:
		return err
	case status == statusExplained:
		return errors.New(cause.String())
	}
	line, _, _ := strings.Cut(cause.String(), "\n")
	return fmt.Errorf("it is damaged in a way that stopped the reader (%.200s)", line)
}
