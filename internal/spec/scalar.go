package spec

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/event"
	"gateway/internal/suggest"
)

func (d *decoder) scalar(node *Node, into reflect.Value, form form, s setting) error {
	node.NamesFile = form == formPath || form == formFile
	var value any
	var err error
	switch form {
	case formCustom:
		return into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(node.Text))
	case formBool:
		value, err = parseBool(node)
	case formInt:
		value, err = parseInt(node, s, into.Type().Bits())
	case formFloat:
		value, err = parseFloat(node, s)
	case formDuration:
		value, err = parseDuration(node, s)
	case formLiteral:
		value = parseLiteral(node)
	case formPath:
		value = Resolve(d.dir, node.Text)
	case formFile:
		value, err = ReadFile(Resolve(d.dir, node.Text))
	default:
		value, err = parseText(node, s)
	}
	if err == nil {
		into.Set(reflect.ValueOf(value).Convert(into.Type()))
	}
	return err
}

// Resolve returns path as seen from dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ReadFile reads a file of at most MaxFileSize.
func ReadFile(path string) (File, error) {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		hint := ""
		neighbours, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
		for i, neighbour := range neighbours {
			neighbours[i] = filepath.Base(neighbour)
		}
		if nearest, found := suggest.Nearest(filepath.Base(path), neighbours); found {
			hint = fmt.Sprintf("; did you mean %q?", nearest)
		}
		return File{}, fmt.Errorf("there is no file %s%s", path, hint)
	}
	if err == nil && info.IsDir() {
		return File{}, fmt.Errorf("%s is a folder, and a file is needed", path)
	}
	if err == nil && info.Size() > MaxFileSize {
		return File{}, fmt.Errorf("%s is larger than %d MB", path, MaxFileSize>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	// Room for all of it from the start, or a large model would be held twice.
	var data bytes.Buffer
	if info != nil {
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	_, err = data.ReadFrom(io.LimitReader(file, MaxFileSize))
	return File{Path: path, Data: data.Bytes()}, err
}

func parseText(node *Node, s setting) (string, error) {
	if s.required && node.Text == "" {
		return "", errors.New("it is empty")
	}
	if s.choices == nil {
		return node.Text, nil
	}
	i := slices.IndexFunc(s.choices, func(choice string) bool { return strings.EqualFold(choice, node.Text) })
	if i < 0 {
		return "", fmt.Errorf("%q is not possible%s", node.Written, suggest.Hint(node.Text, s.choices))
	}
	return s.choices[i], nil
}

func parseBool(node *Node) (bool, error) {
	switch strings.ToLower(node.Text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", node.Written)
}

func parseFloat(node *Node, s setting) (float64, error) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(node.Text, "_", ""), 64)
	if whole, hexErr := strconv.ParseUint(node.Text, 0, 64); err != nil && hexErr == nil {
		number, err = float64(whole), nil // 0x48 or 0b101, as data sheets write them
	}
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, fmt.Errorf("%q is not a number; write one like 10, 0.5 or 1e9", node.Written)
	}
	return number, within(number, s, func(bound string) (float64, error) { return strconv.ParseFloat(bound, 64) })
}

func parseInt(node *Node, s setting, bits int) (int64, error) {
	number, err := parseFloat(node, s)
	switch {
	case err != nil:
		return 0, err
	case number != math.Trunc(number):
		return 0, fmt.Errorf("%q is not a whole number", node.Written)
	case math.Abs(number) > min(event.MaxExactFloat, math.Ldexp(1, bits-1)-1):
		return 0, fmt.Errorf("%q is too large", node.Written)
	}
	return int64(number), nil
}

func parseDuration(node *Node, s setting) (time.Duration, error) {
	duration, err := ParseDuration(node.Text)
	switch {
	case err != nil:
		return 0, err
	case s.least == "" && duration <= 0:
		return 0, errors.New("it must be longer than zero")
	}
	return duration, within(duration, s, ParseDuration)
}

func within[T cmp.Ordered](value T, s setting, parse func(string) (T, error)) error {
	if least, err := parse(s.least); err == nil && value < least {
		return fmt.Errorf("it must be at least %s", s.least)
	}
	if most, err := parse(s.most); err == nil && value > most {
		return fmt.Errorf("it can be at most %s", s.most)
	}
	return nil
}

// A leading zero makes a code, such as 01067, and no number.
var plainNumber = regexp.MustCompile(`^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)

func parseLiteral(node *Node) event.Value {
	switch text := node.Text; {
	case node.Quoted:
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return event.Bool(strings.EqualFold(text, "true"))
	case plainNumber.MatchString(text):
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return event.Whole(whole)
		}
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return event.Float(number)
		}
	}
	return event.Text(node.Text)
}
