package policy

// Limits on helpers.
const (
	MaxHelperDepth = 2
	// MaxHelpersPerTurn counts those that helpers start too.
	MaxHelpersPerTurn    = 16
	MaxBackgroundHelpers = 8
)

// Research is the kind of grant by which a schedule may start a reader with one brief.
const Research GrantKind = "research"

// StartHelper runs a task in a fresh context.
type StartHelper struct {
	// Brief is set for a reader.
	Brief string
	// Beside counts the helpers in the background, if this is to be one of them.
	Beside int
}

func (e StartHelper) decide(p rules) Decision {
	switch {
	case p.authority.Depth() >= MaxHelperDepth:
		return deny("A7", "helpers go %d deep at most; do the task yourself", MaxHelperDepth)
	case e.Beside >= MaxBackgroundHelpers:
		return deny("A7", "%d helpers are running in the background, which is the most; wait for one, or do without background", e.Beside)
	case e.Brief == "":
		return allow("A7", "the helper has no more than this turn")
	case p.authority.Origin().IsScheduled():
		return p.outsideAllowlist("N4", whyResearchAsks, Grant{Research, e.Brief})
	}
	return p.needsApproval("N4", whyResearchAsks)
}

const whyResearchAsks = "a reader may fetch any public page, so any site could learn this brief; it knows nothing else"

// forReader decides for a turn that knows only its brief.
func (p rules) forReader(effect Effect, briefApproved bool) Decision {
	switch e := effect.(type) {
	case Call:
		if p.authority.BarsTool(e.Tool) {
			return e.decide(p)
		}
		return p.forReader(e.Effect, briefApproved)
	case Search, ReadOn, Refusal:
		return effect.decide(p)
	case Request:
		if e.Reads() && !e.Private && !e.Carries && e.Secret.Name == "" && !p.barsHost(hostPort(e.URL)) && briefApproved {
			return allow("N4", "the page is public, and the reader knows only its approved brief")
		}
	}
	return deny("A7", "a reader can only search, and fetch public pages")
}
