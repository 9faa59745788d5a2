package skill

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"baihu/internal/config"
)

// headerFields are those that baihu reads. The format has none for variables, so each agent has made its own.
type headerFields struct {
	Name, Description string
	Metadata          any
	Required          any `yaml:"required_environment_variables"`
}

func (f headerFields) variables() []string {
	const most = 20
	metadata := f.Metadata
	if text, isText := metadata.(string); isText {
		_ = yaml.Unmarshal([]byte(text), &metadata) // Text that is no JSON declares nothing.
	}
	names := slices.Concat(variablesIn(f.Required), variablesIn(below(metadata, "env")), variablesIn(below(metadata, "requires", "env")))
	for _, agent := range []string{"openclaw", "clawdbot", "clawdis"} {
		names = append(names, variablesIn(below(metadata, agent, "requires", "env"))...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !config.IsVariableName(name) || len(name) > maxNameRunes })
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), most)]
}

func below(value any, keys ...string) any {
	for _, key := range keys {
		table, _ := value.(map[string]any)
		value = table[key]
	}
	return value
}

func variablesIn(value any) (names []string) {
	if text, isText := value.(string); isText {
		return strings.Fields(strings.ReplaceAll(text, ",", " "))
	}
	list, _ := value.([]any)
	for _, item := range list {
		if name, isText := item.(string); isText {
			names = append(names, name)
		} else if name, isText := below(item, "name").(string); isText && below(item, "optional") != true {
			names = append(names, name)
		}
	}
	return names
}

// Lacks says which of the skill's variables are not bound and how to bind them, or is "".
func (s Skill) Lacks(isBound func(variable string) bool) string {
	var missing, commands []string
	for _, name := range s.Needs {
		if !isBound(name) {
			missing, commands = append(missing, name), append(commands, "baihu secret bind "+strings.ToLower(name)+" --env "+name+" --host HOST")
		}
	}
	if missing == nil {
		return ""
	}
	return "it needs " + strings.Join(missing, " and ") + "; with the host that the key belongs to, the owner can run: " + strings.Join(commands, "; ")
}

// Lacks is [Skill.Lacks] by name.
func (l *Library) Lacks(name string, isBound func(variable string) bool) string {
	skills, _ := l.List() // Using the skill reports that.
	if i := find(skills, name); i >= 0 {
		return skills[i].Lacks(isBound)
	}
	return ""
}
