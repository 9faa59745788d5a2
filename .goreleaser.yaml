version: 2
project_name: baihu

before:
  hooks:
    - deploy/completions.sh

builds:
  - main: ./cmd/baihu
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X baihu/internal/cli.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets:
      - linux_amd64_v1
      - linux_arm64_v8.0
      - linux_arm_7
      - linux_riscv64_rva20u64
      - darwin_amd64_v1
      - darwin_arm64_v8.0
      - windows_amd64_v1
      - windows_arm64_v8.0

archives:
  - formats: [tar.gz]
    format_overrides:
      - { goos: windows, formats: [zip] }
    files: [LICENSE, "*.md", docs/*, completions/baihu.*]

nfpms:
  - formats: [deb, rpm]
    maintainer: The baihu authors
    description: A self-hosted AI agent that is safe to leave running
    license: MIT
    section: utils
    bindir: /usr/bin
    dependencies: [ca-certificates]
    recommends: [git]
    contents:
      - { src: completions/baihu.bash, dst: /usr/share/bash-completion/completions/baihu }
      - { src: completions/baihu.fish, dst: /usr/share/fish/vendor_completions.d/baihu.fish }
      - { src: completions/baihu.zsh, dst: /usr/share/zsh/vendor-completions/_baihu, packager: deb }
      - { src: completions/baihu.zsh, dst: /usr/share/zsh/site-functions/_baihu, packager: rpm }
      - { src: LICENSE, dst: /usr/share/doc/baihu/copyright, packager: deb }
      - { src: LICENSE, dst: /usr/share/licenses/baihu/LICENSE, packager: rpm, type: license }
      - { src: "*.md", dst: /usr/share/doc/baihu/ }
      - { src: docs, dst: /usr/share/doc/baihu/docs, type: tree }

sboms:
  - artifacts: archive
    # The default arguments look each module up online.
    args: [$artifact, --output, spdx-json=$document]
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: checksums.txt

release:
  draft: true
