package api_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/approvebot/approvebot/internal/server/api"
)

const jsonLines = "application/x-ndjson"

// description is docs/openapi.yaml with its answers closed, so that a field it lacks fails a test.
var description = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromFile("../../../docs/openapi.yaml")
	if err != nil {
		return nil, err
	}
	for _, item := range doc.Paths.Map() {
		for _, operation := range item.Operations() {
			for _, response := range operation.Responses.Map() {
				for _, media := range response.Value.Content {
					closeSchema(media.Schema.Value)
				}
			}
		}
	}
	return doc, nil
})

// router also validates the description.
var router = sync.OnceValues(func() (routers.Router, error) {
	doc, err := description()
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(doc)
})

func closeSchema(s *openapi3.Schema) {
	if s.AllOf != nil {
		s.Properties = openapi3.Schemas{}
		for _, part := range s.AllOf {
			maps.Copy(s.Properties, part.Value.Properties)
			s.Required = append(s.Required, part.Value.Required...)
		}
		s.AllOf = nil
	}
	if s.Properties != nil {
		s.AdditionalProperties.Has = new(false)
	}
	for _, property := range s.Properties {
		closeSchema(property.Value)
	}
	if s.Items != nil {
		closeSchema(s.Items.Value)
	}
}

// caller checks every answer, and every request that succeeds, against the description.
type caller struct {
	*testing.T
	url, token string
}

// send takes a body as text or as a value to encode.
func (c caller) send(method, path string, body any) (int, []byte) {
	c.Helper()
	sent, isText := body.(string)
	if !isText && body != nil {
		encoded, _ := json.Marshal(body)
		sent = string(encoded)
	}
	request, _ := http.NewRequestWithContext(c.Context(), method, c.url+path, strings.NewReader(sent))
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.Error(err)
		return 0, nil
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil {
		err = c.conforms(httptest.NewRequest(method, path, strings.NewReader(sent)), response, answer)
	}
	if err != nil {
		c.Errorf("%s %s answered %d: %v", method, path, response.StatusCode, err)
	}
	return response.StatusCode, answer
}

func (c caller) conforms(request *http.Request, response *http.Response, answer []byte) error {
	routes, err := router()
	if err != nil {
		return err
	}
	route, params, err := routes.FindRoute(request)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route, Options: options}
	if response.StatusCode == http.StatusOK {
		if err := openapi3filter.ValidateRequest(c.Context(), input); err != nil {
			return err
		}
	}
	if response.Header.Get("Content-Type") == jsonLines {
		schema := route.Operation.Responses.Status(response.StatusCode).Value.Content[jsonLines].Schema.Value
		for line := range bytes.Lines(answer) {
			if err := schema.VisitJSON(decode[any](c.T, line)); err != nil {
				return err
			}
		}
		return nil
	}
	return openapi3filter.ValidateResponse(c.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(answer)), Options: options,
	})
}

func decode[T any](t *testing.T, answer []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(answer, &value); err != nil {
		t.Fatalf("%v: %s", err, answer)
	}
	return value
}

func get[T any](c caller, path string) T {
	c.Helper()
	status, answer := c.send(http.MethodGet, path, nil)
	if status != http.StatusOK {
		c.Fatalf("GET %s: %d %s", path, status, answer)
	}
	return decode[T](c.T, answer)
}

func post[T any](c caller, path string, body any, want int) T {
	c.Helper()
	status, answer := c.send(http.MethodPost, path, body)
	if status != want {
		c.Fatalf("POST %s: %d %s, want %d", path, status, answer, want)
	}
	return decode[T](c.T, answer)
}

func TestTheDescriptionAndTheManualListEveryRoute(t *testing.T) {
	doc, err := description()
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	var described, served []string
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	for _, route := range api.Routes(new(api.Config)) {
		name := route.Method + " " + route.Path
		if served = append(served, name); !bytes.Contains(manual, []byte("`"+name+"`")) {
			t.Errorf("docs/api.md lacks %s", name)
		}
	}
	slices.Sort(described)
	slices.Sort(served)
	if !slices.Equal(described, served) {
		t.Errorf("described: %q\nserved: %q", described, served)
	}
}
