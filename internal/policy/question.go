package policy

import (
	"strings"

	"baihu/internal/authority"
)

// Intent says in plain words what an effect would do, after "baihu wants to".
func Intent(effect Effect) string {
	switch e := effect.(type) {
	case Call:
		if intent := Intent(e.Effect); intent != "" {
			return intent
		}
		return "use " + e.Tool
	case RunCommand:
		return "run a command"
	case StartJob:
		return "run a command in the background"
	case AddSchedule:
		what := map[bool]string{true: "a command", false: "a task"}[e.Command != nil]
		if e.ShortestGap == 0 {
			return "schedule " + what + " to run later"
		}
		return "schedule " + what + ", which then runs every time without a question"
	case ChangeSchedule:
		return "change a schedule"
	case StartHelper:
		return "have a reader research this on the public web"
	case RemoveSchedule:
		return "remove a schedule"
	case WriteFile:
		return "write a file"
	case KeepHeld:
		return "keep a change that a command made"
	case Connect:
		return "let " + e.Program + " connect to " + e.HostPort
	case Exchange:
		return "let " + e.Program + " change something on " + e.URL.Host
	case Request:
		if e.Reads() && !e.Carries && e.Secret.Name == "" {
			return "fetch a page from " + e.URL.Host
		}
		return "send data to " + e.URL.Host
	case Navigate:
		return "open a page of " + e.URL.Host + " in the browser"
	case UsePage:
		return "act on " + Site(e.URL) + " in the browser"
	case FillPassword:
		return "sign in to " + Site(e.URL)
	case Upload:
		return "upload a file to " + Site(e.URL)
	case ShowKeys:
		return map[bool]string{false: "show the model a sign-in code or reset link", true: "put a sign-in code or reset link in a draft"}[e.Changes]
	case WriteToPeople:
		return "write to " + strings.Join(e.Recipients, ", ")
	case ServerCall:
		return map[Label]string{Reads: "look something up", Writes: "make a change", Spends: "spend money", Deletes: "delete something for good"}[e.Label] + " with " + e.Tool
	}
	return ""
}

// Repeats reports whether a yes lets the effect happen more than once.
func Repeats(effect Effect) bool {
	if call, isCall := effect.(Call); isCall {
		return Repeats(call.Effect)
	}
	if change, isChange := effect.(ChangeSchedule); isChange && change.Anew != nil {
		effect = *change.Anew
	}
	schedule, isSchedule := effect.(AddSchedule)
	return isSchedule && schedule.ShortestGap != 0
}

// Why is the reason without what only the model needs, which is how to do without a question.
func (d Decision) Why(a authority.Authority) string {
	reason := strings.ReplaceAll(d.ForQuestion(a), notFound, "")
	for _, grant := range d.Needs {
		if program, name, _ := strings.Cut(grant.Subject, " reach "); grant.Kind == ReachHost {
			reason = strings.ReplaceAll(reason, "; "+unlisted(program, name), "")
		}
	}
	return reason
}
