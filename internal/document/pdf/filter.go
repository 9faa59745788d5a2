package pdf

import (
	"bytes"
	"cmp"
	"compress/flate"
	"compress/lzw"
	"encoding/ascii85"
	"errors"
	"fmt"
	"io"

	earlylzw "golang.org/x/image/tiff/lzw"
)

// maxStreamBytes is several times what the densest map or drawing has on a page.
const maxStreamBytes = 128 << 20

var errBomb = fmt.Errorf("a part of it unpacks to more than %d MiB", maxStreamBytes>>20)

// content decodes a stream as far as it can.
func (f *file) content(object any) []byte {
	s := as[*stream](f, object)
	if s == nil {
		return nil
	}
	data, parameters := s.raw, f.list(s.dict["DecodeParms"])
	if f.crypt != nil {
		data = f.crypt.decrypt(s.id, data)
	}
	for i, filter := range f.list(s.dict["Filter"]) {
		var options dict
		if i < len(parameters) {
			options = as[dict](f, parameters[i])
		}
		var err error
		if data, err = io.ReadAll(io.LimitReader(f.decoder(as[name](f, filter), options, data), maxStreamBytes+1)); len(data) > maxStreamBytes {
			f.problem = errBomb
			return nil
		} else if len(data) == 0 && len(s.raw) > 2 {
			f.problem = cmp.Or(f.problem, err)
		}
		if f.integer(options["Predictor"]) >= 10 {
			bits := max(f.integer(options["Colors"]), 1) * cmp.Or(f.integer(options["BitsPerComponent"]), 8)
			data = unpredict(data, (bits+7)/8, (max(f.integer(options["Columns"]), 1)*bits+7)/8)
		}
	}
	return data
}

func (f *file) decoder(filter name, options dict, data []byte) io.Reader {
	switch filter {
	case "FlateDecode", "Fl":
		// Not as zlib, whose header and checksum are often wrong.
		return flate.NewReader(bytes.NewReader(data[min(2, len(data)):]))
	case "LZWDecode", "LZW":
		if f.resolve(options["EarlyChange"]) == 0.0 {
			return lzw.NewReader(bytes.NewReader(data), lzw.MSB, 8)
		}
		return earlylzw.NewReader(bytes.NewReader(data), earlylzw.MSB, 8)
	case "ASCII85Decode", "A85":
		data, _, _ = bytes.Cut(data, []byte("~"))
		return ascii85.NewDecoder(bytes.NewReader(data))
	case "ASCIIHexDecode", "AHx":
		data = unhex(data)
	case "RunLengthDecode", "RL":
		data = unrun(data)
	case "Crypt":
	default:
		f.problem, data = cmp.Or(f.problem, errors.New("it is packed in an unknown way")), nil
	}
	return bytes.NewReader(data)
}

func unrun(data []byte) (out []byte) {
	for len(data) > 1 && data[0] != 128 && len(out) <= maxStreamBytes {
		if n := int(data[0]); n > 128 {
			out, data = append(out, bytes.Repeat(data[1:2], 257-n)...), data[2:]
		} else {
			n = min(n+2, len(data))
			out, data = append(out, data[1:n]...), data[n:]
		}
	}
	return out
}

// unpredict undoes PNG's row filters.
func unpredict(data []byte, pixel, width int) (out []byte) {
	if min(pixel, width) <= 0 || width >= len(data) {
		return nil
	}
	for above := make([]byte, width); len(data) > width; data = data[width+1:] {
		row := data[1 : width+1]
		for i := range row {
			var left, corner int
			if i >= pixel {
				left, corner = int(row[i-pixel]), int(above[i-pixel])
			}
			up := int(above[i])
			row[i] += byte([...]int{0, left, up, (left + up) / 2, paeth(left, up, corner)}[data[0]%5])
		}
		out, above = append(out, row...), row
	}
	return out
}

func paeth(left, up, corner int) int {
	distance := func(n int) int { d := left + up - corner - n; return max(d, -d) }
	if distance(left) <= min(distance(up), distance(corner)) {
		return left
	} else if distance(up) <= distance(corner) {
		return up
	}
	return corner
}
