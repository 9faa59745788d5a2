//go:build linux

package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	loadTurns = 5000
	// turnsPerConversation keeps the histories equally long at every concurrency.
	turnsPerConversation = 5
)

// load measures the gateway with more and more conversations at once.
func load(m *model) {
	c := newBaihu(m)
	s := c.start()
	defer s.stop()
	pid := s.Process.Pid
	c.turn(freshName())
	time.Sleep(idleTime)
	fmt.Printf("\nIdle after one turn: %.1f MiB resident.\n", mebibytes(pid, "VmRSS"))
	fmt.Println("\n| Conversations at once | Turns a second | CPU per turn, ms | Peak MiB | MiB when idle again |\n| --- | --- | --- | --- | --- |")
	for _, concurrency := range []int{1, 64, 1000} {
		var clients sync.WaitGroup
		var taken atomic.Int64
		started, before := time.Now(), cpuTime(pid)
		for range concurrency {
			clients.Go(func() {
				for n := taken.Add(1); n <= loadTurns/turnsPerConversation; n = taken.Add(1) {
					for range turnsPerConversation {
						c.turn(fmt.Sprint(concurrency, "-", n))
					}
				}
			})
		}
		clients.Wait()
		rate, cpu := loadTurns/time.Since(started).Seconds(), (cpuTime(pid)-before)/loadTurns
		client.CloseIdleConnections()
		time.Sleep(idleTime)
		fmt.Printf("| %d | %.0f | %.2f | %.1f | %.1f |\n", concurrency, rate, milliseconds(cpu)[0], mebibytes(pid, "VmHWM"), mebibytes(pid, "VmRSS"))
	}
}
