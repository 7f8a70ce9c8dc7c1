package aks

import (
	"errors"
	"net/http"
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/external/sdk"
)

type apiError struct{ code, message string }

func (e *apiError) Error() string { return e.code + ": " + e.message }

func codeOf(err error) string {
	if failure, ok := errors.AsType[*apiError](err); ok {
		return failure.code
	}
	return ""
}

// shortage matches a quota or a stock-out. AKS has many codes for each, and
// wraps some in a general one, so the message counts too.
var shortage = regexp.MustCompile(`(?i)quota_?exceeded|insufficient[a-z ]*quota|cores quota|allocation(failed|request)`)

func lacksMachines(err error) bool { return codeOf(err) != "" && shortage.MatchString(err.Error()) }

// classify shortens the SDK's error, which prints the whole exchange, to its
// code and message, and marks a clash with another operation.
func classify(err error) error {
	failure, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok || failure.RawResponse == nil {
		return err
	}
	err = &apiError{failure.ErrorCode, sdk.AzureMessage(failure)}
	if lacksMachines(err) { // Compute refuses with 409 for a quota too
		return err
	}
	if failure.StatusCode == http.StatusConflict || failure.StatusCode == http.StatusPreconditionFailed ||
		failure.ErrorCode == "AKSOperationPreempted" {
		return external.Busy(err)
	}
	return err
}
