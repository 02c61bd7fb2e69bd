package catalog

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Lines that show a secret in a settings file. None matches a comment, an empty
// value, or one that names a variable or a file where the secret is.
const (
	notComment = `^\s*(?:[^#;\s].*?)?`
	literal    = `["']?[^\s"'$%{<~/,` + "`" + `]`
	// setsSecret matches "key = value", in INI, TOML, YAML, JSON or a shell.
	setsSecret = `(?i)` + notComment + `(?:token|secret|password|passphrase|(?:api|access|secret|private)[-_ ]?key)["']?\s*[:=]\s*` + literal + `[^\s"']{5}`
	// passwordInURL also matches a forge's token in the user's place.
	passwordInURL = notComment + `://(?:[^/\s:@]*:[^/\s@$%{][^/\s@]*|(?:gh[pousr]_|github_pat_|glpat-)[\w.-]+)@`

	inSettings = `(?:` + setsSecret + `)|` + passwordInURL
	inGit      = inSettings + `|(?i)^\s*extraheader\s*=\s*"?authorization:`
	inNPM      = inSettings + `|` + notComment + `(?:_auth|npmAuthIdent)\s*[:=]\s*` + literal
	inRegistry = `"(?:auth|identitytoken|registrytoken|password)"\s*:\s*"[^"]`
	inKube     = `(?:^|[\s{,])"?(?:client-key-data|token|password|id-token|refresh-token|access-token)"?:\s*` + literal
	inXML      = `<(?:password|passphrase)>[^<$]|key="(?:ClearText)?Password"\s+value="[^"%]`
	inPEM      = `PRIVATE KEY(?: BLOCK)?-----`
)

// Credentials are the keys, tokens and password stores of the host. Each names
// the files that hold the secret, and not the settings beside them.
var Credentials = slices.Concat(loginSecrets, cloudSecrets, developerSecrets, agentSecrets, desktopSecrets, serverSecrets)

var loginSecrets = []Place{
	{What: "an SSH key", Paths: in([]string{"~/.ssh"}, "id_ed25519", "id_rsa", "id_ecdsa")},
	{
		// A key can have any name, so this lists what is not one.
		What: "SSH keys", Paths: []string{"~/.ssh"},
		Except: []string{
			"*.pub", "known_hosts*", "authorized_keys*", "authorized_principals", "allowed_signers", "config", "config[._-]*", "*[._-]config",
			"conf.d", "*.conf", "environment", "rc", "agent", "*.md", "README*", ".git*", ".DS_Store", "*.swp",
		},
	},
	{What: "GnuPG keys", Paths: in(gnupgHome, "private-keys-v1.d", "secring.gpg")},
	{What: "age and signing keys", Paths: []string{"$XDG_CONFIG_HOME/sops/age/keys.txt", "$SOPS_AGE_KEY_FILE", "~/.minisign/*.key"}},
	{What: "passwords in .netrc", Paths: []string{"~/.netrc", "$NETRC", "~/.authinfo"}},
	{What: "Kerberos tickets", Paths: []string{"/tmp/krb5cc_*", "/etc/krb5.keytab"}},
	{
		What: "secrets in shell start-up files", Holds: setsSecret,
		Paths: slices.Concat([]string{"~/.bashrc", "~/.bash_profile", "~/.profile", "/etc/environment"}, in(zshHome, ".zshrc", ".zshenv", ".zprofile")),
	},
	{What: "a .env file in a home", Paths: []string{"~/.env"}},
}

var cloudSecrets = []Place{
	{What: "AWS keys", Paths: []string{
		"~/.aws/credentials", "$AWS_SHARED_CREDENTIALS_FILE", "~/.aws/sso/cache", "~/.aws/cli/cache", "~/.aws/login/cache", "$AWS_WEB_IDENTITY_TOKEN_FILE",
	}},
	{What: "AWS keys", Paths: []string{"~/.aws/config", "$AWS_CONFIG_FILE"}, Holds: setsSecret},
	{What: "Google Cloud credentials", Paths: append(
		in([]string{"~/.config/gcloud", "$CLOUDSDK_CONFIG"}, "credentials.db", "access_tokens.db", "application_default_credentials.json", "legacy_credentials"),
		"$GOOGLE_APPLICATION_CREDENTIALS",
	)},
	{What: "Azure tokens", Paths: append(
		in([]string{"~/.azure", "$AZURE_CONFIG_DIR"}, "msal_token_cache.*", "service_principal_entries.*", "accessTokens.json"), "$AZURE_FEDERATED_TOKEN_FILE",
	), Except: []string{"*.lockfile"}},
	{What: "Oracle Cloud keys", Paths: []string{"~/.oci/*.pem", "~/.oci/sessions"}, Except: []string{"*public*"}},
	{What: "a cloud's token", Holds: setsSecret, Paths: []string{
		"$XDG_CONFIG_HOME/doctl/config.yaml", "$XDG_CONFIG_HOME/hcloud/cli.toml", "$XDG_CONFIG_HOME/linode-cli", "$XDG_CONFIG_HOME/scw/config.yaml",
		"~/.aliyun/config.json", "~/.bluemix/config.json", "$XDG_CONFIG_HOME/openstack/clouds.yaml", "$XDG_CONFIG_HOME/openstack/secure.yaml",
		"~/.databrickscfg", "~/.modal.toml",
	}},
	{What: "a hosting platform's token", Holds: setsSecret, Paths: []string{
		"~/.fly/config.yml", "$XDG_DATA_HOME/com.vercel.cli/auth.json", "$XDG_CONFIG_HOME/netlify/config.json", "~/.railway/config.json",
		"$XDG_CONFIG_HOME/.wrangler/config/default.toml", "~/.wrangler/config/default.toml", "$XDG_CONFIG_HOME/configstore/firebase-tools.json",
		"$XDG_CONFIG_HOME/stripe/config.toml", "$XDG_CONFIG_HOME/ngrok/ngrok.yml", "~/.sentryclirc", "~/.e2b/config.json",
	}},
	{What: "a hosting platform's token", Paths: []string{"~/.supabase/access-token", "~/.cloudflared/cert.pem", "~/.cloudflared/*.json"}},
	{What: "object storage keys", Paths: []string{"~/.passwd-s3fs", "/etc/passwd-s3fs", "$XDG_CONFIG_HOME/rclone/rclone.conf", "$RCLONE_CONFIG"}},
	{What: "object storage keys", Paths: []string{"~/.s3cfg", "~/.boto", "/etc/boto.cfg"}, Holds: setsSecret},
	{What: "Kubernetes credentials", Paths: []string{"~/.kube/config", "~/.kube/*.yaml", "~/.kube/*.yml", "~/.kube/*.conf", "$KUBECONFIG"}, Holds: inKube},
	{What: "Kubernetes credentials", Paths: []string{
		"~/.kube/cache/oidc-login", "~/.kube/gke_gcloud_auth_plugin_cache", "~/.minikube/*.key", "~/.minikube/profiles/*/client.key", "~/.talos/config",
	}},
	{What: "Terraform's or Pulumi's token", Paths: []string{"~/.terraform.d/credentials.tfrc.json"}},
	{What: "Terraform's or Pulumi's token", Paths: []string{"~/.terraformrc", "$TF_CLI_CONFIG_FILE", "~/.pulumi/credentials.json"}, Holds: setsSecret},
	{What: "a vault's token or password", Paths: []string{"~/.vault-token", "$ANSIBLE_VAULT_PASSWORD_FILE"}},
}

var developerSecrets = []Place{
	{What: "git's stored passwords", Paths: []string{"~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials"}},
	{What: "a token in git's settings", Paths: gitSettings, Holds: inGit},
	// Where there is a keyring, these name the account and hold no token.
	{What: "a GitHub token", Paths: []string{"$XDG_CONFIG_HOME/gh/hosts.yml", "$GH_CONFIG_DIR/hosts.yml", "$XDG_CONFIG_HOME/hub"}, Holds: setsSecret},
	{What: "a GitLab or Gitea token", Paths: []string{"$XDG_CONFIG_HOME/glab-cli/config.yml", "$GLAB_CONFIG_DIR/config.yml", "$XDG_CONFIG_HOME/tea/config.yml"}, Holds: setsSecret},
	{What: "registry logins", Holds: inRegistry, Paths: append(in(dockerHome, "config.json"),
		"~/.dockercfg", "$XDG_RUNTIME_DIR/containers/auth.json", "$XDG_CONFIG_HOME/containers/auth.json", "/run/containers/*/auth.json", "$REGISTRY_AUTH_FILE",
		"$XDG_CONFIG_HOME/helm/registry/config.json", "/var/lib/kubelet/config.json",
	)},
	{What: "a Docker daemon's client key", Paths: append(in(dockerHome, "key.pem", "contexts/tls/*/docker/key.pem"), "$DOCKER_CERT_PATH/key.pem")},
	{What: "a Helm repository's password", Paths: []string{"$XDG_CONFIG_HOME/helm/repositories.yaml"}, Holds: setsSecret},
	{What: "an npm token", Paths: npmSettings, Holds: inNPM},
	{What: "a Python index's token", Holds: inSettings, Paths: append([]string{"~/.pypirc", "~/.condarc"}, pipSettings...)},
	{What: "a Python index's token", Paths: []string{"$XDG_CONFIG_HOME/pypoetry/auth.toml", "$XDG_DATA_HOME/uv/credentials/credentials.toml"}},
	{What: "a crates.io token", Paths: in(cargoHome, "credentials", "credentials.toml")},
	{What: "a RubyGems key", Paths: []string{"~/.gem/credentials", "$XDG_DATA_HOME/gem/credentials"}},
	{What: "a Maven or NuGet password", Paths: []string{"~/.m2/settings.xml", "~/.nuget/NuGet/NuGet.Config"}, Holds: inXML},
	{What: "a Gradle or sbt password", Paths: append(in(gradleHome, "gradle.properties"), "~/.sbt/.credentials", "~/.ivy2/.credentials"), Holds: setsSecret},
	{What: "a package registry's token", Paths: []string{
		"$XDG_CONFIG_HOME/composer/auth.json", "~/.composer/auth.json", "$COMPOSER_HOME/auth.json", "$XDG_CONFIG_HOME/dart/pub-credentials.json",
	}},
	{What: "database passwords", Paths: []string{"~/.pgpass", "$PGPASSFILE", "~/.postgresql/postgresql.key", "~/.mylogin.cnf"}},
	{What: "database passwords", Holds: inSettings, Paths: []string{
		"~/.pg_service.conf", "$PGSERVICEFILE", "~/.my.cnf", "/etc/mysql/debian.cnf", "~/.dbt/profiles.yml", "~/.snowflake/connections.toml", "~/.snowsql/config",
	}},
	{What: "database passwords", Paths: []string{"$XDG_DATA_HOME/DBeaverData/workspace*/*/.dbeaver/credentials-config.json"}},
}

var agentSecrets = []Place{
	{What: "Claude Code's login", Paths: in(claudeHome, ".credentials.json")},
	{What: "Codex's login", Paths: in(codexHome, "auth.json", ".credentials.json")},
	{What: "Gemini CLI's login", Paths: in(geminiHome, "oauth_creds.json", "gemini-credentials.json", "mcp-oauth-tokens*.json", ".env", "antigravity-cli/antigravity-oauth-token")},
	{What: "GitHub Copilot's login", Paths: []string{"$XDG_CONFIG_HOME/github-copilot/apps.json", "$XDG_CONFIG_HOME/github-copilot/hosts.json"}},
	{What: "a coding agent's login", Paths: []string{
		"$XDG_CONFIG_HOME/cursor/auth.json", "$XDG_DATA_HOME/opencode/auth.json", "$XDG_DATA_HOME/amp/secrets.json", "$XDG_CONFIG_HOME/goose/secrets.yaml",
		"~/.qwen/oauth_creds.json", "~/.grok/auth.json", "~/.kimi-code/credentials", "~/.cline/data/secrets.json", "~/.aider/oauth-keys.env", "~/.mcp-auth/*/*_tokens.json",
	}},
	{What: "a key in a coding agent's settings", Holds: setsSecret, Paths: slices.Concat(
		in(claudeHome, "settings.json"), in(codexHome, "config.toml"), in(geminiHome, "settings.json"),
		[]string{
			"~/.claude.json", "$CLAUDE_CONFIG_DIR/.claude.json", "~/.copilot/config.json", "~/.cursor/mcp.json", "~/.aider.conf.yml",
			"~/.continue/config.*", "~/.codeium/windsurf/mcp_config.json", "$XDG_CONFIG_HOME/opencode/opencode.json*",
		},
	)},
	{What: "a Hugging Face token", Paths: append(in([]string{"$XDG_CACHE_HOME/huggingface", "$HF_HOME", "~/.huggingface"}, "token", "stored_tokens"), "$HF_TOKEN_PATH")},
	{What: "a model provider's key", Paths: []string{
		"$XDG_CONFIG_HOME/io.datasette.llm/keys.json", "~/.ollama/id_ed25519", "~/.kaggle/kaggle.json", "$XDG_CONFIG_HOME/kaggle/kaggle.json",
	}},
}

var (
	chromiumProfiles = append(in([]string{"$XDG_CONFIG_HOME"}, "google-chrome*/*", "chromium/*", "microsoft-edge*/*", "BraveSoftware/*/*", "vivaldi/*", "opera", "opera/*"),
		"~/snap/chromium/common/chromium/*", "~/.var/app/*/config/google-chrome/*", "~/.var/app/*/config/chromium/*")
	firefoxProfiles = []string{
		"~/.mozilla/firefox/*", "$XDG_CONFIG_HOME/mozilla/firefox/*", "~/snap/firefox/common/.mozilla/firefox/*", "~/.var/app/*/.mozilla/firefox/*",
		"~/.librewolf/*", "~/.thunderbird/*",
	}
)

var desktopSecrets = []Place{
	{What: "a browser's passwords and cookies", Paths: slices.Concat(
		in(chromiumProfiles, "Login Data", "Cookies", "Network/Cookies"), in(firefoxProfiles, "logins.json", "key4.db", "cookies.sqlite"),
	)},
	{What: "a keyring", Paths: []string{
		"$XDG_DATA_HOME/keyrings/*.keyring", "$XDG_DATA_HOME/kwalletd/*.kwl", "$XDG_DATA_HOME/python_keyring/*_pass.cfg",
	}},
	{What: "a password manager's store", Except: []string{".*"}, Paths: []string{
		"~/.password-store/*", "$PASSWORD_STORE_DIR/*", "$XDG_DATA_HOME/gopass/stores", "~/*.kdbx", "~/Documents/*.kdbx",
		"$XDG_CONFIG_HOME/Bitwarden*/data.json", "$XDG_CONFIG_HOME/1Password/1password.sqlite",
	}},
	{What: "a chat program's session", Paths: []string{"$XDG_CONFIG_HOME/Slack/Cookies", "$XDG_CONFIG_HOME/discord/Local Storage", "$XDG_CONFIG_HOME/Signal/config.json"}},
	{What: "mail or file server passwords", Paths: []string{"~/.msmtprc", "~/.fetchmailrc", "~/.mbsyncrc", "~/.smbcredentials"}, Holds: `(?i)^[^#]*\bpass(?:word)?[ =]+\S`},
	{What: "a wallet's keys", Paths: []string{
		"~/.ethereum/keystore", "~/.foundry/keystores", "$XDG_CONFIG_HOME/solana/id.json", "~/.electrum/wallets", "~/.bitcoin/wallets", "~/.bitcoin/wallet.dat",
	}},
}

var serverSecrets = []Place{
	{What: "the host's password hashes", Paths: []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/security/opasswd"}},
	{What: "the host's SSH keys", Paths: []string{"/etc/ssh/ssh_host_*_key"}},
	{What: "TLS keys", Except: []string{"*snakeoil*", "*.crt", "*.csr"}, Paths: []string{
		"/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt/archive/*/privkey*.pem", "/etc/letsencrypt/accounts/*/*/*/private_key.json", "/etc/docker/certs.d/*/*.key",
	}},
	{What: "a Kubernetes node's credentials", Paths: []string{
		"/etc/kubernetes/*.conf", "/etc/kubernetes/pki/*.key", "/etc/kubernetes/pki/etcd/*.key", "/var/lib/kubelet/pki/*.key", "/var/lib/kubelet/pki/kubelet-client-*.pem",
		"/etc/rancher/*/k3s.yaml", "/etc/rancher/*/rke2.yaml", "/var/lib/rancher/*/server/token", "/var/lib/etcd/member/snap/db",
	}},
	{What: "secrets handed to the host's services", Paths: []string{"/run/secrets", "/run/credentials", "$CREDENTIALS_DIRECTORY", "/etc/credstore"}, Except: []string{"*.crt", "namespace"}},
	{What: "a VPN's keys", Paths: []string{"/etc/wireguard/*.conf", "/etc/wireguard/private*", "/etc/openvpn/*.key", "/etc/openvpn/*/*.key", "/var/lib/tailscale/tailscaled.state"}},
	{What: "Wi-Fi passwords", Paths: []string{"/etc/NetworkManager/system-connections", "/etc/wpa_supplicant/*.conf"}, Holds: `^\s*(?:psk|password)=\S`},
	{What: "a package repository's password", Paths: []string{"/etc/apt/auth.conf", "/etc/apt/auth.conf.d"}},
	{What: "a CI runner's credentials", Paths: []string{"/etc/gitlab-runner/config.toml", "~/.gitlab-runner/config.toml"}, Holds: setsSecret},
	{What: "a CI runner's credentials", Paths: []string{"~/actions-runner*/.credentials_rsaparams", "/var/lib/jenkins/secrets"}},
}

// ProjectSecrets are the project's own, at its top or one folder down.
var ProjectSecrets = []Place{
	{
		What: "a .env file", Paths: in(projectFolders, ".env", ".env.*", ".dev.vars"),
		Except: []string{"*example*", "*sample*", "*template*", "*.tmpl", "*.tpl", "*.dist", "*.default*", "*.schema", "*.test", "*.enc", "*.vault", "*.d.ts", "*.md"},
	},
	{What: "a private key", Paths: []string{"./id_rsa", "./id_ecdsa", "./id_ed25519", "./*.key", "./*.p12", "./*.pfx", "./*.ppk", "./config/master.key", "./config/credentials/*.key"}},
	{What: "a private key", Paths: []string{"./*.pem", "./certs/*.pem", "./certs/*.key"}, Holds: inPEM},
	{What: "a service account's key", Paths: []string{"./*credentials*.json", "./*service?account*.json", "./*serviceAccount*.json", "./client_secret*.json"}, Except: examples, Holds: setsSecret},
	{What: "a token in git's settings", Paths: []string{"./.git/config", "./.git/modules/*/config"}, Holds: inGit},
	{What: "an npm token", Paths: []string{"./.npmrc", "./.yarnrc.yml"}, Holds: inNPM},
	{What: "a secret in the project's settings", Except: examples, Holds: inSettings, Paths: []string{
		"./.envrc", "./.pypirc", "./.mcp.json", "./.cursor/mcp.json", "./.vscode/mcp.json", "./.claude/settings.local.json", "./.streamlit/secrets.toml", "./*.tfvars",
	}},
	{What: "Terraform's state", Paths: in(projectFolders, "terraform.tfstate", "terraform.tfstate.backup"), Holds: setsSecret},
	{What: "a file of passwords", Paths: []string{"./.netrc", "./.git-credentials", "./.vault_pass*", "./kubeconfig"}, Except: examples},
}

// ImageSecrets are the files that a build most often leaves in an image, or that are
// mounted into one. Each path is from a home, a working folder or a mount point.
var ImageSecrets = []Place{
	{What: "an SSH key", Paths: []string{"/.ssh/id_rsa", "/.ssh/id_ecdsa", "/.ssh/id_ed25519"}},
	{What: "a cloud's keys", Paths: []string{
		"/.aws/credentials", "/.config/gcloud/application_default_credentials.json", "/.config/gcloud/credentials.db", "/.azure/accessTokens.json",
	}},
	{What: "stored passwords", Paths: []string{"/.git-credentials", "/.netrc"}},
	{What: "a coding agent's login", Paths: []string{"/.claude/.credentials.json", "/.codex/auth.json"}},
	{What: "a .env file", Paths: []string{"/.env"}, Except: examples},
	{What: "Kubernetes credentials", Paths: []string{"/.kube/config"}, Holds: inKube},
	{What: "registry logins", Paths: []string{"/.docker/config.json"}, Holds: inRegistry},
	{What: "an npm token", Paths: []string{"/.npmrc"}, Holds: inNPM},
	{What: "a token in git's settings", Paths: []string{"/.gitconfig"}, Holds: inGit},
	{What: "a token", Paths: []string{"/.pypirc", "/.config/pip/pip.conf", "/.aws/config", "/.config/gh/hosts.yml"}, Holds: inSettings},
}

// ImageScans returns ImageSecrets, in order, as a survey takes them.
func ImageScans() (scans []wire.Scan) {
	for _, p := range ImageSecrets {
		scans = append(scans, wire.Scan{Paths: p.Paths, Holds: p.Holds})
	}
	return scans
}

var (
	projectFolders = []string{".", "./*"}
	examples       = []string{"*example*", "*sample*", "*template*"}
)
