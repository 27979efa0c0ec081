// Command changeover carries Kubernetes operators from one release to the next, and back.
package main

import (
	"os"

	"github.com/changeover-project/changeover/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
