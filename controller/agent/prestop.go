package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unmoor-io/unmoor/types/cluster"
)

var errGraceOver = errors.New("it outlasted the grace period")

// preStop runs the hook that the Pod has, for the grace period at most.
func (a *Agent) preStop(ctx context.Context, id string, pod *cluster.DetailedPod, c *cluster.Container, grace time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, grace, errGraceOver)
	defer cancel()
	var err error
	switch hook := c.PreStop; {
	case hook.Exec != nil:
		err = a.Runtime.Exec(ctx, id, hook.Exec.Command, grace)
	case hook.HTTPGet != nil:
		err = httpGet(ctx, hook.HTTPGet, pod.IP, c.Ports)
	case hook.Sleep != nil:
		select {
		case <-time.After(time.Duration(hook.Sleep.Seconds) * time.Second):
		case <-ctx.Done():
			err = ctx.Err()
		}
	default:
		err = errors.New("only exec, httpGet and sleep hooks can be run")
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// hookClient goes straight to the pod and nowhere else: the agent is on the node's network,
// where a proxy or a redirect could lead to what the pod's author may not reach.
var hookClient = &http.Client{
	// Like the kubelet, it has no way to know a pod's certificate.
	Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// httpGet ignores the hook's host, which could also lead to what the pod's author may not reach.
func httpGet(ctx context.Context, hook *corev1.HTTPGetAction, ip string, ports []corev1.ContainerPort) error {
	port := hook.Port.IntValue()
	if i := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool {
		return hook.Port.Type == intstr.String && p.Name == hook.Port.StrVal
	}); i >= 0 {
		port = int(ports[i].ContainerPort)
	}
	if ip == "" || port == 0 {
		return fmt.Errorf("the pod has no address, or no port %s", hook.Port.String())
	}
	path, err := url.Parse(hook.Path)
	if err != nil {
		path = &url.URL{Path: hook.Path}
	}
	target := url.URL{
		Scheme: strings.ToLower(string(cmp.Or(hook.Scheme, corev1.URISchemeHTTP))), Host: net.JoinHostPort(ip, strconv.Itoa(port)),
		Path: path.Path, RawQuery: path.RawQuery,
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	for _, header := range hook.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := hookClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
