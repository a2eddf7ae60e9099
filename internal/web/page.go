package web

import (
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzhttp"

	"gateway/config"
	"gateway/internal/web/access"
)

// Files under page/login are open to strangers, and those under page/app are not.
//
//go:embed page/*.html page/login page/app
var pageFiles embed.FS

var templates = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(pageFiles, "page/*.html")) })

func render(w http.ResponseWriter, name string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates().ExecuteTemplate(w, name, data) // only a client that has left makes it fail
}

func (s *Server) loginPage(w http.ResponseWriter, _ *http.Request) {
	render(w, "login.html", map[string]any{"SetUp": s.Access.SetupCode() != "", "Shortest": access.ShortestPassword})
}

// appPage names every module, so that the browser fetches them all at once.
func (s *Server) appPage(w http.ResponseWriter, _ *http.Request) {
	root, _ := fs.Sub(pageFiles, "page")
	shared, _ := fs.Glob(root, "app/*.js")
	grouped, _ := fs.Glob(root, "app/*/*.js")
	render(w, "app.html", map[string]any{"Modules": append(shared, grouped...), "HasPassword": s.Access.SetupCode() == "", "Shortest": access.ShortestPassword})
}

// asset lets the browser keep a file for as long as it stays the same.
func asset() http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, err := pageFiles.ReadFile("page" + r.URL.Path)
		if err != nil {
			writeError(w, failure{http.StatusNotFound, "the page has no such file"})
			return
		}
		w.Header().Set("Cache-Control", "private, no-cache")
		w.Header().Set("ETag", `W/"`+config.Hash(content)[:16]+`"`)
		http.ServeFileFS(w, r, pageFiles, "page"+r.URL.Path)
	}))
}
