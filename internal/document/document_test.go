package document

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"baihu/internal/testenv"
)

func workbook(formats []string, rows string) string {
	var codes, styles string
	for i, format := range formats {
		codes += fmt.Sprintf(`<numFmt numFmtId="%d" formatCode='%s'/>`, 200+i, strings.ReplaceAll(format, "<", "&lt;"))
		styles += fmt.Sprintf(`<xf numFmtId="%d"/>`, 200+i)
	}
	return testenv.Zip("_rels/.rels", testenv.Relations("officeDocument", "xl/workbook.xml"),
		"xl/workbook.xml", `<workbook><sheets><sheet name="Sales" r:id="s.xml"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels", testenv.Relations("worksheet", "s.xml", "styles", "styles.xml", "sharedStrings", "strings.xml"),
		"xl/styles.xml", "<styleSheet><numFmts>"+codes+"</numFmts><cellXfs>"+styles+"</cellXfs></styleSheet>",
		"xl/strings.xml", "<sst><si><r><t>名</t></r><r><t>称</t></r><rPh><t>x</t></rPh></si></sst>",
		"xl/s.xml", "<worksheet><sheetData>"+rows+"</sheetData></worksheet>")
}

func openDocument(body, manifest string) string {
	return testenv.Zip("META-INF/manifest.xml", "<manifest>"+manifest+"</manifest>", "content.xml", "<document-content><body>"+body+"</body></document-content>")
}

// deck has one slide. parts are further ones, of which it knows l.xml as its layout and others by their names.
func deck(shapes string, parts ...string) string {
	return testenv.Zip(append(parts, "_rels/.rels", testenv.Relations("officeDocument", "ppt/presentation.xml"), "ppt/presentation.xml", `<p><sldIdLst><sldId id="9" r:id="s.xml"/></sldIdLst></p>`,
		"ppt/_rels/presentation.xml.rels", testenv.Relations("slide", "s.xml"), "ppt/s.xml", "<sld>"+shapes+"</sld>",
		"ppt/_rels/s.xml.rels", testenv.Relations("slideLayout", "l.xml", "diagramData", "d.xml", "package", "e.xlsx", "image", "p"))...)
}

// emf and wmf are pictures that draw 表, and on a second line "Total" in pieces.
func emf() string {
	out := "\x01\x00\x00\x00\x2c\x00\x00\x00" + strings.Repeat("\x00", 32) + " EMF"
	for _, piece := range [][3]int32{{0, 0, '表'}, {0, 20, 'T' | 'o'<<16}, {20, 20, 't' | 'a'<<16}, {40, 20, 'l'}} {
		count := 1 + min(piece[2]>>16, 1)
		record, _ := binary.Append(nil, binary.LittleEndian, []int32{0: 84, 88, 9: piece[0], piece[1], count, 76, 18: 80, piece[2], 10, 10})
		out += string(record)
	}
	return out
}

func wmf() string {
	records, _ := binary.Append(nil, binary.LittleEndian, []uint16{
		1, 9, 9: 10, 0, 0x2fb, 18: 134 << 8, 7, 0, 0x521, 2, 0xedb1, 0, 0, 10, 0, 0xa32, 20, 0, 2, 0, 'T' | 'o'<<8, 10, 10, 9, 0, 0xa32, 20, 20, 3, 0, 't' | 'a'<<8, 'l',
	})
	return string(records)
}

func packed(content string) string {
	var out bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed)
	_, _ = io.WriteString(packer, content)
	packer.Close()
	return stream("/Filter/FlateDecode", out.String())
}

// pagesOf is a PDF that shows one content stream on each page.
func pagesOf(count int, content string) string {
	return testenv.PDFOf("<</Pages<</Kids["+strings.Repeat("<</Contents 2 0 R>>", count)+"]>>>>", packed(content))
}

func withFont(font, content string, more ...string) string {
	return testenv.PDFOf(append([]string{"<</Pages<</Kids[<</Contents 2 0 R/Resources<</Font<</F " + font + ">>>>>>]>>>>", stream("", "BT /F 10 Tf "+content)}, more...)...)
}

func stream(entries, data string) string {
	return fmt.Sprintf("<<%s/Length %d>>stream\n%s\nendstream", entries, len(data), data)
}

func paragraph(properties, text string) string {
	return "<w:p><w:pPr>" + properties + "</w:pPr><w:r><w:t>" + text + "</w:t></w:r></w:p>"
}

func samples() [][2]string {
	line, hello := testenv.Line, testenv.PDF(testenv.Line(50, 700, `Hello \(you\) caf\351`))
	item := `<w:numPr><w:ilvl w:val="%d"/><w:numId w:val="1"/></w:numPr>`
	return [][2]string{
		{hello, "## Page 1 of 1\n\nHello (you) café\n"},
		{strings.Replace(hello, "1 0 obj", "% moved\n\n\n1 0 obj", 1), "Hello (you)"},
		{"Warning: no font\n" + strings.Replace(hello, "\n", "\n%\xe2\xe3\xcf\xd3\n", 1), "Hello (you)"},
		{testenv.PDFOf("<</Pages<</Kids[<</Annots[<</Rect[0 0 1 1]/T(Land)/V[(1)(Peru)]/Opt[[(1)(Chad)](Peru)]>>]>>]>>>>"), "- Land: Chad, Peru\n"},
		{strings.Split(hello, "xref")[0], "Hello (you)"},
		{testenv.PDF(line(50, 700, "Item") + line(200, 700, "Price") + line(50, 680, "Green") + line(50, 668, "tea") + line(200, 680, "3|4")),
			"| Item | Price |\n| --- | --- |\n| Green tea | 3\\|4 |\n"},
		{testenv.PDF("BT /F 10 Tf [(a)-20(b)-300(c 750)]TJ 4 Ts /F 6 Tf (1)Tj ET"), "ab c 750^1"},
		{testenv.PDF(line(50, 700, "a hyph-") + line(50, 688, "en here")), "a hyphen\nhere"},
		{withFont("<</Encoding/UniGB-UCS2-H/DescendantFonts[<<>>]>>", "<4e2d6587>Tj"), "中文"},
		{withFont("<</Encoding/Identity-H/DescendantFonts[<</CIDSystemInfo<</Ordering(GB1)>>>>]>>", "<03ac>Tj"), "啊"},
		{withFont("<</Encoding/Identity-H/DescendantFonts[<<>>]/ToUnicode 3 0 R>>", "<000100020003>Tj",
			stream("", "beginbfrange <0001><0002><05d0> endbfrange beginbfchar <0003><05d2> endbfchar")), "גבא"},
		{withFont("<</Encoding<</Differences[1/fi/Ccaron/uni20AC]>>>>", `(\1\2\3)Tj`), "fiČ€"},
		{testenv.Word(paragraph(`<w:pStyle w:val="Heading2"/>`, "Terms")+paragraph(fmt.Sprintf(item, 0), "One")+paragraph(fmt.Sprintf(item, 1), "Two")+
			"<w:p><w:del><w:r><w:t>gone</w:t></w:r></w:del></w:p><w:tbl><w:tr><w:tc>"+paragraph("", "a")+paragraph("", "b")+"</w:tc></w:tr></w:tbl>",
			"word/_rels/document.xml.rels", testenv.Relations("numbering", "n.xml"), "word/n.xml", `<numbering><abstractNum abstractNumId="0"><lvl><start val="4"/><lvlText val="%1."/></lvl>`+
				`<lvl ilvl="1"><start val="1"/><numFmt val="lowerLetter"/><lvlText val="%1(%2)"/></lvl></abstractNum><num numId="1"><abstractNumId val="0"/></num></numbering>`),
			"## Terms\n\n4. One\n\n  4(a) Two\n\n| a<br>b |\n| --- |\n"},
		{workbook(nil, `<row><c r="A1" t="s"><v>0</v></c><c r="XFD1" t="b"><v>1</v></c></row><row r="900000"><c r="XFD900000"><f>1+1</f></c></row>`),
			"## Sheet 1: Sales\n\n| 名称 | TRUE |\n| --- | --- |\n|  | =1+1 |\n"},
		{deck(`<sp><nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr><p><r><t>Plan</t></r></p></sp>`,
			"ppt/l.xml", "<l><sp><nvSpPr><nvPr><ph/></nvPr></nvSpPr><p><t>Click here</t></p></sp><sp><p><t>Confidential</t></p></sp></l>"),
			"## Slide 1\n\n### Plan\n\nFrom the slide's template: Confidential\n"},
		{deck(`<relIds dm="d.xml"/>`, "ppt/d.xml", "<m><pt><t><p><t>Chief</t></p></t></pt><pt><t><p><t>Deputy</t></p></t></pt></m>"), "Chief\nDeputy\n"},
		{deck(`<blip embed="p"/>`, "ppt/p", emf()), "> 表\n> Total\n"},
		{deck(`<blip embed="p"/>`, "ppt/p", wmf()), "> 表\n> Total\n"},
		{deck(`<oleObj r:id="e.xlsx"/>`, "ppt/e.xlsx", workbook(nil, "<row><c><v>7</v></c></row>")), "> ## Sheet 1: Sales\n> \n> | 7 |"},
		{testenv.Zip("META-INF/manifest.xml", "<manifest/>", "styles.xml", `<s><master-styles><master-page name="M"><frame class="outline"><p>Click</p></frame><frame><p>Draft</p></frame></master-page></master-styles></s>`,
			"content.xml", `<body><presentation><footer-decl name="f">ACME</footer-decl><page master-page-name="M" use-footer-name="f"><object href="./O 1"/></page></presentation></body>`,
			"O 1/content.xml", `<body><chart><chart><title><p>Sales</p></title><table><table-row><table-cell><p>4</p></table-cell></table-row></table></chart></chart></body>`),
			"> Sales\n> | 4 |\n> | --- |\n\nFrom the slide's template: ACME\n\nFrom the slide's template: Draft\n"},
		{testenv.Word(paragraph(fmt.Sprintf(item, 0), "Seven")+"<tbl><tr><tc><tbl><tr><tc><t>a</t></tc><tc/><tc><t>b</t></tc></tr></tbl></tc></tr></tbl>",
			"word/_rels/document.xml.rels", testenv.Relations("numbering", "n.xml"), "word/n.xml", `<numbering><abstractNum><lvl><start val="1"/><numFmt val="decimalZero"/><lvlText val="%1"/></lvl>`+
				`</abstractNum><num numId="1"><lvlOverride><startOverride val="7"/></lvlOverride></num></numbering>`), "07 Seven\n\n| a; b |\n"},
		{openDocument(`<spreadsheet><table><table-row number-rows-repeated="1500"><table-cell><p>1</p></table-cell></table-row></table></spreadsheet>`, ""), strings.Repeat("| 1 |\n", 1499)},
		{withFont("<</ToUnicode 3 0 R>>", `(\1\2\3)Tj`, stream("", "beginbfchar <01><0645> <02><06440627> <03><0633> endbfchar")), "سلام"},
		{testenv.PDF("BT /F 100 Tf (Big)Tj 0 -45 Td /F 12 Tf (small)Tj ET"), "Big\n\nsmall"},
		{openDocument(`<text><h outline-level="1">Title</h><list><list-item><p>a<s c="2"/>b</p></list-item></list></text>`, ""), "# Title\n\n- a  b\n"},
		{openDocument(`<spreadsheet><table name="S"><table-row><table-cell number-columns-repeated="2"><p>1,5 €</p></table-cell></table-row>`+
			`<table-row number-rows-repeated="1048575"><table-cell number-columns-repeated="16384"/></table-row></table></spreadsheet>`, ""), "| 1,5 € | 1,5 € |\n| --- | --- |\n\n"},
	}
}

func convert(data string) (string, error) {
	var out strings.Builder
	err := Convert(&out, []byte(data), 1)
	return out.String(), err
}

func TestDocumentsBecomeMarkdown(t *testing.T) {
	for i, sample := range samples() {
		if got, err := convert(sample[0]); err != nil || !strings.Contains(got, sample[1]) {
			t.Errorf("sample %d gave %q (%v), want %q", i, got, err, sample[1])
		}
	}
}

func TestTextAboutPDFsIsNone(t *testing.T) {
	for _, text := range []string{"", "It starts with\n%PDF-1.7\n%âãÏÓ\n", "mark := `%PDF-`"} {
		if Is([]byte(text)) {
			t.Errorf("%q is taken for one", text)
		}
	}
}

func TestCellsReadAsTheyAreDisplayed(t *testing.T) {
	for _, row := range [][3]string{
		{"0.30000000000000004", "General", "0.3"}, {"1.005", "0.00", "1.01"}, {"-1234567.891", "#,##0.00", "-1,234,567.89"}, {"0.256", "0.0%", "25.6%"},
		{"-5", `_($* #,##0.00_);[Red]_($* \(#,##0.00\);"-"`, "$(5.00)"}, {"0", `0;-0;"nil"`, "nil"}, {"42", "00000", "00042"}, {"1250000", `0.0,,"M"`, "1.3M"},
		{"9.5", `#,##0.00\ [$€-407]`, "9.50 €"}, {"12345", "0.00E+00", "1.23E+04"}, {"1.75", "# ?/?", "1 3/4"}, {"5551234", "[<=9999999]###-####;0", "555-1234"},
		{"45292", `yyyy"年"m"月"d"日"`, "2024年1月1日"}, {"45292.75", "ddd d-mmm-yy h:mm AM/PM", "Mon 1-Jan-24 6:00 PM"}, {"1.5", "[h]:mm", "36:00"}, {"1", "yyyy-mm-dd", "1900-01-01"},
		{"1234567890123451", "0", "1234567890123451"}, {"45292", "[$-804]d aaaa", "1 星期一"}, {"45292", "[$-411]ggge年 aaa", "令和6年 月"}, {"45292", "[$-404]e/m/d", "113/1/1"},
	} {
		if got, err := convert(workbook([]string{row[1]}, "<row><c><v>"+row[0]+"</v></c></row>")); err != nil || !strings.Contains(got, "| "+row[2]+" |") {
			t.Errorf("%s as %s gave %q (%v), want %s", row[0], row[1], got, err, row[2])
		}
	}
}

func TestABadDocumentNamesTheCause(t *testing.T) {
	locked := strings.Replace(testenv.PDF(""), "/Root", "/Encrypt<</V 1/R 2/O(x)/U(0123456789abcdef)>>/Root", 1)
	for i, row := range [][2]string{
		{locked, "encrypted"}, {openDocument("", "<encryption-data/>"), "encrypted"}, {compoundMark + strings.Join(strings.Split("EncryptedPackage ", ""), "\x00"), "encrypted"},
		{"%PDF-1.7\nrubbish", "damaged"}, {testenv.Word("<w:p>")[:60], "damaged"}, {testenv.Word("<w:p><<"), "damaged"}, {testenv.Word(strings.Repeat("<a>", 1000)), "nested"},
		{testenv.Word("<w:p/>"), "empty"}, {testenv.Zip("a.txt", "a"), "zip archive"}, {compoundMark, "Office 2003"},
		{pagesOf(1, strings.Repeat(" ", 129<<20)), "unpacks to more"},
	} {
		if _, err := convert(row[0]); err == nil || !strings.Contains(err.Error(), row[1]) {
			t.Errorf("row %d gave %v, want %q", i, err, row[1])
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, sample := range samples() {
		f.Add([]byte(sample[0]))
	}
	f.Fuzz(func(_ *testing.T, data []byte) { _ = Convert(io.Discard, data, 1) })
}

// The archive's checksums would keep a fuzzer from the XML.
func FuzzOfficeParts(f *testing.F) {
	f.Add(`#,##0.0,E+0 ?/?;[h]:mm:ss.0 AM/PM;[<5]"a"@`, "1.5", `<row><c r="B1" t="s"><v>0</v></c></row><text><list><list-item><p/></list-item></list></text><tbl><tr><tc/></tr></tbl>`)
	f.Fuzz(func(_ *testing.T, format, value, xml string) {
		for _, data := range []string{workbook([]string{format}, "<row><c><v>"+value+"</v></c></row>"+xml), testenv.Word(xml), openDocument(xml, "")} {
			_, _ = convert(data)
		}
	})
}

func FuzzMetafile(f *testing.F) {
	f.Add(emf())
	f.Add(wmf())
	f.Fuzz(func(_ *testing.T, picture string) { _, _ = convert(deck(`<blip embed="p"/>`, "ppt/p", picture)) })
}
