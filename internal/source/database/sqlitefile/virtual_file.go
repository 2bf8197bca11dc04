package sqlitefile

import (
	"encoding/binary"
	"io"
	"io/fs"
	"math"
)

const virtualFileName = "database"

// Offsets in the database header, which starts page 1.
const (
	pageSizeOffset        = 16
	writeVersionOffset    = 18
	readVersionOffset     = 19
	changeCounterOffset   = 24 // followed by the page count and the freelist's fields
	schemaCookieOffset    = 40
	versionValidForOffset = 92
	headerSize            = 100
)

// normalizeHeader hides WAL mode from SQLite, and clears the fields that change with
// every commit and that no query needs. Without a page count, SQLite uses the file's size.
func normalizeHeader(page []byte) {
	const rollbackVersion, walVersion = 1, 2
	if page[readVersionOffset] == walVersion {
		page[readVersionOffset] = rollbackVersion
		page[writeVersionOffset] = rollbackVersion
	}
	clear(page[changeCounterOffset:schemaCookieOffset])
	clear(page[versionValidForOffset:headerSize])
}

// cacheVersions replace the two header fields by which SQLite invalidates its caches.
type cacheVersions struct {
	pages        uint32 // changes with each attempt, so that every page of a statement is read and recorded
	schema       uint32
	validSchema  uint32 // the last value of schema under which an attempt was consistent
	schemaCookie uint32 // the file's own
}

func (v *cacheVersions) writeHeader(page []byte) {
	cookie := binary.BigEndian.Uint32(page[schemaCookieOffset:])
	if cookie != v.schemaCookie || v.schema == 0 {
		v.schemaCookie = cookie
		v.schema++
	}
	binary.BigEndian.PutUint32(page[changeCounterOffset:], v.pages)
	binary.BigEndian.PutUint32(page[schemaCookieOffset:], v.schema)
}

// discardAttempt makes SQLite parse the schema again if the attempt may have parsed it.
func (v *cacheVersions) discardAttempt() {
	if v.schema != v.validSchema {
		v.schema++
	}
}

// virtualFS holds the snapshot as its only file, so SQLite finds no journal or write-ahead log.
type virtualFS struct{ snapshot *snapshot }

func (v virtualFS) Open(name string) (fs.File, error) {
	if name != virtualFileName {
		return nil, fs.ErrNotExist
	}
	info := virtualFileInfo{FileInfo: v.snapshot.fileInfo}
	if v.snapshot.fileInfo.Size() > 0 {
		// The largest possible size, so that the file's growth is no conflict.
		info.size = v.snapshot.pageSize * math.MaxInt32
	}
	return virtualFile{io.NewSectionReader(v.snapshot, 0, info.size), info}, nil
}

type virtualFile struct {
	*io.SectionReader
	info virtualFileInfo
}

func (f virtualFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (virtualFile) Close() error                 { return nil }

type virtualFileInfo struct {
	fs.FileInfo
	size int64
}

func (i virtualFileInfo) Size() int64 { return i.size }
