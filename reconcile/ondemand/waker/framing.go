package waker

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
)

// headLength is that of an HTTP/1 message's first line and header, or zero if they are not whole.
func headLength(message []byte) (length int) {
	for line := range bytes.Lines(message) {
		length += len(line)
		if string(line) == "\r\n" || string(line) == "\n" {
			return length
		}
	}
	return 0
}

// fields gives the names, in lower case, and the values in a whole head. A line that servers read in different ways has no name.
func fields(head []byte) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		_, header, _ := bytes.Cut(head, []byte("\n"))
		for line := range bytes.Lines(bytes.TrimRight(header, "\r\n")) {
			name, value, ok := bytes.Cut(line, []byte(":"))
			if !ok || bytes.ContainsAny(name, " \t") {
				name = nil
			}
			if !yield(strings.ToLower(string(name)), string(bytes.TrimSpace(value))) {
				return
			}
		}
	}
}

// stage is where a body is. Each but the first three is a part of the chunked encoding.
type stage int

const (
	// endless lasts as long as its connection. So does what is malformed or ambiguous: that is the application's to judge.
	endless stage = iota
	counted
	whole
	chunkSize
	chunkData
	chunkEnd
	trailer
)

// maxChunkLine is how much of a line between chunks is looked at.
const maxChunkLine = 64

// framing finds the end of an HTTP/1 body in the bytes that pass, and changes none of them.
type framing struct {
	at   stage
	left uint64
	line []byte
}

// framingOf goes by a whole head. With no field that tells, the body is at the given stage.
func framingOf(head []byte, otherwise stage) *framing {
	f, told := &framing{at: otherwise}, false
	for name, value := range fields(head) {
		if name != "" && name != "content-length" && name != "transfer-encoding" {
			continue
		}
		length, err := strconv.ParseUint(value, 10, 63)
		switch {
		case !told && name == "content-length" && err == nil:
			f.at, f.left = counted, length
		case !told && name == "transfer-encoding" && strings.EqualFold(value, "chunked"):
			f.at = chunkSize
		default:
			return &framing{}
		}
		told = true
	}
	return f
}

func (f *framing) ended() bool { return f.at == whole || f.at == counted && f.left == 0 }

// take returns how many of the next bytes belong to the body.
func (f *framing) take(next []byte) (n int) {
	for n < len(next) && !f.ended() {
		switch f.at {
		case endless:
			return len(next)
		case counted, chunkData:
			step := min(f.left, uint64(len(next)-n))
			n, f.left = n+int(step), f.left-step
			if f.at == chunkData && f.left == 0 {
				f.at = chunkEnd
			}
		default:
			if next[n] == '\n' {
				f.endLine()
			} else if len(f.line) < maxChunkLine {
				f.line = append(f.line, next[n])
			}
			n++
		}
	}
	return n
}

func (f *framing) endLine() {
	line := strings.TrimSuffix(string(f.line), "\r")
	digits, _, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(strings.TrimSpace(digits), 16, 63)
	f.line = f.line[:0]
	switch {
	case f.at == trailer && line == "":
		f.at = whole
	case f.at == trailer:
	case f.at == chunkEnd && line == "":
		f.at = chunkSize
	case f.at == chunkEnd || err != nil || len(digits) == maxChunkLine:
		f.at = endless
	case size == 0:
		f.at = trailer
	default:
		f.at, f.left = chunkData, size
	}
}
