package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// DeploymentAnswer is a protection rule's yes or no.
type DeploymentAnswer struct {
	Environment string `json:"environment_name"`
	State       string `json:"state"`
	Comment     string `json:"comment"`
}

// AnswerDeployment answers for a run that waits on the App.
func (r Repo) AnswerDeployment(ctx context.Context, run int64, answer DeploymentAnswer) error {
	_, err := Call[Nothing](ctx, r, http.MethodPost, fmt.Sprintf("actions/runs/%d/deployment_protection_rule", run), answer)
	return err
}

// DeploymentWaits reports whether a run still waits to deploy to an environment.
func (r Repo) DeploymentWaits(ctx context.Context, run int64, environment string) (bool, error) {
	type pending struct{ Environment struct{ Name string } }
	waiting, err := Call[[]pending](ctx, r, http.MethodGet, fmt.Sprintf("actions/runs/%d/pending_deployments", run), nil)
	return slices.ContainsFunc(waiting, func(p pending) bool { return strings.EqualFold(p.Environment.Name, environment) }), err
}
