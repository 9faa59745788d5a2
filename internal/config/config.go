// Package config reads and edits config.toml.
package config

import "baihu/internal/secret"

// Config is the configuration in force: the file, then the environment, then the flags.
type Config struct {
	// Home is the absolute path of baihu's own directory.
	Home string
	// WorkspaceDir is absolute. It may not exist yet.
	WorkspaceDir string

	// Model is the service to ask first. Its Provider is empty if none is configured.
	Model     Model
	Fallbacks []Model

	Agent    Agent
	Autonomy Autonomy
	Network  Network
	Sandbox  Sandbox
}

// Model names a model at a service. Zero fields take the provider's defaults.
type Model struct {
	Provider string
	Name     string
	APIKey   secret.Value
	APIURL   string

	Temperature     *float64
	ContextWindow   int
	MaxOutputTokens int
	// InputPrice and OutputPrice are dollars per million tokens. Both are set or neither.
	InputPrice, OutputPrice *float64
}

// Agent is the [agent] section.
type Agent struct {
	MaxSteps int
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

// Sandbox is the [sandbox] section.
type Sandbox struct {
	// Tier is auto, namespaces, landlock, seatbelt or none.
	Tier           string
	TimeoutSeconds int
	MaxMemoryMB    int
	MaxProcesses   int
	// ReadPaths are further absolute paths that commands may read.
	ReadPaths []string
}
