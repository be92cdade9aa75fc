// A node, and the way to its commands, files and follow-ups.

import * as exec from "garboard:workflow/exec";
import type { Intent } from "garboard:workflow/types";
import { Command, type CommandOptions } from "./command";
import { File, type FileOptions } from "./file";
import { call, finished } from "./host";

/** `args` are a script's `$1` and so on. Pass data by them or by `env`, never in its text. */
export type ScriptOptions = CommandOptions & { args?: readonly string[] };

/** A node as the inventory gives it. */
export type NodeDocument = Pick<
  Node,
  "name" | "address" | "groups" | "labels" | "taints" | "vars" | "reach"
> & { cluster_address: string };

/** A machine of the inventory. */
export class Node {
  readonly name: string;
  /** What the host calls it. */
  readonly address: string;
  /** What the other nodes call it. */
  readonly clusterAddress: string;
  readonly groups: readonly string[];
  /** Its Kubernetes labels. */
  readonly labels: Readonly<Record<string, string>>;
  /** Each is `key=value:Effect` or `key:Effect`. */
  readonly taints: readonly string[];
  /** Whatever else the inventory says of it. */
  readonly vars: Readonly<Record<string, unknown>>;
  /** `local` is the operator's machine, and `none` has only an API. */
  readonly reach: "ssh" | "local" | "none";

  constructor(document: NodeDocument) {
    this.name = document.name;
    this.address = document.address;
    this.clusterAddress = document.cluster_address;
    this.groups = document.groups;
    this.labels = document.labels;
    this.taints = document.taints;
    this.vars = document.vars;
    this.reach = document.reach;
  }

  /** A selector is a node's name, a group's, or `all`. */
  matches(selector: string): boolean {
    return selector === "all" || selector === this.name || this.groups.includes(selector);
  }

  /** By its group. A node in neither `control-plane` nor `worker` is one if it is named `cp-*` or `*-cp-*`. */
  get isControlPlane(): boolean {
    const byName = !this.groups.includes("worker") && /(^|-)cp-/i.test(this.name);
    return this.groups.includes("control-plane") || byName;
  }

  /** A command that only looks, and so runs in a plan too. No shell stands before `argv`. */
  observe(argv: readonly string[], options: CommandOptions = {}): Command {
    return this.command(argv, "observe", options);
  }

  /** A command that changes something. A plan withholds it. */
  change(argv: readonly string[], options: CommandOptions = {}): Command {
    return this.command(argv, "change", options);
  }

  /** A POSIX shell script that only looks. */
  observeSh(script: string, options: ScriptOptions = {}): Command {
    return this.observe(["sh", "-c", script, "sh", ...(options.args ?? [])], options);
  }

  /** A POSIX shell script that changes something. */
  changeSh(script: string, options: ScriptOptions = {}): Command {
    return this.change(["sh", "-c", script, "sh", ...(options.args ?? [])], options);
  }

  /** A relative path starts in the login user's home. */
  file(path: string, options: FileOptions = {}): File {
    return new File(this.name, path, options);
  }

  /** Whether a change of this workflow, in any run, left this follow-up owed. */
  isOwed(followUp: string): boolean {
    return call(() => exec.isOwed(this.name, followUp));
  }

  /** Notes a follow-up, before a change that has no `owes`: a program's, a request's or the cluster's. */
  owe(followUp: string): void {
    call(() => exec.owe(this.name, followUp));
  }

  /** Clears a follow-up, once it has succeeded. */
  settle(followUp: string): void {
    call(() => exec.settle(this.name, followUp));
  }

  /**
   * Does a follow-up if it is owed, clears it, and returns whether it was. A run that is cut off
   * before the clearing does the work again; for exactly once, give the last command `settles`.
   */
  ifOwed(followUp: string, work: () => unknown): boolean {
    if (!this.isOwed(followUp)) return false;
    finished(work(), `the follow-up \`${followUp}\``);
    this.settle(followUp);
    return true;
  }

  private command(argv: readonly string[], intent: Intent, options: CommandOptions): Command {
    return new Command(argv, intent, options, () => new exec.Command(this.name, argv, intent));
  }
}
