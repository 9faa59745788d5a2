package sandbox

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// javaCaches are the owner's, which Maven and Gradle can use without writing there. Their settings and
// credentials lie beside them.
func (s *Sandbox) javaCaches() (maven, gradleModules, gradleVersions string) {
	home := s.options.Paths.OwnerHome
	gradle := cmp.Or(s.options.Getenv("GRADLE_USER_HOME"), filepath.Join(home, ".gradle"))
	return filepath.Join(home, ".m2", "repository"), filepath.Join(gradle, "caches", "modules-2"), filepath.Join(gradle, "wrapper", "dists")
}

// mavenSettings put the owner's repository ahead of all others. It has no lists of versions under
// the name that Maven asks for, so those still come from the network.
const mavenSettings = `<settings><profiles><profile><id>owner</id>
<repositories><repository>%[1]s</repository></repositories>
<pluginRepositories><pluginRepository>%[1]s</pluginRepository></pluginRepositories>
</profile></profiles><activeProfiles><activeProfile>owner</activeProfile></activeProfiles></settings>
`

func (s *Sandbox) offerJavaPackages() {
	maven, _, gradleVersions := s.javaCaches()
	if s.options.Only != nil || !exists(maven) && !exists(gradleVersions) {
		return
	}
	home, err := os.OpenRoot(s.homeDir())
	if err != nil {
		return
	}
	defer home.Close()
	if _, err := home.Lstat(".m2/settings.xml"); err != nil && exists(maven) && home.MkdirAll(".m2", 0o700) == nil {
		location := strings.ReplaceAll((&url.URL{Scheme: "file", Path: filepath.ToSlash(maven)}).String(), "&", "&amp;")
		repository := "<id>owner</id><url>" + location + "</url><releases><checksumPolicy>ignore</checksumPolicy></releases>"
		if file, err := home.OpenFile(".m2/settings.xml", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			fmt.Fprintf(file, mavenSettings, repository)
			file.Close()
		}
	}
	// The wrapper needs a lock of its own beside each version.
	parts, _ := filepath.Glob(filepath.Join(gradleVersions, "*", "*", "*"))
	for _, part := range parts {
		target := ".gradle/wrapper/dists" + part[len(gradleVersions):]
		if extension := filepath.Ext(part); extension != ".lck" && extension != ".part" && home.MkdirAll(filepath.Dir(target), 0o700) == nil {
			_ = home.Symlink(part, target) // It may be there already.
		}
	}
}
