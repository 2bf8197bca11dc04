package database

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPagerRecoversFromSlowStatements(t *testing.T) {
	p := pager{rowCount: maxPageRows, maxTextBytes: payloadHead}
	p.adaptRowCount(p.getRowLimit(), time.Second)
	assert.Equal(t, computeRowLimit(payloadHead), p.getRowLimit(), "after one slow statement")
	for range 10 {
		p.adaptRowCount(p.getRowLimit(), time.Second)
	}
	assert.Equal(t, minPageRows, p.getRowLimit())
	for range 10 {
		p.adaptRowCount(minPageRows, 100*time.Microsecond)
	}
	assert.Equal(t, maxPageRows, p.rowCount, "also where no statement asks for a full page")
}
