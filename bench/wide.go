//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// scenario fills a fresh home to a size, and measures the features that the size could slow down.
type scenario struct {
	unit    string
	usual   int
	measure func(r *rig, size int)
}

func scenarios() []scenario {
	return []scenario{
		{"messages", 1000, longConversation},
		{"files", 10_000, largeWorkspace},
		{"MB file", 100, largeFile},
		{"KB of edits and output", 100, largeChanges},
		{"audit records", 100_000, longAudit},
		{"notes", 10_000, manyNotes},
		{"MCP tools", 20, manyTools},
		{"skills", 10, manySkills},
		{"KB web page", 200, largePage},
		{"paragraphs or rows of a document", 2000, largeDocuments},
		{"KB reply", 100, longReply},
		{"KB input", 20, longInput},
		{"conversations", 1000, manyConversations},
		{"grants and schedules", 100, manyStanding},
	}
}

// growth is how much more a job itself needs at ten times the size.
type growth int

const (
	flat   growth = 1
	linear growth = 10
)

// A row is marked if it grows by more than tolerance times its job's growth, and by more than noise.
const (
	tolerance = 1.5
	noise     = 2.0 // ms
)

// figure is the median cost of a feature, in ms.
type figure struct {
	feature   string
	needs     growth
	cpu, wall float64
}

func wide(*model) {
	fmt.Println("\n| Feature: CPU ms (wall ms) | Usual size | Ten times | Growth | The job's |\n| --- | --- | --- | --- | --- |")
	for _, s := range scenarios() {
		if !strings.Contains(s.unit, *sizes) {
			continue
		}
		fmt.Printf("| **%s** | **%d** | **%d** | | |\n", s.unit, s.usual, 10*s.usual)
		usual, large := s.at(s.usual), s.at(10*s.usual)
		for i, small := range usual {
			ratio, mark := large[i].cpu/small.cpu, ""
			if ratio > tolerance*float64(small.needs) && large[i].cpu > float64(small.needs)*small.cpu+noise {
				mark = " ⚠"
			}
			fmt.Printf("| %s | %s | %s | ×%.1f%s | ×%d |\n", small.feature, small, large[i], ratio, mark, small.needs)
		}
	}
}

func (f figure) String() string {
	if f.cpu >= 100 {
		return fmt.Sprintf("%.0f (%.0f)", f.cpu, f.wall)
	}
	return fmt.Sprintf("%.1f (%.1f)", f.cpu, f.wall)
}

func (s scenario) at(size int) []figure {
	r := newRig()
	defer os.RemoveAll(r.home)
	defer r.model.Close()
	s.measure(r, size)
	return r.figures
}

// A feature is repeated up to maxRepeats times, but not once repeatBudget is spent.
const (
	maxRepeats   = 21
	repeatBudget = time.Second
)

// time measures a feature that can be repeated. use panics unless the result is right.
func (r *rig) time(feature string, needs growth, use func()) {
	r.repeat(feature, needs, maxRepeats, use)
}

// once measures a feature whose first use differs from the later ones.
func (r *rig) once(feature string, needs growth, use func()) { r.repeat(feature, needs, 1, use) }

func (r *rig) repeat(feature string, needs growth, times int, use func()) {
	var cpu, wall []time.Duration
	for first := time.Now(); len(cpu) < times && time.Since(first) < repeatBudget; {
		before, started := r.cpu(), time.Now()
		use()
		wall, cpu = append(wall, time.Since(started)), append(cpu, r.cpu()-before)
	}
	r.figures = append(r.figures, figure{feature, needs, quantile(milliseconds(cpu...), 0.5), quantile(milliseconds(wall...), 0.5)})
}
