package desk

import (
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

const (
	hasLabelFunction = "hasLabel"
	lowerFunction    = "lowerAscii"
	// caselessPrefix names the twin of a comparison. No expression can spell it.
	caselessPrefix = "@caseless:"
)

// caselessTwins replace the comparisons in which a label, login or repository takes part.
var caselessTwins = map[string]func(a, b ref.Val) ref.Val{
	operators.Equals:     func(a, b ref.Val) ref.Val { return types.Bool(equalFold(a, b)) },
	operators.NotEquals:  func(a, b ref.Val) ref.Val { return types.Bool(!equalFold(a, b)) },
	operators.In:         func(item, list ref.Val) ref.Val { return containsFold(list, item) },
	overloads.StartsWith: onLowerCase(strings.HasPrefix),
	overloads.EndsWith:   onLowerCase(strings.HasSuffix),
	overloads.Contains:   onLowerCase(strings.Contains),
}

var language = sync.OnceValues(func() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	options := []cel.EnvOption{
		cel.CustomTypeProvider(requestProvider{registry}),
		cel.Variable(requestVariable, cel.ObjectType(requestTypeName)),
		cel.EnableMacroCallTracking(),
		cel.ParserRecursionLimit(64),
		cel.Function(hasLabelFunction, cel.Overload(hasLabelFunction,
			[]*cel.Type{stringList, cel.StringType}, cel.BoolType, cel.BinaryBinding(containsFold))),
		cel.Function(lowerFunction, cel.MemberOverload(lowerFunction,
			[]*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(func(s ref.Val) ref.Val {
				return types.String(strings.Map(lowerASCII, string(s.(types.String))))
			}))),
	}
	for name, twin := range caselessTwins {
		options = append(options, cel.Function(caselessPrefix+name,
			cel.Overload(caselessPrefix+name, []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType),
			cel.SingletonBinaryBinding(twin)))
	}
	return cel.NewEnv(options...)
})

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func equalFold(a, b ref.Val) bool {
	switch a := a.(type) {
	case types.String:
		b, ok := b.(types.String)
		return ok && strings.EqualFold(string(a), string(b))
	case traits.Lister:
		b, ok := b.(traits.Lister)
		if !ok || a.Size() != b.Size() {
			return false
		}
		for i := range a.Size().(types.Int) {
			if !equalFold(a.Get(i), b.Get(i)) {
				return false
			}
		}
		return true
	}
	return a.Equal(b) == types.True
}

func containsFold(list, item ref.Val) ref.Val {
	items, ok := list.(traits.Iterable)
	if !ok {
		return types.MaybeNoSuchOverloadErr(list)
	}
	for it := items.Iterator(); it.HasNext() == types.True; {
		if equalFold(it.Next(), item) {
			return types.True
		}
	}
	return types.False
}

func onLowerCase(test func(s, part string) bool) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		s, ok := a.(types.String)
		part, partOK := b.(types.String)
		if !ok || !partOK {
			return types.NoSuchOverloadErr()
		}
		return types.Bool(test(strings.ToLower(string(s)), strings.ToLower(string(part))))
	}
}
