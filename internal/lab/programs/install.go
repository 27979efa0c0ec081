package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/changeover-project/changeover/internal/tether"
)

// way puts the programs in dir, using the group for its processes and scratch files.
type way func(ctx context.Context, group *tether.Group, dir string, status func(string)) error

// install fills set.Dir with one rename, so that a run that is cut off or overtaken leaves no half of it.
func install(ctx context.Context, set Set, status func(string), get way) (err error) {
	cache := filepath.Dir(set.Dir)
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return fmt.Errorf("making a cache for the lab's programs: %w; set XDG_CACHE_HOME, or give --kube-bin", err)
	}
	group, err := tether.New(cache, ".install-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	staged := filepath.Join(group.Dir, "programs")
	if err := os.Mkdir(staged, 0o700); err != nil {
		return err
	}
	if err := get(ctx, group, staged, status); err != nil {
		return err
	}
	if err := os.Rename(staged, set.Dir); err != nil && set.check() != nil {
		return fmt.Errorf("%w; remove %s and try again", err, set.Dir)
	}
	return nil
}

// download takes the programs from conda-forge. They are static, so the rest of the environment is not kept.
func download(version string) way {
	return func(ctx context.Context, group *tether.Group, dir string, status func(string)) error {
		status(fmt.Sprintf("downloading Kubernetes %s and etcd with micromamba (once)", version))
		prefix := filepath.Join(group.Dir, "env")
		cmd := group.Command(ctx, "micromamba", "create", "--yes", "--quiet", "--always-copy",
			"--root-prefix", filepath.Join(group.Dir, "root"), "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "kubernetes-server="+version, "etcd")
		var output tether.Tail
		cmd.Stdout, cmd.Stderr = &output, &output
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("micromamba could not get Kubernetes %s: %w; try another --kube-version, `changeover lab install --build` or --kube-bin. It said:\n%s", version, err, &output)
		}
		for _, name := range names() {
			if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		return nil
	}
}
