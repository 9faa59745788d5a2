// Package sandbox is the only code that starts a program the model named. It confines the program
// and its children with the kernel (C6), by the best tier that it can prove on this machine (C8).
//
// Commands are launched by a helper, a second copy of this binary that sets the confinement up once
// and then stays warm. A binary that uses this package must call [RunHelperIfAsked] first.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/policy"
)

// Tier is a way of confining commands.
type Tier string

// The tiers, and Auto, which picks the first that works.
const (
	Auto       Tier = "auto"
	Namespaces Tier = "namespaces"
	Landlock   Tier = "landlock"
	Seatbelt   Tier = "seatbelt"
	None       Tier = "none"
)

// Limits bound one pipeline, with all that it starts.
type Limits struct {
	MemoryMB  int
	Processes int
}

// Options describe a workspace's sandbox.
type Options struct {
	Paths policy.Paths
	// StateDir is the workspace's folder in baihu's state. The scratch area is made in it.
	StateDir string
	// ReadPaths are readable besides the system and the toolchains.
	ReadPaths []string
	// SystemTrust lets commands on macOS have the system check certificates.
	SystemTrust bool
	// SkillsDir, if set, is readable although it lies in baihu's state. It is made if it is missing.
	SkillsDir string
	// Argument, if set, may replace each argument of a program before it starts.
	Argument func(string) (string, error)
	// Only, if set, is what programs get in place of the workspace.
	Only *Folders
	// LocalServices are host:port pairs. A command's connection to one that is on this machine's
	// loopback is handed to [Job.Connect], since no client sends those to a proxy.
	LocalServices []string
	Tier          Tier
	Limits        Limits
	// Getenv reads baihu's own environment.
	Getenv func(string) string
}

// Status says how commands are confined on this machine.
type Status struct {
	Tier Tier
	// Passed says why each better tier could not be used.
	Passed []string
	// Unconfined is why every command needs the owner's approval, or "".
	Unconfined string
	// Supervised is set where a job can have a [Job.FirstChange], and the hard links that jobs make are announced.
	Supervised bool
}

const (
	// maxHelpers is how many pipelines run at once. Further ones wait.
	maxHelpers = 16
	// helperIdleTime is how long a helper outlasts its last command.
	helperIdleTime = 30 * time.Second
)

// Sandbox runs commands in one workspace. It is safe for concurrent use.
type Sandbox struct {
	options     Options
	searchPath  func() []string
	installed   sync.Map
	repository  func() *repository
	authorities func() authorities
	// repositoryUnguardable is set where the supervisor, which alone keeps that safe, cannot run.
	repositoryUnguardable atomic.Bool
	// lastView is what the latest confined helper was given.
	lastView               atomic.Pointer[view]
	status                 func() Status
	slots, backgroundSlots chan struct{}

	mu      sync.Mutex
	idle    []*helper
	running []*runningJob
	expiry  *time.Timer
	closed  bool
	// used is set once a command has run, and warming held while [Sandbox.Warm] works.
	used    atomic.Bool
	warming sync.Mutex
}

// New returns a sandbox. It does nothing until it is first used.
func New(options Options) *Sandbox {
	s := &Sandbox{options: options, slots: make(chan struct{}, maxHelpers), backgroundSlots: make(chan struct{}, maxBackground)}
	s.searchPath = sync.OnceValue(s.findSearchPath)
	s.repository = sync.OnceValue(s.findRepository)
	s.authorities = sync.OnceValue(s.findAuthorities)
	s.status = sync.OnceValue(s.chooseTier)
	return s
}

// Status proves the sandbox, if that is yet to be done, and says what came of it.
func (s *Sandbox) Status() Status { return s.status() }

// Warm does ahead what the next command would wait for. Unless one has run before, that is only the proof.
func (s *Sandbox) Warm() {
	if !s.warming.TryLock() {
		return
	}
	defer s.warming.Unlock()
	s.mu.Lock()
	needless := s.closed || len(s.idle) > 0
	s.mu.Unlock()
	if needless {
		return
	}
	if tier := s.Status().Tier; s.used.Load() {
		if h, err := s.start(tier); err == nil { // Otherwise the command meets the error.
			s.release(h)
		}
	}
}

var errCannotGuard = errors.New("the use of files cannot be supervised here")

func (s *Sandbox) chooseTier() Status {
	tiers := platformTiers
	if s.options.Tier != Auto {
		tiers = []Tier{s.options.Tier}
	}
	var status Status
	for _, tier := range tiers {
		if tier == None {
			status.Passed = append(status.Passed, `sandbox.tier is "none"`)
			break
		}
		h, err := s.start(tier)
		if err != nil && strings.Contains(err.Error(), errCannotGuard.Error()) && !s.repositoryUnguardable.Swap(true) {
			h, err = s.start(tier)
		}
		if err != nil {
			status.Passed = append(status.Passed, fmt.Sprintf("%s: %v", tier, err))
			continue
		}
		s.release(h)
		status.Tier, status.Supervised = tier, h.supervised
		return status
	}
	status.Tier = None
	status.Unconfined = "no kernel sandbox works here, so the command would run with all the owner's rights"
	if len(status.Passed) > 0 {
		status.Unconfined += " (" + strings.Join(status.Passed, "; ") + ")"
	}
	return status
}

func (s *Sandbox) start(tier Tier) (*helper, error) {
	if tier != None && !slices.Contains(platformTiers, tier) {
		return nil, errors.New("this system has no such tier")
	}
	if err := s.prepareScratch(); err != nil {
		return nil, err
	}
	return startHelper(s, tier)
}

// acquire returns a helper for one pipeline. It never gives a lesser tier than [Sandbox.Status] told of.
func (s *Sandbox) acquire(ctx context.Context) (*helper, error) {
	tier := s.Status().Tier
	s.used.Store(true)
	for ctx.Err() == nil {
		s.mu.Lock()
		var h *helper
		if last := len(s.idle) - 1; last >= 0 {
			h, s.idle = s.idle[last], s.idle[:last]
		}
		s.mu.Unlock()
		if h == nil {
			h, err := s.start(tier)
			if err != nil {
				return nil, fmt.Errorf("the %s sandbox did not start: %w", tier, err)
			}
			return h, nil
		}
		if h.fresh() {
			return h, nil
		}
		h.stop()
	}
	return nil, context.Cause(ctx)
}

func (s *Sandbox) release(h *helper) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		h.dismiss()
		return
	}
	s.idle = append(s.idle, h)
	if s.expiry == nil {
		s.expiry = time.AfterFunc(helperIdleTime, s.dismissIdle)
	}
	s.expiry.Reset(helperIdleTime)
}

func (s *Sandbox) dismissIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.idle {
		h.dismiss()
	}
	s.idle = nil
}

// Stop is [Sandbox.Close], for the pool of leases.
func (s *Sandbox) Stop() { s.Close() }

// Close lets the helpers go.
func (s *Sandbox) Close() {
	s.warming.Lock()
	defer s.warming.Unlock()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.dismissIdle()
}

// The scratch area. The home keeps package caches from one command to the next.
func (s *Sandbox) homeDir() string { return filepath.Join(s.options.StateDir, "home") }
func (s *Sandbox) tempDir() string { return filepath.Join(s.options.StateDir, "tmp") }

// gitDir holds the git settings and the authorities that commands get, which they can only read.
func (s *Sandbox) gitDir() string { return filepath.Join(s.options.StateDir, "git") }

// shelfDir holds the packages that commands are lent, which they can only read.
func (s *Sandbox) shelfDir() string { return filepath.Join(s.options.StateDir, "shelf") }

// firstUseFile is older than any command in this workspace.
func (s *Sandbox) firstUseFile() string { return filepath.Join(s.options.StateDir, "first-use") }

const tempFileLifetime = 24 * time.Hour

func (s *Sandbox) prepareScratch() error {
	for _, dir := range []string{s.homeDir(), s.tempDir(), s.gitDir(), s.shelfDir(), cmp.Or(s.options.SkillsDir, s.gitDir())} {
		// A command may have taken the permissions away.
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
			return err
		}
	}
	if !exists(s.firstUseFile()) {
		if err := os.WriteFile(s.firstUseFile(), nil, 0o600); err != nil {
			return err
		}
	}
	temp, err := os.OpenRoot(s.tempDir())
	if err != nil {
		return err
	}
	defer temp.Close()
	entries, _ := os.ReadDir(s.tempDir())
	for _, entry := range entries {
		// One that is named like an entry of /tmp may be where a running job has that entry mounted.
		if entry.IsDir() && exists("/tmp/"+entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > tempFileLifetime {
			_ = temp.RemoveAll(entry.Name())
		}
	}
	return nil
}

func (s *Sandbox) hiddenInWorkspace() []string {
	paths := s.options.Paths
	return slices.DeleteFunc(paths.Private(), func(path string) bool { return !paths.Contains(paths.Workspace, path) })
}
