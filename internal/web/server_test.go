package web

import (
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gateway/config"
	"gateway/internal/web/access"
)

func TestTheManualListsEveryRoute(t *testing.T) {
	manual, err := os.ReadFile("../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`?]*)").FindAllStringSubmatch(string(manual), -1) {
		listed = append(listed, row[1])
	}
	s := NewServer(Options{})
	routes := s.routes()
	maps.Copy(routes, s.openRoutes())
	for pattern := range routes {
		route := strings.NewReplacer("{$}", "", "...", "").Replace(pattern)
		if i := slices.Index(listed, route); i < 0 {
			t.Errorf("docs/api.md lacks %s", route)
		} else {
			listed = slices.Delete(listed, i, i+1)
		}
	}
	if len(listed) > 0 {
		t.Errorf("docs/api.md lists routes that do not exist: %q", listed)
	}
}

func TestOtherMachinesAreSentToHTTPS(t *testing.T) {
	keeper, err := access.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := NewServer(Options{Access: keeper})
	for target, want := range map[string]int{"http://192.0.2.7:8443/login": http.StatusSeeOther, "https://192.0.2.7:8443/login": http.StatusOK} {
		answer := httptest.NewRecorder()
		s.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil))
		if answer.Code != want || want == http.StatusSeeOther && answer.Header().Get("Location") != "https://192.0.2.7:8443/" {
			t.Errorf("%s answers %d, %v", target, answer.Code, answer.Header())
		}
		if policy := answer.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}
	}
}

func TestTheOwnCertificateIsKept(t *testing.T) {
	s := NewServer(Options{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	first, err := s.certificate(config.Web{}, []string{"press-7.local"})
	if err != nil {
		t.Fatal(err)
	}
	second, err := s.certificate(config.Web{}, nil)
	if err != nil || !first.Leaf.Equal(second.Leaf) || first.Leaf.VerifyHostname("press-7.local") != nil {
		t.Errorf("the certificate is for %q, and then for %q: %v", first.Leaf.DNSNames, second.Leaf.DNSNames, err)
	}
}
