package picture

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"testing"

	"baihu/internal/llm"
)

// cornered is 80 by 40 pixels, black at the top left and elsewhere the colour given.
func cornered(elsewhere color.Color) image.Image {
	picture := image.NewNRGBA(image.Rect(0, 0, 80, 40))
	draw.Draw(picture, picture.Rect, image.NewUniform(elsewhere), image.Point{}, draw.Src)
	draw.Draw(picture, image.Rect(0, 0, 40, 20), image.Black, image.Point{}, draw.Src)
	return picture
}

func photo(orientation byte) []byte {
	var data bytes.Buffer
	_ = jpeg.Encode(&data, cornered(color.White), nil)
	exif := "Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(orientation) + "\x00\x00"
	return slices.Concat(data.Bytes()[:2], []byte{0xff, 0xe1, 0, byte(len(exif) + 2)}, []byte(exif), data.Bytes()[2:])
}

func webp() []byte {
	data, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	return data
}

// look describes the result of fitting a picture into 20 pixels: its type, shape and dark corners.
func look(t *testing.T, data []byte) string {
	t.Helper()
	fitted, err := Fit(llm.Image{MediaType: "image/wrong", Data: data}, 20, 5000)
	if err != nil {
		return err.Error()
	}
	picture, _, err := image.Decode(bytes.NewReader(fitted.Data))
	if err != nil {
		return "as it was"
	}
	size := picture.Bounds().Size()
	seen := fitted.MediaType + " " + size.String()
	for i, corner := range []string{"top left", "top right", "bottom left", "bottom right"} {
		if red, _, _, _ := picture.At(i%2*(size.X-1), i/2*(size.Y-1)).RGBA(); red < 0x8000 {
			seen += " " + corner
		}
	}
	return seen
}

func TestAScaledPhotoIsUpright(t *testing.T) {
	for i, want := range []string{
		"(20,10) top left", "(20,10) top right", "(20,10) bottom right", "(20,10) bottom left",
		"(10,20) top left", "(10,20) top right", "(10,20) bottom right", "(10,20) bottom left",
	} {
		if got := look(t, photo(byte(i+1))); got != "image/jpeg "+want {
			t.Errorf("orientation %d gave %s", i+1, got)
		}
	}
}

func TestFit(t *testing.T) {
	var transparent, animated bytes.Buffer
	_ = png.Encode(&transparent, cornered(color.Transparent))
	_ = gif.Encode(&animated, cornered(color.White), nil)
	for _, c := range []struct{ data, want string }{
		{transparent.String(), "image/png (20,10) top left"},
		{animated.String(), "image/png (20,10) top left"},
		{string(webp()), "image/png (1,1)"},
		{"GIF89a\xff\xff\xff\xff\x00\x00\x00", "it has over 64 megapixels"},
		{"no picture", "as it was"},
		{strings.Repeat("no picture", 1000), "it is too large, and cannot be read to be scaled"},
	} {
		if got := look(t, []byte(c.data)); got != c.want {
			t.Errorf("%.20q gave %s, want %s", c.data, got, c.want)
		}
	}
	if kept, _ := Fit(llm.Image{MediaType: "image/png", Data: photo(6)}, 80, 5000); !bytes.Equal(kept.Data, photo(6)) || kept.MediaType != "image/jpeg" {
		t.Errorf("a small photo was changed, or is still called %s", kept.MediaType)
	}
}

func FuzzFit(f *testing.F) {
	f.Add(photo(6))
	f.Add(webp())
	f.Add([]byte("Exif\x00\x00II\x2a\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if o := orientation(data); o < 1 || o > 8 {
			t.Fatalf("the orientation is %d", o)
		}
		if header, _, _ := image.DecodeConfig(bytes.NewReader(data)); header.Width*header.Height > 1<<16 {
			return // It would only be slow.
		}
		fitted, _ := Fit(llm.Image{Data: data}, 20, 5000)
		if header, _, _ := image.DecodeConfig(bytes.NewReader(fitted.Data)); max(header.Width, header.Height) > 20 || len(fitted.Data) > 5000 {
			t.Fatalf("%d bytes and %+v", len(fitted.Data), header)
		}
	})
}
