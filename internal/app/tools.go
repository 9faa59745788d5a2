package app

import (
	"baihu/internal/tool"
	"baihu/internal/tools/browser"
	"baihu/internal/tools/calendar"
	"baihu/internal/tools/delegate"
	"baihu/internal/tools/fileedit"
	"baihu/internal/tools/filelist"
	"baihu/internal/tools/fileread"
	"baihu/internal/tools/filesearch"
	"baihu/internal/tools/filewrite"
	"baihu/internal/tools/httprequest"
	"baihu/internal/tools/job"
	"baihu/internal/tools/mail"
	"baihu/internal/tools/mcp"
	"baihu/internal/tools/memory"
	"baihu/internal/tools/schedule"
	"baihu/internal/tools/sendfile"
	"baihu/internal/tools/shell"
	"baihu/internal/tools/skill"
	"baihu/internal/tools/webfetch"
	"baihu/internal/tools/websearch"
)

// WorkspaceTools are those that a client with its own model gets too.
func WorkspaceTools() []tool.Source {
	return []tool.Source{
		shell.Tools,
		fileread.Tools,
		filewrite.Tools,
		fileedit.Tools,
		filelist.Tools,
		filesearch.Tools,
	}
}

// Tools lists them all. No other code outside their folders names one.
func (a *App) Tools() []tool.Source {
	secretHosts := map[string][]string{}
	for name, stored := range a.Config.Web.Secrets {
		secretHosts[name] = stored.Hosts
	}
	return allTools(a.Config.Agent.HelperModel != "", a.BrowserProgram() != "", secretHosts)
}

// PrepareTools works out the usual tools' schemas, which a process's first turn would otherwise wait for.
func PrepareTools() {
	for _, source := range allTools(false, true, nil) {
		source(tool.Offer{HasPrograms: true, HasMemory: true})
	}
}

func allTools(hasHelperModel, hasBrowser bool, secretHosts map[string][]string) []tool.Source {
	return append(WorkspaceTools(),
		job.Tools,
		schedule.Tools,
		delegate.Tools(hasHelperModel),
		memory.Tools,
		sendfile.Tools,
		webfetch.Tools,
		httprequest.Tools(secretHosts),
		websearch.Tools,
		browser.Tools(hasBrowser),
		mail.Tools,
		calendar.Tools,
		skill.Tools,
		mcp.Tools,
	)
}
