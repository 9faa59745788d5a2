package config

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"baihu/internal/secret"
)

// field describes a key or a section. Reading, editing and showing the file all follow it.
type field struct {
	name string

	// into points to where a key's value goes, and so gives its type.
	into any
	// check vets and normalises a string, or each string of a list.
	check func(string) (string, error)
	// min and max bound a number.
	min, max float64
	// id lets a string be typed as a number.
	id bool
	// alwaysOn names the guard that a Rust switch can no longer turn off.
	alwaysOn string

	fields []field
	// entry describes the members of a section whose names the owner chooses, or of an array of tables.
	entry func(name string) field
	array bool
	// found, if set, is called when the file has the key or section.
	found func()
	// strict makes an unknown key in the section an error.
	strict bool
	// lacking lists the Rust program's keys and sections for features that baihu does not have,
	// and idle those that never changed what it did.
	lacking, idle []string
}

// schema describes the file, with each key's value going into c.
func (c *Config) schema() field {
	sections := slices.Concat(modelFields(&c.Model, "default_"), c.scheduleFields())
	return field{
		lacking: []string{"observability", "runtime", "composio", "identity"},
		idle:    []string{"config_path"},
		fields: append(sections,
			c.channelsSchema(), c.peopleSchema(), c.Transcription.schema(),
			memorySchema(&c.Embedding), mcpSchema(&c.MCP), c.Web.schema(), c.Browser.schema(), c.mailSchema(), c.calendarSchema(),
			field{name: "workspace_dir", into: &c.WorkspaceDir},
			field{name: "fallback", array: true, entry: c.fallbackEntry},
			field{name: "undo", fields: []field{count("max_file_mb", &c.Undo.MaxFileMB, 1), count("max_total_mb", &c.Undo.MaxTotalMB, 1)}},
			field{name: "agent", fields: []field{count("max_steps", &c.Agent.MaxSteps, 1), {name: "helper_model", into: &c.Agent.HelperModel}}},
			c.Autonomy.schema(), c.Network.schema(), c.Sandbox.schema(), c.Gateway.schema(), c.Tunnel.schema(),
			field{name: "secrets", fields: []field{{name: "encrypt", into: new(true), alwaysOn: "credentials are always encrypted"}}},
			field{
				name:   "reliability",
				fields: []field{{name: "fallback_providers", into: &c.fallbackNames, check: notEmpty}},
				lacking: []string{
					"provider_retries", "provider_backoff_ms", "channel_initial_backoff_secs",
					"channel_max_backoff_secs", "scheduler_poll_secs", "scheduler_retries",
				},
			},
		),
	}
}

// count is a whole number, as large as the Rust program allows.
func count(name string, into *int, least float64) field {
	return field{name: name, into: into, min: least, max: math.MaxUint32}
}

func modelFields(m *Model, prefix string) []field {
	const highestPrice = 1e6
	return []field{
		{name: prefix + "provider", into: &m.Provider},
		{name: prefix + "model", into: &m.Name},
		{name: "api_key", into: &m.APIKey},
		{name: "api_url", into: &m.APIURL, check: webURL},
		{name: "api_protocol", into: &m.Protocol, check: oneOf("responses", "chat")},
		{name: "headers", entry: namedValues(&m.Headers)},
		{name: "reasoning_effort", into: &m.ReasoningEffort, check: oneOf("none", "minimal", "low", "medium", "high", "xhigh", "max")},
		{name: prefix + "temperature", into: &m.Temperature, max: 2},
		count("context_window", &m.ContextWindow, 0),
		count("max_output_tokens", &m.MaxOutputTokens, 0),
		{name: "input_price", into: &m.InputPrice, max: highestPrice},
		{name: "output_price", into: &m.OutputPrice, max: highestPrice},
	}
}

func (c *Config) fallbackEntry(name string) field {
	model := new(Model)
	if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(c.Fallbacks) {
		model = &c.Fallbacks[i]
	}
	return field{fields: modelFields(model, "")}
}

func (a *Autonomy) schema() field {
	return field{name: "autonomy", strict: true, fields: []field{
		{name: "level", into: &a.Level, check: oneOf(levels()...)},
		{name: "workspace_only", into: &a.WorkspaceOnly},
		{name: "allowed_commands", into: &a.AllowedCommands, check: notEmpty},
		{name: "forbidden_paths", into: &a.ForbiddenPaths, check: notEmpty},
		count("max_actions_per_hour", &a.MaxActionsPerHour, 0),
		count("max_cost_per_day_cents", &a.MaxCostPerDayCents, 0),
		{name: "max_tokens_per_day", into: &a.MaxTokensPerDay, max: 1e15},
	}}
}

func (n *Network) schema() field {
	return field{name: "network", strict: true, fields: []field{
		{name: "allowed_hosts", into: &n.AllowedHosts, check: hostPattern},
		{name: "allow_private", into: &n.AllowPrivate, check: hostAndPort},
		{name: "proxy", into: &n.Proxy, check: proxyURL},
	}}
}

func (s *Sandbox) schema() field {
	return field{name: "sandbox", strict: true, fields: []field{
		{name: "tier", into: &s.Tier, check: oneOf("auto", "namespaces", "landlock", "seatbelt", "none")},
		count("timeout_seconds", &s.TimeoutSeconds, 1),
		count("max_memory_mb", &s.MaxMemoryMB, 1),
		count("max_processes", &s.MaxProcesses, 1),
		{name: "read_paths", into: &s.ReadPaths, check: absolutePath},
		{name: "system_trust", into: &s.SystemTrust},
	}}
}

func (g *Gateway) schema() field {
	return field{name: "gateway", strict: true, fields: []field{
		{name: "host", into: &g.Host, check: bindHost},
		{name: "port", into: &g.Port, max: math.MaxUint16},
		{name: "allow_public_bind", into: &g.AllowPublicBind},
		{name: "allowed_hosts", into: &g.AllowedHosts, check: hostName},
		{name: "paired_tokens", into: &g.PairedTokens, check: notEmpty},
		{name: "require_pairing", into: new(true), alwaysOn: "pairing is always required"},
	}}
}

func (t *Tunnel) schema() field {
	return field{name: "tunnel", fields: []field{
		{name: "provider", into: &t.Provider, check: tunnelProvider},
		{name: "cloudflare", fields: []field{{name: "token", into: &t.Cloudflare.Token}}},
		{name: "tailscale", fields: []field{
			{name: "funnel", into: &t.Tailscale.Funnel},
			{name: "hostname", into: &t.Tailscale.Hostname},
		}},
		{name: "ngrok", fields: []field{
			{name: "auth_token", into: &t.Ngrok.AuthToken},
			{name: "domain", into: &t.Ngrok.Domain},
		}},
		{name: "custom", fields: []field{
			{name: "start_command", into: &t.Custom.StartCommand},
			{name: "health_url", into: &t.Custom.HealthURL},
			{name: "url_pattern", into: &t.Custom.URLPattern},
		}},
	}}
}

func (f field) child(name string) (field, bool) {
	if f.entry != nil {
		return f.entry(name), true
	}
	for _, child := range f.fields {
		if child.name == name {
			return child, true
		}
	}
	return field{}, false
}

// eachKey visits every key below f, with * for a name or number that the owner chooses.
func (f field) eachKey(prefix string, visit func(key string, f field)) {
	if f.entry != nil {
		f.entry("*").eachKey(prefix+"*.", visit)
	}
	for _, child := range f.fields {
		if child.into != nil {
			visit(prefix+child.name, child)
		}
		child.eachKey(prefix+child.name+".", visit)
	}
}

// Keys returns every known key, with * for a name or number that the owner chooses.
func Keys(channels []ChannelSection) []string {
	var keys []string
	defaults("", channels).schema().eachKey("", func(key string, _ field) { keys = append(keys, key) })
	return keys
}

// members describes the entries of a section whose names the owner chooses. Asking about a name adds
// nothing: an entry joins the section only when the file is found to have it.
func members[T any](section *map[string]*T, initial T, describe func(*T) field) func(string) field {
	return func(name string) field {
		member := cmp.Or((*section)[name], new(initial))
		f := describe(member)
		f.name, f.found = name, func() {
			if *section == nil {
				*section = map[string]*T{}
			}
			(*section)[name] = member
		}
		return f
	}
}

// namedValues describes a section of headers or variables, any of which may be a credential.
func namedValues(section *map[string]*secret.Value) func(string) field {
	return members(section, secret.Value{}, func(value *secret.Value) field { return field{into: value, id: true} })
}
