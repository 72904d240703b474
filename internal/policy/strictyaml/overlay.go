package strictyaml

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Path leads to a value: by key in a mapping, and by the item's name in a list.
type Path []string

// Within reports whether p is outer, or lies under it.
func (p Path) Within(outer Path) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

// Child is the path of a key or a named item under p.
func (p Path) Child(name string) Path { return append(slices.Clip(p), name) }

// Find returns the value at a path, or nil if the document does not give it. A nil document gives nothing.
func (doc *Document) Find(path Path) *yaml.Node {
	if doc == nil {
		return nil
	}
	node := doc.root
	for _, name := range path {
		node = child(node, name)
	}
	return node
}

func child(node *yaml.Node, name string) *yaml.Node {
	for _, m := range members(node) {
		if m.name == name && name != "" {
			return m.value
		}
	}
	return nil
}

// member is a key of a mapping, or an item of a list. An item may have no name.
type member struct {
	name  string
	value *yaml.Node
}

func members(node *yaml.Node) (all []member) {
	switch {
	case node == nil:
	case node.Kind == yaml.MappingNode:
		// Decode reports the faults.
		scratch := new(decoder)
		for _, e := range scratch.entries(Place{d: scratch}, node) {
			all = append(all, member{e.key.Value, unalias(e.value)})
		}
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			all = append(all, member{NameOf(item), unalias(item)})
		}
	}
	return all
}

// NameOf returns the value of an item's key "name", or "".
func NameOf(item *yaml.Node) string {
	if item = unalias(item); item.Kind != yaml.MappingNode {
		return ""
	}
	if name := child(item, "name"); name != nil {
		return name.Value
	}
	return ""
}

// Overlay says how a document combines with a base. Both have been decoded without a fault.
type Overlay struct {
	Base *Document
	// Inherit takes from the base what the document leaves out. Mappings combine by key.
	Inherit bool
	// Fixed paths are as the base has them, or absent if it lacks them.
	Fixed []Path
	// ByName lists combine by their items' names. With Inherit an item replaces the base's in its place, and
	// new ones come first. Without, the document's keep their order. Any other list is replaced whole.
	ByName []Path
	// Line is where faults in the base's values are reported.
	Line int
}

// Over returns the combination of doc and a base.
func (doc *Document) Over(o Overlay) *Document {
	return &Document{o.combine(nil, doc.root, Copy(o.Base.root, o.Line)), doc.lines}
}

func (o Overlay) combine(path Path, own, base *yaml.Node) *yaml.Node {
	byName := func(path Path) bool {
		return slices.ContainsFunc(o.ByName, func(p Path) bool { return slices.Equal(p, path) })
	}
	isItem := len(path) > 0 && byName(path[:len(path)-1])
	holdsFixed := slices.ContainsFunc(o.Fixed, func(fixed Path) bool { return fixed.Within(path) })
	kind := cmp.Or(kindOf(own), kindOf(base))
	switch {
	case slices.ContainsFunc(o.Fixed, path.Within):
		return base
	case !o.Inherit && !holdsFixed:
		return own
	case isItem || kind != yaml.MappingNode && !byName(path) || kind == 0:
		return cmp.Or(own, base)
	}
	at := cmp.Or(own, base)
	combined := &yaml.Node{Kind: kind, Line: at.Line, Column: at.Column}
	add := func(name string, own, base *yaml.Node) {
		value := o.combine(path.Child(name), own, base)
		if value != nil && kind == yaml.MappingNode {
			combined.Content = append(combined.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name, Line: value.Line, Column: 1})
		}
		if value != nil {
			combined.Content = append(combined.Content, value)
		}
	}
	owned, inherited := members(own), members(base)
	ownByName, baseByName := index(owned), index(inherited)
	for _, m := range owned {
		if !o.Inherit || baseByName[m.name] == nil {
			add(m.name, m.value, baseByName[m.name])
		}
	}
	for _, m := range inherited {
		if o.Inherit || ownByName[m.name] == nil {
			add(m.name, ownByName[m.name], m.value)
		}
	}
	return combined
}

// kindOf is 0 for a value that is absent or empty.
func kindOf(node *yaml.Node) yaml.Kind {
	if node == nil || isNull(node) {
		return 0
	}
	return node.Kind
}

func index(all []member) map[string]*yaml.Node {
	byName := map[string]*yaml.Node{}
	for _, m := range all {
		byName[m.name] = m.value
	}
	delete(byName, "")
	return byName
}

// Copy returns a value with its aliases written out and no comments, placed on one line.
func Copy(node *yaml.Node, line int) *yaml.Node {
	node = unalias(node)
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: line, Column: 1}
	for _, inner := range node.Content {
		copied.Content = append(copied.Content, Copy(inner, line))
	}
	return copied
}
