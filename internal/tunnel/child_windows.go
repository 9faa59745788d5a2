package tunnel

import "os/exec"

func tieToParent(*exec.Cmd) (killAll func()) { return func() {} }
