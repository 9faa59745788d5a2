package tool

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"baihu/internal/safetext"
)

// maxSavedBytes is how much of a long output is kept for file_read.
const maxSavedBytes = 32 << 20

// Capture keeps both ends of a command's output in a fixed amount of memory, and saves the whole of
// a long one.
type Capture struct {
	env        Env
	head, tail []byte
	total      int64

	saved     io.WriteCloser
	savedName string
	saveErr   error
}

// NewCapture makes no file until the output is too long.
func NewCapture(env Env) *Capture { return &Capture{env: env} }

func (c *Capture) Write(p []byte) (int, error) {
	limit := c.env.MaxBytes
	if c.total <= int64(limit) && c.total+int64(len(p)) > int64(limit) {
		if c.saved, c.savedName, c.saveErr = c.env.CreateOutput(); c.saveErr == nil {
			_, c.saveErr = c.saved.Write(c.head)
		}
	}
	if c.saved != nil && c.saveErr == nil && c.total < maxSavedBytes {
		_, c.saveErr = c.saved.Write(p)
	}
	c.total += int64(len(p))
	c.head = append(c.head, p[:min(len(p), limit-len(c.head))]...)
	if c.tail = append(c.tail, p[max(0, len(p)-limit):]...); len(c.tail) > 4*limit {
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-limit:])]
	}
	return len(p), nil
}

// Finish returns the output as the model is to see it.
func (c *Capture) Finish() string {
	if c.total == int64(len(c.head)) {
		return safetext.Strip(string(c.head))
	}
	half := c.env.MaxBytes / 2
	head, tail := c.head[:half], c.tail[len(c.tail)-half:]
	if end := bytes.LastIndexByte(head, '\n'); end > half/2 {
		head = head[:end+1]
	}
	if start := bytes.IndexByte(tail, '\n'); start >= 0 && start < half/2 {
		tail = tail[start+1:]
	}
	rest := fmt.Sprintf("read them with file_read, path %q, offset %d", c.savedName, bytes.Count(head, []byte("\n"))+1)
	if c.savedName != "" {
		c.saveErr = cmp.Or(c.saveErr, c.saved.Close())
	}
	switch {
	case c.saveErr != nil:
		rest = "they could not be saved: " + c.saveErr.Error()
	case c.total > maxSavedBytes:
		rest += fmt.Sprintf("; only the first %d MiB are kept", maxSavedBytes>>20)
	}
	return fmt.Sprintf("%s[... %d bytes left out; %s ...]\n%s",
		EndLine(safetext.Strip(string(head))), c.total-int64(len(head)+len(tail)), rest, safetext.Strip(string(tail)))
}

// Fitted returns text as a command's output would be shown: its two ends if it is long, with the whole saved.
func Fitted(env Env, text string) string {
	output := NewCapture(env)
	_, _ = output.Write([]byte(env.Redactor.Redact(text))) // It never fails.
	return output.Finish()
}
