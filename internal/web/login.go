package web

import (
	"errors"
	"net/http"
	"net/url"

	"gateway/internal/web/access"
)

// cookieName holds the port, since browsers share cookies among a host's ports, and tunnels put many gateways on localhost.
func cookieName(r *http.Request) string { return "gateway" + (&url.URL{Host: r.Host}).Port() }

// setSession with no session deletes the cookie.
func setSession(c call, session string) {
	cookie := &http.Cookie{Name: cookieName(c.Request), Value: session, Path: "/", HttpOnly: true, Secure: c.TLS != nil, SameSite: http.SameSiteLaxMode}
	if session == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(c.w, cookie)
}

func (s *Server) logIn(c call, credentials access.Credentials) (nothing, error) {
	client := peerOf(c.Request).String()
	session, err := s.Access.LogIn(client, credentials)
	if err == nil {
		setSession(c, session)
	}
	if !errors.Is(err, access.ErrWrong) {
		return nothing{}, err
	}
	s.Log.Warn("a login was refused", "from", client)
	switch {
	case credentials.Key != "":
		return nothing{}, failure{http.StatusUnauthorized, "this link is no longer valid"}
	case credentials.Code != "":
		return nothing{}, failure{http.StatusUnauthorized, "that is not the set-up code; take the one that the gateway printed last"}
	}
	return nothing{}, failure{http.StatusUnauthorized, "that is not the password"}
}

func (s *Server) logOut(c call, _ nothing) (nothing, error) {
	if cookie, err := c.Cookie(cookieName(c.Request)); err == nil {
		s.Access.EndSession(cookie.Value)
	}
	setSession(c, "")
	return nothing{}, nil
}

type passwordChange struct {
	Present  string `json:"present,omitempty"`
	Password string `json:"password"`
}

func (s *Server) changePassword(c call, change passwordChange) (nothing, error) {
	if memberOf(c.Request).local {
		return nothing{}, s.Access.SetPassword(change.Password)
	}
	err := s.Access.ChangePassword(peerOf(c.Request).String(), change.Present, change.Password)
	if errors.Is(err, access.ErrWrong) {
		return nothing{}, failure{http.StatusForbidden, "that is not the present password"}
	}
	if err == nil {
		setSession(c, s.Access.StartSession())
	}
	return nothing{}, err
}

func (s *Server) tokens(call, nothing) ([]access.Token, error) { return s.Access.Tokens(), nil }

type tokenOrder struct {
	Name     string `json:"name"`
	ReadOnly bool   `json:"read_only"`
}

func (s *Server) createToken(_ call, order tokenOrder) (access.Token, error) {
	return s.Access.CreateToken(order.Name, order.ReadOnly)
}

func (s *Server) revokeToken(c call, _ nothing) (nothing, error) {
	return nothing{}, s.Access.RevokeToken(c.PathValue("name"))
}
