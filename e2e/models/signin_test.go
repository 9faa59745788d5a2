//go:build unix

package models

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// openRouter gives a key for a code, which here is the challenge that the page was opened with.
func openRouter(t *testing.T) (*harness.Owner, string) {
	models, _ := url.Parse(mt.StartScript(t, echo, mt.Options{Key: mt.DefaultKey}).URL)
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(models))
	routes.HandleFunc("POST /v1/auth/keys", func(w http.ResponseWriter, r *http.Request) {
		var body map[string]string
		_ = json.NewDecoder(r.Body).Decode(&body)
		sum := sha256.Sum256([]byte(body["code_verifier"]))
		if body["code"] != base64.RawURLEncoding.EncodeToString(sum[:]) || body["code_challenge_method"] != "S256" || len(body["code_verifier"]) < 43 {
			http.Error(w, `{"error":{"message":"Invalid code"}}`, http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"key":%q}`, mt.DefaultKey)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return harness.NewOwner(t).Configure(fmt.Sprintf("[network]\nallow_private = [%q]\n", server.Listener.Addr())), server.URL
}

func TestSignIn(t *testing.T) {
	for _, way := range []string{"shown", "redirected", "pasted"} {
		t.Run(way, func(t *testing.T) {
			o, address := openRouter(t)
			if way != "shown" {
				o.Env = append(o.Env, "DISPLAY=:99")
			} else {
				o.Env = append(o.Env, "SSH_CONNECTION=remote")
			}
			terminal := o.Terminal("onboard", "--provider", "openrouter", "--api-url", address)
			terminal.Expect("sign in instead): ")
			terminal.Type("\r")
			terminal.Expect("key_label=baihu", ": ")
			page, _ := url.Parse(regexp.MustCompile(`http\S+/auth\?\S+`).FindString(terminal.Text()))
			code, callback := page.Query().Get("code_challenge"), page.Query().Get("callback_url")
			if (callback == "") != (way == "shown") {
				t.Fatalf("the page is %s", page)
			}
			switch way {
			case "shown":
				terminal.Type(code + "\r")
			case "pasted":
				terminal.Type(callback + "?code=" + code + "\r")
			default:
				for _, visited := range []string{callback[:strings.LastIndexByte(callback, '/')] + "/?code=guessed", callback + "?code=" + code} {
					response, err := http.Get(visited)
					if err != nil {
						t.Fatal(err)
					}
					response.Body.Close()
				}
			}
			if terminal.Wait() != 0 || strings.Contains(configuration(o)+terminal.Raw(), mt.DefaultKey) {
				t.Fatalf("%s\n%s", terminal.Text(), configuration(o))
			}
			o.Run("-m", "hi").Want(0, "heard hi")
		})
	}
}

func TestAWrongCodeSavesNothing(t *testing.T) {
	o, address := openRouter(t)
	o.Pipe("wrong\n", "onboard", "--provider", "openrouter", "--api-url", address, "--sign-in").Want(1, address+"/auth?", "did not accept the code")
	if strings.Contains(configuration(o), "openrouter") {
		t.Errorf("the file is\n%s", configuration(o))
	}
}
