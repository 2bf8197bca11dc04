package sqlitefile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

const (
	// maxConflictCount bounds the repeated validations and attempts of one statement.
	maxConflictCount = 100
	maxVolatilePages = 256
	maxRetainedBytes = 8 << 20

	minLockPollInterval = 200 * time.Microsecond
	maxLockPollInterval = 10 * time.Millisecond
)

var errChanged = errors.New("a writer changed the file")

// snapshot is the set of pages that one statement has read.
//
// Validation opens the log, and then reads every page again. If each is the same before and
// after that moment, together they are the state that was committed then. Otherwise it
// repeats with the new contents until that holds, and the statement runs again on those.
type snapshot struct {
	file        *os.File
	fileInfo    fs.FileInfo
	pageSize    int64
	lockTimeout time.Duration
	wal         *walIndex
	log         *pageLog // nil while the database file alone holds the committed state
	versions    cacheVersions
	hashSeed    maphash.Seed
	buffer      []byte

	pages map[uint32]*page
	// volatilePages have changed during this statement. Validation reads them first, so that a fast writer cannot starve it.
	volatilePages []*page
	retainedBytes int64
	conflictCount int

	isValidated    bool // no page has been added since the last validation
	isAttemptStale bool // a page has changed since SQLite read it
	checkCanceled  func() error
	readErr        error // SQLite would report only a generic I/O error
}

type page struct {
	number     uint32
	hash       uint64
	content    []byte // retained only after a conflict, for the next attempt
	isVolatile bool
}

func newSnapshot(file *os.File, wal *walIndex, lockTimeout time.Duration) (*snapshot, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var header [headerSize]byte
	_, err = file.ReadAt(header[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// The value 1 stands for 65,536. SQLite itself rejects a header with an invalid size.
	pageSize := int64(binary.BigEndian.Uint16(header[pageSizeOffset:]))
	if pageSize < 512 {
		pageSize = 1 << 16
	}
	return &snapshot{
		file: file, fileInfo: info, pageSize: pageSize, lockTimeout: lockTimeout, wal: wal,
		hashSeed: maphash.MakeSeed(), buffer: make([]byte, pageSize), pages: map[uint32]*page{},
		checkCanceled: context.Background().Err,
	}, nil
}

// runConsistently repeats attempt until it has read only pages of one committed state, and returns that attempt's error.
func (s *snapshot) runConsistently(ctx context.Context, attempt func() error) error {
	s.pages = map[uint32]*page{}
	s.volatilePages = nil
	s.retainedBytes = 0
	s.conflictCount = 0
	s.checkCanceled = ctx.Err
	lockDeadline := time.Now().Add(s.lockTimeout)
	if err := s.validatePages(ctx, lockDeadline); err != nil {
		return err
	}
	for ; s.conflictCount < maxConflictCount; s.conflictCount++ {
		s.versions.pages++
		s.isAttemptStale = false
		s.readErr = nil
		attemptErr := attempt()
		err := s.readErr
		if err == nil && (!s.isValidated || s.isAttemptStale) {
			err = s.validatePages(ctx, lockDeadline)
		}
		if err == nil && !s.isAttemptStale {
			if attemptErr == nil && len(s.pages) > 0 {
				s.versions.validSchema = s.versions.schema
			}
			return attemptErr
		}
		s.versions.discardAttempt()
		if err != nil {
			return err
		}
	}
	return ErrWriteConflict
}

// validatePages updates the pages until they are one committed state.
func (s *snapshot) validatePages(ctx context.Context, lockDeadline time.Time) error {
	pollInterval := minLockPollInterval
	for ctx.Err() == nil {
		err := s.openLog(ctx)
		if err == nil {
			err = s.rereadPages()
		}
		switch {
		case errors.Is(err, ErrLocked) && time.Now().Before(lockDeadline):
			time.Sleep(pollInterval)
			pollInterval = min(pollInterval+pollInterval/8, maxLockPollInterval)
		case !errors.Is(err, errChanged):
			s.isValidated = err == nil
			return err
		case s.conflictCount >= maxConflictCount:
			return ErrWriteConflict
		default:
			s.conflictCount++
		}
	}
	return ctx.Err()
}

// rereadPages returns errChanged unless every page is as it was last read.
func (s *snapshot) rereadPages() error {
	if err := s.updatePages(s.volatilePages); err != nil {
		return err
	}
	var stablePages []*page
	for _, p := range s.pages {
		if !p.isVolatile {
			stablePages = append(stablePages, p)
		}
	}
	return s.updatePages(stablePages)
}

// updatePages reads all of pages, also after one has changed.
func (s *snapshot) updatePages(pages []*page) (result error) {
	for _, p := range pages {
		err := s.readCommittedPage(p.number)
		if err == nil {
			err = s.recordPage(p)
		}
		if errors.Is(err, errChanged) {
			result = err
		} else if err != nil {
			return err
		}
	}
	return result
}

// recordPage compares the buffer with a known page, and makes it that page's content.
func (s *snapshot) recordPage(p *page) (err error) {
	hash := maphash.Bytes(s.hashSeed, s.buffer)
	if hash != p.hash {
		p.hash = hash
		s.isAttemptStale = true
		err = errChanged
		if !p.isVolatile {
			p.isVolatile = true
			s.volatilePages = append(s.volatilePages, p)
		}
	}
	if len(s.volatilePages) > maxVolatilePages {
		return ErrWriteConflict
	}
	if p.content == nil && (p.isVolatile || len(s.volatilePages) > 0 && s.retainedBytes < maxRetainedBytes) {
		p.content = make([]byte, s.pageSize)
		s.retainedBytes += s.pageSize
	}
	copy(p.content, s.buffer)
	return err
}

// readCommittedPage fills the buffer from the log if that holds the page, and else from the database file.
func (s *snapshot) readCommittedPage(number uint32) error {
	if err := s.checkCanceled(); err != nil {
		return err
	}
	isInLog, err := s.log.readPage(number, s.buffer)
	if err != nil {
		return err
	}
	if !isInLog {
		byteCount, err := s.file.ReadAt(s.buffer, int64(number-1)*s.pageSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		clear(s.buffer[byteCount:])
	}
	if number == 1 {
		normalizeHeader(s.buffer)
	}
	return nil
}

// loadPage fills the buffer for SQLite, and adds the page to the snapshot.
func (s *snapshot) loadPage(number uint32) error {
	p := s.pages[number]
	if p != nil && p.content != nil {
		copy(s.buffer, p.content)
		return nil
	}
	err := s.readCommittedPage(number)
	if errors.Is(err, errChanged) {
		// The log was reset, so the database file is current. Validation follows.
		s.closeLog()
		s.isValidated = false
		err = s.readCommittedPage(number)
	}
	if err != nil {
		return err
	}
	if p == nil {
		s.pages[number] = &page{number: number, hash: maphash.Bytes(s.hashSeed, s.buffer)}
		s.isValidated = false
		return nil
	}
	err = s.recordPage(p)
	if errors.Is(err, errChanged) {
		return nil // isAttemptStale discards the result.
	}
	return err
}

// ReadAt implements io.ReaderAt for the virtual file.
func (s *snapshot) ReadAt(destination []byte, offset int64) (byteCount int, err error) {
	for byteCount < len(destination) {
		position := offset + int64(byteCount)
		number := uint32(position/s.pageSize + 1) //nolint:gosec // the virtual file has at most MaxInt32 pages
		if err := s.loadPage(number); err != nil {
			s.readErr = err
			return byteCount, err
		}
		if number == 1 {
			s.versions.writeHeader(s.buffer)
		}
		byteCount += copy(destination[byteCount:], s.buffer[position%s.pageSize:])
	}
	return byteCount, nil
}

// openLog finds the committed pages that the database file does not hold at this moment.
func (s *snapshot) openLog(ctx context.Context) error {
	s.closeLog()
	var err error
	s.log, err = openPageLog(ctx, s.file.Name()+"-wal", s.pageSize, s.wal.update)
	if s.log == nil && err == nil {
		s.log, err = openPageLog(ctx, s.file.Name()+"-journal", s.pageSize, indexJournal)
	}
	if err != nil {
		return err
	}
	if s.log == nil && s.isExclusivelyLocked() {
		return ErrLocked // With journal_mode MEMORY or OFF, the lock is the only sign of a partial commit.
	}
	info, err := os.Stat(s.file.Name())
	if err == nil && !os.SameFile(info, s.fileInfo) {
		return fmt.Errorf("%s was replaced during the read", s.file.Name())
	}
	return err
}

func (s *snapshot) closeLog() {
	if s.log != nil {
		_ = s.log.file.Close()
		s.log = nil
	}
}

// isExclusivelyLocked tests for SQLite's EXCLUSIVE lock. F_GETLK takes no lock.
func (s *snapshot) isExclusivelyLocked() bool {
	const sharedRangeStart, sharedRangeLength = 0x40000002, 510
	lock := syscall.Flock_t{Type: syscall.F_RDLCK, Start: sharedRangeStart, Len: sharedRangeLength}
	err := syscall.FcntlFlock(s.file.Fd(), syscall.F_GETLK, &lock)
	return err == nil && lock.Type != syscall.F_UNLCK
}
