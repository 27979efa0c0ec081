package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/scenario"
)

// TestMain puts this test binary on PATH as changeover.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"changeover": main})
}

// TestScripts runs testdata/*.txtar, which double as worked examples.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv(programs.EnvDir, labtest.Programs(t).Dir)
			env.Setenv("ROOT", scenario.Root(t))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("TMPDIR", labtest.ShortTempDir(t))
			return nil
		},
		// [missing:PROGRAM] is for skipping a script, which CI must not.
		Condition: func(condition string) (bool, error) {
			_, err := exec.LookPath(strings.TrimPrefix(condition, "missing:"))
			if os.Getenv("CI") != "" {
				return false, err
			}
			return err != nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE COMMAND... is exec with an exact exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec(args[1], args[2:]...)
				if code := exitCode(err); strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s: %v", code, args[0], err)
				}
			},
		},
	})
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}
