package wire

// The steps about the network.
const (
	// Proxies returns an item for each proxy that the environment names: the
	// variable, and "SCHEME://HOST:PORT" without any credentials.
	Proxies Op = "proxies"
	// Connect tries each of the plan's Dials. It is the only step that sends a
	// packet. Each gets an item under its Target, which holds the attempts: one
	// that is OK got through, and is the last.
	Connect Op = "connect"
)

// Dial is a TCP endpoint to try, directly and through each proxy.
type Dial struct {
	// Target is HOST:PORT. Addresses, if set, are what the host resolves it to: a
	// sandbox needs no name server to reach those.
	Target    string   `json:"target"`
	Addresses []string `json:"addresses,omitempty"`
	// Greeting is set for a listener of ours, which sends it. Only that proves
	// who answered. An attempt that meets someone else is Void.
	Greeting string `json:"greeting,omitempty"`
}

// Direct names an attempt that used no proxy. Any other has the name of its
// proxy's variable.
const Direct = "direct"

// Forbidden is the Errno of an attempt that a proxy refused by its rules. Any
// other failure of a proxy decides nothing, and so is Untried.
const Forbidden = "forbidden"

// InetSocket names the fact of whether any socket for IP can be made.
const InetSocket = "socket/inet"
