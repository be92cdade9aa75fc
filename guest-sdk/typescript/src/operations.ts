// Calling an operation by its name, and offering your own. `ops` has the bundled ones, typed.

import * as host from "garboard:workflow/operations";
import type { Command, CommandOptions } from "./command";
import { Failure } from "./failure";
import type { File, FileOptions } from "./file";
import { call, finished, many } from "./host";
import { nodes } from "./inventory";
import { Node } from "./node";
import type { Setting } from "./settings";
import { parseWithSecrets } from "./value";

export interface CallOptions {
  /** Acts as root. */
  sudo?: boolean;
  /** Notes on the node, before each change, that these follow-ups are owed. */
  notify?: string | readonly string[];
  /** Makes it a handler: it runs only if this follow-up is owed, and then clears it. */
  handles?: string;
  /** For templates. Secrets may stand in them. */
  vars?: Readonly<Record<string, unknown>>;
}

/** Where and how operations run. */
class Call {
  readonly _node: Node | undefined;
  readonly sudo: boolean;
  readonly notify: readonly string[];
  readonly handles: string | undefined;
  readonly vars: Readonly<Record<string, unknown>>;

  constructor(place: Node | Call | undefined, options: CallOptions) {
    if (!(place === undefined || place instanceof Node || place instanceof Call))
      throw new TypeError("an operation runs on a node, or on what `operations.on` gives");
    const base = place instanceof Call ? place : undefined;
    this._node = place instanceof Call ? place._node : place;
    this.sudo = options.sudo ?? base?.sudo ?? false;
    this.notify = [...many(base?.notify), ...many(options.notify)];
    this.handles = options.handles ?? base?.handles;
    this.vars = { ...base?.vars, ...options.vars };
  }

  /**
   * Runs `builtin:MODULE/OPERATION` or `ID/OPERATION`, under this workflow's grants. Reading a field of the
   * result that a plan can't know throws `withheld`.
   */
  run<Result = unknown>(operation: string, args: object = {}): Result {
    const { _node, sudo, notify, handles, vars } = this;
    const input = JSON.stringify({ node: _node?.name, sudo, notify, handles, vars, with: args });
    const result = parseWithSecrets<Result>(call(() => host.call(operation, input)));
    for (const [key, value] of Object.entries(result ?? {})) {
      if (!(value as { $withheld?: boolean } | null)?.$withheld) continue;
      const get = () => {
        throw new Failure(`an operation's \`${key}\` is known after apply`, "withheld");
      };
      Object.defineProperty(result, key, { get });
    }
    return result;
  }

  get node(): Node {
    if (!this._node) throw new Failure("this operation needs a node", "invalid");
    return this._node;
  }

  /** A path on the node, with this call's `sudo` and `notify`. */
  file(path: string, options: FileOptions = {}): File {
    return this.node.file(path, { sudo: this.sudo, owes: this.notify, ...options });
  }

  /** A command that only looks, with this call's `sudo`. */
  observe(argv: readonly string[], options: CommandOptions = {}): Command {
    return this.node.observe(argv, { sudo: this.sudo, ...options });
  }

  /** A command that changes something, with this call's `sudo` and `notify`. */
  change(argv: readonly string[], options: CommandOptions = {}): Command {
    return this.node.change(argv, { sudo: this.sudo, owes: this.notify, ...options });
  }
}

export type { Call };

/** Binds a node, or none, and options. A call that is made from another adds to its `notify` and `vars`. */
export function on(place?: Node | Call, options: CallOptions = {}): Call {
  return new Call(place, options);
}

/** For typed wrappers, whose options stand among the arguments. There, an argument `sudo` is spelt `sudo_`. */
export function run<Result>(operation: string, place: Node | Call | undefined, given: object): Result {
  const { sudo, notify, handles, vars, ...rest } = given as CallOptions;
  const spelt = (key: string) => key.replace(/^((?:sudo|notify|handles|vars)_*)_$/, "$1");
  const args = Object.fromEntries(Object.entries(rest).map(([key, value]) => [spelt(key), value]));
  return on(place, { sudo, notify, handles, vars }).run(operation, args);
}

export interface Definition<Arguments, Result> {
  summary?: string;
  /** Whether it runs on a node [true]. */
  needsNode?: boolean;
  /** An `s.object`. */
  arguments: Pick<Setting<Arguments>, "_schema" | "_read">;
  /** An `s.object` with `changed`, and with no duration or mode [`changed` alone]. */
  result?: Pick<Setting<Result>, "_schema" | "_read">;
  /** Refuses arguments that make no sense, before each run, and for a step also before anything connects. */
  check?: (args: NoInfer<Arguments>) => void;
  /** Like a stage, it looks before it changes. */
  run: (call: Call, args: NoInfer<Arguments>) => NoInfer<Result>;
}

/** A call as it crosses the WIT. */
interface Input {
  node?: string | null;
  sudo?: boolean;
  notify?: string[];
  handles?: string | null;
  vars?: Record<string, unknown>;
  with?: unknown;
}

/** What a workflow lists under `operations`. */
export interface Operation {
  readonly _description: object;
  readonly _answer: (name: string, input: Input, onlyChecks: boolean) => void;
}

const CHANGED = {
  type: "object",
  properties: { changed: { type: "boolean", description: "Whether anything differed." } },
  required: ["changed"],
  additionalProperties: false,
};

/** Something that this module offers to steps and to other modules. */
export function offer<Arguments, Result = { changed: boolean }>(
  definition: Definition<Arguments, Result>,
): Operation {
  const { summary = "", needsNode = true } = definition;
  const [schema, result] = [definition.arguments._schema, definition.result?._schema ?? CHANGED];
  return {
    _description: { summary, needs_node: needsNode, arguments: schema, result },
    _answer(name, { node, sudo, notify = [], handles, vars, with: written }, onlyChecks) {
      if (needsNode && !node) throw new Failure(`\`${name}\` needs a node`, "invalid");
      if (!needsNode && (notify.length > 0 || (handles && !node)))
        throw new Failure(`\`${name}\` changes no node, and follow-ups are kept on nodes`, "invalid");
      // Without `handles`, or else the first operation that `run` calls would clear the follow-up.
      const given = on(node ? named(node) : undefined, { sudo, notify, vars });
      const args = definition.arguments._read(written ?? {});
      finished(definition.check?.(args), "`check`");
      if (onlyChecks) return;
      const answer = (output: unknown) => host.answer(JSON.stringify(output) ?? "null");
      const perform = () => answer(finished(definition.run(given, args), "the operation"));
      if (!handles) perform();
      else if (!given.node.ifOwed(handles, perform)) answer({ changed: false });
    },
  };
}

function named(name: string): Node {
  const node = nodes(name).find((node) => node.name === name);
  if (!node) throw new Failure(`\`${name}\` is none of this workflow's nodes`, "not-found");
  return node;
}
