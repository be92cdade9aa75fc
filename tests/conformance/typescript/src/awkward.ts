// biome-ignore-all format: it is generated
// The operations of conformance. Made by `garboard inspect --wrappers`: do not edit. Call these by their
// names: untyped.

import { type Call, type CallOptions, type Node, operations, type Secret } from "garboard";

export interface MarkArguments {
  path: string;
  token: Secret;
  /** The default is "absent.j2". */
  from?: string;
  notify_?: string;
}

export interface MarkResult {
  changed: boolean;
  said: string;
  token: Secret;
}

/** Leaves a mark. */
export function mark(on: Node | Call, given: MarkArguments & CallOptions): MarkResult {
  return operations.run("conformance/mark", on, given);
}

export interface ImportSelf {
  /** type: broken */
  class: string;
  inner?: unknown;
}

export interface ImportParts {
  int?: number;
}

export interface ImportArguments {
  /** - ** / broken \ */
  type: "self" | "a-b" | "a_b" | "2x";
  /** """broken" */
  self: readonly ImportSelf[];
  "2fa"?: Readonly<Record<string, readonly string[]>>;
  "a-b"?: number;
  a_b?: boolean;
  as?: number;
  run?: unknown;
  stdin?: Readonly<Record<string, unknown>>;
}

export interface ImportResult10 {
  parts?: readonly ImportParts[];
  str?: string;
}

/** """ * / broken(); '' ?/ ` broken ` broken() \. */
export function import_(given: ImportArguments & CallOptions, on?: Node | Call): ImportResult10 {
  return operations.run("conformance/import", on, given);
}

export type ImportResultArguments = object;

export type ImportResultResult = object;

export function importResult(given: ImportResultArguments & CallOptions = {}, on?: Node | Call): ImportResultResult {
  return operations.run("conformance/import-result", on, given);
}
