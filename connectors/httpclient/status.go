package httpclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"gateway/internal/spec"
)

const (
	maxErrorBody = 256 << 10
	maxQuote     = 300
	maxWait      = time.Hour
	// shortestSecret keeps bits of ordinary words from being masked.
	shortestSecret = 8
)

// StatusError is an answer other than 2xx.
type StatusError struct {
	Status int
	// Message is what the server said, taken out of its JSON.
	Message string
	wait    time.Duration
}

func newStatusError(request *http.Request, response *http.Response) *StatusError {
	failure := &StatusError{Status: response.StatusCode, wait: parseRetryAfter(response.Header)}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	var document any
	if json.Unmarshal(body, &document) == nil {
		failure.Message = strings.Join(messagesIn(document), ": ")
	}
	if failure.Message == "" && !IsPage(body) {
		failure.Message = strings.TrimSpace(string(body))
	}
	// Servers quote the request. The configuration can mask neither a fetched token, nor an encoded password, nor a key in the query.
	_, credentials, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	for _, secret := range []string{credentials, request.URL.RawQuery} {
		if len(secret) >= shortestSecret {
			failure.Message = strings.ReplaceAll(failure.Message, secret, spec.Mask)
		}
	}
	return failure
}

// StatusOf returns the status of the answer that an error stands for, or zero.
func StatusOf(err error) int {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		return answer.Status
	}
	return 0
}

// messagesIn finds the prose in the error documents of InfluxDB, AAS and OAuth2 servers.
func messagesIn(document any) (messages []string) {
	switch document := document.(type) {
	case string:
		return []string{document}
	case []any:
		for _, item := range document {
			messages = append(messages, messagesIn(item)...)
		}
	case map[string]any:
		for _, key := range []string{"error", "message", "messages", "text", "detail", "data", "error_message"} {
			messages = append(messages, messagesIn(document[key])...)
		}
	}
	return messages
}

func parseRetryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxWait)
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	// The server's clock is the better one: the box may believe that it is 1970.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxWait)
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the server answered %d %s", e.Status, http.StatusText(e.Status))
	if quote := strings.Join(strings.Fields(e.Message), " "); len(quote) > maxQuote {
		text += ": " + strings.ToValidUTF8(quote[:maxQuote], "") + "…"
	} else if quote != "" {
		text += ": " + quote
	}
	if e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden {
		text += "; check the credentials and their permissions"
	}
	return text
}

// StatusCode returns the HTTP status.
func (e *StatusError) StatusCode() int { return e.Status }

// RetryAfter is how long the server asked to be left alone, or zero.
func (e *StatusError) RetryAfter() time.Duration { return e.wait }
