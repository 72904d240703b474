package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds the server's files: its configuration, variables and secrets.
const maxFileSize = 1 << 20

// Environment returns the process's environment laid over approvebot.env, or over the
// file that APPROVEBOT_ENV_FILE names. A variable that is empty counts as unset.
func Environment() (getenv func(string) string, err error) {
	saved, err := readEnvFile()
	if err != nil {
		return nil, err
	}
	return func(name string) string {
		// A secret set by the process in either form overrides both forms in the file.
		plain := strings.TrimSuffix(name, fileSuffix)
		if os.Getenv(plain) != "" || os.Getenv(plain+fileSuffix) != "" {
			return os.Getenv(name)
		}
		return saved[name]
	}, nil
}

// readEnvFile takes the lack of a file for an error only if one was named.
func readEnvFile() (map[string]string, error) {
	named := os.Getenv(envFile.Name)
	path := cmp.Or(named, envFile.Default)
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) && named == "" {
		return map[string]string{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read %s: %w", envFile.Name, path, err)
	}
	saved, err := parseEnvFile(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return saved, nil
}

var (
	assignment     = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_]\w*)\s*=[ \t]*`)
	quotedValue    = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|'([^']*)')[ \t]*(?:#.*)?(?:\n|$)`)
	trailingRemark = regexp.MustCompile(`[ \t]#.*`)
	escapes        = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, `\$`, `$`)
)

// parseEnvFile is not a dotenv library's, because those expand a "$" and cut at a "#"
// inside a secret, and quote the line in their errors.
func parseEnvFile(text string) (map[string]string, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	values := map[string]string{}
	for rest := strings.TrimSpace(text); rest != ""; rest = strings.TrimSpace(rest) {
		line, after, _ := strings.Cut(rest, "\n")
		if strings.HasPrefix(line, "#") {
			rest = after
			continue
		}
		fault := func(message string) error {
			before := len(strings.TrimRight(text, " \t\n")) - len(rest)
			return fmt.Errorf("%d: %s", 1+strings.Count(text[:max(before, 0)], "\n"), message)
		}
		head := assignment.FindStringSubmatch(line)
		if head == nil {
			return nil, fault("expected NAME=value; a value of several lines must be in quotes")
		}
		name, value := head[1], line[len(head[0]):]
		if !strings.HasPrefix(value, `"`) && !strings.HasPrefix(value, "'") {
			values[name], rest = strings.TrimSpace(trailingRemark.ReplaceAllString(line[strings.IndexByte(line, '=')+1:], "")), after
			continue
		}
		quoted := quotedValue.FindStringSubmatch(rest[len(head[0]):])
		if quoted == nil {
			return nil, fault("the value of " + name + " must end with its closing quote")
		}
		values[name], rest = escapes.Replace(quoted[1])+quoted[2], rest[len(head[0])+len(quoted[0]):]
	}
	return values, nil
}

// readText reads a small text file. Its error leaves the path out, since a secret is sometimes put in its place.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil && unexpanded(path) {
		return "", fmt.Errorf("%w; %s", withoutPath(err), writeItOut)
	}
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("the file is over the limit of %d KB", maxFileSize>>10)
	}
	return string(text), withoutPath(err)
}

const writeItOut = "write the path out, since ~ and $ are not expanded"

// unexpanded reports whether a path was written for a shell.
func unexpanded(path string) bool {
	return strings.HasPrefix(path, "~") || strings.HasPrefix(path, "$")
}

func withoutPath(err error) error {
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.Err
	}
	return err
}

// readSecret reads a secret from a file, without the newline that editors add.
func readSecret(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the file: %w", err)
	}
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return "", errors.New("the file is empty")
	}
	return text, nil
}
