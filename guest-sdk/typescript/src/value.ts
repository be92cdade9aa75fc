// Bytes and secrets, and how they stand in JSON.

import type * as wit from "garboard:workflow/types";
import { Failure } from "./failure";
import { decodeExactly, encode } from "./text";

/**
 * Stands for text that a workflow can use but not read. It is valid for one run. In a Kubernetes
 * object it may stand wherever a string does.
 */
export class Secret {
  constructor(readonly _handle: string) {}

  toJSON() {
    return { $secret: this._handle };
  }

  /** Or else `[object Object]` would take a password's place. */
  toString(): never {
    throw new TypeError("a secret can't become a string; put it together with text by secrets.join");
  }
}

/** Text or bytes that the workflow knows, or a secret that the host fills in. */
export type Value = string | Uint8Array | Secret;

export function lowerSecret(secret: Secret): wit.Secret {
  return { handle: asSecret(secret, "the value")._handle };
}

export function lower(value: Value): wit.Value {
  if (value instanceof Secret) return { tag: "secret", val: lowerSecret(value) };
  if (value instanceof Uint8Array) return { tag: "plain", val: value };
  if (typeof value === "string") return { tag: "plain", val: encode(value) };
  throw new TypeError(`expected a string, a Uint8Array or a Secret, and got ${typeof value}`);
}

export function lift(value: wit.Value): Uint8Array | Secret {
  return value.tag === "plain" ? value.val : new Secret(value.val.handle);
}

export function asBytes(value: Uint8Array | Secret, what: string): Uint8Array {
  if (value instanceof Secret)
    throw new Failure(`${what} is a secret, which a workflow can't read`, "invalid");
  return value;
}

export function asText(value: Uint8Array | Secret, what: string): string {
  const text = decodeExactly(asBytes(value, what));
  if (text === undefined) throw new Failure(`${what} is not UTF-8`);
  return text;
}

export function asSecret(value: Uint8Array | Secret, what: string): Secret {
  if (value instanceof Secret) return value;
  throw new Failure(`${what} is not a secret`, "invalid");
}

/** JSON of the host's, with a `Secret` for each handle. */
export function parseWithSecrets<T>(json: string): T {
  if (!json.includes('"$secret"')) return JSON.parse(json);
  return JSON.parse(json, (_, value) =>
    typeof value?.$secret === "string" ? new Secret(value.$secret) : value,
  );
}

/** JSON of anybody's. */
export function parse<T>(value: Uint8Array | Secret, what: string): T {
  const text = asText(value, what);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Failure(`${what} is not JSON: ${(error as Error).message}`);
  }
}
