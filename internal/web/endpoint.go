package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"gateway/config"
	"gateway/internal/engine"
	"gateway/internal/web/access"
)

// Limits of a request's JSON. The larger leaves room for two configurations.
const (
	largestRequest = 3 * config.MaxSize
	largestLogin   = 16 << 10
)

// call is one request to the API.
type call struct {
	*http.Request
	w http.ResponseWriter
}

// nothing is a request without a body, or an answer without content.
type nothing struct{}

// endpoint makes a handler of a function from JSON to JSON.
func endpoint[In, Out any](serve func(call, In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in In
		if _, none := any(in).(nothing); !none {
			if err := readJSON(w, r, &in); err != nil {
				writeError(w, err)
				return
			}
		}
		out, err := serve(call{r, w}, in)
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, out)
	})
}

func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	limit := int64(largestRequest)
	if memberOf(r) == nil {
		limit = largestLogin
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, large := errors.AsType[*http.MaxBytesError](err); err != nil && !large {
		return badRequest("the request is not the JSON that this route takes: %v", err)
	}
	return err
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // a client that has left needs no answer
}

// failure is an error with its HTTP status.
type failure struct {
	status int
	text   string
}

func (f failure) Error() string { return f.text }

func badRequest(format string, args ...any) error {
	return failure{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// problem is the body of every answer that is not a success.
type problem struct {
	Error    string   `json:"error"`
	Mistakes mistakes `json:"mistakes,omitempty"`
}

type mistake struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	// Path is the keys that lead to the setting, where that is known.
	Path []string `json:"path,omitempty"`
}

// mistakes are those of one text.
type mistakes []mistake

func (all mistakes) Error() string {
	lines := make([]string, len(all))
	for i, m := range all {
		lines[i] = fmt.Sprintf("line %d: %s", m.Line, m.Message)
	}
	return strings.Join(lines, "\n")
}

func mistakesIn(err error) mistakes {
	all, _ := errors.AsType[mistakes](err)
	if found, ok := errors.AsType[*config.Error](err); ok {
		for _, m := range found.Mistakes {
			all = append(all, mistake{Line: m.Line, Column: m.Column, Message: m.Message})
		}
	}
	return all
}

func writeError(w http.ResponseWriter, err error) {
	status, body := http.StatusInternalServerError, problem{Error: err.Error(), Mistakes: mistakesIn(err)}
	if f, ok := errors.AsType[failure](err); ok {
		status = f.status
	} else if soon, ok := errors.AsType[access.TooSoon](err); ok {
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", strconv.Itoa(int(soon.Wait.Seconds())))
	} else if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		status, body.Error = http.StatusRequestEntityTooLarge, fmt.Sprintf("this route takes at most %d kB", large.Limit>>10)
	} else if _, ok := errors.AsType[access.Refusal](err); ok {
		status = http.StatusBadRequest
	}
	switch {
	case len(body.Mistakes) > 0:
		status = http.StatusUnprocessableEntity
	case errors.Is(err, config.ErrConflict):
		status = http.StatusConflict
	case errors.Is(err, fs.ErrNotExist):
		status = http.StatusNotFound
	case errors.Is(err, engine.ErrStopped):
		status = http.StatusServiceUnavailable
	}
	writeJSON(w, status, body)
}

// number reads a whole number from a path or a query. Nothing is 0.
func number(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 0) {
		return 0, badRequest("%q is not a whole number", text)
	}
	return n, nil
}
