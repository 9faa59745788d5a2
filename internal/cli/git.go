package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
)

func (s *session) gitCommand() *cobra.Command {
	add := &cobra.Command{
		Use: "add REPOSITORY", Short: "Store a code host's token for commands, once it has worked on a repository", Args: cobra.ExactArgs(1),
		Long:    "Store a code host's token for commands, and allow the host. The token is read from the terminal or a pipe, and tried on the repository first.",
		Example: "  baihu git add https://github.com/acme/site\n  gh auth token | baihu git add git@github.com:acme/site.git",
	}
	var b binding
	add.Flags().StringVar(&b.name, "name", "", "the secret's `name`; by default, the host's")
	add.Flags().StringArrayVar(&b.paths, "path", nil, "a `prefix` of the only paths that get the token, such as /acme")
	add.Flags().StringVar(&b.variable, "env", "", "a `variable` that holds its stand-in")
	user := add.Flags().String("user", "", "the user `name`, for a host that checks it")
	add.RunE = func(command *cobra.Command, args []string) error {
		repository, err := parseRemote(args[0])
		if err != nil {
			return err
		}
		cfg, err := s.loadConfig()
		if err != nil {
			return err
		}
		b.hosts = []string{repository.Host}
		if repository.Host == "github.com" {
			b.name, b.hosts = cmp.Or(b.name, "github"), append(b.hosts, "api.github.com")
			if b.variable == "" && !cfg.Web.Binds("GH_TOKEN") {
				b.variable = "GH_TOKEN"
			}
		}
		b.name = cmp.Or(b.name, strings.NewReplacer(".", "-", ":", "-").Replace(repository.Hostname()))
		dialer, err := egress.New(cfg.Network)
		if err = errors.Join(err, b.check(cfg)); err != nil {
			return err
		}
		old := cfg.Web.Secrets[b.name]
		if old != nil && slices.ContainsFunc(old.Hosts, func(host string) bool { return !slices.Contains(b.hosts, host) }) {
			return hint.With(fmt.Errorf("the secret %s goes to %s, and so would this token", b.name, strings.Join(old.Hosts, " and ")), "give it a name of its own with --name")
		}
		if err := dialer.Check(egress.HostPort(repository)); err != nil {
			return err
		}
		if b.token, err = s.needSecret(command.Context(), "A token for "+repository.Host+": "); err != nil {
			return err
		}
		changes := b.changes()
		if *user != "" {
			changes = append(changes, config.Set("web.secrets."+b.name+".username", *user))
		} else if old != nil {
			*user = old.Username
		}
		try := func(service string) error {
			return tryGit(command.Context(), dialer.Client(), repository, service, cmp.Or(*user, config.DefaultGitUsername), b.token.Reveal())
		}
		if err := try("git-upload-pack"); err != nil {
			return fmt.Errorf("nothing was stored, since %s could not be fetched: %w", repository, err)
		}
		if err := s.editConfig(changes...); err != nil {
			return err
		}
		if err := try("git-receive-pack"); err != nil {
			s.out.Line("Stored as %s. Commands can fetch %s, but a push would fail: %v", b.name, repository, err)
		} else {
			s.out.Line("Stored as %s. Commands can fetch %s, and push with your approval.", b.name, repository)
		}
		return nil
	}
	return group("git", "Let commands use a code host", add)
}

// parseRemote returns the HTTPS address of a remote in any of git's spellings.
func parseRemote(remote string) (*url.URL, error) {
	if rest, isSSH := strings.CutPrefix(remote, "git@"); isSSH {
		host, path, _ := strings.Cut(rest, ":")
		remote = host + "/" + strings.TrimPrefix(path, "/")
	}
	if !strings.Contains(remote, "://") {
		remote = "https://" + remote
	}
	u, err := url.Parse(remote)
	if err != nil || u.Scheme != "https" && u.Scheme != "ssh" || u.Host == "" || strings.Trim(u.Path, "/") == "" {
		return nil, hint.With(errors.New("that is not the address of a repository"), "give one to try the token on, such as https://github.com/acme/site")
	}
	if u.Scheme == "ssh" || u.Port() == "443" {
		u.Host = u.Hostname()
	}
	return &url.URL{Scheme: "https", Host: strings.ToLower(u.Host), Path: strings.TrimSuffix(u.Path, "/")}, nil
}

// tryGit makes the first request of a fetch or a push, which changes nothing.
func tryGit(ctx context.Context, client *http.Client, repository *url.URL, service, user, token string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, repository.String()+"/info/refs?service="+service, nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(user, token)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	switch code := response.StatusCode; {
	case code != http.StatusOK:
		return hint.With(fmt.Errorf("the host answered %d %s", code, http.StatusText(code)),
			"check the address, and that the token may use this repository; some hosts also need --user")
	case !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-"+service+"-advertisement"):
		return hint.With(errors.New("the host did not answer as a git server"), "give the address that git clone takes")
	}
	return nil
}
