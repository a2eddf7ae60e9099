package aas

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-faster/jx"
)

const maxDepth = 64

const (
	kindShell    Kind = "AssetAdministrationShell"
	kindSubmodel Kind = "Submodel"
	// kindOther holds no value. It stays only in a list, so that the later items keep their indexes.
	kindOther Kind = "file, reference or the like"
)

// document is any JSON object of any version of the AAS: a shell, a submodel,
// an element, a reference or a page. Members come in any order, so what it is shows only at its end.
type document struct {
	Element
	id string
	// old says that it is spelled as before version 3.
	old bool
	// listed says that it has a member for its elements, though that may be empty.
	listed bool
	// refers says the same of submodels.
	refers bool
	// entries are a shell's submodels, a reference's keys, or a page's results.
	entries []document
	cursor  string
	// inferred is the type that the value's JSON suggests.
	inferred Type
}

// withoutMark takes off the byte order mark that .NET programs write.
func withoutMark(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\ufeff")) }

func parseDocument(body []byte) (*document, error) {
	var doc document
	d := jx.DecodeBytes(withoutMark(body))
	var err error
	switch d.Next() {
	case jx.Array:
		doc.entries, err = readDocuments(d, 0)
	case jx.Object:
		err = doc.read(d, 0)
	default:
		return nil, errNotAAS
	}
	if errors.Is(err, errTooDeep) {
		return nil, errTooDeep
	}
	if err != nil {
		return nil, fmt.Errorf("the answer is not valid JSON: %w", err)
	}
	return &doc, nil
}

// parseMembers reads what an older server lists: an array of objects or names, or a mapping by name.
func parseMembers(body []byte) ([]document, error) {
	doc, err := parseDocument(body)
	if err != nil {
		return nil, err
	}
	if doc.listed {
		members := make([]document, len(doc.Children))
		for i, child := range doc.Children {
			members[i].Element = child
		}
		return members, nil
	}
	if doc.entries != nil {
		return doc.entries, nil
	}
	return readDocuments(jx.DecodeBytes(withoutMark(body)), 0)
}

var (
	errNotAAS  = errors.New("the answer is neither a shell nor a submodel")
	errTooDeep = fmt.Errorf("the answer is nested deeper than %d levels", maxDepth)
)

func (doc *document) read(d *jx.Decoder, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	if d.Next() != jx.Object {
		return doc.readValue(d, depth)
	}
	return d.ObjBytes(func(d *jx.Decoder, key []byte) error { return doc.readMember(d, string(key), depth) })
}

func (doc *document) readMember(d *jx.Decoder, key string, depth int) (err error) {
	var text string
	switch key {
	case "idShort", "language":
		text, err = readName(d, depth)
		doc.IDShort = cmp.Or(text, doc.IDShort)
	case "id", "identification":
		doc.id, err = readName(d, depth)
	case "modelType":
		doc.old = d.Next() == jx.Object
		text, err = readName(d, depth)
		doc.Kind = Kind(text)
	case "valueType":
		text, err = readName(d, depth)
		doc.Type = typeNamed(text)
	case "value", "text", "statements":
		err = doc.readValue(d, depth)
	case "submodelElements":
		doc.listed = true
		err = doc.readValue(d, depth)
	case "min", "max":
		end := document{Element: Element{IDShort: key, Kind: KindPart}}
		err = end.readValue(d, depth)
		doc.Children = append(doc.Children, end.Element)
	case "submodels", "keys", "result":
		doc.refers = doc.refers || key == "submodels"
		doc.entries, err = readDocuments(d, depth)
	case "paging_metadata":
		doc.cursor, err = readName(d, depth)
	default:
		err = d.Skip()
	}
	return err
}

// readName reads a string, or the one that an object wraps.
func readName(d *jx.Decoder, depth int) (name string, err error) {
	switch next := d.Next(); {
	case next == jx.String:
		return d.Str()
	case next != jx.Object || depth > maxDepth:
		return "", d.Skip()
	}
	err = d.Obj(func(d *jx.Decoder, key string) (err error) {
		if !slices.Contains([]string{"name", "dataObjectType", "id", "cursor"}, key) {
			return d.Skip()
		}
		name, err = readName(d, depth+1)
		return err
	})
	return name, err
}

func (doc *document) readValue(d *jx.Decoder, depth int) (err error) {
	switch next := d.Next(); next {
	case jx.String:
		doc.Text, err = d.Str()
		doc.Set, doc.inferred = true, String
	case jx.Number, jx.Bool:
		var raw jx.Raw
		raw, err = d.Raw()
		doc.Text, doc.Set, doc.inferred = string(bytes.TrimSpace(raw)), true, Double
		if next == jx.Bool {
			doc.inferred = Boolean
		}
	case jx.Array, jx.Object:
		var members []document
		members, err = readDocuments(d, depth)
		doc.Children = elementsOf(members)
	default:
		err = d.Skip()
	}
	return err
}

// readDocuments reads an array, or a mapping whose keys are the idShorts.
func readDocuments(d *jx.Decoder, depth int) ([]document, error) {
	documents := []document{}
	readOne := func(d *jx.Decoder, name string) error {
		documents = append(documents, document{Element: Element{IDShort: name}})
		return documents[len(documents)-1].read(d, depth+1)
	}
	var err error
	switch d.Next() {
	case jx.Array:
		err = d.Arr(func(d *jx.Decoder) error { return readOne(d, "") })
	case jx.Object:
		err = d.Obj(readOne)
	default:
		err = d.Skip()
	}
	return documents, err
}

func elementsOf(documents []document) []Element {
	elements := make([]Element, len(documents))
	for i := range documents {
		elements[i] = documents[i].element()
	}
	return elements
}

func withValues(elements []Element) []Element {
	return slices.DeleteFunc(elements, func(e Element) bool { return e.Kind == kindOther })
}

func (doc *document) element() Element {
	e := doc.Element
	if e.Kind == "" && len(e.Children) > 0 {
		e.Kind = KindCollection
	}
	switch e.Kind {
	case "", KindProperty:
		e.Kind, e.Type, e.Children = KindProperty, cmp.Or(e.Type, doc.inferred), nil
	case KindRange:
		e.Children = []Element{e.end("min"), e.end("max")}
	case KindMultiLanguage:
		// Older servers wrap the texts in a member of their own.
		if len(e.Children) == 1 && e.Children[0].Kind == KindCollection {
			e.Children = e.Children[0].Children
		}
		for i := range e.Children {
			e.Children[i].Kind = KindPart
		}
	case KindCollection, KindEntity:
		e.Children = withValues(e.Children)
	case KindList:
	default:
		return Element{Kind: kindOther}
	}
	return e
}

func (e *Element) end(name string) Element {
	end := Element{IDShort: name, Kind: KindPart}
	if found := e.find([]step{step(name)}); found != nil {
		end = *found
	}
	end.Type = e.Type
	return end
}

func (doc *document) submodel() *Submodel {
	return &Submodel{ID: doc.id, IDShort: doc.IDShort, Elements: withValues(doc.Children)}
}

// target returns the id that a reference points to.
func (doc *document) target() string {
	if len(doc.entries) == 0 {
		return ""
	}
	return doc.entries[len(doc.entries)-1].Text
}
