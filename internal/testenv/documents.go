package testenv

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
)

// Zip takes the names and contents of its parts in turn.
func Zip(parts ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for i := 0; i < len(parts); i += 2 {
		part, _ := archive.Create(parts[i])
		_, _ = part.Write([]byte(parts[i+1]))
	}
	_ = archive.Close()
	return out.String()
}

// Relations takes kinds and targets in turn. Each target is its own ID.
func Relations(pairs ...string) string {
	var all string
	for i := 0; i < len(pairs); i += 2 {
		all += fmt.Sprintf(`<Relationship Id=%[2]q Type="urn:x/%[1]s" Target=%[2]q/>`, pairs[i], pairs[i+1])
	}
	return "<Relationships>" + all + "</Relationships>"
}

// Word is a document with a body, and any further parts.
func Word(body string, parts ...string) string {
	return Zip(append(parts, "_rels/.rels", Relations("officeDocument", "word/document.xml"), "word/document.xml", "<w:document><w:body>"+body+"</w:body></w:document>")...)
}

// PDF has a page for each content stream, in which /F is Helvetica and /I a picture.
func PDF(contents ...string) string {
	stream := func(entries, data string) string {
		return fmt.Sprintf("<<%s/Length %d>>stream\n%s\nendstream", entries, len(data), data)
	}
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
		stream("/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8", "x")}
	var kids strings.Builder
	for _, content := range contents {
		objects = append(objects, stream("", content), fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents %d 0 R>>", len(objects)+1))
		fmt.Fprintf(&kids, "%d 0 R ", len(objects))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]/Resources<</Font<</F 3 0 R>>/XObject<</I 4 0 R>>>>>>", len(contents), &kids)
	return PDFOf(objects...)
}

// PDFOf numbers the objects from 1. The first is the catalogue.
func PDFOf(objects ...string) string {
	var out, table strings.Builder
	out.WriteString("%PDF-1.4\n")
	for i, object := range objects {
		fmt.Fprintf(&table, "%010d 00000 n \n", out.Len())
		fmt.Fprintf(&out, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %d\n0000000000 65535 f \n%strailer\n<</Size %[2]d/Root 1 0 R>>\nstartxref\n%[4]d\n%%%%EOF\n", &out, len(objects)+1, &table, out.Len())
}

// Line is content that shows text at a place.
func Line(x, y int, text string) string {
	return fmt.Sprintf("BT /F 10 Tf %d %d Td (%s) Tj ET\n", x, y, text)
}
