package catalog_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func TestPlacesAreWellFormed(t *testing.T) {
	host, project := regexp.MustCompile(`^(/|~/|\$\w+(/|$))`), regexp.MustCompile(`^\./`)
	wellFormed := func(what string, start *regexp.Regexp, paths []string) {
		for _, p := range paths {
			if _, err := path.Match(p, ""); what == "" || err != nil || !start.MatchString(p) || strings.Contains(p, "**") || strings.HasSuffix(p, "/") {
				t.Errorf("%s: %q", what, p)
			}
		}
	}
	for start, places := range map[*regexp.Regexp][]catalog.Place{
		host: slices.Concat(catalog.Credentials, catalog.StartupFiles), project: slices.Concat(catalog.ProjectSecrets, catalog.ProjectHooks),
	} {
		for _, p := range places {
			wellFormed(p.What, start, p.Paths)
			if slices.ContainsFunc(p.Paths, func(name string) bool { return catalog.MatchAny(p.Except, path.Base(name)) }) {
				t.Errorf("%s: an exception takes out one of its own paths", p.What)
			}
			if _, err := regexp.Compile(p.Holds); err != nil || len(p.Paths) == 0 {
				t.Errorf("%s: %d paths, %v", p.What, len(p.Paths), err)
			}
		}
	}
	for _, kind := range catalog.Sockets {
		wellFormed(kind.What, regexp.MustCompile(host.String()+"|^@"), kind.Paths)
		for _, program := range kind.Programs {
			if len(strings.TrimSuffix(program, "*")) > 15 {
				t.Errorf("no process is called %q: the kernel keeps 15 bytes", program)
			}
		}
	}
}

// isSecret reports whether the catalog takes a file with one line for a secret.
func isSecret(file, line string) bool {
	matches := func(name string) func(string) bool {
		return func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }
	}
	return slices.ContainsFunc(slices.Concat(catalog.Credentials, catalog.ProjectSecrets), func(p catalog.Place) bool {
		folder := strings.TrimSuffix(file, "/"+path.Base(file))
		return (slices.ContainsFunc(p.Paths, matches(file)) || slices.ContainsFunc(p.Paths, matches(folder))) &&
			!slices.ContainsFunc(p.Except, matches(path.Base(file))) && regexp.MustCompile(p.Holds).MatchString(line)
	})
}

func TestSecretsAndWhatOnlyLooksLikeThem(t *testing.T) {
	for _, file := range []string{"~/.ssh/id_ed25519", "~/.ssh/work", "~/.aws/credentials", "~/.codex/auth.json", "/etc/ssh/ssh_host_rsa_key", "./.env", "./api/.env.local"} {
		if !isSecret(file, "") {
			t.Errorf("%s is missed", file)
		}
	}
	for _, file := range []string{
		"~/.ssh/id_ed25519.pub", "~/.ssh/known_hosts.old", "~/.ssh/config", "~/.ssh/authorized_keys", "~/.gnupg/pubring.kbx", "/etc/ssh/ssh_host_rsa_key.pub",
		"/etc/ssl/private/ssl-cert-snakeoil.key", "./.env.example", "./.env.local.sample",
	} {
		if isSecret(file, "") {
			t.Errorf("%s is a false alarm", file)
		}
	}
	for _, tc := range []struct{ file, secret, harmless string }{
		{"~/.npmrc", "//registry.example/:_authToken=npm_FAKEFAKE", "//registry.example/:_authToken=${NPM_TOKEN}"},
		{"~/.npmrc", "_auth=RkFLRQ==", "; _auth=RkFLRQ=="},
		{"~/.yarnrc.yml", `npmAuthToken: "FAKEFAKE"`, `npmAuthToken: "${TOKEN}"`},
		{"~/.pypirc", "password = pypi-FAKE", "username = __token__"},
		{"~/.aws/config", "aws_secret_access_key = FAKEFAKE", "web_identity_token_file = token.jwt"},
		{"~/.docker/config.json", `{"auths":{"r":{"auth":"RkFLRQ=="}}}`, `{"auths":{"r":{}},"credsStore":"pass"}`},
		{"~/.kube/config", "    client-key-data: RkFLRQ==", "    certificate-authority-data: RkFLRQ=="},
		{"~/.kube/config", "    token: FAKE", "      - get-token"},
		{"$XDG_CONFIG_HOME/gh/hosts.yml", "    oauth_token: gho_FAKE", "    user: alice"},
		{"~/.m2/settings.xml", "<password>FAKE</password>", "<password>${env.PASSWORD}</password>"},
		{"~/.bashrc", `export OPENAI_API_KEY="sk-FAKEFAKE"`, `export OPENAI_API_KEY="$(pass openai)"`},
		{"~/.bashrc", "GH_TOKEN=FAKEFAKE", "  # export GH_TOKEN=FAKEFAKE"},
		{"~/.claude.json", `  "primaryApiKey": "sk-FAKEFAKE",`, `  "lastTotalInputTokens": 1234567,`},
		{"~/.codex/config.toml", `env = { API_KEY = "FAKEFAKE" }`, `bearer_token_env_var = "SOME_TOKEN"`},
		{"~/.gitconfig", `[url "https://ghp_FAKE@example.com/"]`, "signingkey = 0123456789ABCDEF"},
		{"./.git/config", "url = https://alice:FAKE@example.com/r.git", "url = ssh://git@example.com:22/r.git"},
		{"./.git/config", "extraheader = AUTHORIZATION: basic RkFLRQ==", "url = https://alice@example.com/r.git"},
		{"./server.pem", "-----BEGIN EC PRIVATE KEY-----", "-----BEGIN CERTIFICATE-----"},
	} {
		if !isSecret(tc.file, tc.secret) {
			t.Errorf("%s: %q is missed", tc.file, tc.secret)
		}
		if isSecret(tc.file, tc.harmless) {
			t.Errorf("%s: %q is a false alarm", tc.file, tc.harmless)
		}
	}
}

func TestLooksSecret(t *testing.T) {
	for want, names := range map[bool]string{
		true: `SESSION_KEY ANTHROPIC_API_KEY OPENAI_KEY GITHUB_TOKEN GH_PAT AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK PGPASSWORD MYSQL_PWD DB_PASS
			SECRET_KEY_BASE npm_config__authToken TF_TOKEN_app_terraform_io CLAUDE_CODE_OAUTH_TOKEN SOPS_AGE_KEY SLACK_WEBHOOK_URL CI_JOB_JWT_V2 DATABASE_URL
			AZURE_STORAGE_CONNECTION_STRING ACTIONS_ID_TOKEN_REQUEST_TOKEN SUPABASE_SERVICE_ROLE_KEY REDISCLI_AUTH OP_SESSION_work spring.datasource.password
			TWITTER_BEARER API_TOKENS GITHUB_PAT_CI TWITCH_OAUTH MIDTRANS_CLIENT_KEY VAULT_ROOT_KEY PAYPAL_SIGNATURE SHARED_ACCESS_SIGNATURE SQUARE_SIGNATURE_KEY`,
		false: `PATH PWD OLDPWD HOME GPG_KEY GPG_KEYS PYTHON_SHA256 SSH_AUTH_SOCK XAUTHORITY GIT_ASKPASS GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 KEYTIMEOUT CACHE_KEY
			TOKENIZERS_PARALLELISM MAX_THINKING_TOKENS TIKTOKEN_CACHE_DIR HF_TOKEN_PATH HF_HUB_DISABLE_IMPLICIT_TOKEN POSTGRES_PASSWORD_FILE PGPASSFILE
			GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_ACCESS_KEY_ID AWS_CONTAINER_CREDENTIALS_RELATIVE_URI ACTIONS_ID_TOKEN_REQUEST_URL
			STRIPE_PUBLISHABLE_KEY NEXT_PUBLIC_API_KEY SSH_PUBLIC_KEY MYSQL_ALLOW_EMPTY_PASSWORD PASSWORD_STORE_DIR STARSHIP_SESSION_KEY XDG_ACTIVATION_TOKEN
			OAUTH_CLIENT_ID USE_OAUTH TLS_CLIENT_KEY_FILE AWS_SIGNATURE_VERSION VERIFY_SIGNATURE`,
	} {
		for name := range strings.FieldsSeq(names) {
			if catalog.LooksSecret(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}
