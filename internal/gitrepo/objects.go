package gitrepo

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// objects asks git for objects, and checks each against its name.
type objects struct {
	requests io.Writer
	answers  *bufio.Reader
	// err is the first failure. After it every object is missing.
	err error
}

// maxObjectBytes is far above the size of real commits and trees.
const maxObjectBytes = 64 << 20

func (r Repository) withObjects(ctx context.Context, use func(*objects)) error {
	ctx, cancel := context.WithCancel(ctx)
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := errors.Join(errors.New("git has ended"), r.git(ctx, stdin, stdout, "cat-file", "--batch"))
		stdin.CloseWithError(err)
		stdout.CloseWithError(err)
	}()
	o := &objects{requests: requests, answers: bufio.NewReader(answers)}
	use(o)
	requests.Close()
	answers.Close()
	cancel()
	<-ended
	return o.err
}

// get returns "" for the kind of an object that is missing. name is in hexadecimal.
func (o *objects) get(name string) (kind string, content []byte) {
	if o.err == nil {
		kind, content, o.err = o.fetch(name)
	}
	return kind, content
}

func (o *objects) fetch(name string) (kind string, content []byte, _ error) {
	if _, err := io.WriteString(o.requests, name+"\n"); err != nil {
		return "", nil, err
	}
	line, err := o.answers.ReadSlice('\n')
	header := strings.Fields(string(line))
	if err != nil || len(header) != 3 {
		return "", nil, err
	}
	size, err := strconv.Atoi(header[2])
	if err != nil || size < 0 || size > maxObjectBytes {
		return "", nil, fmt.Errorf("the object %s is too large", name)
	}
	content = make([]byte, size+1)
	if _, err := io.ReadFull(o.answers, content); err != nil {
		return "", nil, err
	}
	if hex.EncodeToString(nameOf(header[1], content[:size], len(name)/2)) != name {
		return "", nil, fmt.Errorf("the object %s is forged or damaged", name)
	}
	return header[1], content[:size], nil
}

// commit is what a search needs of one. A tag is read as a commit with one parent and no tree.
type commit struct {
	tree    string
	parents []string
	time    int64
}

func parseCommit(content []byte) (c commit) {
	header, _, _ := bytes.Cut(content, []byte("\n\n"))
	for line := range strings.Lines(string(header)) {
		switch words := strings.Fields(line); {
		case len(words) < 2 || line[0] == ' ':
		case words[0] == "tree" && c.tree == "" && isName(words[1]):
			c.tree = words[1]
		case (words[0] == "parent" || words[0] == "object") && isName(words[1]):
			c.parents = append(c.parents, words[1])
		case words[0] == "committer" || words[0] == "tagger":
			c.time, _ = strconv.ParseInt(words[len(words)-2], 10, 64)
		}
	}
	return c
}

// findInTree returns the mode and the name, of size bytes, that a tree has for a file name.
func findInTree(tree []byte, file string, size int) (mode uint32, name string) {
	for {
		heading, rest, found := bytes.Cut(tree, []byte{0})
		if !found || len(rest) < size {
			return 0, ""
		}
		if digits, entry, _ := bytes.Cut(heading, []byte(" ")); string(entry) == file {
			number, _ := strconv.ParseUint(string(digits), 8, 32)
			return uint32(number), string(rest[:size])
		}
		tree = rest[size:]
	}
}
