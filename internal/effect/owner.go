package effect

import (
	"fmt"
	"path/filepath"

	"baihu/internal/gate"
	"baihu/internal/policy"
)

// CancelJob asks a job to stop, for a person who may see it.
func (t *Turn) CancelJob(id int) error {
	if err := t.gate.Note(gate.Action{Tool: "job", Target: fmt.Sprint("stop ", id)}, "A3", "it was stopped from a chat"); err != nil {
		return err
	}
	return t.m.Board.Cancel(id)
}

// Download gives the owner a file that could be sent to their chat.
func (t *Turn) Download(path string) ([]byte, error) {
	if err := t.mayAdminister(); err != nil {
		return nil, err
	}
	decision := t.gate.Judge(request(path, policy.ReadPath{Path: path})).Decision()
	if decision.Verdict != policy.Allow {
		return nil, policy.Refusal{Decision: decision}
	}
	return t.sendable(decision.Path)
}

// GrantProgram approves a program from now on, for the owner.
func (t *Turn) GrantProgram(name string) (policy.Grant, error) {
	grant := policy.Grant{Kind: policy.RunProgram, Subject: name}
	if err := t.mayAdminister(); err != nil {
		return grant, err
	} else if name != filepath.Base(name) || !t.m.Sandbox.IsInstalled(name) {
		return grant, fmt.Errorf("%q is not a program on the search path", name)
	} else if why := t.m.Sandbox.Status().Unconfined; grant == policy.BashGrant && why != "" {
		return grant, policy.Refuse("C9", "bash is approved only inside a sandbox, and %s", why)
	}
	return grant, t.gate.Grant([]policy.Grant{grant}, t.origin().From)
}

func (t *Turn) mayAdminister() error {
	if decision := t.gate.Judge(gate.Request{Effect: policy.Administer{}}).Decision(); decision.Verdict != policy.Allow {
		return policy.Refusal{Decision: decision}
	}
	return nil
}
