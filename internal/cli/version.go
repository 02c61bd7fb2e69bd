package cli

// release is set by the linker in a release build.
var release = "0.1.0"

func version() string { return release }
