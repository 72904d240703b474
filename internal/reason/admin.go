package reason

// Why set-up stopped.
var (
	AlreadySetUp = define("already_set_up", "Credentials exist, and set-up never replaces them.")
	SetupLink    = define("setup_link_invalid", "The request lacks the token or the state of this run of set-up.")
	SetupFailed  = define("setup_failed", "Set-up did not end with the App's credentials saved.")
)
