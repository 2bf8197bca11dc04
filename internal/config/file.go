package config

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize bounds a config, .env or secret file, in bytes.
const MaxFileSize = 1 << 20

// readText reads a file of bounded size, and honours a byte-order mark.
func readText(path string) (string, error) { return readLimitedText(path, MaxFileSize) }

func readLimitedText(path string, maxSize int) (string, error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()

	data, err := io.ReadAll(io.LimitReader(file, int64(maxSize)+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", fmt.Errorf("%s is over the limit of %d MiB; is it the right file?", path, maxSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

// withoutPath drops the file's name from an error, for where a secret may have
// been typed in place of the name of its file.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
