package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"baihu/internal/llm"
	"baihu/internal/llm/schema"
)

// Notes keeps short texts across restarts. One that was never set reads as "".
type Notes interface {
	ModelNote(name string) (string, error)
	SetModelNote(name, text string) error
}

// What can be learned about a model. Those that end in a colon go on with a fingerprint.
const (
	chatOnly      = "chat"
	otherModel    = "model"
	smallerWindow = "window"
	noPictures    = "pictures"
	fewerPictures = "fewer pictures"
	tookPictures  = "took pictures"
	noTools       = "tools"
	noThoughts    = "thoughts"
	badPicture    = "picture:"
	plainSchema   = "schema:"
	badTool       = "tool:"
	// badThoughts is those of a message and of all before it.
	badThoughts = "thoughts:"
	// told goes before a lesson that the owner has heard of.
	told = "told "
)

// Lessons lapse, since services change. What an owner can cure by restarting their server lapses soon.
const (
	day   = 24 * time.Hour
	month = 30 * day
)

// lessons are what a service has shown that it will not take.
type lessons struct {
	// Until has the Unix time at which each lapses.
	Until map[string]int64 `json:"until"`
	// Model, Window and Pictures go with otherModel, smallerWindow and fewerPictures.
	Model    string `json:"model,omitempty"`
	Window   int    `json:"window,omitempty"`
	Pictures int    `json:"pictures,omitempty"`
	// Untold are notices that wait for the owner.
	Untold []string `json:"untold,omitzero"`
}

func (l lessons) has(lesson string) bool { return l.Until[lesson] > time.Now().Unix() }

// with returns both sets in one, less what has lapsed.
func (l lessons) with(more lessons) lessons {
	both := lessons{map[string]int64{}, cmp.Or(more.Model, l.Model), cmp.Or(more.Window, l.Window), cmp.Or(more.Pictures, l.Pictures), l.Untold}
	maps.Copy(both.Until, l.Until)
	maps.Copy(both.Until, more.Until)
	maps.DeleteFunc(both.Until, func(lesson string, _ int64) bool { return !both.has(lesson) })
	if more.Untold != nil {
		both.Untold = more.Untold
	}
	return both
}

func fingerprint(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// toolPrint changes with the schema, so a tool that is mended gets another chance.
func toolPrint(tool llm.ToolSpec) string {
	return fingerprint(append([]byte(tool.Name), tool.Schema...))
}

// apply returns a request without what the service will not take. The caller's stays as it is.
func (l lessons) apply(req llm.Request) llm.Request {
	if len(l.Until) == 0 {
		return req
	}
	var tools []llm.ToolSpec
	for _, tool := range req.Tools {
		id := toolPrint(tool)
		if l.has(plainSchema + id) {
			tool.Schema = schema.Plain(tool.Schema)
		}
		if !l.has(noTools) && !l.has(badTool+id) {
			tools = append(tools, tool)
		}
	}
	req.Tools, req.Messages = tools, slices.Clone(req.Messages)
	for i, kept := 0, l.firstKeptThought(req.Messages); i < len(req.Messages); i++ {
		if i < kept {
			req.Messages[i].Native = nil
		}
		m := req.Messages[i]
		replacePictures(&req.Messages[i], func(image llm.Image) (llm.Image, string) {
			if l.withholds(m, image) {
				return image, "this model cannot take it"
			}
			return image, ""
		})
	}
	return req
}

func (l lessons) withholds(m llm.Message, image llm.Image) bool {
	return l.has(noPictures) || l.has(badPictureIn(m, image))
}

// badPictureIn holds for one message. The picture may only have been one too many, so it gets another chance in another.
func badPictureIn(m llm.Message, image llm.Image) string {
	return badPicture + fingerprint([]byte(m.CallID+m.Text+fingerprint(image.Data)))
}

// pictureLimits are a service's own, or the lower ones that it has named.
func (l lessons) pictureLimits(host Preset) pictureLimits {
	limits := host.pictureLimits()
	if l.has(fewerPictures) {
		limits.count = l.Pictures
	}
	return limits
}

// firstKeptThought returns the index from which messages keep their stored reasoning.
func (l lessons) firstKeptThought(messages []llm.Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Native != nil && (l.has(noThoughts) || l.has(badThoughts+fingerprint(m.Native.Data))) {
			return i + 1
		}
	}
	return 0
}

// memory holds a link's lessons, and shares them with other processes through notes, if there are any.
type memory struct {
	name  string
	notes Notes

	mutex   sync.Mutex
	known   lessons
	hasRead bool
}

// recall reads the notes only the first time, or if afresh is set.
func (m *memory) recall(afresh bool) lessons {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if afresh || !m.hasRead {
		m.refresh()
	}
	return m.known
}

func (m *memory) refresh() {
	if m.notes != nil {
		m.hasRead = true
		// What cannot be read is learned again.
		var stored lessons
		if text, err := m.notes.ModelNote(m.name); err == nil && text != "" && json.Unmarshal([]byte(text), &stored) == nil {
			m.known = m.known.with(stored)
		}
	}
}

func (m *memory) learn(more lessons) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.refresh()
	if m.known = m.known.with(more); m.notes == nil {
		return nil
	}
	text, err := json.Marshal(m.known)
	if err != nil {
		return err
	}
	return m.notes.SetModelNote(m.name, string(text))
}
