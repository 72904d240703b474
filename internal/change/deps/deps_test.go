package deps

import "testing"

func TestTwoSpellingsOfOneReleaseHaveOneKey(t *testing.T) {
	for _, c := range []struct {
		a, b Release
		same bool
	}{
		{Release{"bun", "lodash", "4.17.21"}, Release{"npm", "lodash", "v4.17.21"}, true},
		{Release{"uv", "Zope.Interface", "6.0.0"}, Release{"pip", "zope_interface", "6"}, true},
		{Release{"gomod", "golang.org/x/net", "0.1.0"}, Release{"gomod", "golang.org/x/net", "v0.1.0"}, true},
		{Release{"nuget", "Polly", "8.0.0.0"}, Release{"nuget", "polly", "8.0.0"}, true},
		{Release{"gradle", "a:b", "1.0"}, Release{"maven", "a:b", "1.0"}, true},
		{Release{"composer", "A/b", "v1.2.3"}, Release{"composer", "a/b", "1.2.3"}, true},
		{Release{"npm", "JSONStream", "1.0.0"}, Release{"npm", "jsonstream", "1.0.0"}, false},
		{Release{"pip", "a", "1.10"}, Release{"pip", "a", "1.1"}, false},
		{Release{"npm", "a", "1.0.0"}, Release{"cargo", "a", "1.0.0"}, false},
	} {
		if got := c.a.Key() == c.b.Key(); got != c.same {
			t.Errorf("%v and %v: same is %v", c.a, c.b, got)
		}
	}
}
