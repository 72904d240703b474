package stored

// People is what GitHub said about those around a pull request. Each part is read only if the policy needs it.
type People struct {
	// ReviewRequests holds logins, and teams as org/slug.
	ReviewRequests []string `json:"review_requests,omitempty"`
	AuthorTeams    []string `json:"author_teams,omitempty"`
	// TeamsUnknown means that AuthorTeams may lack some.
	TeamsUnknown bool `json:"teams_unknown,omitempty"`
	// Pushers maps each commit that was once the head to the login that pushed it, which is empty if that is not known.
	Pushers map[string]string `json:"pushers,omitempty"`
}

// TopicReviewRequest is the topic of a claim that a person's or a team's review is, or is no longer, requested.
const TopicReviewRequest Topic = "review request"
