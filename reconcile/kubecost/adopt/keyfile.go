// Package adopt takes over from Kubecost's cluster controller: its key
// file, the workloads that it left asleep and whatever else it left behind.
package adopt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// keyVariable names the key file on every cloud, whether or not it exists.
const keyVariable = "GOOGLE_APPLICATION_CREDENTIALS"

// UseKeyFile prepares the environment, so that the clouds' SDKs find the key
// file's credentials, and otherwise look for their usual ones.
func UseKeyFile() error {
	path := os.Getenv(keyVariable)
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(content)) == 0 {
		return os.Unsetenv(keyVariable)
	} else if err != nil {
		return err
	}
	var key struct {
		GoogleType string `json:"type"`
		AWSID      string `json:"aws_access_key_id"`
		AWSSecret  string `json:"aws_secret_access_key"`
	}
	switch err := json.Unmarshal(content, &key); {
	case err == nil && key.GoogleType != "":
		return nil
	case err == nil && key.AWSID != "" && key.AWSSecret != "":
		return errors.Join(os.Unsetenv(keyVariable), os.Unsetenv("AWS_SESSION_TOKEN"),
			os.Setenv("AWS_ACCESS_KEY_ID", key.AWSID), os.Setenv("AWS_SECRET_ACCESS_KEY", key.AWSSecret))
	}
	// The decoder's message is left out, as it would quote from a secret.
	return fmt.Errorf("%s is neither a Google key nor JSON with aws_access_key_id and aws_secret_access_key", path)
}
