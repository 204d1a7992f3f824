package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	clientspdy "k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// Command is a program to run in a pod's container. Its streams may be nil.
type Command struct {
	Container string
	Args      []string
	Stdin     io.Reader
	Stdout    io.Writer
}

// Exec runs a command as kubectl exec does. Its error has the last line that the command wrote to stderr.
func (c *Client) Exec(ctx context.Context, pod *corev1.Pod, command Command) error {
	options := &corev1.PodExecOptions{
		Container: command.Container, Command: command.Args,
		Stdin: command.Stdin != nil, Stdout: command.Stdout != nil, Stderr: true,
	}
	request := c.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec)
	// The client's timeout is for short requests.
	executor, err := c.executor(request.Timeout(0).URL())
	if err != nil {
		return err
	}
	var stderr strings.Builder
	streams := remotecommand.StreamOptions{Stdin: command.Stdin, Stdout: command.Stdout, Stderr: &stderr}
	err = executor.StreamWithContext(ctx, streams)
	// After a cancellation, stderr may still be being written.
	if err == nil || ctx.Err() != nil {
		return err
	}
	text := strings.TrimSpace(stderr.String())
	if text == "" {
		return err
	}
	return fmt.Errorf("%s (%w)", text[strings.LastIndex(text, "\n")+1:], err)
}

func (c *Client) executor(target *url.URL) (remotecommand.Executor, error) {
	if c.Config.Transport == nil {
		return remotecommand.NewSPDYExecutor(c.Config, http.MethodPost, target)
	}
	// client-go's own executor ignores the transport, which here dials through SSH.
	upgrader, err := spdy.NewRoundTripperWithConfig(spdy.RoundTripperConfig{UpgradeTransport: c.Config.Transport})
	if err != nil {
		return nil, err
	}
	authenticated, err := rest.HTTPWrappersForConfig(c.Config, upgrader)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewSPDYExecutorForTransports(
		authenticated, clientspdy.NewUpgraderForStreaming(upgrader), http.MethodPost, target)
}
