// Command baihu is a self-hosted AI agent that is safe to leave running.
package main

import (
	"os"

	"baihu/internal/cli"
)

func main() { os.Exit(cli.Main()) }
