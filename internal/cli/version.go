package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	} else if release == "" {
		return "0.1.0-dev"
	}
	return release
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("baihu", version()) },
	}
}

// addVersionFlag does without cobra's own, whose wording needs a template. Using text/template makes
// the linker keep every exported method in the program, which is megabytes.
func addVersionFlag(root *cobra.Command) {
	wanted, run := root.Flags().Bool("version", false, "print the version"), root.RunE
	root.RunE = func(command *cobra.Command, args []string) error {
		if !*wanted {
			return run(command, args)
		}
		versionCommand().Run(command, args)
		return nil
	}
}
