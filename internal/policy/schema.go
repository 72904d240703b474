package policy

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
)

// Schema returns the JSON Schema of the policy file, for editors.
func Schema() ([]byte, error) {
	reflector := jsonschema.Reflector{
		Anonymous:                  true,
		DoNotReference:             true,
		RequiredFromJSONSchemaTags: true,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
				return &jsonschema.Schema{Type: "string"}
			}
			return nil
		},
	}
	schema := reflector.Reflect(Policy{})
	schema.Title = "approvebot policy"
	annotate(schema, reflect.ValueOf(*Default()), true)
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}

// annotate adds each key's help text and, where v holds the defaults, its default.
func annotate(schema *jsonschema.Schema, v reflect.Value, isDefault bool) {
	switch {
	case v.Kind() == reflect.Pointer:
		annotate(schema, reflect.Zero(v.Type().Elem()), false)
	case schema.Properties != nil:
		for field, value := range v.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property, ok := schema.Properties.Get(name); ok {
				property.Description = field.Tag.Get("help")
				annotate(property, value, isDefault)
			}
		}
	case schema.Items != nil && v.Len() == 0:
		annotate(schema.Items, reflect.Zero(v.Type().Elem()), false)
	case isDefault:
		schema.Default = v.Interface()
	}
}
