// Declaring a workflow.

import { Failure } from "./failure";
import type { Node } from "./node";
import type { Operation } from "./operations";
import type { Setting, SettingsPart } from "./settings";

type Permission =
  | "exec"
  | "sudo"
  | "commands"
  | "paths"
  | "kubectl"
  | "cluster_kinds"
  | "http"
  | "process"
  | "read"
  | "write"
  | "reveal";

/**
 * What a module asks for, by the keys of the operator's `allow`. `"*"` is everything, and `setting`
 * is whatever the operator wrote at that JSON pointer, where a `*` step is any key or index.
 */
export type Permissions = Partial<Record<Permission, readonly (string | { setting: string })[]>>;

export interface StageOptions {
  /** One line for `stages` and `inspect`. */
  summary?: string;
  /** A name by which an environment can replace or skip several stages. They stand next to each other. */
  group?: string;
  /** Milliseconds for each attempt on each node. */
  timeout?: number;
  /** Further attempts after a failure, but never after an unknown outcome. */
  retries?: number;
  retryDelay?: number;
  /** It destroys data, so the operator must consent. */
  destructive?: boolean;
}

export interface EachOptions extends StageOptions {
  /** Names or groups; all unless set. */
  nodes?: readonly string[];
  /** A key of `state.thisRun()` where an earlier stage put a list of names. Only those run, in that order. */
  nodesFrom?: string;
  /** Batches of this many nodes pass through its whole `group` in turn. It is enough to say so on one stage. */
  rolling?: number;
  /** The most nodes at once. */
  concurrency?: number;
  /** It takes its node out of service, so the environment's disruption limits hold. */
  disruptive?: boolean;
  /** A failure leaves only that node behind. */
  keepGoing?: boolean;
}

/** The function gets only this part of the settings: `{ settingsAt: pods.at("/pods") }`. Not for computed stages. */
type OnPart<Part> = { settingsAt: SettingsPart<Part> };

/** One step of an action. It runs in a fresh instance, and may run again after any interruption. */
export interface Stage<S> {
  readonly name: string;
  readonly _options: EachOptions & Partial<OnPart<unknown>>;
  readonly _run: (node: Node | undefined, settings: S) => unknown;
}

/** A stage that runs for each node. */
export function each<Part>(
  name: string,
  run: (node: Node, part: Part) => void,
  options: EachOptions & OnPart<Part>,
): Stage<unknown>;
export function each<S>(
  name: string,
  run: (node: Node, settings: S) => void,
  options?: EachOptions,
): Stage<S>;
export function each<S>(
  name: string,
  run: (node: Node, settings: S) => void,
  options: EachOptions = {},
): Stage<S> {
  return {
    name,
    _options: { ...options, nodes: options.nodes ?? ["all"] },
    _run(node, settings) {
      if (!node) throw new Failure("the stage was started for no node", "invalid");
      return run(node, settings);
    },
  };
}

/** A stage that runs once, for no node. */
export function once<Part>(
  name: string,
  run: (part: Part) => void,
  options: StageOptions & OnPart<Part>,
): Stage<unknown>;
export function once<S>(name: string, run: (settings: S) => void, options?: StageOptions): Stage<S>;
export function once<S>(name: string, run: (settings: S) => void, options: StageOptions = {}): Stage<S> {
  return { name, _options: options, _run: (_, settings) => run(settings) };
}

/** Something that an operator can run: `apply`, `reset`, `backup`. */
export interface Action<S> {
  summary?: string;
  /** It is refused without `--nodes`. */
  needsNodes?: boolean;
  /**
   * A function may use the inventory. Each instance calls it again, with its node's overrides merged
   * in, so an override must not take a stage away.
   */
  stages: readonly Stage<S>[] | ((settings: S) => readonly Stage<S>[]);
}

export interface Workflow<S> {
  name: string;
  version: string;
  summary?: string;
  /** An `s.object`. Without one, the module takes no settings. */
  settings?: Pick<Setting<S>, "_schema" | "_read">;
  permissions?: Permissions;
  /** Rules of your own, checked before anything connects. See `Failure.inSettings`. */
  check?: (settings: NoInfer<S>) => void;
  /** By name. `"*"` stands for all that aren't declared. */
  actions?: Record<string, Action<NoInfer<S>>>;
  /** What it offers to steps and to other modules, by name. See `operations.offer`. */
  operations?: Record<string, Operation>;
}

/** Make this the default export of the module's main file. */
export function workflow<S = Record<string, never>>(definition: Workflow<S>): Workflow<S> {
  return definition;
}
