package product_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sandgauge/sandgauge/internal/driver/product/standin"
)

const specs = "../../../../shared/products/specs"

func needSpecs(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(specs); err != nil {
		t.Skip("the makers' specifications are not in ../shared/products/specs")
	}
}

// conforms holds the exchanges under a path prefix to an OpenAPI document, and
// returns the rest.
func conforms(t *testing.T, file, prefix string, exchanges []standin.Exchange) (rest []standin.Exchange) {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromFile(filepath.Join(specs, file))
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, e := range exchanges {
		route, params := findRoute(doc, prefix, e.Request)
		if route == nil {
			rest = append(rest, e)
			continue
		}
		checked++
		e.Request.Body = io.NopCloser(bytes.NewReader(e.Body))
		options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}
		in := &openapi3filter.RequestValidationInput{Request: e.Request, PathParams: params, Route: route, Options: options}
		if err := openapi3filter.ValidateRequest(t.Context(), in); err != nil {
			t.Errorf("%s %s: %.500v", route.Method, route.Path, err)
		}
		out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: e.Answer.Code, Header: e.Answer.Header(), Options: options}
		if err := openapi3filter.ValidateResponse(t.Context(), out.SetBodyBytes(e.Answer.Body.Bytes())); err != nil {
			t.Errorf("the answer to %s %s: %.500v", route.Method, route.Path, err)
		}
		if e.Answer.Code < 300 && route.Operation.Responses.Status(e.Answer.Code) == nil {
			t.Errorf("%s %s does not answer %d", route.Method, route.Path, e.Answer.Code)
		}
	}
	if checked == 0 {
		t.Errorf("nothing was held to %s", file)
	}
	return rest
}

func findRoute(doc *openapi3.T, prefix string, r *http.Request) (*routers.Route, map[string]string) {
	for _, template := range doc.Paths.InMatchingOrder() {
		item := doc.Paths.Value(template)
		pattern := regexp.MustCompile("^" + prefix + regexp.MustCompile(`\{(\w+)\}`).ReplaceAllString(template, `(?P<$1>[^/]+)`) + "$")
		if m := pattern.FindStringSubmatch(r.URL.Path); m != nil && item.GetOperation(r.Method) != nil {
			params := map[string]string{}
			for i, name := range pattern.SubexpNames() {
				params[name] = m[i]
			}
			return &routers.Route{Spec: doc, Path: template, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)}, params
		}
	}
	return nil, nil
}

func TestDaytonaMeetsItsSpecifications(t *testing.T) {
	t.Parallel()
	needSpecs(t)
	r := newRig(t, "daytona")
	r.succeeds()
	for _, e := range conforms(t, "daytona-toolbox-openapi.yaml", "/toolbox/[^/]+", conforms(t, "daytona-openapi.yaml", "/api", r.Exchanges())) {
		t.Errorf("%s %s is in no specification", e.Request.Method, e.Request.URL.Path)
	}
}

func TestE2BMeetsItsSpecifications(t *testing.T) {
	t.Parallel()
	needSpecs(t)
	r := newRig(t, "e2b")
	r.succeeds()
	// A create whose answer is lost brings in the list.
	r.on(isCreate, 1, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		w.WriteHeader(http.StatusInternalServerError)
		next.ServeHTTP(httptest.NewRecorder(), req)
	})
	r.fails("500")

	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{ImportPaths: []string{specs}}}
	files, err := compiler.Compile(t.Context(), "e2b-envd-process.proto")
	if err != nil {
		t.Fatal(err)
	}
	start, messages := files[0].Services().ByName("Process").Methods().ByName("Start"), 0
	framesAre := func(kind protoreflect.MessageDescriptor, stream []byte) {
		for ; len(stream) > 0 && stream[0] == 0; messages++ {
			end := 5 + binary.BigEndian.Uint32(stream[1:])
			if err := protojson.Unmarshal(stream[5:end], dynamicpb.NewMessage(kind)); err != nil {
				t.Errorf("%s: %v", kind.Name(), err)
			}
			stream = stream[end:]
		}
	}
	for _, e := range conforms(t, "e2b-envd-openapi.yaml", "", conforms(t, "e2b-openapi.yml", "", r.Exchanges())) {
		if e.Request.URL.Path != "/"+string(start.Parent().FullName())+"/Start" {
			t.Fatalf("%s %s is in no specification", e.Request.Method, e.Request.URL.Path)
		}
		framesAre(start.Input(), e.Body)
		framesAre(start.Output(), e.Answer.Body.Bytes())
	}
	if messages == 0 {
		t.Error("nothing was held to the .proto file")
	}
}

// TestMakersClients has each maker's npm client create, upload, run and delete.
// With an address left unset they call their makers' clouds, so the scripts
// first make any connection beyond loopback an error.
func TestMakersClients(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("runs node")
	}
	clients := os.Getenv("SANDGAUGE_TEST_NPM_CLIENTS")
	if clients == "" {
		t.Skip("SANDGAUGE_TEST_NPM_CLIENTS does not name a folder with node and the makers' clients; .ci/install makes one")
	}
	for _, kind := range []string{"e2b", "daytona"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, kind)
			script, _ := filepath.Abs("testdata/clients.cjs")
			cmd := exec.CommandContext(t.Context(), filepath.Join(clients, "node/bin/node"), script, kind)
			cmd.Dir, cmd.Env = t.TempDir(), []string{
				"NODE_PATH=" + filepath.Join(clients, "node_modules"), "HOME=" + t.TempDir(),
				"E2B_API_URL=" + r.URL, "E2B_SANDBOX_URL=" + r.URL, "E2B_API_KEY=" + standin.Key, "E2B_HTTP_VERSION=1.1",
				"DAYTONA_API_URL=" + r.URL + "/api", "DAYTONA_API_KEY=" + standin.Key, "DAYTONA_USE_DEPRECATED_POLLING=true",
			}
			output, err := cmd.CombinedOutput()
			if want := "3 uploaded " + standin.Hostname; err != nil || !strings.Contains(string(output), want) {
				t.Fatalf("want %q, got %v: %s", want, err, output)
			}
			if !slices.ContainsFunc(r.Exchanges(), func(e standin.Exchange) bool { return isDelete(e.Request) && e.Answer.Code < 300 }) {
				t.Error("no delete was accepted")
			}
		})
	}
}
