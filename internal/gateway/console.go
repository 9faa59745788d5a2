package gateway

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"baihu/internal/console"
)

// consoleRoutes are the console's files, and what it needs beyond the conversation API.
func consoleRoutes() []Route {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	return []Route{
		{get, "/{$}", true, (*Gateway).consoleFile},
		{get, "/console/{file}", true, (*Gateway).consoleFile},
		{get, "/api/events", false, (*Gateway).streamAllEvents},
		{get, "/api/poll", false, (*Gateway).poll},
		{get, "/api/push", false, (*Gateway).getPushKey},
		{post, "/api/push", false, (*Gateway).subscribe},
		{remove, "/api/push", false, (*Gateway).unsubscribe},
		{post, "/api/markdown", false, (*Gateway).parseMarkdown},
		{get, "/api/conversations/{name}/messages/{id}/images/{index}", false, (*Gateway).getImage},
		{get, "/api/search", false, withApp(searchConversations)},
		{get, "/api/audit", false, (*Gateway).listRecords},
		{get, "/api/changes", false, withApp(listChanges)},
		{get, "/api/changes/{turn}", false, withApp(getDiff)},
		{post, "/api/changes/{turn}/undo", false, (*Gateway).undo},
		{get, "/api/file", false, withApp(getFile)},
		{get, "/api/held", false, withApp(listHeld)},
		{post, "/api/held/{id}/restore", false, withApp(restoreHeld)},
		{remove, "/api/held/{id}", false, withApp(discardHeld)},
		{get, "/api/jobs", false, withApp(listJobs)},
		{remove, "/api/jobs/{id}", false, withApp(stopJob)},
		{get, "/api/status", false, withApp(getStatus)},
		{get, "/api/spending", false, (*Gateway).listSpending},
		{get, "/api/notes", false, withApp(listNotes)},
		{remove, "/api/notes/{id}", false, withApp(eraseNote)},
		{post, "/api/notes/{id}/restore", false, withApp(restoreNote)},
		{get, "/api/schedules", false, (*Gateway).listSchedules},
		{get, "/api/results", false, (*Gateway).listResults},
		{post, "/api/schedules/{id}/{verb}", false, (*Gateway).changeSchedule},
		{remove, "/api/schedules/{id}", false, withApp(removeSchedule)},
		{get, "/api/grants", false, (*Gateway).listGrants},
		{remove, "/api/grants/{id}", false, (*Gateway).revokeGrant},
		{get, "/api/clients", false, (*Gateway).listClients},
		{remove, "/api/clients/{id}", false, (*Gateway).revokeClient},
	}
}

func (*Gateway) consoleFile(x *exchange) error {
	file, found := console.Open(cmp.Or(x.r.PathValue("file"), console.Page))
	if !found {
		return errNoRoute
	}
	header, tag := x.w.Header(), file.ETag()
	header.Set("Content-Security-Policy", console.Policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-DNS-Prefetch-Control", "off") // A link's host name can carry data out (N7).
	header.Set("Cache-Control", "no-cache")
	header.Set("Vary", "Accept-Encoding")
	header.Set("ETag", tag)
	if strings.Contains(x.r.Header.Get("If-None-Match"), tag) {
		x.begin(http.StatusNotModified, file.MediaType)
		return nil
	}
	if strings.Contains(x.r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		return x.sendBytes(file.MediaType, file.Gzip())
	}
	return x.sendBytes(file.MediaType, file.Content)
}

func (x *exchange) sendBytes(mediaType string, content []byte) error {
	x.w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	x.begin(http.StatusOK, mediaType)
	_, err := x.Write(content)
	return err
}

func (g *Gateway) parseMarkdown(x *exchange) error {
	var request struct {
		Text string `json:"text"`
	}
	if _, err := g.readJSON(x, &request); err != nil {
		return err
	}
	return x.send(http.StatusOK, console.Parse(request.Text))
}

func (g *Gateway) getImage(x *exchange) error {
	id, index := x.id("id"), x.id("index")
	messages, err := g.store.MessagesAfter(x.r.PathValue("name"), id-1, 1)
	if err != nil {
		return err
	}
	if len(messages) == 0 || messages[0].ID != id || index < 0 || index >= int64(len(messages[0].Images)) {
		return missing("image")
	}
	image := messages[0].Images[index]
	return x.sendBytes(image.MediaType, image.Data)
}
