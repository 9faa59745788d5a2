//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"baihu/internal/llm"
)

// stepsPerTurn stays under the step limit and the summarising threshold of both programs.
const stepsPerTurn = 8

// idleTime is how long a gateway is left alone before its memory is read.
const idleTime = 5 * time.Second

// table collects samples by measure and contestant.
type table struct {
	rows    []string
	samples map[string][4][]float64
}

func (t *table) add(row string, column int, samples ...float64) {
	columns, known := t.samples[row]
	if !known {
		t.rows = append(t.rows, row)
	}
	columns[column] = append(columns[column], samples...)
	t.samples[row] = columns
}

func milliseconds(durations ...time.Duration) []float64 {
	values := make([]float64, len(durations))
	for i, duration := range durations {
		values[i] = float64(duration) / float64(time.Millisecond)
	}
	return values
}

func quantile(samples []float64, q float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1)+0.5)]
}

// summary is the median, and the quartiles if they differ.
func summary(samples []float64) string {
	low, high := quantile(samples, 0.25), quantile(samples, 0.75)
	if low == high {
		return fmt.Sprintf("%.3g", low)
	}
	return fmt.Sprintf("%.3g (%.3g–%.3g)", quantile(samples, 0.5), low, high)
}

// compare takes the contestants in turn within each round, so that both meet the same machine.
func compare(m *model) {
	contestants := []*contestant{newBaihu(m)}
	if *peer != "" {
		contestants = append(contestants, newPicoClaw(m))
	}
	if *zeroClaw != "" {
		contestants = append(contestants, newZeroClaw(m))
	}
	if *before != "" {
		contestants = append(contestants, newBaihuFrom(*before, "Before", m))
	}
	t := &table{samples: map[string][4][]float64{}}
	for range *runs {
		for i, c := range contestants {
			measureProcesses(t, i, c, m)
		}
	}
	for range max(*runs/10, 1) {
		for i, c := range contestants {
			measureGateway(t, i, c, m)
		}
	}
	heading, rule := "\n| Measure: median (quartiles) | baihu |", "| --- | --- |"
	for _, c := range contestants[1:] {
		heading, rule = heading+" "+c.name+" | Ratio |", rule+" --- | --- |"
	}
	fmt.Println(heading + "\n" + rule)
	for _, row := range t.rows {
		columns := t.samples[row]
		fmt.Printf("| %s | %s |", row, summary(columns[0]))
		for _, theirs := range columns[1:len(contestants)] {
			fmt.Printf(" %s | %.2f |", summary(theirs), quantile(columns[0], 0.5)/quantile(theirs, 0.5))
		}
		fmt.Println()
	}
}

func measureProcesses(t *table, column int, c *contestant, m *model) {
	took, _ := c.run(cmp.Or(c.version, "version"))
	t.add("`version`, ms", column, milliseconds(took)...)
	took, output := c.run(c.message(freshName())...)
	expect(output, answer)
	t.add("One message, whole process, ms", column, milliseconds(took)...)
	t.add("First request to the model, KB", column, float64(m.requestBytes)/1000)

	write(filepath.Join(c.workspace, "notes.txt"), strings.Repeat("A line of the notes.\n", 100))
	turn := func() { c.run(c.message(freshName())...) }
	steps := m.timeSteps(slices.Repeat([]llm.ToolCall{c.shell("echo hello")}, stepsPerTurn), "hello\n", turn)
	t.add("Shell step, `echo`, ms", column, milliseconds(steps...)...)
	steps = m.timeSteps(slices.Repeat([]llm.ToolCall{c.shell("ls")}, stepsPerTurn), "notes.txt", turn)
	t.add("Shell step, `ls`, ms", column, milliseconds(steps...)...)
	m.thinking = 50 * time.Millisecond
	steps = m.timeSteps([]llm.ToolCall{c.shell("ls")}, "notes.txt", turn)
	m.thinking = 0
	t.add("A process's first shell step, with a model that takes 50 ms", column, milliseconds(steps...)...)
	steps = m.timeSteps(slices.Repeat([]llm.ToolCall{c.read("notes.txt")}, stepsPerTurn), "A line of the notes.", turn)
	t.add("File-read step, ms", column, milliseconds(steps...)...)

	s := c.start()
	t.add("Gateway ready, ms", column, milliseconds(s.ready)...)
	s.stop()
	t.add("Binary, MiB", column, float64(must(os.Stat(c.binary)).Size())/(1<<20))
}

// gatewayTurns is few, since PicoClaw limits its own rate of replies.
const gatewayTurns = 50

func measureGateway(t *table, column int, c *contestant, m *model) {
	s := c.start()
	defer s.stop()
	pid := s.Process.Pid
	time.Sleep(idleTime)
	t.add("Idle resident memory with children, MiB", column, mebibytes(pid, "VmRSS"))
	t.add("Idle anonymous memory, MiB", column, mebibytes(pid, "RssAnon"))
	c.turn(freshName())
	before := cpuTime(pid)
	for range gatewayTurns {
		c.turn(freshName())
	}
	t.add("CPU per gateway turn, ms", column, milliseconds((cpuTime(pid)-before)/gatewayTurns)...)
	time.Sleep(idleTime)
	t.add("Resident memory, idle again, MiB", column, mebibytes(pid, "VmRSS"))
	t.add("Anonymous memory, idle again, MiB", column, mebibytes(pid, "RssAnon"))

	// Read while the process waits for the model: the figure that the kernel reports after exit
	// includes the memory of whatever started it.
	process := c.command(c.message(freshName())...)
	m.mu.Lock()
	check(process.Start())
	time.Sleep(time.Second)
	t.add("Peak memory of one message with children, up to the model's reply, MiB", column, mebibytes(process.Process.Pid, "VmHWM"))
	t.add("Its anonymous memory then, MiB", column, mebibytes(process.Process.Pid, "RssAnon"))
	m.mu.Unlock()
	check(process.Wait())
}
