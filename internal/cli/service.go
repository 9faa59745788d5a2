package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/backoff"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm/provider"
	"baihu/internal/service"
)

func (s *session) serviceCommand() *cobra.Command {
	verb := func(name, short string, do func(context.Context, service.Manager) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
			m, err := service.Native()
			if err != nil {
				return err
			}
			if name != "install" && name != "print" && !service.Installed(m) {
				return hint.With(errors.New("the service is not installed"), "run: baihu service install")
			}
			return do(command.Context(), m)
		}}
	}
	var system bool
	show := verb("print", "Print the service's file", func(_ context.Context, m service.Manager) error { return s.printService(m, system) })
	show.Flags().BoolVar(&system, "system", false, "a unit for the machine's systemd, which runs baihu as you")
	return group("service", "Keep the daemon running, with systemd or launchd",
		verb("install", "Install or update the service, and start it", s.installService),
		verb("start", "Start it", func(ctx context.Context, m service.Manager) error {
			if err := s.refuseSecondDaemon(ctx, m); err != nil {
				return err
			}
			if err := m.Start(); err != nil {
				return err
			}
			return s.awaitService(ctx, m)
		}),
		verb("stop", "Stop it until it is started again, or the next boot", func(_ context.Context, m service.Manager) error { return m.Stop() }),
		verb("status", "Show whether it runs; exits with 1 if not", s.serviceStatus),
		verb("uninstall", "Stop and remove it, and keep the state", func(_ context.Context, m service.Manager) error { return service.Uninstall(m) }),
		show)
}

// serviceVariables are those that say where programs and the state are. None holds a secret.
func serviceVariables() []string {
	return strings.Fields("PATH OLLAMA_HOST TZ LANG LC_ALL XDG_CONFIG_HOME RUSTUP_HOME GOROOT JAVA_HOME SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS")
}

// describeDaemon refuses a set-up that works only in this shell, whose environment a service lacks.
func (s *session) describeDaemon() (d service.Daemon, err error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return d, err
	}
	d.Home, d.Env = cfg.Home, []string{"BAIHU_HOME=" + cfg.Home}
	for _, name := range serviceVariables() {
		if value := os.Getenv(name); value != "" && s.redactor.Redact(value) == value && (name != "OLLAMA_HOST" || !strings.Contains(value, "@")) {
			d.Env = append(d.Env, name+"="+value)
		}
	}
	getenv := func(name string) string {
		if name == "HOME" || name == "BAIHU_HOME" || slices.Contains(serviceVariables(), name) {
			return os.Getenv(name)
		}
		return ""
	}
	alone, _, err := config.Load(app.ConfigOptions(getenv))
	if err != nil {
		return d, err
	}
	if err := differenceInService(cfg, alone, getenv); err != nil {
		return d, err
	}
	d.Program, err = lastingProgram()
	return d, err
}

func differenceInService(here, alone *config.Config, getenv func(string) string) error {
	model := here.Model
	if model.Provider == "" {
		model.Provider, _ = provider.FromEnvironment(os.Getenv)
	}
	withKey, _ := provider.Resolve(model, os.Getenv)
	withoutKey, _ := provider.Resolve(alone.Model, getenv)
	if withKey.APIKey.IsSet() && !withoutKey.APIKey.IsSet() {
		return hint.With(errors.New("the model's key is only in this shell's environment, which a service does not get"),
			`store it, encrypted: echo "$KEY" | baihu onboard --provider %s`, model.Provider)
	}
	for _, setting := range [][3]string{
		{"default_provider", here.Model.Provider, alone.Model.Provider}, {"default_model", here.Model.Name, alone.Model.Name},
		{"workspace_dir", here.WorkspaceDir, alone.WorkspaceDir},
		{"gateway.allow_public_bind", fmt.Sprint(here.Gateway.AllowPublicBind), fmt.Sprint(alone.Gateway.AllowPublicBind)},
	} {
		if setting[1] != setting[2] {
			return hint.With(fmt.Errorf("%s comes from a flag or this shell's environment, which a service does not get", setting[0]),
				"store it: baihu config set %s %q", setting[0], setting[1])
		}
	}
	return nil
}

// lastingProgram prefers the name that baihu was called by, since a package manager's link outlives
// the version that it leads to.
func lastingProgram() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if strings.Contains(filepath.ToSlash(program), "/go-build") {
		return "", hint.With(errors.New("this binary is a temporary one of `go run`"), "install it first: go install ./cmd/baihu")
	}
	called, _ := exec.LookPath(os.Args[0])
	link, _ := os.Stat(called)
	if self, err := os.Stat(program); err == nil && os.SameFile(link, self) {
		return filepath.Abs(called)
	}
	return program, nil
}

func (s *session) printService(m service.Manager, system bool) error {
	d, err := s.describeDaemon()
	if err != nil {
		return err
	}
	text, err := m.Definition(d)
	if system {
		text, err = service.SystemUnit(d, os.Getuid())
	}
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	return err
}

func (s *session) installService(ctx context.Context, m service.Manager) error {
	d, err := s.describeDaemon()
	if err != nil {
		return err
	}
	if err := s.refuseSecondDaemon(ctx, m); err != nil {
		return err
	}
	warning, err := service.Install(m, d)
	if err != nil {
		return err
	}
	if s.out.Line("Installed %s", m.Path()); warning != "" {
		s.warn(warning)
	}
	if _, found := provider.FromEnvironment(os.Getenv); s.config.Model.Provider == "" && !found {
		s.warn("no model is configured, so the service will look for Ollama; baihu onboard chooses one, with no restart")
	}
	return s.awaitService(ctx, m)
}

// refuseSecondDaemon keeps a daemon that was started by hand from being taken for the service.
func (s *session) refuseSecondDaemon(ctx context.Context, m service.Manager) error {
	_, running, err := m.State()
	if err != nil || running {
		return err
	}
	if _, err := s.reachDaemon(ctx); err == nil {
		return hint.With(errors.New("a daemon that is not this service is running already"), "stop it first")
	}
	return nil
}

// awaitService reports success only once the daemon answers.
func (s *session) awaitService(ctx context.Context, m service.Manager) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for backoff.Sleep(ctx, 100*time.Millisecond) {
		if _, err := s.reachDaemon(ctx); err == nil {
			break
		}
		if state, _, _ := m.State(); state == "auto-restart" || state == "failed" {
			break
		}
	}
	return s.serviceStatus(context.WithoutCancel(ctx), m)
}

func (s *session) serviceStatus(ctx context.Context, m service.Manager) error {
	home, homeErr := config.HomeDir(os.Getenv)
	state, running, err := m.State()
	if err := errors.Join(homeErr, err); err != nil {
		return err
	}
	logs := m.Logs(service.Daemon{Home: home})
	if !running {
		return hint.With(fmt.Errorf("the service is not running: its state is %q", state), "baihu service start starts it; its log says why it ended: %s", logs)
	}
	address, err := s.reachDaemon(ctx)
	if err != nil {
		return hint.With(fmt.Errorf("the service has started, but %w", err), "see its log: %s", logs)
	}
	s.out.Line("The service is running, and listening on %s\nIts log: %s", address, logs)
	return nil
}
