package reason

// Codes of agents' requests, plans and deployments.
var (
	KindReserved      = define("kind_reserved", "Only GitHub's events raise this kind of request. It cannot be asked for.")
	KeyReused         = define("key_reused", "The idempotency key was used before with other arguments.")
	DigestMismatch    = define("digest_mismatch", "The claim is for something other than what was approved.")
	StillPending      = define("still_pending", "The request waits for a person, and the caller stopped waiting.")
	ActionFailed      = define("action_failed", "What was approved was tried, and failed.")
	HeadNotPushed     = define("head_not_pushed", "The commit that the agent named is not the branch's tip on GitHub.")
	PullRefused       = define("pull_refused", "The pull request could not be opened from this branch.")
	PullSubmitted     = define("pull_submitted", "The App proposes a head that an agent submitted.")
	UntrustedAuthor   = define("untrusted_author", "The plan's author lacks the approver's role, so an operator decides.")
	IssueUnusable     = define("issue_unusable", "The issue that a plan names is missing or closed, or already has the plan's label.")
	TooManyPending    = define("too_many_pending", "The agent already has as many requests waiting as it may.")
	DetailsMissing    = define("details_missing", "The request leaves out details that the server requires of its kind.")
	WindowCovers      = define("window_covers", "The call is inside the scope of a maintenance window that a person approved.")
	DeploymentRefused = define("deployment_refused", "GitHub did not take the answer about a deployment.")
)
