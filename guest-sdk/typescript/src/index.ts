/// <reference path="./wit.d.ts" />

// Write Garboard workflows in TypeScript. Every call is synchronous, and throws a `Failure`.
// What this file exports is kept in every later version, but for members that start with `_`.

export * as care from "./care";
export { type Command, type CommandOptions, type Job, type Output, outputs, runAll } from "./command";
export { type Code, Failure } from "./failure";
export { type File, type FileOptions, localFile, type Metadata, readAll, writeAll } from "./file";
export * as http from "./http";
export * as inventory from "./inventory";
export * as kubectl from "./kubectl";
export type { Node, ScriptOptions } from "./node";
export type { Call, CallOptions } from "./operations";
export * as operations from "./operations";
export * as ops from "./ops";
export * as process from "./process";
export * as report from "./report";
export { reveal } from "./reveal";
export { type Run, run } from "./run";
export * as secrets from "./secrets";
export type { Infer, Setting, SettingsPart } from "./settings";
export * as s from "./settings";
export * as state from "./state";
export { decode, encode } from "./text";
export { Secret, type Value } from "./value";
export { type Look, mins, type NotYet, notYet, secs, type WaitOptions, wait } from "./wait";
export {
  type Action,
  type EachOptions,
  each,
  once,
  type Permissions,
  type Stage,
  type StageOptions,
  type Workflow,
  workflow,
} from "./workflow";
export { yamlDocuments } from "./yaml";
