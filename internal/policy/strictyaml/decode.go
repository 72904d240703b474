package strictyaml

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/approvebot/approvebot/internal/text/names"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

// limits are the constraints of a jsonschema tag.
type limits struct {
	required                   bool
	enum                       []string
	minimum, maximum, maxItems int
}

func limitsOf(tag reflect.StructTag) limits {
	l := limits{minimum: math.MinInt, maximum: math.MaxInt, maxItems: math.MaxInt}
	for part := range strings.SplitSeq(tag.Get("jsonschema"), ",") {
		name, value, _ := strings.Cut(part, "=")
		number, _ := strconv.Atoi(value)
		switch name {
		case "required":
			l.required = true
		case "enum":
			l.enum = append(l.enum, value)
		case "minimum":
			l.minimum = number
		case "maximum":
			l.maximum = number
		case "maxItems":
			l.maxItems = number
		}
	}
	return l
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == nullTag }

func unalias(node *yaml.Node) *yaml.Node {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return node
}

func (d *decoder) value(at Place, node *yaml.Node, into reflect.Value, l limits) {
	node = unalias(node)
	at.node, d.nodes[at.path] = node, node
	// YAML takes a leading "!" for a tag and drops it, which would turn a negated condition around.
	if node.Tag == "!" || node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		at.Errorf(`a value that starts with "!" must be in quotes`)
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	_, isText := into.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := into.Kind(); {
	case kind == reflect.Struct && !isText:
		d.object(at, into)
	case kind == reflect.Map:
		d.dictionary(at, into, l)
	case into.Type().Implements(reflect.TypeFor[OneOrMany]()) && node.Kind != yaml.SequenceNode:
		into.Set(reflect.MakeSlice(into.Type(), 1, 1))
		d.value(at, node, into.Index(0), l)
	case kind == reflect.Slice:
		d.list(at, into, l)
	case node.Kind == yaml.SequenceNode:
		at.Errorf("expected one value, found a list")
	case node.Kind == yaml.MappingNode:
		at.Errorf(`expected one value, found keys; put text that holds ": " or starts with "{" in quotes`)
	case isNull(node):
		at.Errorf("has no value; give one, or remove the key")
	default:
		scalar(at, into, l)
	}
}

func scalar(at Place, into reflect.Value, l limits) {
	text, tag := at.node.Value, at.node.ShortTag()
	if custom, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := custom.UnmarshalText([]byte(text)); err != nil {
			at.Errorf("%v", err)
		}
		return
	}
	switch into.Kind() {
	case reflect.Bool:
		if tag != "!!bool" {
			at.Errorf("expected true or false without quotes, found %q", text)
		}
		into.SetBool(strings.EqualFold(text, "true"))
	case reflect.Int:
		number, err := strconv.Atoi(text)
		switch {
		case err != nil || tag == "!!str":
			at.Errorf("expected a whole number without quotes, found %q", text)
		case number < l.minimum:
			at.Errorf("%d is too small; the least is %d", number, l.minimum)
		case number > l.maximum:
			at.Errorf("%d is too large; the most is %d", number, l.maximum)
		}
		into.SetInt(int64(number))
	default:
		if l.enum != nil && !slices.Contains(l.enum, text) {
			at.Errorf("unknown value %q; %s", text, names.Hint(text, l.enum))
		} else if l.required && strings.TrimSpace(text) == "" {
			at.Errorf("is empty; give it a value")
		}
		into.SetString(text)
	}
}

func (d *decoder) list(at Place, into reflect.Value, l limits) {
	items := at.node.Content
	switch {
	case at.node.Kind != yaml.SequenceNode && !isNull(at.node):
		at.Errorf(`expected a list; put it in [brackets], or start each item with "- "`)
	case len(items) > l.maxItems:
		at.Errorf("has %d items, over the limit of %d", len(items), l.maxItems)
	case len(items) == 0:
		into.SetZero()
	default:
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		l.required = true
		for i, item := range items {
			d.value(at.Index(i), item, into.Index(i), l)
		}
	}
}

func (d *decoder) dictionary(at Place, into reflect.Value, l limits) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, e := range d.entries(at, at.node) {
		value := reflect.New(into.Type().Elem()).Elem()
		d.value(at.Key(e.key.Value), e.value, value, l)
		into.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}
}

func (d *decoder) object(at Place, into reflect.Value) {
	faults := d.faults
	if v, ok := into.Addr().Interface().(Defaulter); ok {
		v.SetDefaults()
	}
	keys, fields := Keys(into.Type())
	given := map[string]bool{}
	for _, e := range d.entries(at, at.node) {
		name := e.key.Value
		if i := slices.Index(keys, name); i >= 0 {
			given[name] = true
			d.value(at.Key(name), e.value, into.FieldByIndex(fields[i].Index), limitsOf(fields[i].Tag))
		} else if oddSpace.MatchString(name) {
			at.failAt(e.key.Line, e.key.Column, oddSpaceMessage)
		} else {
			at.failAt(e.key.Line, e.key.Column, fmt.Sprintf("unknown key %q; %s", name, hint(name, into.Type())))
		}
	}
	// After another fault a missing key is most likely its echo.
	if d.faults > faults {
		return
	}
	for i, name := range keys {
		if !given[name] && limitsOf(fields[i].Tag).required {
			at.Errorf("the key %q is missing", name)
		}
	}
	if v, ok := into.Addr().Interface().(Checker); ok && d.faults == faults {
		v.Check(at)
	}
}

// Keys lists the keys of a struct type, each with its field.
func Keys(t reflect.Type) (keys []string, fields []reflect.StructField) {
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			keys, fields = append(keys, name), append(fields, field)
		}
	}
	return keys, fields
}

// hint also looks one level down, for a key that is indented too little.
func hint(name string, t reflect.Type) string {
	keys, fields := Keys(t)
	var parents []string
	for i, field := range fields {
		if field.Type.Kind() != reflect.Struct {
			continue
		}
		if inner, _ := Keys(field.Type); slices.Contains(inner, name) {
			parents = append(parents, keys[i])
		}
	}
	if parents != nil {
		return "it belongs under " + strings.Join(parents, " or ")
	}
	return names.Hint(name, keys)
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's keys, with those that "<<" brings in and it does not set itself.
func (d *decoder) entries(at Place, node *yaml.Node) []entry {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		at.failAt(node.Line, node.Column, `expected keys, written "key: value" with a plain space after the colon`)
		return nil
	}
	var own, merged []entry
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := unalias(pair[0]), pair[1]
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			at.failAt(key.Line, key.Column, "a key must be plain text")
		case first != nil:
			at.failAt(key.Line, key.Column, fmt.Sprintf("duplicate key %q, first set on line %d; keep one", key.Value, first.Line))
		case key.ShortTag() == mergeTag:
			sources := []*yaml.Node{unalias(value)}
			if sources[0].Kind == yaml.SequenceNode {
				sources = sources[0].Content
			}
			for _, source := range sources {
				merged = append(merged, d.entries(at, unalias(source))...)
			}
		default:
			own = append(own, entry{key, value})
		}
		seen[key.Value] = key
	}
	for _, e := range merged {
		if seen[e.key.Value] == nil {
			seen[e.key.Value], own = e.key, append(own, e)
		}
	}
	return own
}
