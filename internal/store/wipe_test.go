package store

import (
	"bytes"
	"errors"
	"os"
	"testing"
)

func TestWipingReachesTheEndsOfOverflowChains(t *testing.T) {
	dir := t.TempDir()
	c, err := OpenCheckpoints(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	// A page that is freed and used again in one transaction keeps what the new row does not cover.
	for size := 4000; size < 9000; size += 100 {
		key, kept := []byte{byte(size / 100)}, bytes.Repeat([]byte("k"), size)
		err := c.s.write(func(t *tx) error {
			return errors.Join(t.addBlobs([]Blob{{key, bytes.Repeat([]byte("secret"), 4000)}}),
				t.exec("DELETE FROM blobs WHERE hash = ?", key), t.addBlobs([]Blob{{key, kept}}))
		})
		if err = errors.Join(err, c.s.wipe()); err != nil {
			t.Fatal(err)
		}
		file, _ := os.ReadFile(CheckpointsPath(dir))
		if content, _ := c.Blob(key); !bytes.Equal(content, kept) || bytes.Contains(file, []byte("secret")) {
			t.Fatalf("a row of %d bytes has changed, or has left a trace of the one before", size)
		}
	}
}

func TestAPageThatDoesNotAddUpIsNotWiped(t *testing.T) {
	page := make([]byte, 4096)
	// One cell of five bytes at the end.
	copy(page, []byte{tableLeaf, 0, 0, 0, 1, 0x0f, 0xfb, 0, 0x0f, 0xfb})
	copy(page[4091:], []byte{3, 1, 'a', 'b', 'c'})
	if unused, _, err := readTreePage(page); err != nil || len(unused) != 1 || unused[0] != (span{10, 4091}) {
		t.Fatalf("a sound page gives %v, %v", unused, err)
	}
	for at := 1; at < 10; at++ {
		for _, flip := range []byte{0x01, 0x80} {
			damaged := bytes.Clone(page)
			damaged[at] ^= flip
			if unused, _, err := readTreePage(damaged); err == nil {
				t.Errorf("with byte %d damaged, %v is taken for unused", at, unused)
			}
		}
	}
}
