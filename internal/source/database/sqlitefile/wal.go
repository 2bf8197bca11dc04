package sqlitefile

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"math/bits"
)

const (
	walMagic        = 0x377f0682 // plus 1 if checksums read big-endian words
	frameHeaderSize = 24
)

// walIndex locates the newest committed frame of each page in a write-ahead log. SQLite's own
// index, the -shm file, cannot be used without locks.
type walIndex struct {
	header  []byte
	offsets pageOffsets
	// These describe the last commit frame, after which indexing resumes.
	endOffset        int64
	checksum         walChecksum
	lastCommitHeader []byte
}

// update is a logIndexer. It reads only the frames that are new since its last call.
func (w *walIndex) update(ctx context.Context, file io.ReaderAt, header []byte, pageSize int64) (pageOffsets, error) {
	magic := binary.BigEndian.Uint32(header)
	isBigEndian := magic&1 == 1
	checksum := walChecksum{}.add(header[:24], isBigEndian)
	if magic&^1 != walMagic || checksum != parseChecksum(header[24:]) {
		return nil, nil
	}
	if err := checkPageSize(binary.BigEndian.Uint32(header[8:]), pageSize); err != nil {
		return nil, err
	}
	frame := make([]byte, frameHeaderSize+pageSize)
	if !bytes.Equal(header, w.header) || !w.hasLastCommit(file, int64(len(frame))) {
		*w = walIndex{header: header, offsets: pageOffsets{}, endOffset: logHeaderSize, checksum: checksum}
	}

	uncommitted := pageOffsets{}
	checksum = w.checksum
	for offset := w.endOffset; ctx.Err() == nil; offset += int64(len(frame)) {
		isComplete, err := readFull(file, frame, offset)
		if !isComplete || !bytes.Equal(frame[8:16], header[16:24]) { // Other salts mark a frame from before the log's reset.
			return w.offsets, err
		}
		checksum = checksum.add(frame[:8], isBigEndian).add(frame[frameHeaderSize:], isBigEndian)
		if checksum != parseChecksum(frame[16:]) {
			return w.offsets, nil
		}
		uncommitted[binary.BigEndian.Uint32(frame)] = offset + frameHeaderSize
		if binary.BigEndian.Uint32(frame[4:]) != 0 { // Only a commit frame holds the database's page count.
			maps.Copy(w.offsets, uncommitted)
			clear(uncommitted)
			w.endOffset = offset + int64(len(frame))
			w.checksum = checksum
			w.lastCommitHeader = bytes.Clone(frame[:frameHeaderSize])
		}
	}
	return nil, ctx.Err()
}

// hasLastCommit is false if that frame was overwritten, as it is when its writer dies before it updates the -shm file.
func (w *walIndex) hasLastCommit(file io.ReaderAt, frameSize int64) bool {
	if w.lastCommitHeader == nil {
		return true
	}
	var frameHeader [frameHeaderSize]byte
	isComplete, _ := readFull(file, frameHeader[:], w.endOffset-frameSize)
	return isComplete && bytes.Equal(frameHeader[:], w.lastCommitHeader)
}

// walChecksum is cumulative over the log's header and its frames.
type walChecksum struct{ first, second uint32 }

func parseChecksum(data []byte) walChecksum {
	return walChecksum{binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])}
}

func (c walChecksum) add(data []byte, isBigEndian bool) walChecksum {
	for ; len(data) >= 8; data = data[8:] {
		firstWord := binary.LittleEndian.Uint32(data)
		secondWord := binary.LittleEndian.Uint32(data[4:])
		if isBigEndian {
			firstWord = bits.ReverseBytes32(firstWord)
			secondWord = bits.ReverseBytes32(secondWord)
		}
		c.first += firstWord + c.second
		c.second += secondWord + c.first
	}
	return c
}
