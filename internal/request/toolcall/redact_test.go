package toolcall

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAPasswordIsRemovedHoweverTheCommandIsSent(t *testing.T) {
	const password = "hunter" + "22"
	for _, command := range []string{
		"curl -s -u admin:PW https://example.test", "mysql -uroot -pPW shop", "mysqldump -pPW", "sshpass -p PW ssh host",
		"docker login -u builder -p PW", "redis-cli -a PW ping", "gh secret set API --body PW", "tool -password PW",
		"aws configure set aws_secret_access_key PW", "npm config set _authToken PW",
	} {
		argv := strings.Fields(strings.Replace(command, "PW", password, 1))
		for _, form := range []map[string]any{{"command": strings.Join(argv, " ")}, {"argv": argv}, {"command": argv[0], "args": argv[1:]}} {
			args, _ := json.Marshal(form)
			for _, got := range []string{string(Redact(args)), RedactText(classify(t, "exec", args).Command)} {
				if strings.Contains(got, password) || !strings.Contains(got, argv[0]) {
					t.Errorf("%s became %s", args, got)
				}
			}
		}
	}
}
