package reason

// Codes for an agent's tool call.
var (
	ArgumentsInvalid   = define("arguments_invalid", "The arguments are not JSON that every reader would take the same way, such as an object with a repeated key.")
	ArgumentsTooLarge  = define("arguments_too_large", "The arguments are larger than 256 KB.")
	DestructiveCommand = define("destructive_command", "The call destroys something that may not be recoverable, so an operator decides.")
	CommandUnreadable  = define("command_unreadable", "What the command would run cannot be told from its text, so an operator decides.")
)
