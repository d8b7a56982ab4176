package datastore

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// command is the state that a Store has only in a CLI command. It lets the command predict what the
// manager would find, although the user who runs it has other permissions.
type command struct {
	findAccount sync.Once
	// account is the manager's service account, or empty if the caller cannot find that out.
	account string
}

func accountOf(managers *appsv1.Deployment) string {
	return cmp.Or(managers.Spec.Template.Spec.ServiceAccountName, "default")
}

func (c *Client) userOfAccount(name string) string {
	return "system:serviceaccount:" + c.namespace + ":" + name
}

func (s *Store) managerAccount(ctx context.Context) string {
	s.command.findAccount.Do(func() {
		// The manifests give the account the Deployment's name.
		account := types.ManagerDeployment
		if managers, err := s.kube.AppsV1().Deployments(s.namespace).Get(ctx, types.ManagerDeployment, metav1.GetOptions{}); err == nil {
			account = accountOf(managers)
		}
		// An account that may not delete pods cannot be the manager's.
		if allowed, _ := s.mayAccount(account)(ctx, &authorizationv1.ResourceAttributes{Verb: "delete", Resource: "pods"}); allowed {
			s.command.account = account
		}
	})
	return s.command.account
}

// managerMayNotGet is false if the caller cannot tell.
func (s *Store) managerMayNotGet(ctx context.Context, resource schema.GroupResource, key ownerKey) bool {
	account := s.managerAccount(ctx)
	if account == "" {
		return false
	}
	allowed, err := s.mayAccount(account)(ctx, &authorizationv1.ResourceAttributes{
		Verb: "get", Group: resource.Group, Resource: resource.Resource, Namespace: key.namespace, Name: key.Name,
	})
	return err == nil && !allowed
}

// commandPreflightTimeout outlasts a webhook that is given up on after its default 10 s.
const commandPreflightTimeout = 15 * time.Second

// ReadPreflights is for a command, before it forecasts. It fails, and reads nothing, if the caller lacks the rights.
func (s *Store) ReadPreflights(ctx context.Context, pods []cluster.Workload) error {
	if len(pods) == 0 {
		return nil
	}
	client, err := s.preflightClient(ctx)
	if err != nil {
		return err
	}
	reader := s.newPreflightReader(client)
	var reads errgroup.Group
	reads.SetLimit(parallelPreflights)
	for _, pod := range pods {
		reads.Go(func() error {
			s.preflights.put(pod.UID, reader.read(ctx, pod, commandPreflightTimeout))
			return nil
		})
	}
	return reads.Wait()
}

// preflightClient prefers to speak as the manager, since admission can answer each user differently.
func (s *Store) preflightClient(ctx context.Context) (*Client, error) {
	if account := s.managerAccount(ctx); account != "" && s.config.Impersonate.UserName == "" {
		config := rest.CopyConfig(s.config)
		config.Impersonate.UserName = s.userOfAccount(account)
		if manager, err := NewClient(config, s.namespace); err == nil && manager.CheckPermitted(ctx, rbac.Preflight()) == nil {
			return manager, nil
		}
	}
	if denied, err := s.denied(ctx, rbac.Preflight(), s.mayCaller); err != nil || len(denied) == 0 {
		return s.Client, err
	}
	return nil, fmt.Errorf("%s may neither impersonate the manager nor make the requests of a preflight", s.LiveUser(ctx))
}
