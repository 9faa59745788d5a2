package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"baihu/internal/hint"
	"baihu/internal/secret"
)

// Options say how to read the file, and what overrides it for one run.
type Options struct {
	// Getenv reads the environment. It must not be nil.
	Getenv func(string) string
	// Workspace, Provider and Model are the flags of those names.
	Workspace, Provider, Model string
	// Channels are the chat services that the file may set up.
	Channels []ChannelSection
}

func (o Options) source() (source, error) {
	home, err := HomeDir(o.Getenv)
	return source{home, o.Channels}, err
}

// HomeDir returns the absolute path of baihu's own directory, which may not exist yet.
func HomeDir(getenv func(string) string) (string, error) {
	home, err := expandHome(cmp.Or(getenv("BAIHU_HOME"), "~/.baihu"), getenv)
	if err != nil {
		return "", hint.With(err, "set it, or set BAIHU_HOME to the directory that baihu should keep its files in")
	}
	return filepath.Abs(home)
}

// belowHome returns what follows a leading ~, if path has one.
func belowHome(path string) (string, bool) {
	rest, found := strings.CutPrefix(path, "~")
	return rest, found && (rest == "" || os.IsPathSeparator(rest[0]))
}

func expandHome(path string, getenv func(string) string) (string, error) {
	rest, found := belowHome(path)
	if !found {
		return path, nil
	}
	variable := "HOME"
	if runtime.GOOS == "windows" {
		variable = "USERPROFILE"
	}
	if getenv(variable) == "" {
		return "", fmt.Errorf("cannot find %s, because %s is not set", path, variable)
	}
	return filepath.Join(getenv(variable), rest), nil
}

// Load returns the configuration in force, and warnings for the owner. It writes only to encrypt
// credentials that are not yet, and to close a file that is open to other users.
func Load(options Options) (*Config, []string, error) {
	from, err := options.source()
	if err != nil {
		return nil, nil, err
	}
	warnings := makePrivate(Path(from.home))
	r, err := readAndMigrate(from)
	if err != nil {
		return nil, warnings, err
	}
	warnings = append(warnings, r.warnings...)
	if err := r.err(); err != nil {
		return nil, warnings, err
	}
	c := r.config
	c.chooseModel(options)
	if err := errors.Join(c.resolvePaths(options), c.overridePublicBind(options.Getenv)); err != nil {
		return nil, warnings, err
	}
	return c, warnings, nil
}

func readAndMigrate(from source) (*reading, error) {
	f, err := readFile(from)
	if err != nil {
		return nil, err
	}
	r := decode(f, nil)
	// A value that does not decrypt may only have been read in the middle of a rotation.
	if !r.hasUnreadable() && (len(r.problems) > 0 || len(r.exposed()) == 0) {
		return r, nil
	}
	keeper, err := secret.Lock(from.home)
	if err == nil {
		defer keeper.Unlock()
		var t *transaction
		if t, err = begin(keeper, from); err != nil {
			return nil, err
		}
		again := t.decode()
		again.warnings = append(without(r.warnings, again.warnings), again.warnings...)
		if r = again; len(r.problems) > 0 {
			return r, nil
		}
		err = t.commit(r)
	}
	// A file on a read-only mount is still a good configuration.
	if err != nil && len(r.problems) == 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("could not encrypt the credentials in %s: %v", f.path, err))
	}
	return r, nil
}

func without(all, some []string) []string {
	return slices.DeleteFunc(all, func(text string) bool { return slices.Contains(some, text) })
}

// EnvironmentKey is the key for whichever provider is asked first. It is never written to the file.
func EnvironmentKey(getenv func(string) string) secret.Value {
	return secret.New(strings.TrimSpace(getenv("BAIHU_API_KEY")))
}

// Named returns a model of the same service.
func (m Model) Named(name string) Model {
	if m.Name != "" && m.Name != name {
		m.InputPrice, m.OutputPrice = nil, nil // Another model's prices would make the cost limit miscount.
	}
	m.Name = name
	return m
}

// chooseModel applies the flags and the environment, so that no service gets another's key.
func (c *Config) chooseModel(options Options) {
	provider := strings.TrimSpace(cmp.Or(options.Provider, options.Getenv("BAIHU_PROVIDER")))
	name := strings.TrimSpace(cmp.Or(options.Model, options.Getenv("BAIHU_MODEL")))

	// The Rust program keeps Ollama's address in api_key.
	if m := &c.Model; m.at("ollama") && m.APIURL == "" && isURL(m.APIKey.Reveal(), "http", "https") {
		m.APIURL, m.APIKey = m.APIKey.Reveal(), secret.Value{}
		c.secrets = slices.DeleteFunc(c.secrets, func(v secret.Value) bool { return v.Reveal() == m.APIURL })
	}
	if provider != "" && !c.Model.at(provider) {
		c.switchProvider(provider, name)
	}
	if name != "" {
		c.Model = c.Model.Named(name)
	}
	if key := EnvironmentKey(options.Getenv); key.IsSet() {
		c.Model.APIKey = key
		c.secrets = append(c.secrets, key)
	}
	if password := passwordIn(provider); password != "" {
		c.secrets = append(c.secrets, secret.New(password))
	}
	for _, other := range c.fallbackNames {
		if !c.Model.at(other) && !slices.ContainsFunc(c.Fallbacks, func(m Model) bool { return m.at(other) }) {
			c.Fallbacks = append(c.Fallbacks, Model{Provider: other})
		}
	}
}

func (m Model) at(provider string) bool { return strings.EqualFold(m.Provider, provider) }

func (c *Config) switchProvider(provider, name string) {
	i := slices.IndexFunc(c.Fallbacks, func(m Model) bool { return m.at(provider) && m.Name == name && name != "" })
	if i < 0 {
		i = slices.IndexFunc(c.Fallbacks, func(m Model) bool { return m.at(provider) })
	}
	switch {
	case i >= 0:
		c.Model = c.Fallbacks[i]
		c.Fallbacks = slices.Delete(c.Fallbacks, i, i+1)
	case c.Model.Provider == "":
		c.Model.Provider = provider
	default:
		c.Model = Model{Provider: provider}
	}
}

func (c *Config) resolvePaths(options Options) (err error) {
	override := cmp.Or(options.Workspace, options.Getenv("BAIHU_WORKSPACE"))
	workspace, err := expandHome(cmp.Or(override, c.WorkspaceDir, "workspace"), options.Getenv)
	if err != nil {
		return err
	}
	// What the file says must not depend on where baihu is started.
	if override == "" && !filepath.IsAbs(workspace) {
		workspace = filepath.Join(c.Home, workspace)
	}
	if c.WorkspaceDir, err = filepath.Abs(workspace); err != nil {
		return err
	}
	for _, paths := range [][]string{c.Autonomy.ForbiddenPaths, c.Sandbox.ReadPaths} {
		for i := range paths {
			if paths[i], err = expandHome(paths[i], options.Getenv); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Config) overridePublicBind(getenv func(string) string) (err error) {
	const variable = "BAIHU_ALLOW_PUBLIC_BIND"
	if text := getenv(variable); text != "" {
		c.Gateway.AllowPublicBind, err = parseSwitch(variable, text)
	}
	return err
}

func parseSwitch(name, text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s must be true or false", name)
}
