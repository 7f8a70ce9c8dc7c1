package signin

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// jar names the cookies, and seals values. Its key follows from the client secret, so every replica opens what the others sealed.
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

// set makes the cookie Lax, since the issuer sends the browser back from another site.
func (j *jar) set(w http.ResponseWriter, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: j.prefix + name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: j.secure, SameSite: http.SameSiteLaxMode,
	})
}

func (j *jar) drop(w http.ResponseWriter, name string) { j.set(w, name, "", -time.Second) }

func (j *jar) get(r *http.Request, name string) string {
	cookie, err := r.Cookie(j.prefix + name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// seal encrypts a value under a name. It opens under no other.
func seal[T Identity | attempt](j *jar, name string, value T) string {
	encoded, _ := json.Marshal(value) // both have only strings and times
	return base64.RawURLEncoding.EncodeToString(j.aead.Seal(nil, nil, encoded, []byte(name)))
}

func open[T Identity | attempt](j *jar, name, sealed string) (value T, ok bool) {
	decoded, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return value, false
	}
	encoded, err := j.aead.Open(nil, nil, decoded, []byte(name))
	ok = err == nil && json.Unmarshal(encoded, &value) == nil
	return value, ok
}
