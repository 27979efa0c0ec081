package release

import (
	"errors"
	"fmt"
	"io"
)

const (
	maxReleaseBytes = 512 << 20
	maxObjects      = 50_000
	// maxObjectBytes is the API server's limit on a request.
	maxObjectBytes = 3 << 20
)

var errTooLarge = errors.New("past the limit on a release's size")

func tooLarge(path string) error {
	return &Error{
		File:  path,
		Cause: fmt.Sprintf("the release is larger than the limit of %d MiB unpacked", maxReleaseBytes>>20),
		Next:  "point at the manifests alone, or split the release",
	}
}

func tooMany(path string) error {
	return &Error{
		File:  path,
		Cause: fmt.Sprintf("the release has more objects than the limit of %d,000", maxObjects/1000),
		Next:  "split the release",
	}
}

// capped is a reader that fails with errTooLarge, where io.LimitReader would quietly end.
type capped struct {
	io.Reader
	read int64
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.read += int64(n); c.read > maxReleaseBytes {
		return n, errTooLarge
	}
	return n, err
}
