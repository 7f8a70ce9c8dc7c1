package adopt_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/reconcile/kubecost/adopt"
)

func TestUseKeyFile(t *testing.T) {
	const aws = `{"aws_access_key_id": "id", "aws_secret_access_key": "hidden"}`
	for name, test := range map[string]struct {
		content              string
		google, aws, refused bool
	}{
		"missing":            {},
		"empty":              {content: "\n"},
		"Google":             {content: `{"type": "service_account"}`, google: true},
		"AWS":                {content: aws, aws: true},
		"AWS, from Notepad":  {content: "\uFEFF" + aws + "\r\n", aws: true},
		"AWS with no ID":     {content: `{"aws_secret_access_key": "hidden"}`, refused: true},
		"AWS in another way": {content: "[default]\naws_secret_access_key = hidden", refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			path := filepath.Join(t.TempDir(), "service-key.json")
			if test.content != "" {
				g.Expect(os.WriteFile(path, []byte(test.content), 0o600)).To(gomega.Succeed())
			}
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
			for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} {
				t.Setenv(name, "")
			}
			err := adopt.UseKeyFile()
			if test.refused {
				g.Expect(err).To(gomega.MatchError(gomega.And(gomega.ContainSubstring(path), gomega.Not(gomega.ContainSubstring("hidden")))))
				return
			}
			g.Expect(err).NotTo(gomega.HaveOccurred())
			g.Expect(os.Getenv("GOOGLE_APPLICATION_CREDENTIALS") == path).To(gomega.Equal(test.google))
			g.Expect(os.Getenv("AWS_ACCESS_KEY_ID")+":"+os.Getenv("AWS_SECRET_ACCESS_KEY") == "id:hidden").To(gomega.Equal(test.aws))
		})
	}
}
