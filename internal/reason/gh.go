package reason

// Codes of `approvebot gh`.
var (
	BlockingWait = define("blocking_wait", "The command would block until CI ends. Read the state once instead.")
	GHMissing    = define("gh_missing", "The real gh is neither on PATH nor where APPROVEBOT_GH points.")
	GHLoop       = define("gh_loop", "The program taken for the real gh runs approvebot gh again.")
	GHUnreadable = define("gh_unreadable", "gh printed something other than the JSON that it was asked for.")
)
