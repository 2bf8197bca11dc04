package sqlitefile

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
)

var journalMagic = []byte{0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7}

// indexJournal is the logIndexer of a rollback journal. A writer adds a page to the journal, and
// gives that segment's header its magic number, before it overwrites the page in the database file.
func indexJournal(ctx context.Context, file io.ReaderAt, header []byte, pageSize int64) (pageOffsets, error) {
	sectorSize := int64(binary.BigEndian.Uint32(header[20:]))
	if !bytes.HasPrefix(header, journalMagic) || sectorSize < logHeaderSize {
		return nil, nil
	}
	if err := checkPageSize(binary.BigEndian.Uint32(header[24:]), pageSize); err != nil {
		return nil, err
	}
	offsets := pageOffsets{}
	segmentHeader := make([]byte, logHeaderSize)
	record := make([]byte, 4+pageSize+4) // page number, content, checksum
	for offset := int64(0); ; offset = (offset + sectorSize - 1) / sectorSize * sectorSize {
		isComplete, err := readFull(file, segmentHeader, offset)
		if !isComplete || !bytes.HasPrefix(segmentHeader, journalMagic) {
			return offsets, err
		}
		offset += sectorSize
		nonce := binary.BigEndian.Uint32(segmentHeader[12:])
		// With synchronous=OFF the record count is the maximum, and the segment ends with the file.
		for range binary.BigEndian.Uint32(segmentHeader[8:]) {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			isComplete, err := readFull(file, record, offset)
			if !isComplete || computeJournalChecksum(nonce, record[4:4+pageSize]) != binary.BigEndian.Uint32(record[4+pageSize:]) {
				return offsets, err
			}
			number := binary.BigEndian.Uint32(record)
			if offsets[number] == 0 {
				offsets[number] = offset + 4
			}
			offset += int64(len(record))
		}
	}
}

func computeJournalChecksum(nonce uint32, page []byte) uint32 {
	for i := len(page) - 200; i > 0; i -= 200 {
		nonce += uint32(page[i])
	}
	return nonce
}
