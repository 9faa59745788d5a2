package store

import (
	"encoding/json"
	"fmt"
	"time"
)

// timeColumn scans Unix milliseconds.
type timeColumn struct{ into *time.Time }

func (c timeColumn) Scan(value any) error {
	millis, ok := value.(int64)
	if !ok {
		return fmt.Errorf("%T is not a time", value)
	}
	*c.into = time.UnixMilli(millis)
	return nil
}

// optionalTimeColumn scans 0 as the zero time.
type optionalTimeColumn timeColumn

func (c optionalTimeColumn) Scan(value any) error {
	if *c.into = (time.Time{}); value == int64(0) {
		return nil
	}
	return timeColumn(c).Scan(value)
}

// jsonColumn scans JSON text, and leaves its target alone for NULL.
type jsonColumn struct{ into any }

func (c jsonColumn) Scan(value any) error {
	if value == nil {
		return nil
	}
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("%T is not JSON text", value)
	}
	return json.Unmarshal([]byte(text), c.into)
}
