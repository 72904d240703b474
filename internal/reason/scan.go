package reason

// What the scan finds.
var (
	SecretFound        = define("secret_found", "The change adds something that looks like a credential.")
	UnexpectedFile     = define("unexpected_file", "A bump touches a file that is not a manifest or lock file of its ecosystem, and that the policy does not permit.")
	ProtectedPath      = define("protected_path", "The change touches a workflow, an owners file, the policy or a path that the policy protects.")
	InvisibleCharacter = define("invisible_character", "The change adds a bidirectional or invisible character, so it may not read as it runs.")
	InstallScript      = define("install_script", "The change adds or alters a script that runs when packages are installed.")
	NewDownloadHost    = define("new_download_host", "A lock file downloads from a place that it was not seen to use before.")
	DiffIncomplete     = define("diff_incomplete", "Part of the change could not be read, so it was not scanned.")
	LockfileUnreadable = define("lockfile_unreadable", "A lock file is broken, too large or of an unknown format, so what the change brings in is not known.")
	ScannerFailed      = define("scanner_failed", "The scanner broke before it finished.")
)
