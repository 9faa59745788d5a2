package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestD2EveryGuaranteeNamesTestsThatExist(t *testing.T) {
	var source strings.Builder
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, "_test.go") {
			content, _ := os.ReadFile(path)
			source.Write(content)
		}
		return err
	})
	policy, readErr := os.ReadFile("../../SECURITY.md")
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	rows := regexp.MustCompile(`(?m)^\| ([A-Z]\d) \|.*`).FindAllStringSubmatch(string(policy), -1)
	if len(rows) != 51 {
		t.Errorf("%d guarantees are listed", len(rows))
	}
	for _, row := range rows {
		tests := regexp.MustCompile(`Test[A-Z]\d\w+`).FindAllString(row[0], -1)
		if len(tests) == 0 {
			t.Errorf("%s names no test", row[1])
		}
		for _, name := range tests {
			if !strings.Contains(name, row[1]) || !strings.Contains(source.String(), "func "+name+"(") {
				t.Errorf("%s has no test %s", row[1], name)
			}
		}
	}
}
