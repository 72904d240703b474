package config

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/text/names"
)

const prefix = "APPROVEBOT_"

// othersVariable is one of the command line or the tests, or one that Kubernetes sets for a service of this name.
var othersVariable = regexp.MustCompile(`^(URL|AGENT_TOKEN(_FILE)?|GH(_RUNNING)?|TEST_\w+)$|(^|_)(SERVICE_(HOST|PORT)|PORT_\d)`)

// Strays returns a warning for each APPROVEBOT_ variable that is set and that nothing reads.
func Strays() (warnings []string) {
	set := map[string]string{}
	// A file that cannot be read is Environment's to report.
	saved, _ := readEnvFile()
	maps.Copy(set, saved)
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); value != "" {
			set[name] = value
		}
	}
	var known []string
	for _, v := range variables {
		if known = append(known, strings.TrimPrefix(v.Name, prefix)); v.Secret {
			known = append(known, strings.TrimPrefix(v.Name, prefix)+fileSuffix)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		short, ours := strings.CutPrefix(name, prefix)
		if !ours || set[name] == "" || slices.Contains(known, short) || othersVariable.MatchString(short) || strings.HasPrefix(set[name], "tcp://") {
			continue
		}
		remedy := "remove it, or find its name in docs/setup.md"
		if meant := nearestVariable(short, known); meant != "" {
			remedy = "if you meant " + prefix + meant + ", rename it"
		}
		warnings = append(warnings, name+" is not a variable of approvebot, and has no effect; "+remedy)
	}
	return warnings
}

// nearestVariable also allows for a word too many, as in DATABASE_URL.
func nearestVariable(typed string, known []string) string {
	if stem := typed[:max(0, strings.LastIndexByte(typed, '_'))]; slices.Contains(known, stem) {
		return stem
	}
	return names.Nearest(typed, known)
}
