package standin

import "net/http"

// Real is a sandbox that a product's own programs have made.
type Real struct {
	// Agent reaches the product's agent in it, at that agent's own paths.
	Agent http.Handler
	Stop  func()
}

// Backend makes one from a template or snapshot. Its agent must ask for the
// token, if there is one.
type Backend func(id, template, token string) (Real, error)

// Use has the stand-in play only the control API and the proxy, in front of the
// backend's sandboxes. Call it before the server starts.
func (s *Server) Use(b Backend) { s.backend = b }
