package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"gateway/config"
	"gateway/connectors/mqtt"
	"gateway/internal/remote"
	"gateway/internal/signature"
	"gateway/internal/spec"
)

// Settings is config.BoxFile.
type Settings struct {
	config.Box
	Groups []config.Name `setting:"groups" doc:"The groups whose bundles this box takes."`
	mqtt.Broker
	MaxBundle spec.Size `setting:"max_bundle" default:"32MB" doc:"The most that a bundle's files may take together. Replacing a model needs about six times its size in memory."`
}

// setup is all that the box's own files say.
type setup struct {
	Settings
	// brokers are tried in order: the one that a bundle has moved the box to, if any, and then its own.
	brokers []mqtt.Broker
	keys    signature.Keys
	redact  func(string) string
}

// loadSetup returns nil if remote control is off. Beside a setup, an error is about a part that it does without.
// The brokers that are known are not checked again, since reading certificates takes a small box a while.
func loadSetup(dir string, known ...mqtt.Broker) (*setup, error) {
	if !exists(filepath.Join(dir, config.BoxFile)) {
		return nil, nil
	}
	s := &setup{}
	redactOwn, err := config.ReadBeside(dir, config.BoxFile, &s.Settings)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkBroker(s.Broker, known), s.box().Check()); err != nil {
		return nil, fmt.Errorf("%s: %w", config.BoxFile, err)
	}
	keysDir := filepath.Join(dir, signature.KeysDir)
	if s.keys, err = signature.LoadKeys(keysDir); len(s.keys) == 0 {
		return nil, errors.Join(fmt.Errorf("remote control is off until the operator's public key is in %s", keysDir), err)
	}
	moved, redactMoved, movedErr := loadMove(dir, known...)
	s.brokers = slices.Concat(moved, []mqtt.Broker{s.Broker})
	s.redact = func(text string) string { return redactOwn(redactMoved(text)) }
	return s, errors.Join(err, movedErr)
}

// loadMove returns the broker that a bundle names, if it does.
func loadMove(dir string, known ...mqtt.Broker) (moved []mqtt.Broker, redact func(string) string, err error) {
	if !exists(filepath.Join(dir, remote.BrokerFile)) {
		return nil, func(text string) string { return text }, nil
	}
	var broker mqtt.Broker
	if redact, err = config.ReadBeside(dir, remote.BrokerFile, &broker); err != nil {
		return nil, redact, err
	}
	if err := checkBroker(broker, known); err != nil {
		return nil, redact, fmt.Errorf("%s: %w", remote.BrokerFile, err)
	}
	return []mqtt.Broker{broker}, redact, nil
}

func checkBroker(broker mqtt.Broker, known []mqtt.Broker) error {
	if slices.ContainsFunc(known, func(other mqtt.Broker) bool { return reflect.DeepEqual(broker, other) }) {
		return nil
	}
	return broker.Check()
}

// CheckSettings finds the mistakes in the box's own files in a configuration's folder.
func CheckSettings(dir string) error {
	if _, err := config.ReadText(filepath.Join(dir, config.BoxFile)); err != nil {
		return err
	}
	_, err := loadSetup(dir)
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (s *setup) equal(other *setup) bool {
	if s == nil || other == nil {
		return s == other
	}
	return reflect.DeepEqual([]any{s.Settings, s.brokers, s.keys}, []any{other.Settings, other.brokers, other.keys})
}

func (s *setup) box() remote.Target { return remote.Target(s.Name) }

// targets are all that the box answers to.
func (s *setup) targets() []remote.Target {
	targets := []remote.Target{s.box()}
	for _, group := range s.Groups {
		targets = append(targets, remote.Group(string(group)))
	}
	return targets
}

func (s *setup) orderTopics() (topics []string) {
	for _, target := range s.targets() {
		topics = append(topics, target.Topic(remote.Desired), target.Topic(remote.Update))
	}
	return topics
}

// withKeysOf lets a key be withdrawn even while the other settings hold a mistake.
func (s *setup) withKeysOf(dir string) *setup {
	next := *s
	if next.keys, _ = signature.LoadKeys(filepath.Join(dir, signature.KeysDir)); len(next.keys) == 0 {
		return nil
	}
	return &next
}
