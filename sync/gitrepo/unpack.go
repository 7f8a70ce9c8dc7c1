package gitrepo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// unpacker streams a pack to disk and stops at the first object that passes
// the checkout's limit. go-git's parser has no limit and holds each object in
// memory, so one large file would get the controller killed at every start.
type unpacker struct {
	scanner  *packfile.Scanner
	store    *filesystem.Storage
	byOffset map[int64]plumbing.Hash
	budget   budget
}

func unpack(pack io.Reader, store *filesystem.Storage) error {
	u := unpacker{scanner: packfile.NewScanner(pack), store: store, byOffset: map[int64]plumbing.Hash{}}
	_, count, err := u.scanner.Header()
	if err != nil {
		return err
	}
	for range count {
		header, err := u.scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		if header.Type.IsDelta() {
			err = u.resolveDelta(header)
		} else {
			err = u.write(header.Offset, header.Type, header.Length, u.copyObject)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) copyObject(w io.Writer) error {
	_, _, err := u.scanner.NextObject(w)
	return err
}

func (u *unpacker) write(offset int64, kind plumbing.ObjectType, size int64, content func(io.Writer) error) error {
	if err := u.budget.spend(size); err != nil {
		return err
	}
	file, writeHeader, err := u.store.LazyWriter()
	if err != nil {
		return err
	}
	if err := writeHeader(kind, size); err != nil {
		return err
	}
	hasher := plumbing.NewHasher(kind, size)
	err = content(io.MultiWriter(file, hasher))
	u.byOffset[offset] = hasher.Sum()
	return errors.Join(err, file.Close())
}

func (u *unpacker) resolveDelta(header *packfile.ObjectHeader) error {
	if header.Length > maxCheckoutBytes {
		return ErrTooLarge
	}
	baseHash := header.Reference
	if header.Type == plumbing.OFSDeltaObject {
		baseHash = u.byOffset[header.OffsetReference]
	}
	base, err := u.store.EncodedObject(plumbing.AnyObject, baseHash)
	if err != nil {
		return fmt.Errorf("the base of a delta: %w", err)
	}
	var delta bytes.Buffer
	if err := u.copyObject(&delta); err != nil {
		return err
	}
	// A delta starts with the size of its base and that of its result.
	_, skip := binary.Uvarint(delta.Bytes())
	size, _ := binary.Uvarint(delta.Bytes()[max(skip, 0):])
	return u.write(header.Offset, base.Type(), int64(min(size, maxCheckoutBytes+1)), func(w io.Writer) error {
		source, err := readObject(base)
		if err != nil {
			return err
		}
		result, err := packfile.PatchDelta(source, delta.Bytes())
		if err != nil {
			return err
		}
		_, err = w.Write(result)
		return err
	})
}

func readObject(object plumbing.EncodedObject) ([]byte, error) {
	reader, err := object.Reader()
	if err != nil {
		return nil, err
	}
	defer closeQuietly(reader)
	return io.ReadAll(reader)
}
