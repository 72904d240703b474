package reason

// Codes of the web inbox.
var (
	SignInRequired = define("sign_in_required", "The form was sent without a session, or after it ended.")
	SignInFailed   = define("sign_in_failed", "The owner token was wrong, or GitHub did not confirm who signed in.")
	CrossSite      = define("cross_site", "The form came from another site or another session.")
	NotVisible     = define("not_visible", "The page does not exist, or the person's role does not let them see it.")
)
