package autorun

import (
	"path/filepath"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// noteFolders identifies the folders above the baseline's items.
func (g *Guard) noteFolders(b *baseline) {
	b.Folders = byPath[workspace.Identity]{}
	for path := range b.Items {
		for dir := filepath.Dir(path); dir != "." && b.Folders[dir] == (workspace.Identity{}); dir = filepath.Dir(dir) {
			b.Folders[dir] = workspace.Identify(g.Absolute(dir))
		}
	}
}

// findMoves maps the baseline's folders that now stand elsewhere to their new paths.
func (g *Guard) findMoves(b *baseline, found places) map[string]string {
	was, moves, looked := map[workspace.Identity]string{}, map[string]string{}, map[string]bool{".": true}
	for dir, id := range b.Folders {
		if id != (workspace.Identity{}) && workspace.Identify(g.Absolute(dir)) != id {
			was[id] = dir
		}
	}
	if len(was) == 0 {
		return nil
	}
	for dir := range found {
		for ; !looked[dir]; dir = filepath.Dir(dir) {
			looked[dir] = true
			// An editor's folder on its own would bring its tasks to another project.
			if old, moved := was[workspace.Identify(g.Absolute(dir))]; moved && policy.ToolSettings(filepath.Base(dir)) == nil {
				moves[old] = dir
			}
		}
	}
	return moves
}

// followMoves lets what is approved go with the folder that it is in.
func (g *Guard) followMoves(b *baseline, found places) {
	moves, moved := g.findMoves(b, found), map[string]item{}
	if len(moves) == 0 {
		return
	}
	for path, it := range b.Items {
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			if to := moves[dir]; to != "" {
				moved[to+path[len(dir):]] = it
				delete(b.Items, path)
				break
			}
		}
	}
	for path, it := range moved {
		g.approve(b, path, it.Kind, it) // Its links and settings may lead to other files from there.
	}
	g.noteFolders(b)
}
