package rehearsal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/tether"
)

// deployByCommand runs the user's own deployer, and then finds out from the server what it did.
func (s *stage) deployByCommand(ctx context.Context, l itinerary.Leg) (evidence.Record, error) {
	// Helm keeps its own record in the namespace of the context.
	if err := s.prepare(ctx, l.To, s.Namespace); err != nil {
		return evidence.Record{}, err
	}
	for _, o := range l.To.Objects {
		if err := s.engine.WatchPods(ctx, o.Unstructured); err != nil {
			return evidence.Record{}, err
		}
	}
	s.status("running the deployer")
	failure, err := s.runDeployer(ctx, l)
	if err != nil {
		return evidence.Record{}, err
	}
	live, err := s.look(ctx)
	if err != nil {
		return evidence.Record{}, err
	}
	if err := s.catchUp.after(ctx, s.noteChanges(live)); err != nil {
		return evidence.Record{}, err
	}
	objects := slices.DeleteFunc(slices.Clone(l.To.Objects), func(o *release.Object) bool { return o.Hook != nil })
	record, unapplied, err := collect.Audit(ctx, s.client, objects, live, failure.Status != "", s.engine.Limits.Patience)
	if err != nil {
		return record, err
	}
	for _, r := range record.Refusals {
		s.timeline.Add(evidence.Moment{What: evidence.Refused, Object: r.Object.Ref(), Detail: r.Message})
	}
	if failure.Unapplied = unapplied; failure.Status != "" || len(unapplied) > 0 {
		record.Failure = &failure
	}
	awaited, err := s.engine.Await(ctx, objects, live)
	record.Add(awaited)
	return record, err
}

// noteChanges puts on the timeline how the cluster differs from what the last leg left, and returns the keys.
func (s *stage) noteChanges(live object.Set) []object.Key {
	var changed []object.Key
	for _, manifest := range s.manifests.Where(func(object.Key) bool { return true }) {
		key := object.KeyOf(manifest)
		moment := evidence.Moment{What: evidence.Configured, Object: object.Ref(manifest)}
		switch was, now := s.live[key], live[key]; {
		case was == nil && now == nil:
			continue
		case was == nil:
			moment.What = evidence.Created
		case now == nil:
			moment.What = evidence.Deleted
		case was.GetResourceVersion() == now.GetResourceVersion():
			continue
		}
		s.timeline.Add(moment)
		changed = append(changed, key)
	}
	return changed
}

// runDeployer returns a Failure with no Status if the command succeeds.
func (s *stage) runDeployer(ctx context.Context, l itinerary.Leg) (failure evidence.Failure, err error) {
	group, err := tether.New("", "changeover-deploy-")
	if err != nil {
		return failure, err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	path, err := onDisk(l.To, group.Dir)
	if err != nil {
		return failure, fmt.Errorf("writing %s out for the deployer: %w", l.To.Name, err)
	}
	kubeconfig := s.Kubeconfig
	if s.lab != nil {
		if kubeconfig, err = s.lab.Kubeconfig(s.Namespace); err != nil {
			return failure, err
		}
	}
	bounded, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	cmd := group.Command(bounded, "/bin/sh", "-c", substitute(s.Deploy, path))
	var output tether.Tail
	cmd.Stdout, cmd.Stderr = &output, &output
	// These would send Helm or kubectl to another cluster than the kubeconfig's.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "HELM_KUBE") || strings.HasPrefix(v, "KUBERNETES_")
	})
	cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Join(group.Dir, "cache"),
		releaseVariable+"="+path, "CHANGEOVER_LEG="+l.Name)
	err = cmd.Run()
	failure.Output = output.String()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return failure, ctx.Err()
	case bounded.Err() != nil:
		failure.Status = "it did not end within --timeout " + s.Timeout.String()
	case exited && (exit.ExitCode() == 126 || exit.ExitCode() == 127):
		return failure, fmt.Errorf("the shell cannot run the --deploy command: %s; check its name and PATH", failure.Output)
	case exited:
		failure.Status = exit.String()
	case !errors.Is(err, exec.ErrWaitDelay):
		return failure, err
	}
	return failure, nil
}

const releaseVariable = "CHANGEOVER_RELEASE"

// substitute puts path in the place of each {}. A path that needs quoting goes by variable: within
// quotes of the user's own, ours would be text, and the path would be code.
func substitute(command, path string) string {
	if tether.Quote(path) == path {
		return strings.ReplaceAll(command, "{}", path)
	}
	quoted := `"$` + releaseVariable + `"`
	return strings.NewReplacer(`"{}"`, quoted, `'{}'`, quoted, "{}", quoted).Replace(command)
}

// onDisk returns a path at which a deployer can read r: its own, or else a directory in scratch.
func onDisk(r *release.Release, scratch string) (string, error) {
	if r.Reusable {
		return filepath.Abs(r.Path)
	}
	var text bytes.Buffer
	for _, o := range r.Objects {
		document, err := yaml.Marshal(o.Object)
		if err != nil {
			return "", err
		}
		text.WriteString("---\n")
		text.Write(document)
	}
	dir := filepath.Join(scratch, "release")
	return dir, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "release.yaml"), text.Bytes(), 0o600))
}
