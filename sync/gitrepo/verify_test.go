package gitrepo_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// signer is a public key as a user would save it, and the signing of a commit's text.
type signer struct {
	public string
	sign   func(commit string) string
}

func newPGPSigner(t *testing.T) signer {
	t.Helper()
	entity, err := openpgp.NewEntity("test", "", "test@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	harness.Check(t, err)
	var public bytes.Buffer
	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	harness.Check(t, err)
	harness.Check(t, entity.Serialize(armored))
	harness.Check(t, armored.Close())
	return signer{public.String() + "\n", func(commit string) string {
		var signature strings.Builder
		harness.Check(t, openpgp.ArmoredDetachSign(&signature, entity, strings.NewReader(commit), nil))
		return signature.String()
	}}
}

func newSSHSigner(t *testing.T, namespace string) signer {
	t.Helper()
	_, key := newSSHKey(t)
	return signer{string(ssh.MarshalAuthorizedKey(key.PublicKey())), func(commit string) string {
		signature, err := sshsig.Sign(strings.NewReader(commit), key, sshsig.HashSHA512, namespace)
		harness.Check(t, err)
		return string(sshsig.Armor(signature))
	}}
}

func TestVerify(t *testing.T) {
	repo := harness.NewRepo(t)
	unsigned := repo.Git(t, "cat-file", "commit", "HEAD") + "\n"
	signed := func(by signer) string {
		header := "\ngpgsig " + strings.ReplaceAll(strings.TrimSpace(by.sign(unsigned)), "\n", "\n ")
		return strings.Replace(unsigned, "\n\n", header+"\n\n", 1)
	}
	pgp, otherPGP := newPGPSigner(t), newPGPSigner(t)
	key, otherKey, fileKey := newSSHSigner(t, "git"), newSSHSigner(t, "git"), newSSHSigner(t, "file")
	all := harness.Files{"team.asc": otherPGP.public + pgp.public, "team.sshpub": "# the team\n" + fileKey.public + key.public, "..data/x": ""}

	for name, test := range map[string]struct {
		commit string
		keys   harness.Files
		want   string
	}{
		"PGP, second key of a file": {signed(pgp), all, ""},
		"PGP, CRLF":                 {signed(pgp), harness.Files{"a": strings.ReplaceAll(pgp.public, "\n", "\r\n")}, ""},
		"SSH, second key of a file": {signed(key), all, ""},
		"SSH, allowed_signers":      {signed(key), harness.Files{"allowed_signers": `test@example.com namespaces="git" ` + key.public}, ""},
		"unsigned":                  {unsigned, all, "not signed"},
		"PGP, untrusted":            {signed(pgp), harness.Files{"a": otherPGP.public}, "not signed by a trusted PGP key"},
		"PGP, only SSH keys":        {signed(pgp), harness.Files{"a": key.public}, "not signed by a trusted PGP key"},
		"SSH, untrusted":            {signed(otherKey), all, "which is not trusted"},
		"PGP, edited":               {signed(pgp) + "more\n", all, "not signed by a trusted PGP key"},
		"SSH, edited":               {signed(key) + "more\n", all, "does not match"},
		"SSH, not made for Git":     {signed(fileKey), all, "does not match"},
		"no keys":                   {signed(key), harness.Files{}, "no trusted keys"},
		"a file that is no key":     {signed(key), harness.Files{"a": key.public, "notes": "hello"}, "notes holds no"},
	} {
		t.Run(name, func(t *testing.T) {
			hash := harness.Command{Path: "git", Dir: repo.URL, Stdin: test.commit}.Run(t, "hash-object", "-w", "-t", "commit", "--stdin").Want(t, 0).Stdout
			snapshot, err := open(t, repo.URL, "").Fetch(t.Context(), strings.TrimSpace(hash))
			harness.Check(t, err)
			signature := snapshot.Signature()
			snapshot.Close()
			if err := signature.Verify(dirWith(t, test.keys)); test.want == "" {
				harness.Check(t, err)
			} else {
				wantError(t, err, test.want)
			}
		})
	}
}
