// Package config owns the server's side of the configuration: its environment,
// its YAML file, and the limits that these put on a repository's policy.
package config

import "slices"

// Variable is an environment variable of the server.
type Variable struct {
	Name, Default, Meaning string
	// Secret marks a variable that can also be read from the file named by Name + "_FILE".
	Secret bool
}

const (
	fileSuffix = "_FILE"
	// EnvFile is the file in the working directory that supplies unset variables.
	EnvFile = "approvebot.env"
)

var variables []Variable

func declare(v Variable) Variable {
	variables = append(variables, v)
	return v
}

var (
	listen           = declare(Variable{"APPROVEBOT_LISTEN", "127.0.0.1:8080", "The address to serve on.", false})
	githubURL        = declare(Variable{"APPROVEBOT_GITHUB_URL", "https://github.com", "The address of GitHub, or of your Enterprise host.", false})
	appID            = declare(Variable{"APPROVEBOT_APP_ID", "", "The App's id. Required.", false})
	privateKey       = declare(Variable{"APPROVEBOT_PRIVATE_KEY", "", "The App's private key, in PEM form. Required.", true})
	webhookSecret    = declare(Variable{"APPROVEBOT_WEBHOOK_SECRET", "", "The secret that signs the App's webhooks. Required.", true})
	previousSecret   = declare(Variable{"APPROVEBOT_WEBHOOK_SECRET_PREVIOUS", "", "A webhook secret that is still accepted during a rotation.", true})
	database         = declare(Variable{"APPROVEBOT_DATABASE", "approvebot.db", "The path of an SQLite file, or a postgres:// URL.", true})
	level            = declare(Variable{"APPROVEBOT_ACMM_LEVEL", "", "The autonomy level, 0 to 6: the ceiling for every repository. Unset is 0.", false})
	ownerToken       = declare(Variable{"APPROVEBOT_OWNER_TOKEN", "", "The bearer token of the owner, for the API and the inbox.", true})
	publicURL        = declare(Variable{"APPROVEBOT_PUBLIC_URL", "", "The address at which people reach the server, for links and sign-in.", false})
	clientID         = declare(Variable{"APPROVEBOT_CLIENT_ID", "", "The App's client id, for sign-in with GitHub.", false})
	clientSecret     = declare(Variable{"APPROVEBOT_CLIENT_SECRET", "", "The App's client secret, for sign-in with GitHub.", true})
	writesPerMinute  = declare(Variable{"APPROVEBOT_WRITES_PER_MINUTE", "60", "Writes to GitHub a minute, for each installation. 0 is no limit.", false})
	contentPerHour   = declare(Variable{"APPROVEBOT_CONTENT_PER_HOUR", "500", "Merges, reviews and comments an hour, for each installation. 0 is no limit.", false})
	sweepInterval    = declare(Variable{"APPROVEBOT_SWEEP_INTERVAL", "1m", "The least time between two sweeps for missed webhooks.", false})
	osvURL           = declare(Variable{"APPROVEBOT_OSV_URL", "https://api.osv.dev", "The address of OSV's API or of a mirror, for releases.advisories.", false})
	depsDevURL       = declare(Variable{"APPROVEBOT_DEPSDEV_URL", "https://api.deps.dev", "The address of deps.dev's API or of a mirror, for releases.min_age.", false})
	advisoryInterval = declare(Variable{"APPROVEBOT_ADVISORY_INTERVAL", "15m", "How long an answer from OSV counts. Releases are checked again within that time.", false})
	retention        = declare(Variable{"APPROVEBOT_RETENTION", "90d", "How long finished records are kept.", false})
	serverFile       = declare(Variable{"APPROVEBOT_CONFIG", "", "The path of the server's YAML configuration.", false})
	envFile          = declare(Variable{"APPROVEBOT_ENV_FILE", EnvFile, "A file of NAME=value lines that supplies the variables left unset.", false})
)

// Variables lists every variable that the server reads.
func Variables() []Variable { return slices.Clone(variables) }
