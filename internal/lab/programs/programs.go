// Package programs finds etcd, kube-apiserver and kube-controller-manager, and gets them when they are missing.
package programs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// The programs' file names.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
)

const (
	// EnvDir names a directory that holds the programs.
	EnvDir = "CHANGEOVER_KUBE_BIN"
	// DefaultVersion is the newest that both ways of getting the programs can give.
	DefaultVersion = "1.34"

	oldestMinor = 20
	// newestPackaged is the newest minor version on conda-forge.
	newestPackaged = 34
	// emulatedMinors is how many versions back a server can emulate.
	emulatedMinors = 3
)

func names() []string { return []string{Etcd, APIServer, ControllerManager} }

// Set is a directory that holds the programs.
type Set struct {
	Dir string
	// Emulate is the version that they must be told to act as, if it is not their own.
	Emulate string
}

// Path returns the path of one of the programs.
func (s Set) Path(name string) string { return filepath.Join(s.Dir, name) }

// Request says which programs are wanted.
type Request struct {
	// Dir holds them. If it is empty, $CHANGEOVER_KUBE_BIN does, or else the user's cache.
	Dir string
	// Version is one of Kubernetes, such as 1.34. If it is empty, any in Dir will do, or else DefaultVersion.
	Version string
	// Build asks for them to be compiled, unless that has been done.
	Build bool
	// Status is told of a download's or a build's progress.
	Status func(string)
}

// Get returns the programs. If they are not cached and micromamba is on PATH, it downloads them.
func Get(ctx context.Context, req Request) (Set, error) {
	minor, err := MinorOf(cmp.Or(req.Version, DefaultVersion))
	if err != nil {
		return Set{}, err
	}
	if dir := cmp.Or(req.Dir, os.Getenv(EnvDir)); dir != "" && !req.Build {
		return given(ctx, dir, req.Version, minor)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Set{}, fmt.Errorf("finding a cache for the lab's programs: %w; set HOME, or give --kube-bin", err)
	}
	cache = filepath.Join(cache, "changeover", "kube")
	packaged := Set{Dir: filepath.Join(cache, versionOf(minor))}
	built, buildable := emulating(filepath.Join(cache, "built-"+builtVersion), builtMinor, minor)
	_, noMamba := exec.LookPath("micromamba")
	switch {
	case !req.Build && packaged.check() == nil:
		return packaged, nil
	case buildable && built.check() == nil:
		return built, nil
	case req.Build && buildable:
		return built, install(ctx, built, req.Status, build)
	case req.Build:
		return Set{}, fmt.Errorf("a build gives Kubernetes %s to %s, not %s; leave out --build", versionOf(builtMinor-emulatedMinors), versionOf(builtMinor), versionOf(minor))
	case noMamba == nil && minor <= newestPackaged:
		return packaged, install(ctx, packaged, req.Status, download(versionOf(minor)))
	}
	return Set{}, choices(minor, buildable)
}

func choices(minor int, buildable bool) error {
	message := fmt.Sprintf("the lab has no programs for Kubernetes %s; do one of these:", versionOf(minor))
	if minor <= newestPackaged {
		message += "\n  put micromamba on PATH and run this again (a download of some seconds)"
	}
	if buildable {
		message += "\n  changeover lab install --build (needs Go; compiles for about ten minutes, once)"
	}
	return errors.New(message + "\n  give --kube-bin DIR, where DIR holds etcd, kube-apiserver and kube-controller-manager")
}

// given returns the user's own programs.
func given(ctx context.Context, dir, version string, minor int) (Set, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Set{}, err
	}
	set := Set{Dir: dir}
	if err := set.check(); err != nil {
		return Set{}, fmt.Errorf("%w; --kube-bin and $%s name a directory that holds etcd, kube-apiserver and kube-controller-manager", err, EnvDir)
	}
	if version == "" {
		return set, nil
	}
	out, err := exec.CommandContext(ctx, set.Path(APIServer), "--version").Output()
	match := regexp.MustCompile(`v1\.(\d+)`).FindSubmatch(out)
	if err != nil || match == nil {
		return Set{}, fmt.Errorf("%s does not say its version; leave out --kube-version", set.Path(APIServer))
	}
	own, _ := strconv.Atoi(string(match[1]))
	set, ok := emulating(dir, own, minor)
	if !ok {
		return Set{}, fmt.Errorf("%s is Kubernetes %s and cannot act as %s; leave out --kube-version, or --kube-bin and $%s", set.Path(APIServer), versionOf(own), versionOf(minor), EnvDir)
	}
	return set, nil
}

// emulating returns programs of one minor version set to act as another, if they can. None emulates one before 1.31.
func emulating(dir string, own, wanted int) (Set, bool) {
	if wanted == own {
		return Set{Dir: dir}, true
	}
	return Set{Dir: dir, Emulate: versionOf(wanted)}, wanted < own && wanted >= max(own-emulatedMinors, 31)
}

func (s Set) check() error {
	for _, name := range names() {
		if _, err := exec.LookPath(s.Path(name)); err != nil {
			return fmt.Errorf("%s: %w", s.Path(name), errors.Unwrap(err))
		}
	}
	return nil
}

// MinorOf reads a version of Kubernetes 1.
func MinorOf(version string) (int, error) {
	match := regexp.MustCompile(`^v?1\.(\d{1,3})(\.\d+)?$`).FindStringSubmatch(version)
	if match == nil {
		return 0, fmt.Errorf("%q is no Kubernetes version; write it like %s", version, DefaultVersion)
	}
	minor, _ := strconv.Atoi(match[1])
	if minor < oldestMinor {
		return 0, fmt.Errorf("changeover does not know Kubernetes %s; the oldest is %s", version, versionOf(oldestMinor))
	}
	return minor, nil
}

func versionOf(minor int) string { return "1." + strconv.Itoa(minor) }
