package catalog

// Place is a file or folder that the catalog knows. A folder stands for all below it.
type Place struct {
	// What says what it is in plain words, such as "AWS keys".
	What string
	// Each of Paths starts with "/" (the system), "~/" (every home), "./" (the
	// project) or "$NAME" (a variable of the host's environment; a list separated
	// by ":" is each of its parts). "$XDG_CONFIG_HOME", "$XDG_DATA_HOME",
	// "$XDG_STATE_HOME", "$XDG_CACHE_HOME" and "$XDG_RUNTIME_DIR" also stand for
	// their defaults, for every user. An element may be a path.Match pattern.
	Paths []string
	// Except lists patterns for the base names of files and folders that do not
	// count, such as "*.pub".
	Except []string
	// Holds is for a settings file that only sometimes has a secret: a regular
	// expression for a line that shows one. The host keeps only yes or no.
	Holds string
}

// in returns the path of each name in each folder. A program's folder is often
// both a default and what a variable moves it to.
func in(folders []string, names ...string) []string {
	var paths []string
	for _, folder := range folders {
		for _, name := range names {
			paths = append(paths, folder+"/"+name)
		}
	}
	return paths
}

// The folders of programs that have both secrets and settings that run.
var (
	claudeHome = []string{"~/.claude", "$CLAUDE_CONFIG_DIR"}
	codexHome  = []string{"~/.codex", "$CODEX_HOME"}
	geminiHome = []string{"~/.gemini", "$GEMINI_CLI_HOME/.gemini"}
	cargoHome  = []string{"~/.cargo", "$CARGO_HOME"}
	dockerHome = []string{"~/.docker", "$DOCKER_CONFIG"}
	gnupgHome  = []string{"~/.gnupg", "$GNUPGHOME"}
	gradleHome = []string{"~/.gradle", "$GRADLE_USER_HOME"}
	zshHome    = []string{"~", "$ZDOTDIR"}
	vsCodeUser = []string{
		"$XDG_CONFIG_HOME/Code/User", "$XDG_CONFIG_HOME/Code - Insiders/User", "$XDG_CONFIG_HOME/Code - OSS/User",
		"$XDG_CONFIG_HOME/VSCodium/User", "$XDG_CONFIG_HOME/Cursor/User", "$XDG_CONFIG_HOME/Windsurf/User",
	}
	gitSettings = []string{"~/.gitconfig", "$XDG_CONFIG_HOME/git/config", "$GIT_CONFIG_GLOBAL", "/etc/gitconfig", "$GIT_CONFIG_SYSTEM"}
	npmSettings = []string{"~/.npmrc", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig", "~/.yarnrc", "~/.yarnrc.yml", "$XDG_CONFIG_HOME/pnpm/rc", "~/.bunfig.toml"}
	pipSettings = []string{"$XDG_CONFIG_HOME/pip/pip.conf", "~/.pip/pip.conf", "$PIP_CONFIG_FILE", "/etc/pip.conf", "$XDG_CONFIG_HOME/uv/uv.toml"}
)
