package bump

// Ecosystems lists the values of request.ecosystem.
func Ecosystems() []string {
	names := make([]string, len(ecosystems))
	for i, e := range ecosystems {
		names[i] = e.name
	}
	return names
}
