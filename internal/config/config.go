// Package config reads and edits config.toml.
package config

import (
	"slices"

	"baihu/internal/secret"
)

// Config is the configuration in force: the file, then the environment, then the flags.
type Config struct {
	// Home is the absolute path of baihu's own directory.
	Home string
	// WorkspaceDir is absolute. It may not exist yet.
	WorkspaceDir string

	// Model is the service to ask first. Its Provider is empty if none is configured.
	Model     Model
	Fallbacks []Model
	// Embedding has only a provider, a name, a key, an address and an input price.
	Embedding Model

	Agent         Agent
	Autonomy      Autonomy
	Network       Network
	Sandbox       Sandbox
	Undo          Undo
	Gateway       Gateway
	Tunnel        Tunnel
	Transcription Transcription
	// HasRustsActionLimit is set if the Rust program wrote the file, and its default for max_actions_per_hour stands.
	HasRustsActionLimit bool
	Heartbeat           Heartbeat
	Web                 Web
	Browser             Browser
	// MCP holds the [mcp.NAME] sections.
	MCP map[string]*MCPServer
	// Mail and Calendars hold the [mail.NAME] and [calendar.NAME] sections.
	Mail      map[string]*Mail
	Calendars map[string]*Calendar
	// TimeZone is that of schedules: an IANA name, or "" for the machine's zone.
	TimeZone string

	channels []Channel
	people   map[string]*person
	// fallbackNames is reliability.fallback_providers, which Load folds into Fallbacks.
	fallbackNames []string
	secrets       []secret.Value
}

// Secrets returns every credential in the file, in use or not, and BAIHU_API_KEY.
func (c *Config) Secrets() []secret.Value { return slices.Clone(c.secrets) }

// Model names a model at a service. Zero fields take the provider's defaults.
type Model struct {
	Provider string
	Name     string
	APIKey   secret.Value
	APIURL   string
	// Protocol is responses or chat, at a service that speaks OpenAI's protocols.
	Protocol string
	// Headers go with every request to the service.
	Headers map[string]*secret.Value
	// Defaulted means that the provider chose Name, and not the owner.
	Defaulted bool

	ReasoningEffort string
	Temperature     *float64
	ContextWindow   int
	MaxOutputTokens int
	// InputPrice and OutputPrice are dollars per million tokens. Both are set or neither.
	InputPrice, OutputPrice *float64
}

// Agent is the [agent] section.
type Agent struct {
	MaxSteps int
	// HelperModel, if set, is a cheaper one of the same provider.
	HelperModel string
}

// Autonomy is the [autonomy] section.
type Autonomy struct {
	// Level is readonly, supervised or full.
	Level           string
	WorkspaceOnly   bool
	AllowedCommands []string
	// ForbiddenPaths have ~ expanded. A relative one is relative to the workspace.
	ForbiddenPaths     []string
	MaxActionsPerHour  int
	MaxCostPerDayCents int
	// MaxTokensPerDay caps models that have no known price.
	MaxTokensPerDay int64
}

// Network is the [network] section.
type Network struct {
	AllowedHosts []string
	AllowPrivate []string
	// Proxy is a URL, which may hold a password.
	Proxy secret.Value
}

// Undo is the [undo] section.
type Undo struct{ MaxFileMB, MaxTotalMB int }

// Sandbox is the [sandbox] section.
type Sandbox struct {
	// Tier is auto, namespaces, landlock, seatbelt or none.
	Tier           string
	TimeoutSeconds int
	MaxMemoryMB    int
	MaxProcesses   int
	// ReadPaths are further absolute paths that commands may read.
	ReadPaths []string
	// SystemTrust lets commands on macOS have the system check certificates.
	SystemTrust bool
}

// Gateway is the [gateway] section.
type Gateway struct {
	Host string
	// Port 0 picks a free one.
	Port            int
	AllowPublicBind bool
	// AllowedHosts are further names, in lower case, that the gateway answers to.
	AllowedHosts []string
	PairedTokens []secret.Value
}

// Tunnel is the [tunnel] section.
type Tunnel struct {
	// Provider is none, cloudflare, tailscale, ngrok or custom.
	Provider   string
	Cloudflare CloudflareTunnel
	Tailscale  TailscaleTunnel
	Ngrok      NgrokTunnel
	Custom     CustomTunnel
}

// CloudflareTunnel is the [tunnel.cloudflare] section.
type CloudflareTunnel struct {
	Token secret.Value
}

// TailscaleTunnel is the [tunnel.tailscale] section.
type TailscaleTunnel struct {
	// Funnel serves the internet, not just the tailnet.
	Funnel   bool
	Hostname string
}

// NgrokTunnel is the [tunnel.ngrok] section.
type NgrokTunnel struct {
	AuthToken secret.Value
	Domain    string
}

// CustomTunnel is the [tunnel.custom] section.
type CustomTunnel struct {
	// StartCommand may hold {host} and {port}.
	StartCommand string
	HealthURL    string
	// URLPattern finds the public address in the command's output.
	URLPattern string
}

func defaults(home string, channels []ChannelSection) *Config {
	return &Config{
		Home:     home,
		channels: emptyChannels(channels),
		Agent:    Agent{MaxSteps: 100},
		Browser:  Browser{Enabled: true},
		Autonomy: Autonomy{
			Level:              "supervised",
			WorkspaceOnly:      true,
			AllowedCommands:    []string{"git", "npm", "cargo", "ls", "cat", "grep", "find", "echo", "pwd", "wc", "head", "tail"},
			MaxActionsPerHour:  UsualActionsPerHour,
			MaxCostPerDayCents: 500,
		},
		Undo:    Undo{MaxFileMB: 256, MaxTotalMB: 4096},
		Sandbox: Sandbox{Tier: "auto", TimeoutSeconds: 600, MaxMemoryMB: 4096, MaxProcesses: 1024},
		Gateway: Gateway{Host: "127.0.0.1", Port: 8080},
		Tunnel:  Tunnel{Provider: "none"},

		Heartbeat: Heartbeat{Enabled: true, IntervalMinutes: 30},
	}
}

// UsualActionsPerHour is the default for max_actions_per_hour.
const UsualActionsPerHour = 600

const rustsActionsPerHour = 20
