package desk

import (
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

const (
	requestVariable = "request"
	requestTypeName = "approvebot.Request"
	updateTypeName  = "approvebot.Update"
	effectsField    = "effects"
	filePathField   = "file_path"
)

// field is one member of the request that rules see. The table below is the
// rule language's contract, so Request can change without breaking a policy.
type field struct {
	name     string
	typ      *types.Type
	caseless bool
	read     func(*Request) any
}

var stringList = types.NewListType(types.StringType)

var fields = []field{
	{"kind", types.StringType, false, func(r *Request) any { return r.Kind }},
	{"tool", types.StringType, false, func(r *Request) any { return r.Tool }},
	{"agent", types.StringType, true, func(r *Request) any { return r.agentName() }},
	{"repo", types.StringType, true, func(r *Request) any { return r.Repo }},
	{"number", types.IntType, false, func(r *Request) any { return r.Number }},
	{"labels", stringList, true, func(r *Request) any { return r.Labels }},
	{"author", types.StringType, true, func(r *Request) any { return r.Author }},
	{"title", types.StringType, false, func(r *Request) any { return r.Title }},
	{"checks_green", types.BoolType, false, func(r *Request) any { return r.ChecksGreen }},
	{"read_only", types.BoolType, false, func(r *Request) any { return r.harmless() }},
	{"side_effectful", types.BoolType, false, func(r *Request) any { return !r.harmless() }},
	{"command", types.StringType, false, func(r *Request) any { return r.Command }},
	{filePathField, types.StringType, false, func(*Request) any { return "" }},
	{"base", types.StringType, false, func(r *Request) any { return r.Base }},
	{"files", stringList, false, func(r *Request) any { return r.Files }},
	{"additions", types.IntType, false, func(r *Request) any { return r.Additions }},
	{"deletions", types.IntType, false, func(r *Request) any { return r.Deletions }},
	{"ecosystem", types.StringType, false, func(r *Request) any { return r.Ecosystem }},
	{"dependencies", stringList, false, func(r *Request) any { return r.Dependencies }},
	{"update_type", types.StringType, false, func(r *Request) any { return r.UpdateType }},
	{"environment", types.StringType, true, func(r *Request) any { return r.Environment }},
	{"updates", types.NewListType(types.NewObjectType(updateTypeName)), false, func(r *Request) any { return updateValues(r.Updates) }},
	{"security_fix", types.BoolType, false, func(r *Request) any { return r.SecurityFix }},
	{"model", types.StringType, true, func(r *Request) any { return r.Model }},
	{effectsField, stringList, false, func(r *Request) any { return r.Effects }},
	{"head", types.StringType, false, func(r *Request) any { return r.Head }},
	{"checks_passed", stringList, false, func(r *Request) any { return r.ChecksPassed }},
	{"checks_failed", stringList, false, func(r *Request) any { return r.ChecksFailed }},
	{"checks_skipped", stringList, false, func(r *Request) any { return r.ChecksSkipped }},
	{"review_requests", stringList, true, func(r *Request) any { return r.ReviewRequests }},
	{"author_teams", stringList, true, func(r *Request) any { return r.AuthorTeams }},
}

// updateFields are the members of an entry of request.updates.
var updateFields = map[string]*types.Type{
	"ecosystem": types.StringType, "name": types.StringType, "from": types.StringType, "to": types.StringType,
	"update_type": types.StringType, "direct": types.BoolType, "development": types.BoolType,
}

func updateValues(updates []Update) []map[string]any {
	values := make([]map[string]any, len(updates))
	for i, u := range updates {
		values[i] = map[string]any{"ecosystem": u.Ecosystem, "name": u.Name, "from": u.From, "to": u.To,
			"update_type": u.UpdateType, "direct": u.Direct, "development": u.Development}
	}
	return values
}

var filePathIndex = fieldIndex(filePathField)

func fieldIndex(name string) int {
	return slices.IndexFunc(fields, func(f field) bool { return f.name == name })
}

func fieldNames() []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.name
	}
	return list
}

// harmless trusts ReadOnly only on a tool call: every other kind is a side effect by definition.
func (r *Request) harmless() bool { return r.ReadOnly && r.Kind == KindAgentTool }

func (r *Request) agentName() string {
	if r.Agent == nil {
		return ""
	}
	return r.Agent.Name
}

// view is the request as CEL values, converted once for all rules. It is also their activation.
type view struct{ values []ref.Val }

func newView(r *Request) *view {
	v := &view{values: make([]ref.Val, len(fields))}
	for i, f := range fields {
		v.values[i] = types.DefaultTypeAdapter.NativeToValue(f.read(r))
	}
	return v
}

func (v *view) ResolveName(name string) (any, bool) { return v, name == requestVariable }

func (v *view) Parent() interpreter.Activation { return nil }

// requestProvider teaches CEL the request type without reflection.
type requestProvider struct{ types.Provider }

func (p requestProvider) FindStructType(name string) (*types.Type, bool) {
	if name != requestTypeName && name != updateTypeName {
		return p.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (p requestProvider) FindStructFieldType(name, fieldName string) (*types.FieldType, bool) {
	if name == updateTypeName {
		// Without accessors, CEL reads the member from the map that holds the update.
		return &types.FieldType{Type: updateFields[fieldName]}, updateFields[fieldName] != nil
	}
	i := fieldIndex(fieldName)
	if name != requestTypeName || i < 0 {
		return nil, false
	}
	return &types.FieldType{
		Type:    fields[i].typ,
		IsSet:   func(v any) bool { return !v.(*view).values[i].(interface{ IsZeroValue() bool }).IsZeroValue() },
		GetFrom: func(v any) (any, error) { return v.(*view).values[i], nil },
	}, true
}
