package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/reason"
)

func TestFindsTheServerAndTheToken(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(tokenFile, []byte("\ufeffsaved\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ flag, url, public, listen, token, file, want string }{
		{token: "t", want: "http://127.0.0.1:8080 t"},
		{token: "t", listen: ":9000", want: "http://127.0.0.1:9000 t"},
		{token: "t", listen: ":9000", public: "https://public.example/", want: "https://public.example t"},
		{token: "t", public: "https://public.example", url: "localhost:9001", want: "http://localhost:9001 t"},
		{file: tokenFile, url: "https://variable.example", flag: "https://flag.example/bot", want: "https://flag.example/bot saved"},
		{token: "t", url: "bot.example:443", want: "not a plain web address"},
		{want: "Set APPROVEBOT_OWNER_TOKEN, or APPROVEBOT_OWNER_TOKEN_FILE."},
		{token: "t", file: tokenFile, want: "both set"},
		{token: "two\nlines", want: "line break"},
	} {
		for name, value := range map[string]string{URLVariable: c.url, "APPROVEBOT_PUBLIC_URL": c.public, "APPROVEBOT_LISTEN": c.listen, OwnerToken: c.token, OwnerToken + "_FILE": c.file} {
			t.Setenv(name, value)
		}
		cmd := new(cobra.Command)
		AddFlags(cmd)
		if err := cmd.ParseFlags([]string{"--server", c.flag}); err != nil {
			t.Fatal(err)
		}
		client, err := New(cmd, OwnerToken)
		got := fmt.Sprint(err)
		if err == nil {
			got = client.URL + " " + client.token
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTellsARefusalFromNoAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/refusal":
			http.Error(w, `{"error": "No. reason=wrong_state", "reason": "wrong_state"}`, http.StatusConflict)
		case "/proxy":
			http.Error(w, "<html>", http.StatusBadGateway)
		case "/redirect":
			http.Redirect(w, r, "/refusal", http.StatusFound)
		case "/page":
			_, _ = io.WriteString(w, "<html>")
		default:
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	c, err := At(server.URL, "t")
	if err != nil {
		t.Fatal(err)
	}
	_, err = Do[struct{}](t.Context(), c, http.MethodGet, "/refusal", nil)
	failed, _ := errors.AsType[*Error](err)
	refusal, _ := errors.AsType[*reason.Refusal](err)
	if failed == nil || failed.Status != http.StatusConflict || refusal.Code != reason.WrongState || err.Error() != "No. reason=wrong_state" || Unreachable(err) {
		t.Errorf("a refusal: %v", err)
	}
	for _, path := range []string{"/proxy", "/redirect", "/page", "/cut"} {
		if _, err := Do[struct{}](t.Context(), c, http.MethodGet, path, nil); !Unreachable(err) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
