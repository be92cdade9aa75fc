// Work on secrets without reading them.

import * as host from "garboard:workflow/secrets";
import { call } from "./host";
import { asText, lift, lower, Secret, type Value } from "./value";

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
  | `pointer:${string}`
  | `merge:${string}`;

/** This many random bytes. */
export function generate(bytes: number, encoding: "hex" | "base64" | "raw" = "hex"): Secret {
  return new Secret(call(() => host.generate(bytes, encoding)).handle);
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

/** A secret if the input is, or if one is merged in; otherwise text for text, and bytes for bytes. */
export function transform(input: Secret, how: Transform): Secret;
export function transform(input: string, how: Exclude<Transform, `merge:${string}`>): string;
export function transform(input: Value, how: Transform): Value;
export function transform(input: Value, how: Transform): Value {
  const result = lift(call(() => host.transform(lower(input), how)));
  return typeof input === "string" && !(result instanceof Secret)
    ? asText(result, "the transformed text")
    : result;
}

/** Whether both have the same text. Refused for a secret that holds text of the workflow's own. */
export function equal(a: Secret, b: Secret): boolean {
  return call(() => host.equal(a, b));
}

/** A document as JSON text, which YAML reads too, with each secret in it filled in. It is a secret if it holds any. */
export function fillJson(document: unknown): Value {
  // Inside a JSON string these quotes would be escaped, so only a real handle matches.
  const pieces = JSON.stringify(document).split(/\{"\$secret":("(?:[^"\\]|\\.)*")\}/);
  return join(
    ...pieces.map((piece, index) => (index % 2 ? transform(new Secret(JSON.parse(piece)), "json") : piece)),
  );
}
