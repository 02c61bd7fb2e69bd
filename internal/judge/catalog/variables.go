package catalog

import "strings"

// These match a variable's name in capitals, with "_" at each end.
var (
	secretName = matches(`_(SECRETS?|[A-Z]*TOKEN|[A-Z]*PASSWORD|PASSWD|PASSPHRASE|APIKEY|PRIVATEKEY|CREDENTIALS?|JWT)_|` +
		`_(API|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|DEPLOY|APP|APPLICATION|SERVICE|ROLE|ACCOUNT|CONSUMER|ADMIN|AUTH|LICENSE|SUBSCRIPTION|STORAGE|SSH|AGE)_KEYS?_|` +
		`_(OPENAI|ANTHROPIC|CLAUDE|GEMINI|OPENROUTER|GROQ|MISTRAL|FAL|KAGGLE|STRIPE|SENDGRID|MAILGUN|SUPABASE)_KEY_|` +
		`._(PASS|PWD|PAT|AUTH|CONNECTION_STRING)_$|_WEBHOOK_(URL_)?$|` +
		`^_(SSHPASS|BW_SESSION|DOCKER_AUTH_CONFIG|DATABASE_URL)_$|^_OP_SESSION_`)
	// aboutASecret says where a secret is or how it is used, and holds none.
	aboutASecret = matches(`_(FILE|PATH|DIR|HOME|SOCK|SOCKET|FD|DESCRIPTOR|NAME|ID|ARN|REF|USER|USERNAME|HOST|PORT|ENDPOINT|URI|ISSUER|AUDIENCE|TYPE|MODE|METHOD|ALGORITHM|` +
		`HEADER|PROVIDER|BACKEND|STORE|HELPER|COMMAND|CMD|PROCESS|TTL|TIMEOUT|EXPIRY|EXPIRATION|LIFETIME|LIMIT|LENGTH|COUNT|BUDGET|SECONDS|MS|ENABLED?|DISABLED?|REQUIRED)_$|` +
		`_(TOKEN|SECRET|REQUEST|AUTH|JWT)_URL_$|_(PUBLIC|PUBLISHABLE|USE|NO|SKIP|ALLOW|REQUIRE|ENABLE|DISABLE|MAX|MIN|RANDOM)_|` +
		`^_(GOOGLE_APPLICATION_CREDENTIALS|XDG_ACTIVATION_TOKEN|PASSWORD_STORE_.*|CREDENTIALS_DIRECTORY|GCM_CREDENTIAL_.*)_$|` +
		`^_CLOUDSDK_PROXY_PASSWORD_$`) // srt makes it up, for its own proxy
)

// LooksSecret reports whether a variable's name says that its value is a secret.
// KEY alone does not: GPG_KEY, in every Python image, is a public fingerprint.
func LooksSecret(variableName string) bool {
	name := "_" + strings.NewReplacer("-", "_", ".", "_", ":", "_").Replace(strings.ToUpper(variableName)) + "_"
	return secretName(name) && !aboutASecret(name)
}
