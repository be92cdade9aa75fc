// HTTP requests and probes. Any status is a response; getting none throws.

import * as host from "garboard:workflow/http";
import type { Intent } from "garboard:workflow/types";
import { type Code, Failure } from "./failure";
import { forgotten, Pending, u64, use, waiter } from "./host";
import type { Node } from "./node";
import { fillJson } from "./secrets";
import { decode, firstLines } from "./text";
import { asBytes, asSecret, lift, lower, parse, type Secret, type Value } from "./value";
import { type Look, notYet } from "./wait";

const SHOWN_BYTES = 1000;
const CODES: Record<number, Code> = { 404: "not-found", 409: "conflict", 429: "busy" };

export interface RequestOptions {
  headers?: Record<string, Value>;
  body?: Value;
  /** In place of `body`, with its content type. Secrets in it are filled in. */
  json?: unknown;
  /** Dials from this node, through its SSH connection. */
  via?: Node;
  /** Dials the URL's port inside this pod, by port-forward. */
  viaPod?: { namespace: string; name: string };
  /** Milliseconds for the whole exchange; 30 s unless set. */
  timeout?: number;
  /** Follows up to ten. Each URL must be granted, and headers stay with their origin. */
  followRedirects?: boolean;
  /** PEM certificates to trust in place of the system's. */
  trust?: Value;
  /** Accepts any server certificate. */
  insecure?: boolean;
  /** In PEM. */
  clientCertificate?: { certificate: Value; key: Value };
  /** Keeps the body as a secret. */
  captureSecret?: boolean;
  /** Reads no body. */
  discardBody?: boolean;
}

export type { Request, Response };

/** A request that has been sent. */
export interface Exchange {
  wait(): Response;
}

/** A GET, which only looks. */
export function get(url: string, options: RequestOptions = {}): Request {
  return observe("GET", url, options);
}

/** A request that only looks, and so is sent in a plan too. */
export function observe(method: string, url: string, options: RequestOptions = {}): Request {
  return new Request(method, url, "observe", options);
}

/** A request that changes something. A plan withholds it. */
export function change(method: string, url: string, options: RequestOptions = {}): Request {
  return new Request(method, url, "change", options);
}

/** A request that has not been sent yet. */
class Request extends Pending {
  private readonly name: string;

  constructor(
    private readonly method: string,
    private readonly url: string,
    private readonly intent: Intent,
    private readonly options: RequestOptions,
  ) {
    super(`${method} ${url} was never sent; end it with .send()`, intent);
    this.name = `${method} ${url}`;
  }

  /** Sends it, and waits for the response. */
  send(): Response {
    return use(this.open(this.options), (request) => new Response(this.name, request.send()));
  }

  /** Sends it and returns, so that requests run side by side. */
  start(): Exchange {
    const wait = waiter(use(this.open(this.options), (request) => request.start()));
    return { wait: () => new Response(this.name, wait()) };
  }

  /** One look for `wait`: done if the status passes. Any other status, or no response, is what was last seen. */
  probe(passes = (status: number) => status >= 200 && status < 300): Look<true> {
    try {
      const opened = this.open({ ...this.options, discardBody: true });
      const { status } = use(opened, (request) => new Response(this.name, request.send()));
      return passes(status) || notYet(`status ${status}`);
    } catch (error) {
      if (error instanceof Failure && error.mayPass) return notYet(error.message);
      throw error;
    }
  }

  private open(options: RequestOptions): host.Request {
    forgotten.delete(this);
    const { headers = {}, json, via, viaPod, timeout, trust, clientCertificate: client } = options;
    const body = json === undefined ? options.body : fillJson(json);
    const request = new host.Request(this.method, this.url, this.intent);
    for (const [name, value] of Object.entries(headers)) request.header(name, lower(value));
    if (json !== undefined && !Object.keys(headers).some((name) => name.toLowerCase() === "content-type")) {
      request.header("content-type", lower("application/json"));
    }
    if (body !== undefined) request.body(lower(body));
    if (via) request.via(via.name);
    if (viaPod) request.viaPod(viaPod.namespace, viaPod.name);
    if (timeout !== undefined) request.timeout(u64(timeout));
    if (options.followRedirects) request.followRedirects();
    if (trust !== undefined) request.trust(lower(trust));
    if (options.insecure) request.insecure();
    if (client) request.clientCertificate(lower(client.certificate), lower(client.key));
    if (options.captureSecret) request.captureSecret();
    if (options.discardBody) request.discardBody();
    return request;
  }
}

/** An answer. If a plan withheld the request, reading any part throws `withheld`. */
class Response {
  constructor(
    private readonly name: string,
    private readonly raw: host.Response,
  ) {}

  get withheld(): boolean {
    return this.raw.withheld;
  }

  get status(): number {
    return this.known.status;
  }

  /** The server's own certificate, in DER; empty without TLS. */
  get certificate(): Uint8Array {
    return this.known.certificate;
  }

  /** The first header of this name, in any letter case. */
  header(name: string): string | undefined {
    return this.known.headers.find(([key]) => key === name.toLowerCase())?.[1];
  }

  /** Throws for a status outside 2xx. A withheld change passes. */
  check(): this {
    const { withheld, status, body } = this.raw;
    if (withheld || (status >= 200 && status < 300)) return this;
    const said = body.tag === "plain" ? firstLines(body.val, SHOWN_BYTES).trim() : "";
    throw new Failure(`${this.name} gave status ${status} ${said}`.trimEnd(), CODES[status]);
  }

  /** The body, whatever the status. */
  bytes(): Uint8Array {
    return asBytes(lift(this.known.body), `the answer to ${this.name}`);
  }

  /** The body as text, whatever the status. */
  text(): string {
    return decode(this.bytes());
  }

  /** The body, checked and parsed. `T` is taken on trust. */
  json<T = unknown>(): T {
    return parse(this.check().bytes(), `the answer to ${this.name}`);
  }

  /** The body, checked, if it was captured as a secret. */
  secret(): Secret {
    return asSecret(lift(this.check().known.body), `the answer to ${this.name}`);
  }

  private get known(): host.Response {
    if (this.raw.withheld) throw new Failure(`the answer to ${this.name} is known after apply`, "withheld");
    return this.raw;
  }
}
