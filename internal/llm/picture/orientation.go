package picture

import (
	"bytes"
	"encoding/binary"
	"image"
)

// orientation reads from a photo's Exif data how the camera was held, from 1 to 8, or else gives 1.
func orientation(data []byte) int {
	const segmentBytes, tag, entryBytes = 64 << 10, 0x0112, 12
	_, tiff, _ := bytes.Cut(data[:min(len(data), segmentBytes)], []byte("Exif\x00\x00"))
	if len(tiff) < 8 {
		return 1
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := uint64(order.Uint32(tiff[4:]))
	if start+2 > uint64(len(tiff)) {
		return 1
	}
	entries := tiff[start+2:]
	for n := order.Uint16(tiff[start:]); n > 0 && len(entries) >= entryBytes; n, entries = n-1, entries[entryBytes:] {
		if value := int(order.Uint16(entries[8:])); order.Uint16(entries) == tag && 1 <= value && value <= 8 {
			return value
		}
	}
	return 1
}

// upright applies an orientation, which a newly encoded picture no longer states.
func upright(source *image.RGBA, orientation int) *image.RGBA {
	if orientation == 1 {
		return source
	}
	width, height := source.Rect.Dx(), source.Rect.Dy()
	transposed := orientation >= 5
	if transposed {
		width, height = height, width
	}
	out := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			fromX, fromY := x, y
			// After any transposing, each group of four is: as it is, mirrored, both ways, upside down.
			if step := (orientation - 1) % 4; step == 1 || step == 2 {
				fromX = width - 1 - x
			}
			if (orientation-1)%4 >= 2 {
				fromY = height - 1 - y
			}
			if transposed {
				fromX, fromY = fromY, fromX
			}
			out.SetRGBA(x, y, source.RGBAAt(fromX, fromY))
		}
	}
	return out
}
