package sleeprule

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// Value is a field's value as compact JSON. The empty Value is an absent field.
type Value string

// Absent is the value of a field that is not there.
const Absent Value = ""

func valueOf(decoded any) Value {
	if decoded == nil {
		return Absent
	}
	encoded, _ := json.Marshal(decoded) // it came from JSON
	return Value(encoded)
}

func number(n int64) Value { return Value(strconv.FormatInt(n, 10)) }

// MarshalJSON writes an absent value as null, which removes a field in a merge patch.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == Absent {
		return []byte("null"), nil
	}
	return []byte(v), nil
}

// UnmarshalJSON reads any JSON value, in the form in which objects' values are compared.
func (v *Value) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	err := decoder.Decode(&decoded)
	*v = valueOf(decoded)
	return err
}

// Pointer is a JSON pointer through objects, such as /spec/replicas.
type Pointer string

var (
	unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")
	escapePointer   = strings.NewReplacer("~", "~0", "/", "~1")
)

func pointerTo(keys ...string) Pointer {
	var pointer strings.Builder
	for _, key := range keys {
		pointer.WriteString("/" + escapePointer.Replace(key))
	}
	return Pointer(pointer.String())
}

func annotation(key string) Pointer { return pointerTo("metadata", "annotations", key) }

func (p Pointer) keys() []string {
	keys := strings.Split(string(p), "/")[1:]
	for i, key := range keys {
		if strings.Contains(key, "~") {
			keys[i] = unescapePointer.Replace(key)
		}
	}
	return keys
}

// Covers reports whether p is other or one of its parents.
func (p Pointer) Covers(other Pointer) bool {
	return p == other || strings.HasPrefix(string(other), string(p)+"/")
}
