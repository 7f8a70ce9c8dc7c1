package aks

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// classify shortens the SDK's error, which prints the whole exchange, to its
// code and message, and marks a clash with another operation.
func classify(err error) error {
	failure, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok || failure.RawResponse == nil {
		return err
	}
	var body struct {
		Message string
		Error   struct{ Message string }
	}
	if runtime.UnmarshalAsJSON(failure.RawResponse, &body) == nil {
		err = fmt.Errorf("%s: %s%s", failure.ErrorCode, body.Error.Message, body.Message)
	}
	if failure.StatusCode == http.StatusConflict || failure.StatusCode == http.StatusPreconditionFailed || failure.ErrorCode == "AKSOperationPreempted" {
		return nodepool.Busy(err)
	}
	return err
}
