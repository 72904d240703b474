package reason

// Codes of the HTTP API and of notifications.
var (
	Unauthorized = define("unauthorized", "The call has no bearer token, or not one that this route accepts.")
	BodyTooLarge = define("body_too_large", "The body of the call is over the route's limit.")
	Unavailable  = define("unavailable", "The database or GitHub did not answer. The server's log has the cause.")
	NotSeen      = define("not_seen", "approvebot has not read this pull request, or has pruned what it knew of it.")
	AuditAltered = define("audit_altered", "A row of the audit is missing, or is not as it was written.")

	Notified      = define("notified", "A hook's notification was delivered.")
	NotifyFailed  = define("notify_failed", "A hook's notification could not be delivered, and was given up.")
	UnknownTarget = define("unknown_target", "A hook names a target that is not in the server's configuration.")
)
