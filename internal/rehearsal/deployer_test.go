package rehearsal

import "testing"

func TestSubstitute(t *testing.T) {
	for _, c := range []struct{ command, path, want string }{
		{`kubectl apply -f {} -f "{}/x"`, "/a/b-1.0", `kubectl apply -f /a/b-1.0 -f "/a/b-1.0/x"`},
		{`deploy {} '{}' "{}"`, "/a/$(rm x)", `deploy "$CHANGEOVER_RELEASE" "$CHANGEOVER_RELEASE" "$CHANGEOVER_RELEASE"`},
	} {
		if got := substitute(c.command, c.path); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
