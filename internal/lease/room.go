package lease

import "time"

// MakeRoom is for the start of a thing of which only most may run under one name, and is called within [Take]. If
// need be it stops the one that has been unused for longest. It reports false if all are in use.
func (p *Pool) MakeRoom(key Key, most int) bool {
	p.mu.Lock()
	var count int
	var oldest *slot
	for other, s := range p.slots {
		if other.Name != key.Name || s.running == nil && !s.hasRoom {
			continue
		}
		if count++; s.running != nil && s.running.users == 0 && (oldest == nil || s.released.Before(oldest.released)) {
			oldest = s
		}
	}
	found := count < most || oldest != nil
	if p.slots[key].hasRoom = found; count < most || !found {
		p.mu.Unlock()
		return found
	}
	ended := oldest.running
	oldest.running, oldest.crowdedOut = nil, true
	p.mu.Unlock()
	p.stopIfUnused(ended)
	return true
}

// WasCrowdedOut reports whether the last thing of a key was stopped by [Pool.MakeRoom].
func (p *Pool) WasCrowdedOut(key Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.slots[key] != nil && p.slots[key].crowdedOut
}

// room is what [Pool.MakeRoom] knows of a slot.
type room struct {
	// hasRoom is set from then until the thing has started or failed to.
	hasRoom    bool
	crowdedOut bool
	released   time.Time
}
