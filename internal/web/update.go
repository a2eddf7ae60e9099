package web

import (
	"errors"
	"io"
	"net/http"
	"time"

	"gateway/internal/appliance"
)

// System is what an appliance runs.
type System struct {
	appliance.State
	Words string `json:"state"`
}

func systemOf(state appliance.State, err error) (System, error) {
	if errors.Is(err, appliance.ErrAbsent) {
		err = failure{http.StatusNotFound, err.Error()}
	} else if refusal, ok := errors.AsType[appliance.Refusal](err); ok {
		err = badRequest("%v", refusal)
	}
	return System{state, state.Words()}, err
}

func currentSystem(c call, _ nothing) (System, error) {
	return systemOf(appliance.Current(c.Context()))
}

// installUpdate streams the file to the updater, which reads no more than its signed manifest announces.
func (s *Server) installUpdate(c call, _ nothing) (System, error) {
	body := slowUpload{http.MaxBytesReader(c.w, c.Body, appliance.LargestUpdate), http.NewResponseController(c.w)}
	state, err := appliance.Install(c.Context(), body)
	if err == nil {
		s.Log.Info("an update is installed, and the box restarts", "version", state.Last.Version, "by", memberOf(c.Request).author)
	} else if _, refused := errors.AsType[appliance.Refusal](err); refused {
		s.Log.Warn(err.Error(), "by", memberOf(c.Request).author)
		// A browser shows no answer until it has sent everything.
		_, _ = io.Copy(io.Discard, body)
	}
	return systemOf(state, err)
}

// slowUpload may take any time, as long as it moves.
type slowUpload struct {
	io.Reader
	connection *http.ResponseController
}

func (u slowUpload) Read(into []byte) (int, error) {
	deadline := time.Now().Add(transferTimeout)
	_, _ = u.connection.SetReadDeadline(deadline), u.connection.SetWriteDeadline(deadline) // else the server's own hold
	return u.Reader.Read(into)
}
