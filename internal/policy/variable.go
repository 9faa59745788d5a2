package policy

import "strings"

// harmlessVariables only choose among a program's own behaviours. A trailing * matches any ending.
const harmlessVariables = `LANG LANGUAGE LC_* TZ CI TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE
	DEBUG VERBOSE LOG_LEVEL PORT HOST SEED SOURCE_DATE_EPOCH NODE_ENV NODE_NO_WARNINGS APP_ENV RAILS_ENV
	RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS CARGO_TERM_COLOR CARGO_INCREMENTAL CARGO_BUILD_JOBS CARGO_NET_OFFLINE
	GOOS GOARCH GOARM GOMAXPROCS CGO_ENABLED PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8
	GIT_AUTHOR_* GIT_COMMITTER_* GIT_TERMINAL_PROMPT GIT_MERGE_AUTOEDIT`

// harmlessAssignments switch a pager or an editor off, as the sandbox's own environment does.
const harmlessAssignments = `PAGER=cat PAGER= GIT_PAGER=cat GIT_PAGER= EDITOR=true GIT_EDITOR=true GIT_EDITOR=:
	GIT_SEQUENCE_EDITOR=true GIT_SEQUENCE_EDITOR=:`

// codeLoadingVariables are known to make programs run other code, so not even the owner is asked:
// the danger would not show in the question.
const codeLoadingVariables = `PATH HOME SHELL ENV IFS CDPATH TMPDIR XDG_* LD_* DYLD_* GCONV_PATH LOCPATH GLIBC_* BASH* ZDOTDIR
	PS4 PROMPT_COMMAND SHELLOPTS EDITOR VISUAL PAGER MANPAGER BROWSER LESS* SSH_* GIT_* NODE_* NPM_* CARGO* RUST*
	CC CXX AR LD CFLAGS CXXFLAGS LDFLAGS MAKE* GOFLAGS GOROOT GOENV GOTOOLCHAIN CGO_* PYTHON* PERL* RUBY* JAVA_*
	_JAVA_* JDK_* CLASSPATH OPENSSL_* GREP_OPTIONS`

func (p rules) variable(assignment string) Decision {
	name, _, _ := strings.Cut(assignment, "=")
	switch {
	case listed(harmlessVariables, name), listed(harmlessAssignments, assignment):
		return allow("C4", "")
	case listed(codeLoadingVariables, strings.ToUpper(name)):
		return deny("C4", "%s can make a program run other code; leave it out (LANG, TZ, CI, NODE_ENV and the like may be set)", name)
	}
	reason := name + " is not among the variables known to be harmless (LANG, TZ, CI, NODE_ENV and the like)"
	return p.outsideAllowlist("C4", reason, Grant{SetVariable, name})
}

// listed reports whether name is in a list of words. A word that ends in * stands for any ending.
func listed(list, name string) bool {
	for word := range strings.FieldsSeq(list) {
		if prefix, open := strings.CutSuffix(word, "*"); word == name || open && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
