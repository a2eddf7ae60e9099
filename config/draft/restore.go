package draft

import (
	"regexp"
	"slices"
	"strings"

	"gateway/internal/spec"
)

// use is a setting of a part that talks to an address.
type use struct {
	setting, address string
}

// vault is the secrets of stored configurations.
type vault struct {
	// hidden holds what Hide replaces: by the name of the part, and under "" that of any part.
	hidden map[use]map[string]*spec.Node
	// references holds where each reference to a secret is used.
	references map[string][]use
	remarks    map[string]string
}

// uses returns the use of a path in a file.
func uses(root *spec.Node) func(path []string) use {
	addresses := map[string]string{}
	return func(path []string) use {
		part := partOf(path)
		address, known := addresses[pathID(part)]
		if !known {
			var settings []string
			for below, node := range walk(at(root, part)) {
				if slices.ContainsFunc(below, addressSetting.MatchString) {
					settings = append(settings, pathID(below)+"="+urlPassword.ReplaceAllString(node.Written, "$1"))
				}
			}
			slices.Sort(settings)
			address = pathID(settings)
			addresses[pathID(part)] = address
		}
		return use{pathID(path[len(part):]), address}
	}
}

// hiddenPlaces are where Hide changes a file, or has. An alias brings one place to several paths.
func (s *Secrets) hiddenPlaces(root *spec.Node) map[Place]bool {
	places := map[Place]bool{}
	for path, node := range walk(root) {
		if s.masked(path, node, spec.Mask) != node.Written || s.isMask(path, node) {
			places[placeOf(node)] = true
		}
	}
	return places
}

func (s *Secrets) isMask(path []string, node *spec.Node) bool {
	return node.Written == spec.Mask && s.isSecret(path) || strings.Contains(node.Written, ":"+spec.Mask+"@")
}

func (s *Secrets) vaultOf(stored []string) vault {
	v := vault{map[use]map[string]*spec.Node{}, map[string][]use{}, map[string]string{}}
	for _, text := range slices.Backward(stored) {
		root := parse(text)
		useOf, places := uses(root), s.hiddenPlaces(root)
		for path, node := range walk(root) {
			if node.Shape != spec.Scalar {
				continue
			}
			u := useOf(path)
			if places[placeOf(node)] {
				if v.hidden[u] == nil {
					v.hidden[u] = map[string]*spec.Node{}
				}
				v.hidden[u][pathID(partOf(path))], v.hidden[u][""] = node, node
			}
			secret := node.Written
			if !s.isSecret(path) {
				secret = urlPassword.FindString(secret)
			}
			for _, name := range referencesIn(secret) {
				v.references[name] = append(v.references[name], u)
			}
		}
		for line := range strings.SplitSeq(text, "\n") {
			if !isContent(line) {
				v.remarks[s.maskRemark(line)] = line
			}
		}
	}
	return v
}

func referencesIn(text string) []string {
	names := reference.FindAllString(text, -1)
	for i, written := range names {
		names[i], _, _ = strings.Cut(written[2:len(written)-1], ":-")
	}
	return names
}

// Restore puts back what Hide took out of one of the stored texts, of which the first counts most. Every line keeps its number.
// It is a mistake if a stored secret, or a reference to one, would go to another address than before.
func (s *Secrets) Restore(text string, stored ...string) (string, []spec.Mistake) {
	if !strings.Contains(text, spec.Mask) && !reference.MatchString(text) {
		return text, nil
	}
	v, root := s.vaultOf(stored), parse(text)
	useOf, places := uses(root), s.hiddenPlaces(root)
	changes := map[Place]change{}
	var mistakes []spec.Mistake
	for path, node := range walk(root) {
		if node.Shape != spec.Scalar {
			continue
		}
		u := useOf(path)
		if places[placeOf(node)] && (node.Written == spec.Mask || s.isMask(path, node)) {
			secret := v.hidden[u][pathID(partOf(path))]
			if secret == nil {
				secret = v.hidden[u][""]
			}
			if changes[placeOf(node)] = (change{node, secret}); secret == nil {
				mistakes = append(mistakes, node.Mistakef("enter this secret again: a stored one is sent only to the address that it was entered for"))
			}
		}
		for _, name := range referencesIn(node.Written) {
			allowed := v.references[name]
			if allowed != nil && !slices.Contains(allowed, u) && !wasWritten(stored, path, node, u) {
				mistakes = append(mistakes, node.Mistakef("${%s} is a stored secret, which is sent only to the address that it is set up for; "+
					"enter the secret itself, or change the file on the box", name))
			}
		}
	}
	if mistakes != nil {
		return text, mistakes
	}
	lines := replace(text, changes)
	for i, line := range lines {
		if original, found := v.remarks[line]; found {
			lines[i] = original
		}
	}
	return strings.Join(lines, "\n"), nil
}

// wasWritten reports whether a stored text has the same value for the same use, such as one variable for both user and password.
func wasWritten(stored []string, path []string, node *spec.Node, u use) bool {
	for _, text := range stored {
		root := parse(text)
		for oldPath, old := range walk(root) {
			if old.Written == node.Written && slices.Equal(oldPath, path) && uses(root)(oldPath) == u {
				return true
			}
		}
	}
	return false
}

var secretVariable = regexp.MustCompile(`(?i)token|passw|secret|key$`)

// Exposed finds new references, in settings that can be shown, to variables that are among secrets or are named like one.
func (s *Secrets) Exposed(text string, secrets []string, stored ...string) (mistakes []spec.Mistake) {
	if !reference.MatchString(text) {
		return nil
	}
	root := parse(text)
	useOf := uses(root)
	for path, node := range walk(root) {
		for _, name := range referencesIn(urlPassword.ReplaceAllString(node.Written, "$1")) {
			if (slices.Contains(secrets, name) || secretVariable.MatchString(name)) && !s.isSecret(path) && !wasWritten(stored, path, node, useOf(path)) {
				mistakes = append(mistakes, node.Mistakef("${%s} holds secrets, so from here it can be used only in a setting such as a password or token", name))
			}
		}
	}
	return mistakes
}
