package gate

import (
	"time"

	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// Assistant holds memory and schedules. Its fields are the owner's way to them; a model's is a [Turn].
type Assistant struct {
	Memory    memory.Memory
	Schedules schedule.Book
	// Zone is the owner's time zone.
	Zone *time.Location
	// Owners lists those whom the channels' allowlists name. An address is set where it follows from the ID.
	Owners func() []store.DirectChat
}

// Audience says who reads the answer.
func (o Origin) Audience() store.Audience {
	if o.Guest || o.Shared {
		return store.Public
	}
	return store.Audience(o.ReplyTo.String())
}

// Instruction is one of the workspace's instruction files.
type Instruction struct{ Name, Text string }

// Instructions returns the instruction files that the caller may see, and tells of those that cannot be read.
func (t *Turn) Instructions() (files []Instruction) {
	accepted := t.Changes.Guard.Instructions()
	for _, file := range policy.InstructionFiles {
		if file.Name == policy.Checklist || file.Private && !t.MayRecall() {
			continue
		}
		text, notice := accepted.Text(file.Name, t.Redactor.Redact)
		if notice != "" {
			t.caller.Notify(notice)
		}
		if text != "" {
			files = append(files, Instruction{file.Name, text})
		}
	}
	return files
}
