package sqlitefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// logHeaderSize covers the header of either log, with its random salt.
const logHeaderSize = 32

// pageLog is a file with committed pages that the database file lacks: a write-ahead log
// with their newer contents, or a rollback journal with those from before an open transaction.
type pageLog struct {
	file    *os.File
	header  []byte
	offsets pageOffsets
}

// pageOffsets maps a page number to the offset of the page's content in a log.
type pageOffsets map[uint32]int64

// logIndexer returns nil offsets if header is not that of a log in use.
type logIndexer func(ctx context.Context, file io.ReaderAt, header []byte, pageSize int64) (pageOffsets, error)

// openPageLog returns nil if there is no log in use at path.
func openPageLog(ctx context.Context, path string, pageSize int64, index logIndexer) (*pageLog, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	log := &pageLog{file: file, header: make([]byte, logHeaderSize)}
	isComplete, err := readFull(file, log.header, 0)
	if isComplete {
		log.offsets, err = index(ctx, file, log.header, pageSize)
	}
	if err == nil && log.offsets != nil {
		err = log.checkHeader()
		if err == nil {
			return log, nil
		}
	}
	_ = file.Close()
	return nil, err
}

// checkHeader returns errChanged once a writer has begun to reuse the log, which it does by overwriting or truncating the header.
func (l *pageLog) checkHeader() error {
	var header [logHeaderSize]byte
	isComplete, err := readFull(l.file, header[:], 0)
	if err == nil && (!isComplete || !bytes.Equal(header[:], l.header)) {
		return errChanged
	}
	return err
}

// readPage fills buffer if the log holds the page. A nil log holds none.
func (l *pageLog) readPage(number uint32, buffer []byte) (isFound bool, err error) {
	if l == nil || l.offsets[number] == 0 {
		return false, nil
	}
	isComplete, err := readFull(l.file, buffer, l.offsets[number])
	if err != nil {
		return false, err
	}
	if !isComplete {
		return false, errChanged
	}
	return true, l.checkHeader()
}

// readFull is ReadAt for a file whose end is no error.
func readFull(file io.ReaderAt, buffer []byte, offset int64) (isComplete bool, err error) {
	byteCount, err := file.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return byteCount == len(buffer), err
}

func checkPageSize(logPageSize uint32, pageSize int64) error {
	if int64(logPageSize) != pageSize {
		return fmt.Errorf("the log's page size is %d bytes, and the database's is %d", logPageSize, pageSize)
	}
	return nil
}
