// Package hint attaches advice to errors, so that a front end can print the cause and the way out
// on separate lines.
package hint

import (
	"errors"
	"fmt"
)

type hintedError struct {
	error
	advice string
}

func (e hintedError) Unwrap() error { return e.error }

// With returns err with advice on what to do about it.
func With(err error, format string, args ...any) error {
	return hintedError{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost advice attached to err, or "".
func Of(err error) string {
	hinted, _ := errors.AsType[hintedError](err)
	return hinted.advice
}

// Inline puts an error's advice in its text, which is all that a model is shown.
func Inline(err error) error {
	if advice := Of(err); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}
