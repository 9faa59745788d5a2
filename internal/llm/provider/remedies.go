package provider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"baihu/internal/llm"
	"baihu/internal/llm/catalogue"
	"baihu/internal/llm/schema"
	"baihu/internal/llm/wire"
)

// remedy is something to leave out, and what to tell the owner if that works.
type remedy struct {
	lessons
	notices []string
}

func learn(lesson string, lasting time.Duration) remedy {
	return remedy{lessons: lessons{Until: map[string]int64{lesson: time.Now().Add(lasting).Unix()}}}
}

func (r remedy) isEmpty() bool { return len(r.Until) == 0 }

func (r remedy) and(more remedy) remedy {
	return remedy{r.with(more.lessons), slices.Concat(r.notices, more.notices)}
}

func (r remedy) concernsEveryConversation() bool {
	for lesson := range r.Until {
		if !strings.HasPrefix(lesson, badPicture) && !strings.HasPrefix(lesson, badThoughts) {
			return true
		}
	}
	return false
}

// itSaid goes before the service's own words in a notice.
const itSaid = " (it said: "

// untoldWith adds notices without the service's words, which may quote somebody else's conversation (H5).
func untoldWith(untold, notices []string) []string {
	const mostKept = 8
	for _, notice := range notices {
		if brief, _, _ := strings.Cut(notice, itSaid); !slices.Contains(untold, brief) {
			untold = append(slices.Clip(untold), brief)
		}
	}
	return untold[max(0, len(untold)-mostKept):]
}

// suspects are the parts of a rejected request that are still being sent. Each method returns the
// remedy for one kind, which is empty if there is none of it.
type suspects struct {
	req     llm.Request
	known   lessons
	route   *route
	failure *wire.Failure
}

func (a *asking) suspects(pending remedy, f *wire.Failure) suspects {
	return suspects{a.req, a.known.with(pending.lessons), a.routeFor(a.known), f}
}

func (s suspects) telling(r remedy, format string, args ...any) remedy {
	if !r.isEmpty() {
		r.notices = []string{fmt.Sprintf("%s %s%s%.160s)", s.route.config.Name, fmt.Sprintf(format, args...), itSaid, s.failure.Said)}
	}
	return r
}

// lacks is the remedy for a whole ability. The service is tried again every hour, but the owner is told once.
func (s suspects) lacks(lesson, notice string) remedy {
	switch r := learn(lesson, time.Hour); {
	case s.known.has(lesson):
		return remedy{}
	case s.known.has(told + lesson):
		return r
	default:
		return s.telling(r.and(learn(told+lesson, month)), "%s", notice)
	}
}

// blamed is the remedies that the service's words point to, of which one should do. The smallest loss is first.
func (s suspects) blamed() []remedy {
	f := s.failure
	if f.Kind == wire.NoTools {
		return some(s.lacks(noTools, "cannot call tools, so it only chats"))
	}
	if r := s.namedTools(); !r.isEmpty() {
		return some(r)
	}
	if scans := s.scans(); !scans.isEmpty() && f.Mentions("pdf", "document", "file") {
		return some(scans)
	}
	if all := s.pictures(0); !all.isEmpty() && blamesPictures(f) {
		fewer := s.fewerPictures(len(all.Until))
		facts, _ := catalogue.Find(s.route.host.Name, s.route.config.Name)
		aboutThese := f.Mentions("size", "large", "small", "exceed", "many", "most", "up to", "limit", "format", "decod", "process", "base64", "corrupt",
			"to load", "truncated", "identify", "valid image", "dimension", "pixel", "resolution", "width", "ratio must")
		if !facts.Vision && !s.known.has(tookPictures) && f.Status != http.StatusRequestEntityTooLarge && !aboutThese {
			all = s.lacks(noPictures, "cannot see pictures, so it gets a note in their place")
		}
		return some(slices.Concat([]remedy{fewer}, s.somePictures(), []remedy{all})...)
	}
	if blamesThoughts(f) {
		return some(s.thoughts())
	}
	return nil
}

func some(remedies ...remedy) []remedy { return slices.DeleteFunc(remedies, remedy.isEmpty) }

func blamesPictures(f *wire.Failure) bool {
	return f.Status == http.StatusRequestEntityTooLarge || f.Mentions("image", "picture", "vision", "multimodal", "must be a string")
}

func blamesThoughts(f *wire.Failure) bool {
	return f.Mentions("signature", "thinking", "reasoning", "encrypted")
}

// pictures leaves out all but the newest few.
func (s suspects) pictures(keep int) (r remedy) {
	for _, m := range slices.Backward(s.req.Messages) {
		for _, image := range slices.Backward(m.Images) {
			if s.known.withholds(m, image) {
				continue
			}
			if keep--; keep < 0 {
				r = r.and(learn(badPictureIn(m, image), month))
			}
		}
	}
	return s.telling(r, "would not take %d picture(s), so it gets a note in their place", len(r.Until))
}

// fewerPictures takes the limit from a complaint about their number.
func (s suspects) fewerPictures(shown int) (r remedy) {
	sent := min(shown, s.route.host.pictureLimits().count)
	limits := slices.DeleteFunc(numbersIn(s.failure.Said), func(n int) bool { return n < 1 || n >= sent })
	if len(limits) == 0 || !s.failure.Mentions("at most", "up to", "too many", "number of images") {
		return r
	}
	limit := slices.Max(limits)
	r = s.lacks(fewerPictures, fmt.Sprintf("takes %d picture(s) at a time, so it gets the newest", limit))
	r.Pictures = limit
	return r
}

// somePictures are the remedies that keep a picture: the newest, or else those that came before the last reply.
func (s suspects) somePictures() []remedy {
	latest := s
	for i, m := range s.req.Messages {
		if m.Role == llm.Assistant {
			latest.req.Messages = s.req.Messages[i:]
		}
	}
	if unanswered := latest.pictures(0); len(unanswered.Until) < len(s.pictures(0).Until) {
		return []remedy{s.pictures(1), unanswered}
	}
	return []remedy{s.pictures(1)}
}

// scans leaves out the scanned PDFs, and says nothing against pictures.
func (s suspects) scans() (r remedy) {
	for _, m := range s.req.Messages {
		for _, image := range m.Images {
			if image.MediaType == llm.PDF && !s.known.withholds(m, image) {
				r = r.and(learn(badPictureIn(m, image), month))
			}
		}
	}
	return s.telling(r, "would not take a scanned PDF, so it gets a note in its place")
}

// thoughts leaves out the stored reasoning so far. If that was needed before, it leaves out all.
func (s suspects) thoughts() remedy {
	kept := s.known.firstKeptThought(s.req.Messages)
	for _, m := range slices.Backward(s.req.Messages[kept:]) {
		switch {
		case m.Native == nil || m.Native.Origin != s.route.service.Origin():
		case kept > 0:
			return learn(noThoughts, day).and(learn(badThoughts+fingerprint(m.Native.Data), month))
		default:
			return s.telling(learn(badThoughts+fingerprint(m.Native.Data), month), "would not take its earlier reasoning back, so it goes on without")
		}
	}
	return remedy{}
}

func (s suspects) offered() []llm.ToolSpec {
	return slices.DeleteFunc(slices.Clone(s.req.Tools), func(tool llm.ToolSpec) bool {
		return s.known.has(noTools) || s.known.has(badTool+toolPrint(tool))
	})
}

// namedTools simplifies each tool that is named or numbered, or leaves it out if that was not enough.
func (s suspects) namedTools() (r remedy) {
	words := " " + strings.Join(strings.FieldsFunc(s.failure.Said, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	}), " ") + " "
	// Gemini numbers the functions within its one tool.
	list := " tools "
	if strings.Contains(words, " function_declarations ") {
		list = " function_declarations "
	}
	for i, tool := range s.offered() {
		numbered := strings.Contains(words, fmt.Sprintf("%s%d ", list, i))
		named := s.failure.Mentions("schema", "parameters") &&
			slices.ContainsFunc([]string{"'", `"`, "`"}, func(quote string) bool { return strings.Contains(s.failure.Said, quote+tool.Name+quote) })
		switch id := toolPrint(tool); {
		case !numbered && !named:
		case s.known.has(plainSchema + id):
			r = r.and(s.telling(learn(badTool+id, month), "would not take the tool %s in any form, so it is left out", tool.Name))
		default:
			r = r.and(s.telling(learn(plainSchema+id, month), "would not take the schema of the tool %s, so it gets a simpler one", tool.Name))
		}
	}
	return r
}

func (s suspects) unusualSchemas() (r remedy) {
	for _, tool := range s.offered() {
		if lesson := plainSchema + toolPrint(tool); !s.known.has(lesson) && !schema.IsPlain(tool.Schema) {
			r = r.and(learn(lesson, month))
		}
	}
	return s.telling(r, "would not take the schemas of %d tool(s), so it gets simpler ones", len(r.Until))
}

// outsideTools leaves out those of MCP servers, which are named SERVER__TOOL.
func (s suspects) outsideTools() (r remedy) {
	for _, tool := range s.offered() {
		if strings.Contains(tool.Name, "__") {
			r = r.and(learn(badTool+toolPrint(tool), day))
		}
	}
	return s.telling(r, "would not take the %d tool(s) of MCP servers, so they are left out for a day", len(r.Until))
}
