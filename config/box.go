package config

import (
	"path/filepath"
	"slices"
	"strings"

	"gateway/internal/signature"
	"gateway/internal/spec"
)

// What lies beside a configuration, and makes one box differ from the others that run it.
const (
	BoxFile    = "remote.yaml"
	SecretsDir = "secrets"
)

// BelongsToBox reports whether a path within the configuration's folder holds the box's
// identity, trust or secrets, and so is never sent, shown or replaced.
func BelongsToBox(name string) bool {
	// The folder may be on FAT, which ignores letter case and trailing dots.
	parts := strings.Split(strings.ToLower(filepath.ToSlash(filepath.Clean(name))), "/")
	return slices.Contains([]string{BoxFile, SecretsDir, signature.KeysDir}, strings.TrimRight(parts[0], ". ")) ||
		slices.ContainsFunc(parts, func(part string) bool { return strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".env") })
}

// Box is the part of BoxFile that a configuration sees.
type Box struct {
	Name      Name                  `setting:"name,required" doc:"Names this box in the fleet. It takes the place of the configuration's name."`
	Variables spec.Map[string]      `setting:"variables" doc:"This box's values for ${NAME}. They come before the environment's."`
	Secrets   spec.Map[spec.Secret] `setting:"secrets" doc:"Like variables, but masked wherever they would be shown."`
}

// ReadBeside decodes a further file of settings in a configuration's folder, with the box's
// variables. It returns a function that masks the secrets among them.
func ReadBeside(dir, name string, into any) (redact func(string) string, err error) {
	l := loader{Config: &Config{Path: filepath.Join(dir, name)}, dir: dir}
	l.readBox()
	root, err := l.parseFile()
	if err != nil {
		return l.Redact, err
	}
	l.add(spec.Decode(root, dir, into)...)
	l.hide(spec.Secrets(into)...)
	if address := root.Child("url"); address != nil {
		l.hide(passwordIn(address.Text))
	}
	return l.Redact, l.Err()
}

func (l *loader) parseFile() (*spec.Node, error) {
	text, err := ReadText(l.Path)
	if err != nil {
		return nil, err
	}
	root, mistakes := spec.Parse([]byte(strings.ReplaceAll(string(text), "\r\n", "\n")), l.resolve)
	if l.add(mistakes...); root != nil {
		root.Key = &spec.Node{Text: filepath.Base(l.Path)}
	}
	return root, l.Err()
}

// readBox takes the box's name and variables, if it has a file of them. That file's other settings are not its concern.
func (l *loader) readBox() {
	file := loader{Config: &Config{Path: filepath.Join(l.dir, BoxFile)}, dir: l.dir}
	if l.Path == "" || isMissing(file.Path) {
		return
	}
	root, err := file.parseFile()
	if err == nil {
		root.Children = slices.DeleteFunc(root.Children, func(child *spec.Node) bool {
			return child.Key == nil || !slices.Contains([]string{"name", "variables", "secrets"}, child.Key.Text)
		})
		file.add(spec.Decode(root, l.dir, &l.box)...)
		err = file.Err()
	}
	l.hide(spec.Secrets(l.box)...)
	l.boxErr, l.VariableFiles = err, file.VariableFiles
}

// takeBoxName lets no box run under the default name because its own could not be read.
func (l *loader) takeBoxName(root *spec.Node) {
	if l.box.Name != "" {
		l.Name = l.box.Name
	} else if l.boxErr != nil && root.Child("name") == nil {
		l.add(root.Mistakef("the box's name cannot be read: %v", l.boxErr))
	}
}

// lookUp returns one of the box's variables or secrets.
func (b Box) lookUp(name string) (string, bool) {
	if i := slices.Index(b.Secrets.Names(), name); i >= 0 {
		return string(b.Secrets[i].Value), true
	}
	if i := slices.Index(b.Variables.Names(), name); i >= 0 {
		return b.Variables[i].Value, true
	}
	return "", false
}

// Variables returns what fills in the variables of the configuration at path, and the names of those that BoxFile declares to be no secrets.
func Variables(path string) (resolve spec.Resolver, public []string) {
	l := loader{Config: &Config{Path: path}, dir: filepath.Dir(path)}
	l.readBox()
	return l.resolve, slices.DeleteFunc(l.box.Variables.Names(), func(name string) bool { return slices.Contains(l.box.Secrets.Names(), name) })
}
