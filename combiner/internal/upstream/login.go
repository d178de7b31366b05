package upstream

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/oauth"
)

// Login returns the OAuth login that the server has under def, or why it has
// none. A disabled server has one too.
func (s *Server) Login(def *config.Connection) (*oauth.Login, error) {
	if login := s.options.Logins.For(s.name, def, s.loggedIn); login != nil {
		return login, nil
	} else if def.Problem != "" {
		return nil, fmt.Errorf("server '%s' is not available: %s", s.name, def.Problem)
	}
	return nil, fmt.Errorf("server '%s' has no OAuth login: that is for an entry with a url, and with no bearer or Authorization header", s.name)
}

// loggedIn has the server try its new token: at once if it is down, and else on
// its lists, which may be longer now. Chats keep their sessions.
func (s *Server) loggedIn() {
	s.update(nil, func() {
		if s.state == control.Disabled {
			return
		}
		if s.retryLocked(); s.state == control.AuthFailed {
			s.state, s.problem = control.Starting, nil
		}
		s.run.retry.raise() // an attempt that is under way may be about to fail
		if s.conn != nil {
			s.conn.listsMayHaveChanged()
		}
	})
}

// noteOutcome tells the login how a call or a connection has fared.
func (l *link) noteOutcome(err error) {
	if l.login == nil {
		return
	} else if err == nil {
		l.login.Worked()
	} else if need := neededLogin(err); need != nil {
		l.login.Want(need)
	}
}

func neededLogin(err error) *oauth.Needed {
	need, _ := errors.AsType[*oauth.Needed](err)
	return need
}

// isRefusedLogin reports whether err says that our credentials will not do.
func isRefusedLogin(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && (e.status == http.StatusUnauthorized || e.status == http.StatusForbidden)
}

// awaitsUser reports whether trying again is of no use until the user has acted.
func awaitsUser(err error) bool {
	need := neededLogin(err)
	return isRefusedLogin(err) && (need == nil || !need.Passing)
}

// redact returns text without the server's secrets.
func (l *link) redact(text string) string {
	if l.login != nil {
		text = l.login.Redact(text)
	}
	return l.def.Redact(text)
}
