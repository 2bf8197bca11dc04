package horizon

import (
	"cmp"
	"math"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/payload"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// Payloads are read only for the class of a job whose name does not give it.
const (
	payloadsPerTick     = 200
	payloadBytesPerTick = 1 << 20
)

// maxNameBytes is the longest display name that is read. A job may put its data there.
const maxNameBytes = 1 << 10

// record is Horizon's hash of one job that has ended.
type record struct {
	entry
	status                  string
	reservedAt, completedAt string
	queue                   string // as in Horizon's keys; empty if unknown
	class                   string // safe as a label; empty if unknown
	unreadable              bool
}

// runtime is the seconds from pop to delete. It counts a record that it cannot use.
func (rec *record) runtime(p *prefix) (float64, bool) {
	reserved, reservedOK := number(rec.reservedAt)
	completed, completedOK := number(rec.completedAt)
	switch {
	case rec.unreadable:
	case rec.reservedAt == "" || rec.completedAt == "":
		p.dropped.Partial++
	case !reservedOK || !completedOK || completed-reserved > maxRuntime:
		p.dropped.Absurd++
	case completed < reserved || math.Abs(completed-rec.at) > maxRecordLag:
		p.dropped.Stale++
	default:
		return completed - reserved, true
	}
	return 0, false
}

// recordReader reads job records within one sample's allowance of payloads.
type recordReader struct {
	*round
	payloads, payloadBytes int
	// asked holds, by the name that they gave, the records that wait for one payload.
	asked map[string][]*record
}

// read returns a record that is filled in by the next flush.
func (rr *recordReader) read(p *prefix, e entry) *record {
	rec := &record{entry: e}
	if p.books.garbled = !p.readable(e.member); p.books.garbled {
		rec.unreadable = true
		return rec
	}
	rr.readFieldsAndName(p, e.member, []string{"status", "reserved_at", "completed_at", "queue"}, func(v []string) {
		rec.status, rec.reservedAt, rec.completedAt = v[0], v[1], v[2]
		rr.place(p, rec, v[3], v[4], p.books.app.producers(p))
	})
	return rec
}

// readFieldsAndName passes done the values of fieldNames and then the job's display name, which is empty if too long.
func (rr *recordReader) readFieldsAndName(p *prefix, key string, fieldNames []string, done func(values []string)) {
	nameLength := rr.pipeline().HStrLen(rr.ctx, p.name+key, "name")
	rr.await(p, nameLength, func() {
		switch {
		case nameLength.Err() != nil:
			done(make([]string, len(fieldNames)+1))
		case nameLength.Val() > maxNameBytes:
			rr.fields(p, key, fieldNames, func(values []string) { done(append(values, "")) })
		default:
			rr.fields(p, key, append(fieldNames, "name"), done)
		}
	})
}

// place finds a record's queue and class. Only the producer writes them, so
// they are under another prefix when each container has its own, and lost when
// the job waited for longer than Horizon keeps a record.
func (rr *recordReader) place(p *prefix, rec *record, queueName, name string, producers []*prefix) {
	if queueName == "" && len(producers) > 0 {
		rr.readFieldsAndName(producers[0], rec.member, []string{"queue"}, func(v []string) {
			rr.place(p, rec, v[0], v[1], producers[1:])
		})
		return
	}
	if isName(queueName) {
		rec.queue = queueName
	} else if len(p.served) == 1 {
		rec.queue = p.served[0]
	}
	if known := p.books.app.classes[name]; known != nil {
		rec.class, known.seenAt = known.name, rr.tick
	} else if rec.completedAt != "" {
		rr.readClass(p, rec, name)
	}
}

// readClass reads the payload of the first record with a name. If the name turns
// out to be the class, as it is unless the job chooses its own, it serves for the rest.
func (rr *recordReader) readClass(p *prefix, rec *record, name string) {
	if waiting, ok := rr.asked[name]; ok {
		rr.asked[name] = append(waiting, rec)
		return
	}
	if name != "" && rr.payloads > 0 {
		if rr.asked == nil {
			rr.asked = map[string][]*record{}
		}
		rr.asked[name] = nil
	}
	rr.readPayload(p, rec, func() {
		waiting := rr.asked[name]
		delete(rr.asked, name)
		if rec.class == name && name != "" {
			p.books.app.classes.note(name, "", rr.tick)
		}
		for _, other := range waiting {
			if rec.class == name {
				other.class = rec.class
			} else {
				rr.readPayload(p, other, func() {})
			}
		}
	})
}

func (rr *recordReader) readPayload(p *prefix, rec *record, done func()) {
	if !spend(&rr.payloads, 1) {
		done()
		return
	}
	length := rr.pipeline().HStrLen(rr.ctx, p.name+rec.member, "payload")
	rr.await(p, length, func() {
		size := int(length.Val())
		if size == 0 || size > rr.payloadBytes || length.Val() > rr.capacityBytes {
			done()
			return
		}
		rr.payloadBytes -= size
		rr.readSizedFields(p, rec.member, []string{"payload"}, length.Val(), func(v []string) {
			if class := payload.Parse(v[0]).Class; class != queue.UnknownClass {
				rec.class = class
				rec.queue = cmp.Or(rec.queue, p.books.app.classes.onlyQueue(class))
			}
			done()
		})
	})
}
