package sandbox

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"baihu/internal/testenv"
)

// withEnv replaces variables of baihu's environment, and keeps it from the real owner's caches.
func withEnv(options Options, env map[string]string) Options {
	options.Getenv = func(name string) string {
		if value, set := env[name]; set || name != "PATH" && name != "PYENV_VERSION" {
			return value
		}
		return os.Getenv(name)
	}
	return options
}

// Each owner has fetched a package from a source that commands cannot reach, and has a credential beside the cache.
var cachedProjects = map[string]struct{ program, owner, credential, command string }{
	"go": {"go", `mkdir -p proxy/example.com/\!dep/@v example.com/Dep@v1.0.0; v=$PWD/proxy/example.com/\!dep/@v/v1.0.0
		echo "module example.com/Dep" | tee $v.mod >example.com/Dep@v1.0.0/go.mod; echo '{"Version":"v1.0.0"}' >$v.info; echo "package lent" >example.com/Dep@v1.0.0/p.go
		python3 -c "import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], 'w'); [z.write(f) for f in sys.argv[2:]]; z.close()" $v.zip example.com/Dep@v1.0.0/*
		cd work; echo "module p" >go.mod; GOFLAGS=-modcacherw GOSUMDB=off GOPROXY=file://$HOME/proxy go get example.com/Dep@v1.0.0`,
		".netrc", `GOFLAGS=-modcacherw GOPROXY=off go list -f {{.Name}} example.com/Dep`},
	"npm": {"npm", `mkdir package; echo '{"name":"dep","version":"1.0.0"}' >package/package.json; echo "console.log('lent')" >package/index.js; tar czf dep.tgz package
		cd work; echo {} >package.json; npm install --offline ../dep.tgz; sed -i 's|file:../dep.tgz|http://gone.test/dep.tgz|' package*.json; rm -r node_modules`,
		".npmrc", `npm ci --offline --silent; node -e "require('dep')"`},
	"cargo": {"cargo", `mkdir -p dep-1.0.0/src site/3/d work/src work/.cargo; printf '[package]\nname="dep"\nversion="1.0.0"\n' >dep-1.0.0/Cargo.toml
		echo 'pub const WORD: &str = "lent";' >dep-1.0.0/src/lib.rs; tar czf site/dep.crate dep-1.0.0
		echo '{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"'$(sha256sum <site/dep.crate | cut -c-64)'"}' >site/3/d/dep
		echo '{"dl":"'$url'/{crate}.crate"}' >site/config.json; cd work; printf '[registries.r]\nindex="sparse+%s/"\n' $url >.cargo/config.toml
		printf '[package]\nname="p"\nversion="1.0.0"\nedition="2021"\n[dependencies]\ndep={version="1",registry="r"}\n' >Cargo.toml
		echo 'fn main() { println!("{}", dep::WORD) }' >src/main.rs; cargo fetch`,
		".cargo/credentials.toml", `cargo run -q --offline`},
	"pip": {"python3", `mkdir -p site dep-1.dist-info; echo "print('lent')" >dep.py; printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' >dep-1.dist-info/METADATA
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >dep-1.dist-info/WHEEL; touch dep-1.dist-info/RECORD; python3 -m zipfile -c site/dep-1-py3-none-any.whl dep.py dep-1.dist-info
		cd work; printf -- '--no-index\n--trusted-host 127.0.0.1\n%s/dep-1-py3-none-any.whl\n' $url >requirements.txt; python3 -m venv .venv; .venv/bin/pip download -d ../got -r requirements.txt`,
		".cache/pip/selfcheck/token", `.venv/bin/pip install -q --retries 0 -r requirements.txt; .venv/bin/python -c "import dep"`},
	"maven": {"mvn", `mkdir -p .m2/repository/org/lent/1; id='<groupId>org</groupId><artifactId>lent</artifactId><version>1</version>'
		echo "<project><modelVersion>4.0.0</modelVersion>$id<packaging>pom</packaging><properties><word>lent</word></properties></project>" >.m2/repository/org/lent/1/lent-1.pom
		echo "<project><modelVersion>4.0.0</modelVersion><parent>$id</parent><artifactId>p</artifactId><name>\${word}</name></project>" >work/pom.xml`,
		".m2/settings.xml", `mvn -B validate >log 2>&1 || cat log; grep -Po "(?<=Building )lent" log`},
}

func TestTheOwnersCachesSaveADownloadAndStayTheirs(t *testing.T) {
	testenv.Program(t, "python3")
	realHome, _ := os.UserHomeDir()
	rustup := filepath.Join(realHome, ".rustup")
	for name, project := range cachedProjects {
		t.Run(name, func(t *testing.T) {
			testenv.Program(t, project.program)
			eachTier(t, func(t *testing.T, options Options) {
				home := options.Paths.OwnerHome
				site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Cache-Control", "max-age=3600")
					http.FileServer(http.Dir(home+"/site")).ServeHTTP(w, r)
				}))
				defer site.Close()
				asOwner(t, home, "export HOME=$PWD RUSTUP_HOME="+rustup+"; url="+site.URL+"; "+project.owner)
				write(t, filepath.Join(home, project.credential), "decoy-secret")
				s := proved(t, withEnv(options, map[string]string{"RUSTUP_HOME": rustup}))
				want(t, bash(t, s, "set -e; "+project.command), "lent\n")
				want(t, bash(t, s, eachFails(
					"grep decoy-secret "+filepath.Join(home, project.credential),
					`for f in `+s.shelfDir()+`/* $(find `+home+`/.m2/repository -type f); do chmod u+w $f || echo >>$f && exit; done; false`,
				)), "")
			})
		})
	}
}

func TestPipEntriesThatHoldCredentialsAreNotLent(t *testing.T) {
	eachTier(t, func(t *testing.T, options Options) {
		cache := options.Paths.OwnerHome + "/.cache/pip/http-v2/"
		for name, headers := range map[string]string{"plain": "zip", "varied": "zip Authorization: decoy-secret", "page": "text/html"} {
			write(t, cache+name, "\xa7headers "+headers)
			write(t, cache+name+".body", "")
		}
		write(t, options.Paths.Workspace+"/setup.py", "")
		want(t, bash(t, proved(t, withEnv(options, nil)), "ls ~/.cache/pip/http-v2\n"+eachFails("cat "+cache+"varied")), "plain\nplain.body\n")
	})
}

func TestAVirtualEnvironmentWorksAndItsSettingsOpenNothing(t *testing.T) {
	// A stand-in for an interpreter, which needs its library.
	const install = `for p in python other; do mkdir -p $p/bin $p/lib/python3.9 $p/etc; echo $p >$p/lib/python3.9/os.py; echo decoy-secret >$p/etc/pip.conf
		printf '#!/bin/sh\ncat %s/lib/python3.9/os.py\n' $PWD/$p >$p/bin/python3; chmod +x $p/bin/python3; done
		mkdir -p work/.venv/bin; echo "home = $PWD/python/bin" >work/.venv/pyvenv.cfg; ln -s $PWD/python/bin/python3 work/.venv/bin/python3; sleep .02`
	eachTier(t, func(t *testing.T, options Options) {
		home := options.Paths.OwnerHome
		asOwner(t, home, install)
		options = withEnv(options, map[string]string{"VIRTUAL_ENV": home + "/work/.venv", "PATH": home + "/work/.venv/bin:" + os.Getenv("PATH")})
		s := proved(t, options)
		want(t, bash(t, s, "python3; .venv/bin/python3; $VIRTUAL_ENV/bin/python3\n"+eachFails("cat ../python/etc/pip.conf")), "python\npython\npython\n")
		if found := s.LookPath("python3"); within(home, found) {
			t.Errorf("baihu itself would run %s", found)
		}
		bash(t, s, "echo home = "+home+"/other/bin >.venv/pyvenv.cfg; touch -d 2001-01-01 .venv/pyvenv.cfg")
		want(t, bash(t, proved(t, options), eachFails("cat ../other/lib/python3.9/os.py")), "")
	})
}
