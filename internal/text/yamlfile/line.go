package yamlfile

// Line returns the line of the value's key, or of the value if it has none.
func (v Value) Line() int { return v.line }
