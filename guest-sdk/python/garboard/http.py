"""HTTP requests and probes. Any status is a response; getting none is an error."""

import json
from collections.abc import Container, Mapping
from typing import Any, Literal, TypedDict, Unpack

from wit_world.imports import http as host

from ._errors import Busy, Conflict, Error, NotFound, Withheld
from ._host import Duration, call, intent, milliseconds, refuse_unknown
from ._waiting import NotYet
from .inventory import Node
from .secrets import Secret, Value, _from_host, _plain, _secret, _to_host, fill_json

__all__ = ["Exchange", "RequestOptions", "Response", "change", "get", "observe", "probe", "start"]

_SHOWN_BYTES = 1000


class RequestOptions(TypedDict, total=False):
    headers: Mapping[str, Value]
    body: Value
    json: Any
    """A JSON body, with its content type. Secrets in it are filled in."""
    capture: Literal["all", "none", "secret"]
    """Of the answer's body, keeps all, none, or all as a secret [all]."""
    via: Node
    """Dials from this node, through its SSH connection."""
    via_pod: tuple[str, str]
    """Dials the URL's port inside the pod with this namespace and name."""
    timeout: Duration
    """For the whole exchange [30 s]."""
    follow_redirects: bool
    """Up to ten. Each URL must be granted, and headers stay with their origin."""
    trust: Value
    """PEM certificates to trust in place of the system's."""
    insecure: bool
    """Accepts any server certificate."""
    client_certificate: tuple[Value, Value]
    """A PEM certificate and its key."""


class Response:
    """An answer; true if its status is 2xx. If a plan withheld the request, reading raises `Withheld`."""

    def __init__(self, name: str, raw: host.Response) -> None:
        self._name, self._raw = name, raw

    def __bool__(self) -> bool:
        return 200 <= self.status < 300

    @property
    def withheld(self) -> bool:
        return self._raw.withheld

    @property
    def status(self) -> int:
        return self._known().status

    @property
    def headers(self) -> list[tuple[str, str]]:
        """Names are in lower case."""
        return self._known().headers

    def header(self, name: str) -> str | None:
        """The first of this name, in any letter case."""
        return next((value for key, value in self.headers if key == name.lower()), None)

    @property
    def certificate(self) -> bytes:
        """The server's own, in DER; empty without TLS."""
        return self._known().certificate

    @property
    def body(self) -> bytes:
        return _plain(_from_host(self._known().body), f"the answer to {self._name}")

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def secret(self) -> Secret:
        """The body, after `capture="secret"`. A status outside 2xx is an error."""
        return _secret(_from_host(self.check()._known().body), f"the answer to {self._name}")

    def json(self) -> Any:
        """The body, parsed. A status outside 2xx is an error."""
        return json.loads(self.check().body)

    def check(self) -> "Response":
        """Raises for a status outside 2xx. A withheld change passes."""
        if self.withheld or self:
            return self
        body = b"" if isinstance(_from_host(self._raw.body), Secret) else self.body
        if len(body) > _SHOWN_BYTES:
            # Half a line could hold half a secret, which redaction would not know.
            body = body[:_SHOWN_BYTES].rpartition(b"\n")[0]
        said = body.decode(errors="replace").strip()
        kinds: dict[int, type[Error]] = {404: NotFound, 409: Conflict, 429: Busy}
        raise kinds.get(self.status, Error)(f"{self._name} gave status {self.status} {said}".rstrip())

    def _known(self) -> host.Response:
        if self.withheld:
            raise Withheld(f"the answer to {self._name} is known after apply")
        return self._raw


class Exchange:
    """A request that has been sent. Its failure is lost unless it is waited for."""

    def __init__(self, name: str, exchange: host.Exchange) -> None:
        self._name, self._exchange = name, exchange

    def wait(self) -> Response:
        return Response(self._name, call(self._exchange.wait))


def get(url: str, **options: Unpack[RequestOptions]) -> Response:
    """Sends a GET, which only looks."""
    return observe("GET", url, **options)


def observe(method: str, url: str, **options: Unpack[RequestOptions]) -> Response:
    """Sends a request that only looks, in a plan too."""
    return Response(f"{method} {url}", call(_open(method, url, False, options).send))


def change(method: str, url: str, **options: Unpack[RequestOptions]) -> Response:
    """Sends a request that changes something. A plan withholds it and carries on."""
    return Response(f"{method} {url}", call(_open(method, url, True, options).send))


def start(method: str, url: str, *, changes: bool, **options: Unpack[RequestOptions]) -> Exchange:
    """Sends a request and returns, so that several run side by side."""
    return Exchange(f"{method} {url}", call(_open(method, url, changes, options).start))


def probe(url: str, *, passing: Container[int] = range(200, 300), **options: Unpack[RequestOptions]) -> bool:
    """One look for `wait`. Another status, or no response, raises `NotYet` with what was seen."""
    options["capture"] = "none"
    try:
        status = get(url, **options).status
    except Error as error:
        if error.may_pass:
            raise NotYet(str(error)) from None
        raise
    if status not in passing:
        raise NotYet(f"status {status}")
    return True


def _open(method: str, url: str, changes: bool, options: RequestOptions) -> host.Request:
    refuse_unknown(options, RequestOptions.__optional_keys__)
    capture, headers = options.get("capture", "all"), options.get("headers", {})
    if capture not in ("all", "none", "secret"):
        raise ValueError(f"`capture` is all, none or secret, not {capture!r}")
    if "json" in options and "body" in options:
        raise TypeError("give `json` or `body`, not both")
    request = call(host.Request, method, url, intent(changes))
    for is_set, switch in (
        (capture == "none", request.discard_body),
        (capture == "secret", request.capture_secret),
        (options.get("follow_redirects"), request.follow_redirects),
        (options.get("insecure"), request.insecure),
    ):
        if is_set:
            switch()
    for name, value in headers.items():
        call(request.header, name, _to_host(value))
    if "body" in options:
        call(request.body, _to_host(options["body"]))
    if "json" in options:
        call(request.body, _to_host(fill_json(options["json"])))
        if "content-type" not in map(str.lower, headers):
            call(request.header, "content-type", _to_host("application/json"))
    if "via" in options:
        call(request.via, options["via"].name)
    if "via_pod" in options:
        call(request.via_pod, *options["via_pod"])
    if "timeout" in options:
        call(request.timeout, milliseconds(options["timeout"]))
    if "trust" in options:
        call(request.trust, _to_host(options["trust"]))
    if "client_certificate" in options:
        certificate, key = options["client_certificate"]
        call(request.client_certificate, _to_host(certificate), _to_host(key))
    return request
