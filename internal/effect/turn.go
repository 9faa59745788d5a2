package effect

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/authority"
	"baihu/internal/autorun"
	"baihu/internal/changes"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/job"
	"baihu/internal/keyring"
	"baihu/internal/lease"
	"baihu/internal/llm"
	"baihu/internal/mcp"
	"baihu/internal/memory"
	"baihu/internal/people"
	"baihu/internal/provenance"
	"baihu/internal/safetext"
	"baihu/internal/sandbox"
	"baihu/internal/schedule"
	"baihu/internal/secret"
	"baihu/internal/skill"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Machine is what effects are carried out with. It is safe for concurrent use. No tool is ever given it.
type Machine struct {
	Config    *config.Config
	Store     *store.Store
	Gate      *gate.Gate
	Workspace *workspace.Workspace
	Changes   changes.Keeper
	Sandbox   *sandbox.Sandbox
	Dialer    *egress.Dialer
	Keys      *keyring.Ring
	Redactor  *secret.Redactor
	Memory    memory.Memory
	Schedules schedule.Book
	Skills    *skill.Library
	Servers   *mcp.Servers
	People    people.Directory
	Leases    *lease.Pool
	Board     job.Board
	// Confinement is what the sandboxes for documents and the browser are made from.
	Confinement sandbox.Options
	// JobTerms stand for the settings that a background job cannot outlast.
	JobTerms func() lease.Terms
	// Posted, which may be nil, hears that something waits in the outbox outside any turn.
	Posted func(store.Address)
	// Zone is the owner's time zone.
	Zone *time.Location

	hasPrograms atomic.Bool
}

// Caller is the front end that a turn came from.
type Caller struct {
	gate.Caller
	// Notify hears of what baihu does along the way. It may be nil.
	Notify func(string)
	// Unheard is set if nobody reads what the turn has to tell.
	Unheard bool
	// Helpers is nil where there is no model.
	Helpers Helpers
	// Search, unless it is nil, asks the model's service, which is then the search service.
	Search func(ctx context.Context, query string) (llm.Found, error)

	// parent is the turn that waits for this helper.
	parent *Turn
}

// Turn is one caller's use of the machine. Plans that only observe may run at the same time; the others
// must come one after another.
type Turn struct {
	m       *Machine
	caller  Caller
	gate    *gate.Turn
	changes *changes.Turn
	seen    *provenance.Log
	pages   keptPages
	browser atomic.Pointer[lease.Lease[*browsing]]

	// approvedSites holds the grant of each site that the owner has let the browser act on in this turn.
	approvedSites sync.Map
	// mentioned holds the names of the servers whose new tools have been told of.
	mentioned sync.Map
	// sent holds the marks of the mail whose fate is known. A helper uses those of the turn that waits for it.
	sent      sync.Map
	reminding sync.Mutex
	noting    sync.Mutex
	notices   []string
}

// Begin starts a turn, which the caller ends.
func (m *Machine) Begin(caller Caller) *Turn {
	if caller.Notify == nil {
		caller.Notify = func(string) {}
	}
	if repositories := m.Changes.Guard.Tracking(m.Workspace.Paths.For(caller.Authority).Hidden); len(repositories) > 0 {
		caller.Authority = caller.Authority.Narrow(authority.Limit{Hide: repositories}) // Git would give the hidden files away.
	}
	t := &Turn{m: m, caller: caller, gate: m.Gate.Begin(caller.Caller), seen: provenance.New(m.Store, caller.Conversation, caller.Authority)}
	source := autorun.Source{Turn: t.gate.ID(), Conversation: caller.Conversation, From: t.origin().From.String(), Told: !caller.Unheard}
	t.changes = m.Changes.Begin(source, t.recordHeld, caller.Notify)
	return t
}

// Authority is the turn's.
func (t *Turn) Authority() authority.Authority { return t.caller.Authority }

func (t *Turn) origin() authority.Origin { return t.caller.Authority.Origin() }

// CanAsk reports whether anybody is there to answer.
func (t *Turn) CanAsk() bool { return t.gate.CanAsk() }

// Spent counts a model call toward the turn's next record.
func (t *Turn) Spent(usage llm.Usage) { t.gate.Spent(usage) }

// Untouched reports whether nothing has happened that [Turn.End] has to see to.
func (t *Turn) Untouched() bool { return !t.gate.Recorded() && len(t.notices) == 0 }

// End finishes a turn. It returns what baihu has to tell whatever the model says, less what has gone to a chat already.
func (t *Turn) End() (notices []string, _ error) {
	t.releaseBrowser()
	t.tell(t.changes.End())
	for _, receipt := range t.gate.Receipts() {
		t.caller.Notify(receipt)
		t.notices = append(t.notices, receipt)
	}
	return t.notices, errors.Join(t.settleSending(), t.gate.End())
}

// tell posts to a chat at once, so that it goes out ahead of the answer.
func (t *Turn) tell(lines []string) {
	var shown []string
	for _, line := range lines {
		line = safetext.Escape(t.m.Redactor.Redact(line))
		t.caller.Notify(line)
		shown = append(shown, line)
	}
	if to := t.origin().ReplyTo; to.Channel == "" {
		t.PassOn(shown)
	} else if len(shown) > 0 {
		// If the database fails, so does storing the answer, and that is reported.
		_ = t.m.Store.Post(&store.Delivery{To: to, Content: store.Content{Text: schedule.Quoted(strings.Join(shown, "\n"))}})
	}
}

// Heard is called when a further message of the person has been stored.
func (t *Turn) Heard() { t.seen.Refresh() }
