// Package sdk sets up the clouds' SDKs. With an endpoint, every request goes there, and none
// carries a credential. Each request first waits until this replica is sure to hold the
// lease: one step of a provider can make several writes, minutes apart.
package sdk

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	azure "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/middleware"

	"github.com/turndown-gitops/turndown/reconcile/external"
)

const (
	requestTimeout = time.Minute
	// placeholder stands for a credential where an SDK insists on one.
	placeholder = "none"
)

// ParseEndpoint checks the value of --cloud-endpoint. It returns nil if there is none.
func ParseEndpoint(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" ||
		address.String() != address.Scheme+"://"+address.Host {
		return nil, errors.New("--cloud-endpoint must be HOST:PORT, http://HOST:PORT or https://HOST:PORT")
	}
	return address, nil
}

// AWS returns the settings for a region, or for the default one.
func AWS(ctx context.Context, region string, endpoint *url.URL) (settings aws.Config, err error) {
	client := awshttp.NewBuildableClient().WithTimeout(requestTimeout)
	if endpoint != nil {
		settings = aws.Config{
			Region:       cmp.Or(region, os.Getenv("AWS_REGION"), "us-east-1"),
			BaseEndpoint: aws.String(endpoint.String()),
			Credentials:  credentials.NewStaticCredentialsProvider(placeholder, placeholder, ""),
			HTTPClient:   client,
		}
	} else {
		settings, err = config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithHTTPClient(client))
		if err == nil && settings.Region == "" {
			err = errors.New("no AWS region is set: set AWS_REGION")
		}
	}
	settings.APIOptions = append(settings.APIOptions, func(stack *middleware.Stack) error {
		// This is the last step before the wire, so the SDK's own retries wait too.
		return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("AwaitLease", awsFence), middleware.After)
	})
	return settings, err
}

func awsFence(
	ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
) (middleware.DeserializeOutput, middleware.Metadata, error) {
	if err := external.AwaitLease(ctx); err != nil {
		return middleware.DeserializeOutput{}, middleware.Metadata{}, err
	}
	return next.HandleDeserialize(ctx, in)
}

// Azure returns what a client of the Resource Manager is made from.
func Azure(endpoint *url.URL) (azcore.TokenCredential, *arm.ClientOptions, error) {
	options := &arm.ClientOptions{DisableRPRegistration: true}
	options.Retry.TryTimeout = requestTimeout
	options.PerRetryPolicies = []policy.Policy{azureFence{}}
	if endpoint != nil {
		options.InsecureAllowCredentialWithHTTP = true
		options.Cloud.Services = map[azure.ServiceName]azure.ServiceConfiguration{
			azure.ResourceManager: {Endpoint: endpoint.String(), Audience: endpoint.String()},
		}
		return noToken{}, options, nil
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	return credential, options, err
}

// AzureMessage returns the service's own words. The SDK's error prints the whole exchange.
func AzureMessage(failure *azcore.ResponseError) string {
	var body struct {
		Message string
		Error   struct{ Message string }
	}
	if failure.RawResponse == nil || runtime.UnmarshalAsJSON(failure.RawResponse, &body) != nil {
		return http.StatusText(failure.StatusCode)
	}
	return body.Error.Message + body.Message
}

type azureFence struct{}

func (azureFence) Do(request *policy.Request) (*http.Response, error) {
	if err := external.AwaitLease(request.Raw().Context()); err != nil {
		return nil, err
	}
	return request.Next()
}

type noToken struct{}

func (noToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: placeholder, ExpiresOn: time.Now().Add(time.Hour)}, nil
}
