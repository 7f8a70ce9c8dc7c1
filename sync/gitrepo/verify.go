package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Signature is a commit's signature and what it covers. It outlives its
// snapshot, so that it can be checked again when the trusted keys change.
type Signature struct{ commit object.Commit }

// Signature returns the commit's signature, which may be absent.
func (s *Snapshot) Signature() Signature { return Signature{*s.commit} }

// Verify checks that one of the PGP or SSH public keys in dir made the signature.
func (s Signature) Verify(dir string) error {
	keys, err := readTrustedKeys(dir)
	switch {
	case err != nil:
		return err
	case s.commit.PGPSignature == "":
		return errors.New("the commit is not signed")
	case strings.HasPrefix(s.commit.PGPSignature, "-----BEGIN SSH SIGNATURE-----"):
		return s.verifySSH(keys.ssh)
	}
	var causes []string
	for _, keyRing := range keys.pgp {
		if _, err = s.commit.Verify(keyRing); err == nil {
			return nil
		}
		causes = append(causes, err.Error())
	}
	return errors.New(strings.Join(append([]string{"the commit is not signed by a trusted PGP key"}, causes...), ": "))
}

func (s Signature) verifySSH(trusted []ssh.PublicKey) error {
	signature, err := sshsig.Unarmor([]byte(s.commit.PGPSignature))
	if err != nil {
		return fmt.Errorf("the commit's SSH signature is malformed: %w", err)
	}
	for _, key := range trusted {
		if !bytes.Equal(key.Marshal(), signature.PublicKey.Marshal()) {
			continue
		}
		signed := &plumbing.MemoryObject{}
		if err := s.commit.EncodeWithoutSignature(signed); err != nil {
			return err
		}
		message, err := signed.Reader()
		if err != nil {
			return err
		}
		if err := sshsig.Verify(message, signature, key, signature.HashAlgorithm, "git"); err != nil {
			return fmt.Errorf("the SSH signature does not match the commit: %w", err)
		}
		return nil
	}
	return fmt.Errorf("the commit is signed by the SSH key %s, which is not trusted", ssh.FingerprintSHA256(signature.PublicKey))
}

type trustedKeys struct {
	pgp []string // armored
	ssh []ssh.PublicKey
}

// go-git reads only the first block of a key ring, and users concatenate them.
var pgpBlock = regexp.MustCompile(`(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----`)

// signerPrefix is the principal of a line of Git's allowed_signers, if the line also has options.
var signerPrefix = regexp.MustCompile(`^([^#\s]\S*) +namespaces="git" +`)

func readTrustedKeys(dir string) (trustedKeys, error) {
	var keys trustedKeys
	entries, err := os.ReadDir(dir)
	if err != nil {
		return keys, fmt.Errorf("reading the trusted keys: %w", err)
	}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") { // a mounted Secret's own links
			continue
		}
		content, err := ReadKey(dir, entry.Name())
		if err != nil {
			return keys, err
		}
		before := len(keys.pgp) + len(keys.ssh)
		keys.pgp = append(keys.pgp, pgpBlock.FindAllString(content, -1)...)
		for line := range strings.Lines(content) {
			if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(signerPrefix.ReplaceAllString(line, "$1 "))); err == nil {
				keys.ssh = append(keys.ssh, key)
			}
		}
		if len(keys.pgp)+len(keys.ssh) == before {
			return keys, fmt.Errorf("the trusted key file %s holds no armored PGP public key and no SSH public key", entry.Name())
		}
	}
	if len(keys.pgp)+len(keys.ssh) == 0 {
		return keys, fmt.Errorf("there are no trusted keys in %s", dir)
	}
	return keys, nil
}
