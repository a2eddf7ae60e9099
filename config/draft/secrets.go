package draft

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gateway/internal/spec"
	"gateway/internal/suggest"
)

var (
	// bareReference holds no secret itself, as one with a default would.
	bareReference = regexp.MustCompile(`^(\w+ )?\$\{(\w+|file:[^{}]*)\}$`)
	urlPassword   = regexp.MustCompile(`(://[^/@:\s]*:)([^/\s]+)@`)
	quotedScalar  = regexp.MustCompile(`^("(\\.|[^"\\])*"|'(''|[^'])*')`)
)

// Secrets knows which settings are secret.
type Secrets struct {
	names []string
	// ordinary are the names of all other settings; those marked true hold names of the user's own.
	ordinary map[string]bool
	// entry matches a secret setting in a line that is not parsed, and remark one that is commented out.
	entry, remark *regexp.Regexp
}

// NewSecrets learns from the forms of all settings.
func NewSecrets(forms []spec.Field) *Secrets {
	s := &Secrets{ordinary: map[string]bool{}}
	var learn func(spec.Field)
	learn = func(f spec.Field) {
		held := f
		if f.Item != nil {
			held = *f.Item
		}
		if held.Type != "secret" {
			s.ordinary[f.Name] = f.Type == "map" && held.Type != "group"
		} else if !slices.Contains(s.names, f.Name) {
			s.names = append(s.names, f.Name)
		}
		for _, inner := range held.Fields {
			learn(inner)
		}
	}
	for _, form := range forms {
		learn(form)
	}
	names := `(?i:` + strings.Join(s.names, "|") + `)["']?`
	s.entry, s.remark = regexp.MustCompile(`^(.*?\b`+names+`)(\s*[:=]|\s+\S)(.*)$`), regexp.MustCompile(`^(\s*#[\s#]*`+names+`:)\s*\S.*$`)
	return s
}

// isSecret takes a mistyped name for the one that was meant.
func (s *Secrets) isSecret(path []string) bool {
	if len(path) == len(partOf(path)) { // indented too little
		return slices.Contains(s.names, path[len(path)-1])
	}
	for _, name := range path[len(partOf(path)):] {
		holdsNames, known := s.ordinary[name]
		if holdsNames || path[0] == "pipelines" {
			return false
		}
		if _, near := suggest.Nearest(strings.ToLower(name), s.names); !known && near || slices.Contains(s.names, name) {
			return true
		}
	}
	return false
}

// masked returns how a scalar is shown.
func (s *Secrets) masked(path []string, node *spec.Node, mask string) string {
	if node.Shape != spec.Scalar || node.Written == "" || node.Written == spec.Mask || bareReference.MatchString(node.Written) {
		return node.Written
	}
	if s.isSecret(path) {
		return mask
	}
	return maskURL(node.Written, mask)
}

func maskURL(text, mask string) string {
	return urlPassword.ReplaceAllStringFunc(text, func(login string) string {
		parts := urlPassword.FindStringSubmatch(login)
		if parts[2] == spec.Mask || bareReference.MatchString(parts[2]) {
			return login
		}
		return parts[1] + mask + "@"
	})
}

// Hide replaces each secret that is written out with mask. References to secrets stay.
func (s *Secrets) Hide(text, mask string) string {
	root, mistakes := spec.Parse([]byte(text), nil)
	changes := map[Place]change{}
	for path, node := range walk(root) {
		if shown := s.masked(path, node, mask); shown != node.Written {
			changes[placeOf(node)] = change{node, &spec.Node{Shape: spec.Scalar, Written: shown, Quoted: node.Quoted}}
		}
	}
	lines := replace(text, changes)
	for i, line := range lines {
		if !isContent(line) {
			lines[i] = s.maskRemark(line)
		}
	}
	hidden := strings.Join(lines, "\n")
	if mistakes != nil || s.showsSecret(parse(hidden), mask) {
		return s.hideByLine(text, mask)
	}
	return hidden
}

func (s *Secrets) maskRemark(line string) string {
	if strings.Contains(line, "${") {
		return line
	}
	return maskURL(s.remark.ReplaceAllString(line, `$1 "`+spec.Mask+`"`), spec.Mask)
}

// showsSecret also finds those that a mistake has made part of a name or of another value, as in {token:abc}.
func (s *Secrets) showsSecret(root *spec.Node, mask string) bool {
	for path, node := range walk(root) {
		name, _, glued := strings.Cut(path[len(path)-1], ":")
		if s.masked(path, node, mask) != node.Written || glued && slices.Contains(s.names, name) {
			return true
		}
	}
	return root == nil
}

// hideByLine is for a text that is not YAML. It hides all that follows a secret's name: on its line, and indented below.
func (s *Secrets) hideByLine(text, mask string) string {
	lines := strings.Split(text, "\n")
	within := -1
	for i, line := range lines {
		parts := s.entry.FindStringSubmatch(line)
		switch {
		case !isContent(line):
			lines[i] = s.maskRemark(line)
		case parts != nil && !bareReference.MatchString(strings.Trim(parts[3], ` "'`)):
			if within = len(indentOf(line)); strings.TrimSpace(parts[3]) != "" {
				line = parts[1] + ": " + quote(mask) + strings.Repeat("}", max(0, strings.Count(parts[1], "{")-strings.Count(parts[1], "}")))
			}
			lines[i] = maskURL(line, mask)
		case within >= 0 && len(indentOf(line)) > within:
			if name, _, found := strings.Cut(line, ": "); found {
				lines[i] = name + ": " + quote(mask)
			} else {
				lines[i] = indentOf(line) + quote(mask)
			}
		default:
			within, lines[i] = -1, maskURL(line, mask)
		}
	}
	return strings.Join(lines, "\n")
}

// change replaces a scalar.
type change struct {
	old, now *spec.Node
}

// replace returns the lines of a text with changes made. A scalar of several lines becomes one line.
func replace(text string, changes map[Place]change) []string {
	lines := strings.Split(text, "\n")
	for _, place := range slices.Backward(slices.SortedFunc(maps.Keys(changes), func(a, b Place) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column)
	})) {
		if place.Line > len(lines) {
			continue
		}
		c, line := changes[place], []rune(lines[place.Line-1])
		column := min(place.Column-1, len(line))
		before, rest := string(line[:column]), string(line[column:])
		after, isPlain := strings.CutPrefix(rest, c.old.Written)
		if quoted := quotedScalar.FindString(rest); quoted != "" {
			after = rest[len(quoted):]
		} else if !isPlain {
			end := place.Line
			for end < len(lines) && len(indentOf(lines[end])) > len(indentOf(before)) {
				end++
			}
			lines, after = slices.Delete(lines, place.Line, end), ""
		}
		lines[place.Line-1] = before + spell(c.now, strings.ContainsAny(before, "{[") || strings.HasPrefix(after, ",")) + after
	}
	return lines
}
