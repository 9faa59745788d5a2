package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/policy"
)

// Folders are the real paths that a server may use.
type Folders struct {
	Read, Write []string
	// links maps the owner's names for them to the real ones.
	links map[string]string
}

// Grants are what the owner gave a server. A relative path in Read or Write is in the workspace.
type Grants struct {
	Command     []string
	Read, Write []string
	// ReadOnly makes Write mean Read.
	ReadOnly bool
	// Hidden is as in [Job].
	Hidden []string
}

// Server is a program that the owner named, in a sandbox of its own.
type Server struct {
	*Sandbox
	program Program
	hidden  []string
	// ChangesWorkspace is set if it can write there, and CodeInWorkspace if a command could rewrite it.
	ChangesWorkspace, CodeInWorkspace bool
}

// NewServer prepares a server, which gets what it needs to run, what its command names and what was
// granted. A folder that the command names is writable if it is in the workspace.
func NewServer(options Options, grants Grants) (*Server, error) {
	folders := &Folders{links: map[string]string{}}
	options.Only, options.SkillsDir, options.Argument = folders, "", nil
	s := &Server{Sandbox: New(options), hidden: grants.Hidden}
	args := slices.Clone(grants.Command)
	for i := range args {
		args[i] = s.expandHome(args[i])
	}
	for i, path := range slices.Concat(grants.Write, grants.Read) {
		if path = s.expandHome(path); !filepath.IsAbs(path) {
			path = filepath.Join(options.Paths.Workspace, path)
		}
		if err := s.grant(path, i < len(grants.Write) && !grants.ReadOnly); err != nil {
			return nil, err
		}
	}
	for i, arg := range args {
		if _, value, isOption := strings.Cut(arg, "="); isOption && strings.HasPrefix(arg, "-") {
			arg = value
		}
		info, err := os.Stat(arg)
		switch {
		case err != nil || !filepath.IsAbs(arg):
		case info.IsDir():
			// A server may well run without it, as one that is given / as a prefix does.
			_ = s.grant(arg, s.inWorkspace(arg) && !grants.ReadOnly)
		case info.Mode().IsRegular():
			if err := s.grantProgram(arg, i == 0); err != nil {
				return nil, err
			}
		}
	}
	s.program = Program{Invocation: policy.Invocation{Args: args, Stdout: policy.Stdout, Stderr: policy.Stderr}, path: args[0]}
	if !filepath.IsAbs(args[0]) {
		s.program.path = s.LookPath(args[0])
	}
	if _, err := os.Stat(s.program.path); err != nil {
		return nil, fmt.Errorf("the program %q was not found; give one on the search path, or an absolute path", args[0])
	}
	return s, nil
}

func (s *Server) expandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(s.options.Paths.OwnerHome, rest)
	}
	return path
}

// inWorkspace reports whether path is in the workspace or is reached through it.
func (s *Server) inWorkspace(path string) bool {
	paths := s.options.Paths
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && paths.Contains(paths.Workspace, resolved) {
			return true
		}
	}
	return false
}

func (s *Server) grant(path string, write bool) error {
	paths, folders := s.options.Paths, s.options.Only
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return fmt.Errorf("%s cannot be granted: %w", path, err)
	}
	holds := func(dir string) bool { return paths.Contains(resolved, dir) }
	switch inside := paths.Contains(paths.Workspace, resolved); {
	case s.inWorkspace(path):
		// A command may have put a symlink there.
		if !inside || paths.Reach(path, resolved).Verdict != policy.Allow {
			return fmt.Errorf("%s cannot be granted: it leads out of the workspace, or to a forbidden path", path)
		}
	case s.mustStayHidden(resolved), write && slices.ContainsFunc(slices.Concat(paths.Private(), policy.SystemDirs), holds):
		return fmt.Errorf("%s cannot be granted: it is or holds the home directory, a system directory or a private one (F2)", path)
	}
	if path = filepath.Clean(path); path != resolved {
		folders.links[path] = resolved
	}
	if !write {
		folders.Read = append(folders.Read, resolved)
		return nil
	}
	folders.Write = append(folders.Write, resolved)
	s.ChangesWorkspace = s.ChangesWorkspace || holds(paths.Workspace) || paths.Contains(paths.Workspace, resolved)
	return nil
}

// grantProgram makes a file of the command readable, with the package and the libraries that belong to it.
func (s *Server) grantProgram(file string, isProgram bool) error {
	if err := s.grant(file, false); err != nil {
		return err
	}
	s.CodeInWorkspace = s.CodeInWorkspace || s.inWorkspace(file)
	resolved, _ := filepath.EvalSymlinks(file)
	var wanted []string
	if isProgram {
		wanted = slices.Concat(s.installation(filepath.Dir(file)), s.installation(filepath.Dir(resolved)))
	}
	for dir, level := filepath.Dir(resolved), 0; dir != filepath.Dir(dir); dir, level = filepath.Dir(dir), level+1 {
		wanted = append(wanted, filepath.Join(dir, "node_modules"))
		for _, manifest := range []string{"package.json", "pyproject.toml"} {
			if _, err := os.Stat(filepath.Join(dir, manifest)); err == nil && level < 2 && dir != s.options.Paths.Workspace {
				wanted = append(wanted, dir)
			}
		}
	}
	for _, path := range wanted {
		_ = s.grant(path, false) // Most do not exist.
	}
	return nil
}

// Serve runs the server until it exits or ctx ends. env holds NAME=value pairs, and connect is as in [Job].
func (s *Server) Serve(ctx context.Context, env []string, stdin io.Reader, stdout, stderr io.Writer, connect Outlet) (status int, _ error) {
	defer s.Close()
	program := s.program
	program.Env, program.Input = env, stdin
	return s.Run(ctx, Job{
		Dir: s.homeDir(), Programs: []Program{program}, Stdout: stdout, Stderr: stderr, Connect: connect, Hidden: s.hidden, lasting: true,
	})
}

// ServerDir is the [Options.StateDir] of a server.
func ServerDir(home, name string) string { return filepath.Join(home, policy.StateFolder, "mcp", name) }

// ForgetServer removes a server's private home, so that another of that name does not inherit its logins.
func ForgetServer(home, name string) error { return os.RemoveAll(ServerDir(home, name)) }

// SeesWorkspace reports whether the server can read any of it.
func (s *Server) SeesWorkspace() bool {
	paths := s.options.Paths
	return slices.ContainsFunc(slices.Concat(s.options.Only.Read, s.options.Only.Write), func(dir string) bool {
		return paths.Contains(dir, paths.Workspace) || paths.Contains(paths.Workspace, dir)
	})
}
