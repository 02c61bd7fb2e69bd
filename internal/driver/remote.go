package driver

// Refusal is the failure of a request to a product's server.
type Refusal struct {
	// Cause is in our words, and holds no address.
	Cause string
	// Said is in the server's or the network's words. It is untrusted.
	Said string
	// Status is the HTTP status, or 0 if no whole answer came.
	Status int
	// Explained is set if the answer was the API's own, and not a proxy's page.
	Explained bool
}

func (r *Refusal) Error() string {
	if r.Said == "" {
		return r.Cause
	}
	return r.Cause + ": " + r.Said
}

// Leftover reports a sandbox that outlives its launch. That does not spoil the
// result.
type Leftover struct {
	Notice string
	// Err is the launch's own error, if it has one.
	Err error
}

func (l *Leftover) Error() string { return l.Notice }
