package doctor

func (e *exam) signIn() {
	c, s := e.check("sign-in"), e.settings
	const withGitHub = "Set APPROVEBOT_PUBLIC_URL, APPROVEBOT_CLIENT_ID and APPROVEBOT_CLIENT_SECRET, as docs/setup.md describes"
	switch github := s.ClientID != "" && s.PublicURL != ""; {
	case github && s.OwnerToken != "":
		c.ok("with GitHub or the owner token")
	case github:
		c.ok("with GitHub")
	case s.OwnerToken == "":
		// Merges and the buttons on GitHub work all the same.
		c.add(Warning, "nobody can sign in to the inbox or use the API", withGitHub+", or set APPROVEBOT_OWNER_TOKEN.")
	case s.ClientID != "":
		c.add(Warning, "only the owner token signs in, since GitHub has no address to come back to", "Set APPROVEBOT_PUBLIC_URL.")
	default:
		c.ok("with the owner token alone")
	}
}
