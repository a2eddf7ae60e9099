package draft

import (
	"regexp"
	"slices"
	"strings"

	"gateway/config"
	"gateway/internal/spec"
)

var (
	// addressSetting decides who gets a secret, or could overhear it. A Host header does too.
	addressSetting = regexp.MustCompile(`(?i)^(type|tls|security|policy|fingerprint|.*url|.*address|.*host|proxy)$`)
	// loginPassword leaves out a password with ? or #, which would make the user's name the host.
	loginPassword = regexp.MustCompile(`(://[^/@:\s]*:)[^/\s?#]+@`)
	urlWithSecret = regexp.MustCompile(`://.*[@?]`)
)

// Stored is what the box holds, and a draft may draw on.
type Stored struct {
	// Texts are configurations, of which the first counts most.
	Texts []string
	// Resolve fills in their variables.
	Resolve spec.Resolver
	// Public names the variables that the box declares to be no secrets.
	Public []string
}

// use is a setting of a part that talks to an address.
type use struct {
	setting, address string
}

// vault is the secrets of stored configurations.
type vault struct {
	// hidden holds what Hide replaces: by the name of the part, and under "" that of any part.
	hidden map[use]map[string]*spec.Node
	// uses holds where each variable stands, and secret whether it may hold a secret.
	uses    map[string][]use
	secret  map[string]bool
	remarks map[string]string
}

// uses returns the use of a path in a file, whose values a client sees as shown.
func uses(root *spec.Node, shown func(path []string, node *spec.Node) string) func(path []string) use {
	addresses := map[string]string{}
	return func(path []string) use {
		part := partOf(path)
		address, known := addresses[pathID(part)]
		if !known {
			var settings []string
			for below, node := range walk(at(root, part)) {
				if slices.ContainsFunc(below, addressSetting.MatchString) || node.Key != nil && node.Key.Variables != nil {
					settings = append(settings, pathID(below)+"="+loginPassword.ReplaceAllString(shown(slices.Concat(part, below), node), "$1"))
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

// variablesOf lists the variables in a value and in its key, without their defaults.
func variablesOf(node *spec.Node) []string {
	names := slices.Clone(node.Variables)
	if node.Key != nil {
		names = append(names, node.Key.Variables...)
	}
	for i, name := range names {
		if !strings.HasPrefix(name, "file:") {
			names[i], _, _ = strings.Cut(name, ":-")
		}
	}
	return names
}

func (s *Secrets) vaultOf(stored Stored) vault {
	v := vault{map[use]map[string]*spec.Node{}, map[string][]use{}, map[string]bool{}, map[string]string{}}
	for _, text := range slices.Backward(stored.Texts) {
		root, _ := spec.Parse([]byte(text), stored.Resolve)
		useOf := uses(root, func(path []string, node *spec.Node) string { return s.masked(path, node, spec.Mask) })
		places := s.hiddenPlaces(root)
		for path, node := range walk(root) {
			if node.Shape == spec.Scalar && places[placeOf(node)] {
				u := useOf(path)
				if v.hidden[u] == nil {
					v.hidden[u] = map[string]*spec.Node{}
				}
				v.hidden[u][pathID(partOf(path))], v.hidden[u][""] = node, node
			}
			for _, name := range variablesOf(node) {
				v.uses[name] = append(v.uses[name], useOf(path))
				v.secret[name] = v.secret[name] || s.isSecret(path) || urlWithSecret.MatchString(node.Text) || config.NamesSecret(name)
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

// Restore puts back what Hide took out of a stored text. Every line keeps its number. It is a mistake if a stored
// secret would go to another address or setting than before, and so is a variable of which nothing is known.
func (s *Secrets) Restore(text string, stored Stored) (string, []spec.Mistake) {
	// A backslash can spell a dollar sign.
	if !strings.Contains(text, spec.Mask) && !strings.ContainsAny(text, `$\`) {
		return text, nil
	}
	root := parse(text)
	if root == nil {
		return text, nil
	}
	v, places := s.vaultOf(stored), s.hiddenPlaces(root)
	useOf := uses(root, func(_ []string, node *spec.Node) string { return node.Written })
	changes := map[Place]change{}
	var mistakes []spec.Mistake
	for path, node := range walk(root) {
		if node.Key != nil && places[placeOf(node.Key)] && strings.Contains(node.Key.Written, spec.Mask) {
			mistakes = append(mistakes, node.Mistakef("a stored secret cannot be a name"))
		}
		if node.Shape == spec.Scalar && places[placeOf(node)] && (node.Written == spec.Mask || s.isMask(path, node)) {
			secret := v.hidden[useOf(path)][pathID(partOf(path))]
			if secret == nil {
				secret = v.hidden[useOf(path)][""]
			}
			if changes[placeOf(node)] = (change{node, secret}); secret == nil {
				mistakes = append(mistakes, node.Mistakef("enter this secret again: a stored one is sent only to the address that it was entered for"))
			}
		}
		for _, name := range variablesOf(node) {
			switch {
			case v.uses[name] == nil && !slices.Contains(stored.Public, name):
				mistakes = append(mistakes, node.Mistakef("${%s} may hold a secret, so only a change to the file on the box can bring it in; enter the value itself", name))
			case v.secret[name] && !slices.Contains(v.uses[name], useOf(path)):
				mistakes = append(mistakes, node.Mistakef("${%s} is a stored secret, which is sent only to the address that it is set up for; "+
					"enter the secret itself, or change the file on the box", name))
			}
		}
	}
	if mistakes != nil {
		return text, mistakes
	}
	return v.putBack(text, root, changes)
}

// putBack makes sure that each secret lands where it belongs: what looks like a comment may be a line of a long text.
func (v vault) putBack(text string, root *spec.Node, changes map[Place]change) (string, []spec.Mistake) {
	lines := replace(text, changes)
	bare := strings.Join(lines, "\n")
	for i, line := range lines {
		if original, found := v.remarks[line]; found {
			lines[i] = original
		}
	}
	for _, node := range walk(root) {
		if c, changed := changes[placeOf(node)]; changed && node.Shape == spec.Scalar {
			node.Written = c.now.Written
		}
	}
	for _, restored := range []string{strings.Join(lines, "\n"), bare} {
		if restored == text || equal(parse(restored), root) {
			return restored, nil
		}
	}
	return text, []spec.Mistake{root.Mistakef("the stored secrets cannot be put back into this text; write each setting that has one on a line of its own")}
}
