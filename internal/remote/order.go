package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"gateway/config"
	"gateway/internal/signature"
	"gateway/internal/spec"
)

// Files that mean something in a bundle.
const (
	ConfigFile = "gateway.yaml"
	BrokerFile = "broker.yaml"
)

// Limits of an order.
const (
	MaxOrderSize  = 1 << 20
	MaxFiles      = 1000
	MaxBundleSize = spec.MaxFileSize
	MaxTrial      = time.Hour
	DefaultTrial  = 30 * time.Second
	// MaxSequence is the last whole number that every reader of JSON gets right.
	MaxSequence = 1<<53 - 1
)

// Order is what an operator signs: a bundle, or the URL of a system update.
type Order struct {
	Sequence int64  `json:"sequence"`
	To       Target `json:"to"`
	// Only narrows a group to some of its boxes.
	Only  []string        `json:"only,omitempty"`
	Time  time.Time       `json:"time,omitzero"`
	Note  string          `json:"note,omitempty"`
	Trial string          `json:"trial,omitempty"`
	Files map[string]File `json:"files,omitempty"`
	URL   string          `json:"url,omitempty"`
}

// Kind is Desired or Update.
func (o Order) Kind() string {
	if o.URL != "" {
		return Update
	}
	return Desired
}

// TrialLength returns how long a box is to watch the bundle.
func (o Order) TrialLength() (time.Duration, error) {
	if o.Trial == "" {
		return DefaultTrial, nil
	}
	length, err := spec.ParseDuration(o.Trial)
	if err != nil || length < 0 || length > MaxTrial {
		return 0, errors.New("its trial must be a duration like 30s, of at most 1h")
	}
	return length, nil
}

// Check finds what is wrong with an order for any box that takes bundles of up to maxSize bytes.
func (o Order) Check(maxSize int64) error {
	if o.Sequence < 1 || o.Sequence > MaxSequence {
		return fmt.Errorf("its sequence must be between 1 and %d", int64(MaxSequence))
	}
	if err := o.To.Check(); err != nil {
		return fmt.Errorf("its target is wrong: %w", err)
	}
	if o.Kind() == Update {
		if address, err := url.Parse(o.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return errors.New("its url must start with https:// or http://")
		}
		return nil
	}
	if _, err := o.TrialLength(); err != nil {
		return err
	}
	return checkFiles(o.Files, maxSize)
}

func checkFiles(files map[string]File, maxSize int64) error {
	if _, has := files[ConfigFile]; !has {
		return errors.New("it holds no " + ConfigFile)
	}
	if len(files) > MaxFiles {
		return fmt.Errorf("it is too large: %d files, where a box takes %d", len(files), MaxFiles)
	}
	maxSize = min(maxSize, MaxBundleSize)
	left := maxSize
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		switch {
		case !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
			return fmt.Errorf("the path %q does not stay inside the configuration's folder", name)
		case config.BelongsToBox(name):
			return fmt.Errorf("%s belongs to the box, and no bundle may replace it", name)
		case !file.wellFormed():
			return fmt.Errorf("%s needs a size, and its sha256 and chunks as 64 lower-case hex digits", name)
		case file.Size > left:
			return fmt.Errorf("it is too large: its files may take %s together", humanize.Bytes(uint64(maxSize)))
		case name == ConfigFile && file.Size > config.MaxSize:
			return fmt.Errorf("it is too large: %s may take %d MB", ConfigFile, config.MaxSize>>20)
		}
		left -= file.Size
	}
	return nil
}

// Envelope is an order with its signature.
type Envelope struct {
	Signed json.RawMessage `json:"signed"`
	// Signature is the content of minisign's .minisig file.
	Signature []byte `json:"signature"`
	// Failed marks, in a target's history, a bundle that the boxes could not run.
	Failed bool `json:"failed,omitempty"`
}

// Seal signs an order.
func Seal(order Order, signer signature.Signer) (Envelope, error) {
	signed, err := json.Marshal(order)
	if err != nil {
		return Envelope{}, err
	}
	proof, err := signer.Sign(bytes.NewReader(signed), fmt.Sprintf("sequence %d for %s", order.Sequence, order.To))
	return Envelope{Signed: signed, Signature: proof}, err
}

// ParseEnvelope reads a message. Nothing in it is to be trusted before Verify.
func ParseEnvelope(payload []byte) (e Envelope, err error) {
	if len(payload) > MaxOrderSize {
		return e, fmt.Errorf("it is too large: an order may take %d MB, and files travel as chunks", MaxOrderSize>>20)
	}
	if json.Unmarshal(payload, &e) != nil || e.Signed == nil {
		return e, errors.New(`it is not JSON like {"signed": {…}, "signature": "base64 of the .minisig file"}`)
	}
	return e, nil
}

// Payload returns the message. The order stays byte for byte as it was signed, which json.Marshal would not ensure.
func (e Envelope) Payload() []byte {
	proof, _ := json.Marshal(e.Signature) // bytes always encode
	payload := fmt.Appendf(nil, `{"signed":%s,"signature":%s`, e.Signed, proof)
	if e.Failed {
		payload = append(payload, `,"failed":true`...)
	}
	return append(payload, '}')
}

// ID names the order in results.
func (e Envelope) ID() string { return config.Hash(e.Signed)[:16] }

// Verify returns the key that signed the order. A signed file's last line break is not part of the JSON value, and is put back.
func (e Envelope) Verify(keys signature.Keys) (signer signature.Key, err error) {
	for _, ending := range []string{"", "\n", "\r\n"} {
		if signer, err = keys.Verify(slices.Concat(e.Signed, []byte(ending)), e.Signature); !errors.Is(err, signature.ErrAltered) {
			break
		}
	}
	return signer, err
}

// Order refuses a field that it does not know, since that might have narrowed the order.
func (e Envelope) Order() (order Order, err error) {
	decoder := json.NewDecoder(bytes.NewReader(e.Signed))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&order); err != nil {
		return order, fmt.Errorf("this version of the gateway cannot read it: %w", err)
	}
	return order, nil
}
