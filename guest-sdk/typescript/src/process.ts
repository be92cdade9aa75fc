// Listed programs on the operator's machine. They start in the environment file's folder.

import type { File } from "garboard:workflow/files";
import * as host from "garboard:workflow/process";
import type { Intent } from "garboard:workflow/types";
import { Command, type CommandOptions } from "./command";
import { use } from "./host";
import type { Node } from "./node";

export interface ProgramOptions extends Omit<CommandOptions, "sudo" | "owes" | "settles" | "endsConnection"> {
  /** Lends it a KUBECONFIG that reaches the cluster. It needs `kubectl` and `cluster_kinds` for everything. */
  withKubeconfig?: boolean;
  /** Variables that get the options by which `ssh` reaches a node as the host does. It needs `sudo` there. */
  withSshOptions?: Record<string, Node>;
}

export type { Program };

class Program extends Command {
  constructor(argv: readonly string[], intent: Intent, options: ProgramOptions) {
    super(argv, intent, options, () => {
      const command = host.program(argv, intent);
      if (options.withKubeconfig) host.withKubeconfig(command);
      for (const [variable, node] of Object.entries(options.withSshOptions ?? {}))
        host.withSshOptions(command, node.name, variable);
      return command;
    });
  }

  _filter(file: File): void {
    use(this._open({}), (command) => host.passThrough(file, command));
  }
}

/** A program that only looks, and so runs in a plan too. */
export function observe(argv: readonly string[], options: ProgramOptions = {}): Program {
  return new Program(argv, "observe", options);
}

/** A program that changes something. A plan withholds it. */
export function change(argv: readonly string[], options: ProgramOptions = {}): Command {
  return new Program(argv, "change", options);
}
