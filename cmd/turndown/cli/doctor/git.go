package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/sync/gitrepo"
)

// git reads the branch and asks for leave to push, with the controller's credentials.
func (e *exam) git(ctx context.Context) (_ []Result, err error) {
	settings, err := e.settings()
	if err != nil && settings["git-url"] == "" {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "turndown-doctor")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	var results []Result
	if url := settings["git-url"]; url != "" {
		branch := cmp.Or(settings["git-branch"], "main")
		result, err := e.tryRemote(ctx, url, "git-auth-dir", scratch, func(remote *gitrepo.Remote) (Result, error) {
			tip, err := remote.Tip(ctx, branch)
			return ok("%s has %s at %.8s", remote, branch, tip), err
		})
		if results = append(results, result...); err != nil {
			return results, err
		}
	}
	reportBranch, named := settings["report-branch"]
	if url := cmp.Or(settings["report-url"], settings["git-url"]); url != "" && (!named || reportBranch != "") {
		credentials := "report-auth-dir"
		if settings[credentials] == "" {
			credentials = "git-auth-dir"
		}
		result, err := e.tryRemote(ctx, url, credentials, scratch, func(remote *gitrepo.Remote) (Result, error) {
			return ok("%s takes pushes, for the reports", remote), remote.CanPush(ctx)
		})
		return append(results, result...), err
	}
	if len(results) == 0 {
		return []Result{{Status: Skipped, Message: "the controller's spec names no Git URL", Cure: e.hiddenSettingsCure()}}, nil
	}
	return results, nil
}

// hiddenSettingsCure is for a controller that takes variables from a ConfigMap or a Secret.
func (e *exam) hiddenSettingsCure() string {
	deployment, _ := e.controller()
	if deployment == nil {
		return ""
	}
	container := controllerContainer(deployment)
	if len(container.EnvFrom) > 0 || slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool {
		return v.Name == "TURNDOWN_GIT_URL" && v.ValueFrom != nil
	}) {
		return "if a ConfigMap or Secret sets one, run " + e.inPod()
	}
	return ""
}

func (e *exam) tryRemote(
	ctx context.Context, url, dirSetting, scratch string, try func(*gitrepo.Remote) (Result, error),
) ([]Result, error) {
	dir, origin, err := e.credentials(ctx, dirSetting, filepath.Join(scratch, dirSetting))
	if err != nil {
		return nil, err
	}
	var result Result
	remote, err := gitrepo.Open(url, dir)
	if err == nil {
		result, err = try(remote)
	}
	if err != nil {
		result = Result{Status: Failure, Message: err.Error(), Cure: "check the URL, the branch and " + origin}
		if _, given := e.Settings[dirSetting]; !given {
			result.Cure += "; if only the cluster can reach this host, run " + e.inPod()
		}
	}
	return []Result{result}, nil
}

// credentials returns the folder that doctor was given or else, copied into
// scratch, the Secret that the controller has mounted for that setting.
func (e *exam) credentials(ctx context.Context, setting, scratch string) (dir, origin string, err error) {
	if dir, given := e.Settings[setting]; given {
		return dir, "the credentials in " + dir, nil
	}
	name := e.mountedSecret(setting)
	if name == "" {
		return "", "whether it needs credentials (--" + setting + ")", nil
	}
	origin = fmt.Sprintf("the Secret %s/%s", e.SystemNamespace, name)
	var secret corev1.Secret
	if err := e.Client.Get(ctx, client.ObjectKey{Namespace: e.SystemNamespace, Name: name}, &secret); err != nil {
		return "", origin + ", which does not exist", client.IgnoreNotFound(err)
	}
	err = os.MkdirAll(scratch, 0o700)
	for key, value := range secret.Data {
		err = errors.Join(err, os.WriteFile(filepath.Join(scratch, key), value, 0o600))
	}
	return scratch, origin, err
}

func (e *exam) mountedSecret(setting string) string {
	deployment, _ := e.controller()
	if deployment == nil {
		return ""
	}
	container := controllerContainer(deployment)
	path := filepath.Clean(containerSettings(container)[setting])
	for _, mount := range container.VolumeMounts {
		for _, volume := range deployment.Spec.Template.Spec.Volumes {
			if filepath.Clean(mount.MountPath) == path && volume.Name == mount.Name && volume.Secret != nil {
				return volume.Secret.SecretName
			}
		}
	}
	return ""
}
