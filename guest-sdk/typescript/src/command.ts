// Commands on nodes, in pods and on the operator's machine.

import * as exec from "garboard:workflow/exec";
import type { Intent } from "garboard:workflow/types";
import { Failure } from "./failure";
import { forgotten, many, orThrow, Pending, settled, u64, use, useAll, waiter } from "./host";
import { decode, lastLines } from "./text";
import { asBytes, asSecret, lift, lower, parse, type Secret, type Value } from "./value";

const TAIL = 16 * 1024;

export interface CommandOptions {
  /** Runs as root. */
  sudo?: boolean;
  env?: Record<string, Value>;
  /** Its input, which is otherwise empty. */
  stdin?: Value;
  /** In place of the login user's home. */
  cwd?: string;
  /** Ends its whole process tree after these milliseconds. The stage's timeout always holds. */
  timeout?: number;
  /** Keeps all of stdout, or all of it as a secret, where `run` and `start` would keep its last 16 KiB. */
  capture?: boolean | "secret";
  /** Shows the output to the operator as it comes. */
  showOutput?: boolean;
  /**
   * 0600 files that live as long as the command, by the variable that gets each one's path. An
   * argument that is exactly `{{VARIABLE}}` becomes the path too.
   */
  scratchFiles?: Record<string, Value>;
  /** What plans and the journal call this command. */
  label?: string;
  /** Notes on the node, before this change starts, that these follow-ups are owed. */
  owes?: string | readonly string[];
  /** Clears these follow-ups as this change succeeds, even if the host is gone by then. */
  settles?: string | readonly string[];
  /** A reboot or a power-off: losing the connection once it has started counts as success. */
  endsConnection?: boolean;
}

/** A command that has been started. */
export interface Job {
  /** Waits for its end. A status other than 0 throws `exited`. */
  wait(): Output;
}

/** A command that has not run yet. It can be run more than once. */
export class Command extends Pending {
  readonly _name: string;

  constructor(
    argv: readonly string[],
    intent: Intent,
    private readonly options: CommandOptions,
    private readonly make: () => exec.Command,
  ) {
    // QuickJS's bindings would stop the instance, and name no line.
    const bad = argv.findIndex((word) => typeof word !== "string" || !word.isWellFormed());
    if (bad >= 0) throw new TypeError(`argv[${bad}] of \`${argv[0]}\` is not a well-formed string`);
    const name = options.label ?? argv.join(" ");
    super(`\`${name}\` was never run; end it with .run()`, intent);
    this._name = name;
  }

  /** Runs it. A status other than 0 throws `exited`. A plan withholds a change and carries on. */
  run(): Output {
    return this.finish({ check: true });
  }

  /** Runs it and keeps all of stdout. Any exit status is a result. */
  output(): Output {
    return this.finish({ capture: true });
  }

  /** Whether it exits with 0. Not knowing, as after a timeout or a kill, throws and is never `false`. */
  succeeds(): boolean {
    const output = this.finish({});
    // These statuses stand for a signal.
    if (output.status > 128 && output.status <= 192) output.check();
    return output.status === 0;
  }

  /** Runs it, checked, for stdout without the white space at its end. */
  text(): string {
    return this.finish({ check: true, capture: true }).text();
  }

  /** Runs it, checked, for stdout as it is. */
  bytes(): Uint8Array {
    return this.finish({ check: true, capture: true }).bytes();
  }

  /** Runs it, checked, and parses stdout. `T` is taken on trust. */
  json<T = unknown>(): T {
    return this.finish({ check: true, capture: true }).json();
  }

  /** Runs it, checked, for stdout as a secret. */
  secret(): Secret {
    return this.finish({ check: true, capture: "secret" }).secret();
  }

  /** Starts it, checked, and returns. A stage doesn't end until its jobs have. */
  start(): Job {
    const wait = waiter(use(this._open({ check: true }), (command) => command.start()));
    return { wait: () => new Output(this._name, wait()) };
  }

  _open({ check, capture }: { check?: boolean; capture?: true | "secret" }): exec.Command {
    forgotten.delete(this);
    const [command, options] = [this.make(), this.options];
    if (check) command.check();
    if (capture === "secret" || options.capture === "secret") command.captureSecret();
    else if (capture || options.capture) command.capture();
    if (options.sudo) command.sudo();
    for (const [name, value] of Object.entries(options.env ?? {})) command.env(name, lower(value));
    if (options.stdin !== undefined) command.stdin(lower(options.stdin));
    if (options.cwd !== undefined) command.cwd(options.cwd);
    if (options.timeout !== undefined) command.timeout(u64(options.timeout));
    if (options.showOutput) command.showOutput();
    for (const [name, value] of Object.entries(options.scratchFiles ?? {}))
      command.scratchFile(name, lower(value));
    if (options.label !== undefined) command.label(options.label);
    for (const followUp of many(options.owes)) command.owes(followUp);
    for (const followUp of many(options.settles)) command.settles(followUp);
    if (options.endsConnection) command.endsConnection();
    return command;
  }

  private finish(how: Parameters<Command["_open"]>[0]): Output {
    return use(this._open(how), (command) => new Output(this._name, command.run()));
  }
}

/**
 * The end of a command. If a plan withheld it, reading any part throws `withheld`, which ends the
 * stage as "known after apply".
 */
export class Output {
  constructor(
    private readonly command: string,
    private readonly raw: exec.Output,
  ) {}

  get withheld(): boolean {
    return this.raw.withheld;
  }

  /** The exit status, or 128 plus the signal that ended it. */
  get status(): number {
    return this.known.status;
  }

  /** Whatever the status, without the white space at its end. */
  get stdout(): string {
    return decode(asBytes(lift(this.known.stdout), this.what)).trimEnd();
  }

  /** Its last 16 KiB, without the white space at its end. */
  get stderr(): string {
    return decode(this.known.stderr).trimEnd();
  }

  /** Throws `exited` for a status other than 0. A withheld change passes. */
  check(): this {
    const { status, stdout, stderr } = this.raw;
    if (status === 0) return this;
    const printed = stdout.tag === "plain" ? lastLines(stdout.val, TAIL - stderr.length) : "";
    const details = { command: this.command, status, output: printed + decode(stderr) };
    throw new Failure(`\`${this.command}\` exited with status ${status}`, "exited", details);
  }

  /** `stdout`, checked. */
  text(): string {
    return this.check().stdout;
  }

  /** Stdout as it is, checked. */
  bytes(): Uint8Array {
    return asBytes(lift(this.check().known.stdout), this.what);
  }

  /** Stdout, checked and parsed. `T` is taken on trust. */
  json<T = unknown>(): T {
    return parse(this.bytes(), this.what);
  }

  /** Stdout, checked, if it was captured as a secret. */
  secret(): Secret {
    return asSecret(lift(this.check().known.stdout), this.what);
  }

  private get what(): string {
    return `the output of \`${this.command}\``;
  }

  private get known(): exec.Output {
    if (this.raw.withheld)
      throw new Failure(`the result of \`${this.command}\` is known after apply`, "withheld");
    return this.raw;
  }
}

type Each<List, T> = { -readonly [Index in keyof List]: T };

/** Runs commands side by side, in one round trip, each as `output` does. An error stands in its command's place. */
export function runAll<const List extends readonly Command[]>(commands: List): Each<List, Output | Failure> {
  const opened = commands.map((command) => command._open({ capture: true }));
  const results = useAll(opened, (all) => exec.runAll(all)).map(settled);
  const named = results.map((end, index) =>
    end instanceof Failure ? end : new Output(commands[index]?._name ?? "", end),
  );
  return named as Each<List, Output | Failure>;
}

/** Like `runAll`, but throws unless every command exited, with any status. */
export function outputs<const List extends readonly Command[]>(commands: List): Each<List, Output> {
  return runAll<readonly Command[]>(commands).map(orThrow<Output>) as Each<List, Output>;
}
