#!/bin/sh
# Writes the completion scripts that a release packs.
set -eu
mkdir -p completions
for pair in bash:bash zsh:zsh fish:fish powershell:ps1; do
	CGO_ENABLED=0 go run -trimpath ./cmd/baihu completion "${pair%:*}" >"completions/baihu.${pair#*:}"
done
