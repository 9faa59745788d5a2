version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      locale: ""
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        policy-is-pure:
          files: ["**/internal/policy/*.go", "!$test"]
          deny:
            - { pkg: "os", desc: "policy decides from its arguments alone" }
            - { pkg: "syscall", desc: "policy decides from its arguments alone" }
            - { pkg: "net/http", desc: "policy decides from its arguments alone" }
            - { pkg: "baihu/internal/store", desc: "policy decides from its arguments alone" }
        tools-go-through-the-gate:
          files: ["**/internal/tool/*.go", "**/internal/tools/**", "**/internal/agent/*.go", "!$test"]
          deny:
            - { pkg: "os", desc: "a tool reaches the machine through the gate" }
            - { pkg: "baihu/internal/sandbox", desc: "a tool reaches the machine through the gate" }
            - { pkg: "baihu/internal/egress", desc: "a tool reaches the machine through the gate" }
        tools-get-only-handles:
          files: ["**/internal/tool/*.go", "**/internal/tools/**", "!$test"]
          deny:
            - { pkg: "baihu/internal/gate", desc: "a tool has what its effect's handle gives" }
            - { pkg: "baihu/internal/store", desc: "a tool has what its effect's handle gives" }
            - { pkg: "baihu/internal/workspace", desc: "a tool has what its effect's handle gives" }
            - { pkg: "baihu/internal/config", desc: "a tool has what its effect's handle gives" }
        gate-is-small:
          files: ["**/internal/gate/*.go", "**/internal/authority/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, baihu/internal/audit, baihu/internal/authority, baihu/internal/llm$, baihu/internal/policy, baihu/internal/safetext,
            baihu/internal/secret, baihu/internal/store, baihu/internal/timelimit]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os|root)\.(Open|OpenFile|OpenRoot|OpenInRoot|Create|CreateTemp|ReadFile|WriteFile|ReadDir|DirFS|Remove|RemoveAll|Rename)$
          msg: "only-workspace: only package workspace opens a path that the model named"
        - pattern: ^(exec\.Command(Context)?|exec\.Cmd|os\.StartProcess|(syscall|unix)\.(ForkExec|StartProcess|Exec))$
          msg: "only-sandbox: only package sandbox starts a program"
        - pattern: ^(net\.(Dial.*|Lookup.*|DefaultResolver)|tls\.Dial.*|http\.(Get|Head|Post|PostForm|DefaultClient|DefaultTransport|Transport)|(syscall|unix)\.Connect)$
          msg: "only-egress: only package egress dials"
  exclusions:
    presets: [std-error-handling]
    rules:
      # The three "only" rules, and every exception to them.
      - { path: ^internal/workspace/, text: only-workspace }
      - { path: ^internal/sandbox/, text: only-sandbox }
      - { path: ^internal/egress/, text: only-egress }
      # These open baihu's own state and git's own files, at paths that no model chooses.
      - { path: ^internal/(autorun|gitrepo|config|secret|store|sandbox|doctor|audit|wake|skill|backup|migrate|job|browser)/, text: only-workspace }
      # It writes only below the root that its caller opened.
      - { path: ^internal/atomicfile/, text: only-workspace }
      - { path: ^internal/terminal/history\.go, text: only-workspace }
      # The tunnel program is the owner's, not one that a model named.
      - { path: ^internal/tunnel/, text: only-sandbox }
      # The owner's own git fetches the skills that the owner names.
      - { path: ^internal/skill/git\.go, text: only-sandbox }
      # It writes the service's file and runs the owner's service manager, and no model can call it.
      - { path: ^internal/service/, text: only-(workspace|sandbox) }
      # These connect only to a decoy, or to a listener that the sandbox has just made.
      - { path: ^internal/sandbox/(probe_unix|sockets_linux|superviseout_linux)\.go, text: only-egress }
      # It makes the catalogue on a developer's machine.
      - { path: ^internal/llm/catalogue/generate/, linters: [forbidigo] }
      # It does not see that these implement a generic interface.
      - { path: ^internal/effect/, linters: [unparam], text: '\.prepare - ' }
      # Tests and their support code are not linked into the binary.
      - { path: (_test\.go|^internal/modeltest/|^internal/testenv/|^bench/|^e2e/), linters: [forbidigo] }

formatters:
  enable: [gofmt]

issues:
  max-same-issues: 0
  max-issues-per-linter: 0
