// Package picture brings pictures within what a model takes.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	_ "image/gif" // Its first frame is read.
	"image/jpeg"
	"image/png"

	_ "golang.org/x/image/webp" // Stickers and many web pages use it, and local servers cannot read it.

	"baihu/internal/llm"
)

// maxPixels lets a phone's largest photo in, and keeps out a small file that unpacks to gigabytes.
const maxPixels = 64 << 20

// Fit returns a picture as JPEG or PNG, no longer than edge pixels on a side and no larger than
// size bytes. One that is all that already keeps its bytes, as does a small one that cannot be read
// here, since the service may do better.
func Fit(original llm.Image, edge, size int) (llm.Image, error) {
	small := len(original.Data) <= size
	header, format, err := image.DecodeConfig(bytes.NewReader(original.Data))
	within := small && max(header.Width, header.Height) <= edge
	switch {
	case err == nil && within && (format == "jpeg" || format == "png"):
		return llm.Image{MediaType: "image/" + format, Data: original.Data}, nil
	case int64(header.Width)*int64(header.Height) > maxPixels:
		return llm.Image{}, fmt.Errorf("it has over %d megapixels", maxPixels>>20)
	}
	decoded, _, err := image.Decode(bytes.NewReader(original.Data))
	if err != nil || decoded.Bounds().Empty() {
		if within {
			return original, nil
		}
		return llm.Image{}, errors.New("it is too large, and cannot be read to be scaled")
	}
	for edge = min(edge, max(header.Width, header.Height)); edge > 0; edge = edge * 3 / 4 {
		scaled := upright(shrink(decoded, edge), orientation(original.Data))
		var out bytes.Buffer
		// Screenshots keep their sharp text if they can.
		if format != "jpeg" && png.Encode(&out, scaled) == nil && out.Len() <= size {
			return llm.Image{MediaType: "image/png", Data: out.Bytes()}, nil
		}
		out.Reset()
		if jpeg.Encode(&out, scaled, &jpeg.Options{Quality: 85}) == nil && out.Len() <= size {
			return llm.Image{MediaType: "image/jpeg", Data: out.Bytes()}, nil
		}
	}
	return llm.Image{}, errors.New("it cannot be made small enough")
}

// ForStorage scales a picture that is larger than any service would be sent, so that a conversation does not carry it.
func ForStorage(original llm.Image) (llm.Image, error) {
	const edge, size = 2000, 3_750_000
	if len(original.Data) <= size {
		return original, nil
	}
	return Fit(original, edge, size)
}

// shrink averages the pixels that fall on each new one, over white. It converts a row at a time,
// so that a large picture is not held twice.
func shrink(source image.Image, edge int) *image.RGBA {
	bounds := source.Bounds()
	width, height := bounds.Dx(), bounds.Dy()
	longest := max(width, height, edge)
	scale := func(n, by, over int) int { return int(int64(n) * int64(by) / int64(over)) }
	newWidth, newHeight := max(1, scale(width, edge, longest)), max(1, scale(height, edge, longest))
	out := image.NewRGBA(image.Rect(0, 0, newWidth, newHeight))
	row := image.NewRGBA(image.Rect(0, 0, width, 1))
	sums := make([][4]uint64, newWidth)
	for y := range newHeight {
		clear(sums)
		for from := scale(y, height, newHeight); from < scale(y+1, height, newHeight); from++ {
			draw.Draw(row, row.Rect, source, bounds.Min.Add(image.Pt(0, from)), draw.Src)
			for x := range width {
				pixel, sum := row.Pix[4*x:4*x+4], &sums[scale(x, newWidth, width)]
				white := uint64(255 - pixel[3])
				sum[0], sum[1], sum[2], sum[3] = sum[0]+uint64(pixel[0])+white, sum[1]+uint64(pixel[1])+white, sum[2]+uint64(pixel[2])+white, sum[3]+1
			}
		}
		for x, sum := range sums {
			out.SetRGBA(x, y, color.RGBA{uint8(sum[0] / sum[3]), uint8(sum[1] / sum[3]), uint8(sum[2] / sum[3]), 255})
		}
	}
	return out
}
