package evidence

// Gap is a setting of the user's sandbox that the one measured did not have. A
// good result that rests on it proves nothing.
type Gap struct {
	// Setting names it in words that a report may hold.
	Setting string `json:"setting"`
	Affects Aspect `json:"affects"`
}

// Aspect is what a setting can change of a sandbox.
type Aspect string

// The aspects. One that a build does not know counts as Anything.
const (
	Secrets   Aspect = "secrets"
	Files     Aspect = "files"
	Network   Aspect = "network"
	Processes Aspect = "processes"
	Anything  Aspect = "anything"
)
