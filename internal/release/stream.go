package release

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// readStream reads manifests or a tar archive of them, gzipped or not. A pipe has no file name to go
// by, so the content decides. plain is true when the stream held manifests as they are.
func readStream(place string, r io.Reader) (files []*file, plain bool, err error) {
	in := bufio.NewReader(r)
	zipped := hasMagic(in, 0, "\x1f\x8b")
	r = in
	if zipped {
		if r, err = gzip.NewReader(in); err != nil {
			return nil, false, err
		}
	}
	in = bufio.NewReader(&capped{Reader: r})
	if hasMagic(in, 257, "ustar\x00") || hasMagic(in, 257, "ustar  \x00") {
		files, err = readArchive(place, in)
		return files, false, err
	}
	text, err := readText(in)
	return []*file{{name: path.Base(place), place: place, text: text}}, !zipped, err
}

func hasMagic(in *bufio.Reader, offset int, magic string) bool {
	head, _ := in.Peek(offset + len(magic))
	return len(head) > offset && bytes.Equal(head[offset:], []byte(magic))
}

// readArchive returns the wanted files of a tar archive, which is never unpacked to disk.
func readArchive(place string, r io.Reader) ([]*file, error) {
	var files []*file
	var size int64
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// gzip checks its sum only at the end of the stream.
			_, err = io.Copy(io.Discard, r)
			return files, err
		}
		if err != nil {
			return nil, err
		}
		if size += header.Size; size > maxReleaseBytes {
			return nil, errTooLarge
		}
		name := strings.TrimPrefix(path.Clean(header.Name), "/")
		if header.Typeflag == tar.TypeDir || !wanted(name) || slices.ContainsFunc(strings.Split(name, "/"), hidden) {
			continue
		}
		f := &file{name: name, place: place + "/" + name}
		if header.Linkname != "" {
			return nil, &Error{
				File:  f.place,
				Cause: fmt.Sprintf("it is a link to %s, not a file", header.Linkname),
				Next:  "pack the archive with `tar --dereference --hard-dereference`",
			}
		}
		if f.text, err = readText(archive); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
}
