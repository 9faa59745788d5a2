package sandbox

import (
	"strings"
	"testing"
)

func TestAFailureThatTheSandboxCausedIsExplained(t *testing.T) {
	eachTier(t, func(t *testing.T, options Options) {
		s, home := proved(t, options), options.Paths.OwnerHome
		write(t, home+"/data/file", "")
		for line, wanted := range map[string]string{
			"cat " + home + "/data/file":  "sandbox.read_paths",
			"cat " + home + "/.ssh/id":    "always hidden",
			"cat $PWD/missing /tmp/gone":  "",
			"/usr/bin/cat /usr/lib/gone":  "",
			"echo Permission denied; [ ]": "",
		} {
			var output strings.Builder
			job := bashJob(s, line)
			job.Stdout = &output
			status, _ := s.Run(t.Context(), job)
			if got := s.Explain(output.String(), status); !strings.Contains(got, wanted) || wanted == "" && got != "" || s.Explain(output.String(), 0) != "" {
				t.Errorf("%s printed %q, and that means %q", line, &output, got)
			}
		}
		for output, wanted := range map[string]string{
			"OSError: [Errno 30] Read-only file system: '/usr/lib/python3/x'": "is read-only",
			"Error: getaddrinfo ENOTFOUND example.com":                        "https_proxy",
		} {
			if got := s.Explain(output, 1); !strings.Contains(got, wanted) {
				t.Errorf("%q means %q", output, got)
			}
		}
	})
}
