package policy

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/approvebot/approvebot/internal/policy/strictyaml"
)

// source is where a key's value comes from.
type source int

const (
	fromDefault source = iota
	fromOwnFile
	fromOwner
)

func (p *Policy) sourceOf(path strictyaml.Path) source {
	locked := p.owner != nil && p.isLocked(path)
	switch {
	case !locked && p.own.Find(path) != nil:
		return fromOwnFile
	case (locked || p.Extends != "") && p.owner.Find(path) != nil:
		return fromOwner
	}
	return fromDefault
}

// Show writes a parsed policy out as YAML, with every key. A comment names
// the source of each: own and owner, as the caller calls the two files, or the defaults.
func (p *Policy) Show(own, owner string) ([]byte, error) {
	s := shower{p, map[source]string{fromDefault: "default", fromOwnFile: own, fromOwner: owner}}
	root, err := s.section(nil, reflect.ValueOf(*p))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

type shower struct {
	*Policy
	labels map[source]string
}

func (s shower) label(path strictyaml.Path, from source) string {
	if s.isLocked(path) {
		return s.labels[from] + ", locked"
	}
	return s.labels[from]
}

func (s shower) section(path strictyaml.Path, v reflect.Value) (*yaml.Node, error) {
	section := &yaml.Node{Kind: yaml.MappingNode}
	keys, fields := strictyaml.Keys(v.Type())
	for i, name := range keys {
		path, field := path.Child(name), v.FieldByIndex(fields[i].Index)
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: name}
		var value *yaml.Node
		var err error
		switch {
		case name == extendsPath[0] || name == lockedPath[0] || field.Kind() == reflect.Pointer && field.IsNil() && !s.isLocked(path):
			continue
		case field.Kind() == reflect.Struct:
			value, err = s.section(path, field)
		case field.Kind() == reflect.Slice && field.Len() > 0 && slices.ContainsFunc(namedLists, path.Within):
			value = s.items(path)
		default:
			value, err = s.leaf(path, field)
		}
		if err != nil {
			return nil, err
		}
		section.Content = append(section.Content, key, value)
	}
	return section, nil
}

// leaf gives a value as its file has it, on one line.
func (s shower) leaf(path strictyaml.Path, field reflect.Value) (*yaml.Node, error) {
	node := s.combined.Find(path)
	if field.Kind() == reflect.Slice && field.Len() == 0 {
		node = &yaml.Node{Kind: yaml.SequenceNode}
	} else if node == nil {
		text, err := json.Marshal(field.Interface())
		if err != nil {
			return nil, err
		}
		var document yaml.Node
		if err := yaml.Unmarshal(text, &document); err != nil {
			return nil, err
		}
		node = document.Content[0]
		node.Style = 0
	}
	node = strictyaml.Copy(node, 0)
	if node.Kind == yaml.SequenceNode {
		node.Style = yaml.FlowStyle
	}
	node.LineComment = s.label(path, s.sourceOf(path))
	return node, nil
}

func (s shower) items(path strictyaml.Path) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	var own []*yaml.Node
	if node := s.own.Find(path); node != nil {
		own = node.Content
	}
	for _, item := range s.combined.Find(path).Content {
		// A test may have no name, so an item is known by its place in the file.
		from := fromOwner
		if slices.ContainsFunc(own, func(o *yaml.Node) bool { return o == item || o.Alias == item }) {
			from = fromOwnFile
		}
		shown := strictyaml.Copy(item, 0)
		shown.HeadComment = s.label(path.Child(strictyaml.NameOf(item)), from)
		list.Content = append(list.Content, shown)
	}
	return list
}
