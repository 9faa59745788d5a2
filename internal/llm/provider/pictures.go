package provider

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/llm"
	"baihu/internal/llm/picture"
)

const (
	// longestEdge is Claude's limit once a request has many pictures. Few models look closer.
	longestEdge = 2000
	// largestPicture is under 4 MB once encoded.
	largestPicture = 2_900_000
	// scaledFor is how long scaled pictures are kept for a conversation's next step.
	scaledFor = 5 * time.Minute
)

// pictureLimits bound the pictures of one request.
type pictureLimits struct{ count, bytes int }

func (p Preset) takesPDF() bool {
	return slices.Contains([]string{"anthropic", "openai", "openrouter"}, p.Name)
}

func (p Preset) pictureLimits() pictureLimits {
	if p.pictures.count > 0 {
		return p.pictures
	}
	return pictureLimits{20, 12_000_000}
}

func hasPictures(req llm.Request) bool {
	return slices.ContainsFunc(req.Messages, func(m llm.Message) bool {
		return slices.ContainsFunc(m.Images, func(image llm.Image) bool { return image.MediaType != llm.PDF })
	})
}

// replacePictures gives each picture of a message to replace, and puts a note where that gives a
// reason to leave it out. It changes nothing that the message shares with a copy.
func replacePictures(m *llm.Message, replace func(llm.Image) (_ llm.Image, whyNot string)) {
	images := m.Images
	m.Images = nil
	for _, image := range images {
		if image, whyNot := replace(image); whyNot == "" {
			m.Images = append(m.Images, image)
		} else {
			m.Text = strings.TrimLeft(m.Text+"\n[A picture was left out: "+whyNot+".]", "\n")
		}
	}
}

// scaledPictures saves scaling the same pictures at every step. Its lock also lets only one be unpacked at a time.
type scaledPictures struct {
	mutex  sync.Mutex
	byName map[string]scaledPicture
}

type scaledPicture struct {
	image  llm.Image
	whyNot string
}

// fit brings a request's pictures within limits, keeping the newest. With tell, the owner hears
// of any in the last message that had to go.
func (s *scaledPictures) fit(req llm.Request, host Preset, limits pictureLimits, tell bool) llm.Request {
	count, scans := 0, 0
	for _, m := range req.Messages {
		for _, image := range m.Images {
			if count++; image.MediaType == llm.PDF {
				scans++
			}
		}
	}
	if count == 0 {
		return req
	}
	// There are only two sizes, so that one more picture seldom changes the cached prefix.
	size := largestPicture
	if count*size > limits.bytes {
		size = min(size, limits.bytes/limits.count)
	}
	req.Messages = slices.Clone(req.Messages)
	for i := range req.Messages {
		replacePictures(&req.Messages[i], func(image llm.Image) (llm.Image, string) {
			scaled := scaledPicture{whyNot: fmt.Sprintf("only the newest %d are sent", limits.count)}
			if count--; image.MediaType == llm.PDF {
				scans--
				scaled = scanFor(host, image, scans)
			} else if count < limits.count {
				scaled = s.scale(image, size)
			}
			if scaled.whyNot != "" && tell && i == len(req.Messages)-1 {
				req.Notify("a picture was left out: " + scaled.whyNot)
				tell = false
			}
			return scaled.image, scaled.whyNot
		})
	}
	return req
}

// scanFor keeps the newest PDF alone, since the limits on pages and bytes are for a whole request.
func scanFor(host Preset, scan llm.Image, newer int) scaledPicture {
	if !host.takesPDF() {
		return scaledPicture{whyNot: "it is a scanned PDF, which " + host.Title + " does not take"}
	} else if newer > 0 {
		return scaledPicture{whyNot: "only the newest scanned PDF is sent"}
	}
	return scaledPicture{image: scan}
}

func (s *scaledPictures) scale(image llm.Image, size int) scaledPicture {
	const mostKept = 64
	name := fmt.Sprint(fingerprint(image.Data), size)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	scaled, ok := s.byName[name]
	if ok {
		return scaled
	}
	var err error
	if scaled.image, err = picture.Fit(image, longestEdge, size); err != nil {
		scaled.whyNot = err.Error()
	}
	if s.byName == nil || len(s.byName) == mostKept {
		s.byName = map[string]scaledPicture{}
		time.AfterFunc(scaledFor, s.forget)
	}
	s.byName[name] = scaled
	return scaled
}

func (s *scaledPictures) forget() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.byName = nil
}
