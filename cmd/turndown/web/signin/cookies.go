package signin

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

const (
	// A browser keeps about 4 KB in a cookie, so a long list of groups takes several.
	maxChunk  = 3800
	maxChunks = 4
)

var errTooLarge = errors.New("it does not fit in the browser's cookies")

// jar seals values into cookies. Its key follows from the client secret, so every replica opens the others' cookies.
type jar struct {
	aead   cipher.AEAD
	prefix string
	secure bool
}

func newJar(secret string, public *url.URL) (*jar, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "turndown ui cookies v1 "+public.String(), 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	// Two pages may share a host, under different paths.
	j := &jar{prefix: fmt.Sprintf("turndown-%.3x-", sha256.Sum256([]byte(public.String()))), secure: public.Scheme == "https"}
	if j.secure {
		j.prefix = "__Host-" + j.prefix // no sibling domain can set such a cookie
	}
	j.aead, err = cipher.NewGCMWithRandomNonce(block)
	return j, err
}

// cookie is Lax, since the issuer sends the browser back from another site.
func (j *jar) cookie(name string, chunk int, value string, maxAge int) *http.Cookie {
	return &http.Cookie{Name: j.chunkName(name, chunk), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: j.secure, SameSite: http.SameSiteLaxMode}
}

func (j *jar) chunkName(name string, chunk int) string {
	return fmt.Sprintf("%s%s-%d", j.prefix, name, chunk)
}

// put seals a value under a name. It opens under no other.
func put[T any](j *jar, w http.ResponseWriter, r *http.Request, name string, value T, life time.Duration) error {
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestCompression) // the level is valid
	if err := errors.Join(json.NewEncoder(packer).Encode(value), packer.Close()); err != nil {
		return err
	}
	sealed := base64.RawURLEncoding.EncodeToString(j.aead.Seal(nil, nil, packed.Bytes(), []byte(name)))
	if len(sealed) > maxChunk*maxChunks {
		return errTooLarge
	}
	chunk := 0
	for ; sealed != ""; chunk++ {
		end := min(len(sealed), maxChunk)
		http.SetCookie(w, j.cookie(name, chunk, sealed[:end], int(life.Seconds())))
		sealed = sealed[end:]
	}
	j.drop(w, r, name, chunk)
	return nil
}

func get[T any](j *jar, r *http.Request, name string) (value T, ok bool) {
	var sealed string
	for chunk := range maxChunks {
		if cookie, err := r.Cookie(j.chunkName(name, chunk)); err == nil {
			sealed += cookie.Value
		}
	}
	decoded, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return value, false
	}
	packed, err := j.aead.Open(nil, nil, decoded, []byte(name))
	if err != nil {
		return value, false
	}
	err = json.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&value)
	return value, err == nil
}

// drop deletes a value's chunks, from the given one on.
func (j *jar) drop(w http.ResponseWriter, r *http.Request, name string, from int) {
	for chunk := from; chunk < maxChunks; chunk++ {
		if _, err := r.Cookie(j.chunkName(name, chunk)); err == nil {
			http.SetCookie(w, j.cookie(name, chunk, "", -1))
		}
	}
}
