// Package shipping checks what is in deploy/ against the real binary.
package shipping

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
	"github.com/approvebot/approvebot/internal/testkit/loopback"
)

func TestMain(m *testing.M) { process.Main(m) }

const (
	chart = "../../../deploy/helm/approvebot"
	// required is the least that a user must give.
	required = "image: {repository: approvebot, tag: latest}\nexistingSecret: app\n"
	usual    = required + `env: {APPROVEBOT_ACMM_LEVEL: 3, APPROVEBOT_CONTENT_PER_HOUR: 1000000, APPROVEBOT_SWEEP_INTERVAL: 5m}
config: {owners: [operator]}
ingress: {enabled: true, host: approvebot.example, tlsSecret: tls}
nodeSelector: {pool: tools}
`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func helm(t *testing.T, values string, arguments ...string) ([]byte, error) {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("needs helm on the PATH")
	}
	path := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(path, []byte(values), 0o600))
	command := exec.Command("helm", append(arguments, chart, "--values", path)...)
	command.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(t.TempDir(), "none"))
	return command.CombinedOutput()
}

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

type container struct {
	Args    []string
	EnvFrom []struct {
		SecretRef struct{ Name string } `yaml:"secretRef"`
	} `yaml:"envFrom"`
	Env []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type object struct {
	Kind string
	Data map[string]string
	Spec struct {
		Replicas int
		Template struct {
			Spec struct {
				Security struct {
					NonRoot bool `yaml:"runAsNonRoot"`
				} `yaml:"securityContext"`
				Containers []container
			}
		}
	}
}

func render(t *testing.T, values string) map[string]object {
	if output, err := helm(t, values, "lint", "--strict"); err != nil {
		t.Fatalf("helm lint: %s", output)
	}
	output, err := helm(t, values, "template", "approvebot")
	if err != nil {
		t.Fatalf("helm template: %s", output)
	}
	objects := map[string]object{}
	for decoder := yaml.NewDecoder(bytes.NewReader(output)); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		objects[o.Kind] = o
	}
}

// environment does the cluster's part: it resolves Secrets, and puts a folder in the place of each volume.
func environment(t *testing.T, objects map[string]object, c container, secrets map[string]process.Env) process.Env {
	env := process.Env{}
	for _, from := range c.EnvFrom {
		for name, value := range secrets[from.SecretRef.Name] {
			env[name] = value
		}
	}
	for _, variable := range c.Env {
		env[variable.Name] = variable.Value
		if ref := variable.ValueFrom.SecretKeyRef; ref.Name != "" {
			env[variable.Name] = secrets[ref.Name][ref.Key]
		}
		if !strings.HasPrefix(variable.Value, "/") {
			continue
		}
		env[variable.Name] = ""
		for _, mount := range c.Mounts {
			if file, inside := strings.CutPrefix(variable.Value, mount.Path+"/"); inside {
				env[variable.Name] = filepath.Join(t.TempDir(), file)
				if content, rendered := objects["ConfigMap"].Data[file]; rendered {
					must(t, os.WriteFile(env[variable.Name], []byte(content), 0o600))
				}
			}
		}
		if env[variable.Name] == "" {
			t.Fatalf("%s is on no volume", variable.Value)
		}
	}
	if host, _, _ := net.SplitHostPort(env["APPROVEBOT_LISTEN"]); host != "0.0.0.0" {
		t.Errorf("probes cannot reach a server on %q", env["APPROVEBOT_LISTEN"])
	}
	env["APPROVEBOT_LISTEN"] = loopback.Address(t)
	return env
}

func TestTheBinaryMergesWithTheSettingsThatTheChartRenders(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		values, shared := usual, strings.HasPrefix(location, "postgres")
		if shared {
			values += "replicas: 2\npostgres: {existingSecret: database}\n"
		}
		objects := render(t, values)
		deployment := objects["Deployment"].Spec
		pod, c := deployment.Template.Spec, deployment.Template.Spec.Containers[0]
		if _, hasVolume := objects["PersistentVolumeClaim"]; hasVolume == shared || !pod.Security.NonRoot || strings.Join(c.Args, " ") != "serve" {
			t.Errorf("the volume is there: %t; the pod is %+v", hasVolume, pod)
		}
		github := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
		t.Cleanup(github.Close)
		app := process.Settings(t, github, "set by the chart")
		delete(app, "APPROVEBOT_ACMM_LEVEL")
		var hooks []string
		for range deployment.Replicas {
			bot := process.New(t, environment(t, objects, c, map[string]process.Env{"app": app, "database": {"url": location}}))
			bot.Start()
			for _, p := range []probe{c.Startup, c.Liveness, c.Readiness} {
				response, err := http.Get(bot.URL() + p.HTTPGet.Path)
				must(t, err)
				if must(t, response.Body.Close()); response.StatusCode != http.StatusOK {
					t.Errorf("the probe of %q got %s", p.HTTPGet.Path, response.Status)
				}
			}
			hooks = append(hooks, bot.HookURL())
		}
		github.SetWebhookURL(hooks...)
		repo := github.Repo("acme/shop")
		repo.SetPolicy(fixtures.QuickPolicy)
		pr := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"})
		pr.PassCI()
		for deadline := time.Now().Add(time.Minute); !pr.Merged(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the bump did not merge: %s", pr.Check().Summary)
			}
		}
	})
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	for values, want := range map[string]string{
		required + "replicas: 2":                   "SQLite takes one replica",
		required + "replica: 2":                    "replica",
		required + "env: {APPROVEBOT_DATABASE: a}": "sets APPROVEBOT_DATABASE itself",
		required + "ingress: {enabled: true}":      "set ingress.host",
		"image: {repository: a, tag: b}":           "set existingSecret",
		"existingSecret: app":                      "set image.repository",
	} {
		if output, err := helm(t, values, "template", "approvebot"); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%q should be refused with %q, and got: %s", values, want, output)
		}
	}
}
