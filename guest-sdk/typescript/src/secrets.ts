// Work on secrets without reading them.

import * as host from "garboard:workflow/secrets";
import { call } from "./host";
import { asText, lift, lower, lowerSecret, Secret, type Value } from "./value";

/** wit/secrets.wit says what each does. */
export type Transform =
  | "trim"
  | "last-line"
  | "base64"
  | "from-base64"
  | "hex"
  | "url"
  | "json"
  | "shell"
  | "documents"
  | `pointer:${string}`;

/** This many random bytes. */
export function generate(bytes: number, encoding: "hex" | "base64" | "raw" = "hex"): Secret {
  return new Secret(call(() => host.generate(bytes, encoding)).handle);
}

/** Has the host read the secret's source now, so that a preflight finds one that is missing or empty. */
export function check(secret: Secret): void {
  call(() => host.check(lowerSecret(secret)));
}

/** The parts end to end; a secret if any of them is. */
export function join(...parts: string[]): string;
export function join(
  ...parts: [Secret, ...Value[]] | [Value, Secret, ...Value[]] | [...Value[], Secret]
): Secret;
export function join(...parts: Value[]): Value;
export function join(...parts: Value[]): Value {
  const joined = lift(call(() => host.join(parts.map(lower))));
  return parts.every((part) => typeof part === "string") ? asText(joined, "the joined text") : joined;
}

/** A secret if the input is; otherwise text for text, and bytes for bytes. */
export function transform(input: Secret, how: Transform): Secret;
export function transform(input: string, how: Transform): string;
export function transform(input: Value, how: Transform): Value;
export function transform(input: Value, how: Transform): Value {
  const result = lift(call(() => host.transform(lower(input), how)));
  return typeof input === "string" ? textOrSecret(result) : result;
}

/**
 * A JSON or YAML map with `patch` merged into it, as YAML; as it was, if nothing differs. `null`
 * removes a key, and a list's items merge by their `name`. It is a secret if either holds any.
 */
export function merge(document: Value, patch: object): string | Secret {
  return textOrSecret(lift(call(() => host.merge(lower(document), JSON.stringify(patch)))));
}

/** Whether both have the same text. Refused for a secret that holds text of the workflow's own. */
export function equal(a: Secret, b: Secret): boolean {
  return call(() => host.equal(lowerSecret(a), lowerSecret(b)));
}

/** A document as JSON text, which YAML reads too, with each secret in it filled in. It is a secret if it holds any. */
export function fillJson(document: unknown): string | Secret {
  return textOrSecret(lift(call(() => host.fill(JSON.stringify(document) ?? "null"))));
}

function textOrSecret(value: Uint8Array | Secret): string | Secret {
  return value instanceof Secret ? value : asText(value, "the result");
}
