package reason

// Codes of the desk's verdicts.
var (
	Paused = define("paused", "The kill switch is on. Nothing happens until an operator resumes.")
	Held   = define("held", "The hold label is on. Nothing happens until it is removed.")

	RepoNotAllowed = define("repo_not_allowed", "The repository is not among those that the server, or this agent, may act on.")
	ToolDenied     = define("tool_denied", "The server's configuration denies this tool.")
	AgentMode      = define("agent_mode", "The request has a wider side effect than the agent's mode allows.")
	CredentialRead = define("credential_read", "The call reads credentials, which is denied at every level.")
	DirectPull     = define("direct_pull", "The call opens or merges a pull request without the desk. Use approvebot pr open.")

	ReadOnly     = define("read_only", "The call has no side effect, so it passes at every level.")
	LevelPermits = define("level_permits", "No rule matched, and the autonomy level permits this kind of request.")
	NoRule       = define("no_rule", "No rule permits the request, so an operator decides.")
	NotRelaxable = define("kind_not_relaxable", "A rule permits the request, but the server lets no rule relax this kind.")

	RulePermits = define("rule_permits", "A rule of the policy permits the request.")
	RuleHolds   = define("rule_holds", "A rule of the policy asks for an operator.")
	RuleDenies  = define("rule_denies", "A rule of the policy denies the request.")
	RuleError   = define("rule_error", "A rule that might have stopped the request could not be evaluated, so an operator decides.")
	FloorHolds  = define("floor_holds", "A mandatory rule of the server, or one that the owner locked, asks for an operator.")
	FloorDenies = define("floor_denies", "A mandatory rule of the server, or one that the owner locked, denies the request.")

	UntrustedPath = define("untrusted_path", "A trusted account changes a path that the policy does not trust it for, so an operator decides.")

	LevelCeiling = define("level_ceiling", "The request would be permitted, but at levels 0 to 2 an operator decides.")
	ScanRequired = define("scan_required", "The request is permitted once its security scan is green.")
	ScanPassed   = define("scan_passed", "The request is permitted, and its security scan is green.")
)
