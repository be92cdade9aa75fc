package garboard

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	http "garboard/bindings/imports/garboard_workflow_http"
	types "garboard/bindings/imports/garboard_workflow_types"
)

const bodyShown = 1000

// A Request has not been sent yet. Each option returns a changed copy.
type Request struct {
	recipe recipe[*http.Request]
	name   string
}

// GetHTTP makes a GET, which only looks.
func GetHTTP(url string) Request { return ObserveHTTP("GET", url) }

// ObserveHTTP makes a request that only looks, and so is sent in a plan too.
func ObserveHTTP(method, url string) Request { return newRequest(method, url, types.Intent_Observe) }

// ChangeHTTP makes a request that changes something. A plan withholds it.
func ChangeHTTP(method, url string) Request { return newRequest(method, url, types.Intent_Change) }

func newRequest(method, url string, intent types.Intent) Request {
	create := func() *http.Request { return http.MakeRequest(method, url, intent) }
	return Request{recipe[*http.Request]{create: create}, method + " " + url}
}

func (r Request) with(setter func(*http.Request)) Request {
	return Request{r.recipe.with(setter), r.name}
}

// Header adds a header.
func (r Request) Header(name string, value Content) Request {
	return r.with(func(raw *http.Request) { raw.Header(name, value.lower()) })
}

// Body sets the body.
func (r Request) Body(body Content) Request {
	return r.with(func(raw *http.Request) { raw.Body(body.lower()) })
}

// JSON sets a JSON body and its content type. Secrets in it are filled in.
func (r Request) JSON(body any) (Request, error) {
	filled, err := FillJSON(body)
	return r.Header("content-type", Text("application/json")).Body(filled), err
}

// Via dials from this node, through its SSH connection.
func (r Request) Via(node Node) Request {
	return r.with(func(raw *http.Request) { raw.Via(node.Name) })
}

// ViaPod dials the URL's port inside this pod, by port-forward.
func (r Request) ViaPod(namespace, pod string) Request {
	return r.with(func(raw *http.Request) { raw.ViaPod(namespace, pod) })
}

// Timeout is for the whole exchange; 30 s unless set.
func (r Request) Timeout(timeout time.Duration) Request {
	return r.with(func(raw *http.Request) { raw.Timeout(milliseconds(timeout)) })
}

// FollowRedirects follows up to ten. Each URL must be granted, and headers stay with their origin.
func (r Request) FollowRedirects() Request { return r.with((*http.Request).FollowRedirects) }

// Trust trusts these PEM certificates in place of the system's.
func (r Request) Trust(certificates Content) Request {
	return r.with(func(raw *http.Request) { raw.Trust(certificates.lower()) })
}

// Insecure accepts any server certificate.
func (r Request) Insecure() Request { return r.with((*http.Request).Insecure) }

// ClientCertificate presents this PEM certificate.
func (r Request) ClientCertificate(certificate, key Content) Request {
	return r.with(func(raw *http.Request) { raw.ClientCertificate(certificate.lower(), key.lower()) })
}

// CaptureSecret keeps the body as a secret.
func (r Request) CaptureSecret() Request { return r.with((*http.Request).CaptureSecret) }

// DiscardBody reads no body.
func (r Request) DiscardBody() Request { return r.with((*http.Request).DiscardBody) }

// Send waits for the response. Any status is one; getting none is an error.
func (r Request) Send() (Response, error) { return r.response(use(r.recipe, (*http.Request).Send)) }

// Start sends it and returns, so that requests run side by side.
func (r Request) Start() Exchange {
	raw := r.recipe.open()
	defer raw.Drop()
	exchange := raw.Start()
	return Exchange{sync.OnceValues(func() (Response, error) {
		defer exchange.Drop()
		return r.response(call(exchange.Wait))
	})}
}

// Probe makes a look for WaitFor, which is done if the status passes. Any other status, or no response, is
// what was last seen.
func (r Request) Probe(passes func(status int) bool) func() (bool, error) {
	return func() (bool, error) {
		response, _ := r.DiscardBody().Send()
		status, err := response.Status()
		switch {
		case MayPass(err):
			return false, NotYet("%v", err)
		case err == nil && !passes(status):
			return false, NotYet("status %d", status)
		}
		return err == nil, err
	}
}

func (r Request) response(raw http.Response, err error) (Response, error) {
	return Response{r.name, raw, err}, err
}

// An Exchange is a request that has been sent.
type Exchange struct{ wait func() (Response, error) }

// Wait waits for the response.
func (e Exchange) Wait() (Response, error) { return e.wait() }

// A Response is an answer. If a plan withheld the request, reading any part is ErrWithheld.
type Response struct {
	request string
	raw     http.Response
	err     error
}

// Withheld reports whether a plan withheld the request.
func (r Response) Withheld() bool { return r.raw.Withheld }

// Status is the status code.
func (r Response) Status() (int, error) { return int(r.raw.Status), r.known() }

// Check makes a status outside 2xx an error. A withheld change passes.
func (r Response) Check() error {
	if r.err != nil || r.raw.Withheld || r.raw.Status/100 == 2 {
		return r.err
	}
	codes := map[uint16]Code{404: ErrNotFound, 409: ErrConflict, 429: ErrBusy}
	body := liftValue(r.raw.Body).plain
	if len(body) > bodyShown {
		// Half a line could hold half a secret, which redaction would not know.
		body = body[:bytes.LastIndexByte(body[:bodyShown], '\n')+1]
	}
	message := fmt.Sprintf("%s gave status %d %s", r.request, r.raw.Status, bytes.TrimSpace(body))
	return &Error{Code: cmp.Or(codes[r.raw.Status], ErrFailed), Message: strings.TrimSpace(message)}
}

// Header is the first of this name, in any letter case, or "".
func (r Response) Header(name string) (string, error) {
	for _, header := range r.raw.Headers {
		if strings.EqualFold(header.F0, name) {
			return header.F1, nil
		}
	}
	return "", r.known()
}

// Certificate is the server's own, in DER; empty without TLS.
func (r Response) Certificate() ([]byte, error) { return r.raw.Certificate, r.known() }

// Bytes is the body, whatever the status.
func (r Response) Bytes() ([]byte, error) {
	if err := r.known(); err != nil {
		return nil, err
	}
	return liftValue(r.raw.Body).Bytes()
}

// Text is the body, whatever the status.
func (r Response) Text() (string, error) {
	body, err := r.Bytes()
	return valid(string(body)), err
}

// JSON parses the body. A status outside 2xx is an error.
func (r Response) JSON(into any) error {
	body, err := r.Bytes()
	if err := cmp.Or(r.Check(), err); err != nil {
		return err
	}
	return parse(body, into, "the answer to "+r.request)
}

// Secret is the body, if it was captured as one. A status outside 2xx is an error.
func (r Response) Secret() (Secret, error) {
	if err := cmp.Or(r.Check(), r.known()); err != nil {
		return Secret{}, err
	}
	return liftValue(r.raw.Body).Secret()
}

func (r Response) known() error {
	if r.raw.Withheld {
		return ErrWithheld.Errorf("the answer to %s is known after apply", r.request)
	}
	return r.err
}
