package pdf

import (
	"bytes"
	"maps"
	"slices"
)

// file finds a PDF's objects, and parses each when it is first wanted.
type file struct {
	data    []byte
	trailer dict
	places  map[int]place
	parsed  map[int]any
	// packs holds the object streams that have been unpacked.
	packs map[int]map[int]scanner
	crypt *crypt
	// misplaced is set once an object was not where the table says.
	misplaced bool
	// problem is the first reason why a stream could not be read whole.
	problem error
}

// place is an offset in the file, unless pack names an object stream.
type place struct{ offset, pack int }

// as resolves an object. It gives the zero value for one of another type.
func as[T any](f *file, object any) T {
	value, _ := f.resolve(object).(T)
	return value
}

func (f *file) integer(object any) int { return int(as[float64](f, object)) }

// list takes one object as an array of one.
func (f *file) list(object any) array {
	switch object := f.resolve(object).(type) {
	case nil:
		return nil
	case array:
		return object
	default:
		return array{object}
	}
}

func (f *file) resolve(object any) any {
	id, isRef := object.(ref)
	if !isRef {
		return object
	}
	if known, found := f.parsed[id.number]; found {
		return known
	}
	f.parsed[id.number] = nil // So that an object which needs itself ends.
	if where, found := f.places[id.number]; !found {
		return nil
	} else if where.pack != 0 {
		s := f.unpack(where.pack)[id.number]
		object = s.next()
	} else {
		var actual ref
		if actual, object = f.objectAt(where.offset); actual.number != id.number {
			f.misplaced, object = true, nil
		}
	}
	object = f.resolve(object)
	f.parsed[id.number] = object
	return object
}

func (f *file) scannerAt(offset int) *scanner {
	return &scanner{data: f.data, at: min(max(offset, 0), len(f.data)), hasRefs: true}
}

func (f *file) objectAt(offset int) (ref, any) {
	s := f.scannerAt(offset)
	number, _ := s.next().(float64)
	generation, _ := s.next().(float64)
	if s.span(isSpace); !s.skip("obj") {
		return ref{}, nil
	}
	id := ref{int(number), int(generation)}
	if f.crypt != nil {
		s.decrypt = func(raw []byte) []byte { return f.crypt.decrypt(id, raw) }
	}
	object := s.next()
	d, isDict := object.(dict)
	if s.span(isSpace); !isDict || !s.skip("stream") {
		return id, object
	}
	s.skip("\r")
	s.skip("\n")
	raw, length := f.data[s.at:], f.integer(d["Length"])
	if length <= 0 || length > len(raw) || f.scannerAt(s.at+length).next() != keyword("endstream") {
		raw, _, _ = bytes.Cut(raw, []byte("endstream"))
		length = len(raw)
	}
	return id, &stream{d, raw[:length], id}
}

func (f *file) unpack(number int) map[int]scanner {
	if f.packs[number] != nil {
		return f.packs[number]
	}
	members := map[int]scanner{}
	f.packs[number] = members
	if pack := as[*stream](f, ref{number: number}); pack != nil {
		index := scanner{data: f.content(pack)}
		for range f.integer(pack.dict["N"]) {
			member, ok := index.next().(float64)
			offset, _ := index.next().(float64)
			at := f.integer(pack.dict["First"]) + int(offset)
			if !ok || at < 0 || at > len(index.data) {
				break
			}
			members[int(member)] = scanner{data: index.data, at: at, hasRefs: true}
		}
	}
	return members
}

func (f *file) forget() { f.parsed, f.packs = map[int]any{}, map[int]map[int]scanner{} }

// readTables follows the cross-reference tables from the newest to the oldest.
func (f *file) readTables() {
	s := f.scannerAt(bytes.LastIndex(f.data, []byte("startxref")) + len("startxref"))
	seen := map[float64]bool{}
	for queue := (array{s.next()}); len(queue) > 0; queue = queue[1:] {
		offset, ok := queue[0].(float64)
		if !ok || seen[offset] {
			continue
		}
		seen[offset] = true
		var trailer dict
		if s := f.scannerAt(int(offset)); s.next() == keyword("xref") {
			trailer = f.readPlainTable(s)
		} else if _, object := f.objectAt(int(offset)); as[*stream](f, object) != nil {
			trailer = f.readPackedTable(as[*stream](f, object))
		}
		f.misplaced = f.misplaced || trailer == nil
		if f.trailer == nil {
			f.trailer = trailer
		}
		queue = append(queue, trailer["XRefStm"], trailer["Prev"])
	}
}

func (f *file) note(number int, where place) {
	if _, newer := f.places[number]; !newer {
		f.places[number] = where
	}
}

func (f *file) readPlainTable(s *scanner) dict {
	for {
		first, more := s.next().(float64)
		if !more {
			trailer, _ := s.next().(dict)
			return trailer
		}
		count, _ := s.next().(float64)
		for i := range int(count) {
			offset, ok := s.next().(float64)
			if s.next(); !ok {
				return nil
			} else if s.next() == keyword("n") && offset > 0 {
				f.note(int(first)+i, place{offset: int(offset)})
			}
		}
	}
}

func (f *file) readPackedTable(table *stream) dict {
	widths, index, rows := f.list(table.dict["W"]), f.list(table.dict["Index"]), f.content(table)
	if len(widths) != 3 {
		return nil
	} else if index == nil {
		index = array{0.0, table.dict["Size"]}
	}
	a, b, c := f.integer(widths[0]), f.integer(widths[1]), f.integer(widths[2])
	if min(a, b-1, c) < 0 || max(a, b, c) > 8 {
		return nil
	}
	for ; len(index) >= 2; index = index[2:] {
		for i := 0; i < f.integer(index[1]) && len(rows) >= a+b+c; i, rows = i+1, rows[a+b+c:] {
			if kind, value := bigEndian(rows[:a]), bigEndian(rows[a:a+b]); kind == 1 || a == 0 {
				f.note(f.integer(index[0])+i, place{offset: value})
			} else if kind == 2 {
				f.note(f.integer(index[0])+i, place{pack: value})
			}
		}
	}
	return table.dict
}

// rebuild finds the objects of a file whose tables are wrong or lost.
func (f *file) rebuild() error {
	f.places, f.trailer, f.crypt = map[int]place{}, dict{}, nil
	f.forget()
	var packs []int
	for at := 0; ; at += len("obj") {
		next := bytes.Index(f.data[at:], []byte("obj"))
		if next < 0 {
			break
		}
		at += next
		start := at
		for _, part := range []func(byte) bool{isSpace, isDigit, isSpace, isDigit} {
			for start > 0 && part(f.data[start-1]) {
				start--
			}
		}
		id, object := f.objectAt(start)
		if id.number == 0 {
			continue
		}
		f.places[id.number] = place{offset: start}
		if s, isStream := object.(*stream); isStream && s.dict["Type"] == name("ObjStm") {
			packs = append(packs, id.number)
		} else if isStream && s.dict["Type"] == name("XRef") {
			maps.Copy(f.trailer, s.dict)
		}
	}
	for _, rest := range bytes.Split(f.data, []byte("trailer"))[1:] {
		maps.Copy(f.trailer, as[dict](f, (&scanner{data: rest, hasRefs: true}).next()))
	}
	if err := f.unlock(); err != nil {
		return err
	}
	for _, pack := range slices.Backward(packs) {
		for member := range f.unpack(pack) {
			f.note(member, place{pack: pack})
		}
	}
	f.parsed = map[int]any{}
	return nil
}

// pages lists the pages, each with the resources that it inherits.
func (f *file) pages() (pages []dict) {
	seen := map[ref]bool{}
	var visit func(node, resources any, depth int)
	visit = func(node, resources any, depth int) {
		id, isRef := node.(ref)
		d := as[dict](f, node)
		if d == nil || isRef && seen[id] || depth > maxDepth {
			return
		}
		if d["Resources"] == nil {
			d["Resources"] = resources
		}
		if d["Kids"] == nil {
			pages = append(pages, d)
			return
		}
		seen[id] = true
		for _, kid := range f.list(d["Kids"]) {
			visit(kid, d["Resources"], depth+1)
		}
	}
	visit(as[dict](f, f.trailer["Root"])["Pages"], nil, 0)
	return pages
}

// strayPages lists the pages of a file that has lost their order.
func (f *file) strayPages() (pages []dict) {
	for _, number := range slices.Sorted(maps.Keys(f.places)) {
		if d := as[dict](f, ref{number: number}); d["Type"] == name("Page") {
			pages = append(pages, d)
		}
	}
	return pages
}
