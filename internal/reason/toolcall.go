package reason

// Codes for an agent's tool call.
var (
	ArgumentsInvalid   = define("arguments_invalid", "The arguments are not JSON that every reader would take the same way, such as an object with a repeated key.")
	ArgumentsTooLarge  = define("arguments_too_large", "The arguments are larger than 256 KB.")
	DestructiveCommand = define("destructive_command", "The call destroys something that may not be recoverable, so an operator decides.")
	OutsideEffect      = define("outside_effect", "The call does something outside the checkout that is hard to take back, such as publishing or deploying, so an operator decides.")
	AnswersDesk        = define("answers_desk", "The call would review, queue, lift a hold or decide. An agent never does that.")
	DeletesEvidence    = define("deletes_evidence", "The call deletes backups or audit evidence, which no level permits.")
	EventInvalid       = define("event_invalid", "The event that an agent gave its hook is malformed, too large or of an unknown shape, so the call is blocked.")
	CommandUnreadable  = define("command_unreadable", "What the command would run cannot be told from its text, so an operator decides.")
)
