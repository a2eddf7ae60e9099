package aas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"gateway/aas"
	"gateway/connectors/httpclient"
)

// suspectAfter is how often in a row the writes to an element may fail before that is taken to last.
const suspectAfter = 5

// judge tells a value that the server will never take from a server that takes nothing just now.
// The status does not: some answer a bad value with 500, and a proxy or a wrong dialect gets 400 for everything.
type judge struct {
	// worked says that the server has taken the last value that it did not refuse.
	worked bool
	// failures counts those in a row, by element.
	failures map[string]int
}

// stuck is a failure that lasts, and may be one element's alone.
type stuck struct{ error }

func (s stuck) Unwrap() error { return s.error }

func isRefusal(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, httpclient.StatusOf(err))
}

// mayConcernOne is true of the answers that a working server may give for a single twin or element.
func mayConcernOne(err error) bool {
	return isRefusal(err) || slices.Contains([]int{http.StatusForbidden, http.StatusInternalServerError}, httpclient.StatusOf(err))
}

// write wraps aas.ErrRefused in the error for a value that is to blame.
func (j *judge) write(ctx context.Context, w write) error {
	element := w.submodel.URL + " " + w.path
	err := w.submodel.Write(ctx, w.path, w.element)
	if mayConcernOne(err) {
		if j.failures[element]++; isRefusal(err) || j.failures[element] >= suspectAfter {
			err = j.question(ctx, w, err)
		}
	}
	refused := errors.Is(err, aas.ErrRefused)
	j.worked = err == nil || refused && j.worked
	if err == nil || refused {
		delete(j.failures, element)
	} else if mayConcernOne(err) && j.failures[element] >= suspectAfter {
		return stuck{err}
	}
	return err
}

// question blames the value if the server does take the one that the element has now.
func (j *judge) question(ctx context.Context, w write, failure error) error {
	if w.submodel.Read(ctx) != nil {
		return failure
	}
	switch present := w.submodel.Find(w.path); {
	case present == nil:
		return failure
	case present.Text == "":
		// With no value to try, only the other elements can speak for the server.
		if !j.worked || !isRefusal(failure) {
			return failure
		}
	case w.submodel.Write(ctx, w.path, *present) != nil:
		return failure
	default:
		if failure = w.submodel.Write(ctx, w.path, w.element); !mayConcernOne(failure) {
			return failure
		}
	}
	return fmt.Errorf("%w: %w", aas.ErrRefused, failure)
}
