package reason

// Codes about the releases that a pull request brings in.
var (
	ReleaseBlocked        = define("release_blocked", "It brings in a release that is blocked.")
	Malware               = define("malware", "It brings in a release that OSV lists as malware.")
	Vulnerability         = define("vulnerability", "It brings in a vulnerability that the versions it replaces do not have.")
	ReleaseYoung          = define("release_young", "It brings in a release that is younger than releases.min_age.")
	ReleaseStaysYoung     = define("release_stays_young", "It has been open for three times releases.min_age, and still brings in a younger release.")
	ReleaseLookup         = define("release_lookup", "Its releases are being looked up.")
	AdvisoriesUnavailable = define("advisories_unavailable", "OSV has given no recent answer about its releases. It is asked again.")
	ReleaseRehosted       = define("release_rehosted", "A package in releases.trusted now comes from its ecosystem's public host.")
	ReleasesUnknown       = define("releases_unknown", "It changes a lock file that cannot be read, so what it brings in is unknown.")
	WaveWait              = define("wave_wait", "An earlier wave has yet to merge the release, or to soak it.")
	WaveFailed            = define("wave_failed", "In an earlier wave the release turned a base red, was reverted, or has not merged in seven days.")
	Recall                = define("recall", "It reverts a merge of a recalled release, which always takes a person.")
	NotBlocked            = define("not_blocked", "There is no block on exactly this release.")
)
