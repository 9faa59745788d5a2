package gateway_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"baihu/e2e/harness"
	"baihu/internal/app"
	"baihu/internal/gateway"
)

var openAPI = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	document, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	if err != nil {
		panic(err)
	}
	router, err := legacy.NewRouter(document) // It validates the document.
	if err != nil {
		panic(err)
	}
	return document, router
})

// checkAgainstOpenAPI sees every response of every test here, and every request that was taken.
func checkAgainstOpenAPI(t *testing.T, request *http.Request, response harness.Response) {
	_, router := openAPI()
	route, parameters, err := router.FindRoute(request)
	if err != nil || response.Status == http.StatusRequestHeaderFieldsTooLarge {
		return
	}
	options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	input := &openapi3filter.RequestValidationInput{Request: request.Clone(t.Context()), PathParams: parameters, Route: route, Options: options}
	if input.Request.Body, _ = request.GetBody(); response.Status < http.StatusBadRequest {
		err = openapi3filter.ValidateRequest(t.Context(), input)
	}
	if err == nil {
		err = openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: response.Status, Header: response.Header,
			Body: io.NopCloser(strings.NewReader(response.Body)), Options: options,
		})
	}
	if err != nil {
		t.Errorf("docs/openapi.yaml is not true of %s %s: %v", request.Method, request.URL.Path, err)
	}
}

func checkEventAgainstOpenAPI(t *testing.T, event, data string) {
	if event == "ready" {
		return
	}
	document, _ := openAPI()
	schema := document.Components.Schemas[strings.ToUpper(event[:1])+event[1:]]
	if schema == nil {
		schema = document.Components.Schemas["Progress"]
	}
	var value any
	_ = json.Unmarshal([]byte(data), &value) // No schema admits the nil that a failure leaves.
	if err := schema.Value.VisitJSON(value); err != nil {
		t.Errorf("docs/openapi.yaml is not true of the event %s: %v", event, err)
	}
}

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	document, _ := openAPI()
	described := map[string]*openapi3.Operation{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			described[method+" "+path] = operation
		}
	}
	for _, route := range gateway.Routes(app.Channels()) {
		name := route.Method + " " + strings.NewReplacer("{$}", "", "...}", "}").Replace(route.Path)
		if operation := described[name]; operation == nil {
			t.Errorf("%s is in gateway.Routes(); add it under paths in docs/openapi.yaml, with `security: []` if it needs no token", name)
		} else if open := operation.Security != nil && len(*operation.Security) == 0; open != route.Open {
			t.Errorf("%s: Open is %v in gateway.Routes(), but `security: []` in docs/openapi.yaml says %v", name, route.Open, open)
		}
		delete(described, name)
	}
	for name := range described {
		t.Errorf("%s is in docs/openapi.yaml, but not in gateway.Routes()", name)
	}
}
