package reason

// Codes of hooks that write to GitHub.
var (
	HookActed  = define("hook_acted", "A hook labelled, commented or requested a review.")
	HookFailed = define("hook_failed", "A hook could not label, comment or request a review, and was given up.")
)
