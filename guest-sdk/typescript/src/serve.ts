// Answers the host's three calls. docs/modules.md gives the documents.

import "./globals";
import type { Fault } from "garboard:workflow/types";
import { describeCrash } from "./crash";
import { Failure } from "./failure";
import { finished, forgotten, u64 } from "./host";
import { Node, type NodeDocument } from "./node";
import type { Operation } from "./operations";
import { warn } from "./report";
import { type Run, run } from "./run";
import { parseWithSecrets } from "./value";
import type { Action, Stage, Workflow } from "./workflow";

const FORMAT = 1;

interface Request {
  format: number;
  environment: string;
  action: string;
  settings: unknown;
  chosen: string[] | null;
  nodes_pending?: boolean;
  stage?: string;
  node?: NodeDocument | null;
  plan?: boolean;
  attempt?: number;
  operation?: string;
  input: Parameters<Operation["_answer"]>[1];
  check_only?: boolean;
}

export function serve<S>(workflow: Workflow<S>) {
  if (!workflow?.actions && !workflow?.operations)
    throw new TypeError("the main file's default export must be a `workflow({ … })`");
  const actions = new Map(Object.entries(workflow.actions ?? {}));
  const operations = new Map(Object.entries(workflow.operations ?? {}));

  function declared(): Action<S>["stages"] {
    const stages = (actions.get(run.action) ?? actions.get("*"))?.stages;
    if (!stages) throw new Failure(`${workflow.name} has no action \`${run.action}\``, "invalid");
    return stages;
  }

  /** A stage with `settingsAt` lacks the whole settings, so they are read only for a computed list. */
  function stagesFor(request: Request): readonly Stage<S>[] {
    const stages = declared();
    if (typeof stages !== "function") return stages;
    const computed = finished(stages(settingsOf(request)), "`stages`");
    const lost = computed.find((stage) => stage._options.settingsAt);
    if (lost)
      throw new Failure(`the stage \`${lost.name}\` is computed, so it can't have \`settingsAt\``, "invalid");
    return computed;
  }

  const settingsOf = (request: Request) => (workflow.settings?._read(request.settings ?? {}) ?? {}) as S;

  // Made during the build, so that a mistake in it shows there.
  const description = JSON.stringify({
    format: FORMAT,
    name: workflow.name,
    version: workflow.version,
    summary: workflow.summary,
    settings: workflow.settings?._schema,
    actions: Array.from(actions, ([name, { summary, needsNodes }]) => ({
      name,
      summary,
      needs_nodes: needsNodes,
    })),
    permissions: workflow.permissions ?? {},
    operations: operations.size
      ? Array.from(operations, ([name, { _description }]) => ({ name, ..._description }))
      : undefined,
  });

  function runStage(request: Request) {
    const stage = stagesFor(request).find(({ name }) => name === run.stage);
    if (!stage) {
      throw new Failure(
        `these settings have no stage \`${run.stage}\`; an override can't add or remove a stage`,
        "invalid",
      );
    }
    const part = stage._options.settingsAt;
    const settings = part ? (part._read(request.settings) as S) : settingsOf(request);
    finished(stage._run(request.node ? new Node(request.node) : undefined, settings), "the stage");
  }

  function operate(name: string, request: Request) {
    const operation = operations.get(name);
    if (!operation) throw new Failure(`${workflow.name} has no operation \`${name}\``, "invalid");
    operation._answer(name, request.input, request.check_only ?? false);
  }

  return {
    describe: () => description,
    stages: answering((request) => {
      finished(workflow.check?.(settingsOf(request)), "`check`");
      return JSON.stringify(list(stagesFor(request)));
    }),
    run: answering((request) => {
      if (request.operation) operate(request.operation, request);
      else runStage(request);
      for (const { _reminder } of forgotten) warn(_reminder);
    }),
  };
}

function list<S>(stages: readonly Stage<S>[]) {
  const span = (milliseconds?: number) => (milliseconds === undefined ? undefined : `${u64(milliseconds)}ms`);
  const batches = new Map<string, number>();
  const documents = stages.map(({ name, _options: options }) => {
    const { rolling, nodesFrom, settingsAt, timeout, retryDelay, keepGoing, ...same } = options;
    if (rolling !== undefined) {
      if (!options.group) throw new Failure(`the stage \`${name}\` is rolling but has no group`, "invalid");
      batches.set(options.group, rolling);
    }
    return {
      ...same,
      name,
      nodes_from: nodesFrom,
      settings_at: settingsAt?._pointer,
      timeout: span(timeout),
      retry_delay: span(retryDelay),
      keep_going: keepGoing,
    };
  });
  return {
    format: FORMAT,
    stages: documents,
    rolling: Array.from(batches, ([group, batch]) => ({ group, batch })),
  };
}

/** Reads the request, and throws any exception as the WIT's error. */
function answering<T>(answer: (request: Request) => T): (json: string) => T {
  return (json) => {
    try {
      return answer(begin(parseWithSecrets(json)));
    } catch (error) {
      const failure = error instanceof Failure ? error : new Failure(describeCrash(error));
      const details = JSON.stringify(failure.details) ?? null;
      throw { code: failure.code, message: failure.message.toWellFormed(), details } satisfies Fault;
    }
  };
}

function begin(request: Request): Request {
  if (request.format !== FORMAT) {
    throw new Failure(
      `the host speaks format ${request.format} and this module ${FORMAT}; rebuild it`,
      "invalid",
    );
  }
  Object.assign(run, {
    environment: request.environment,
    action: request.action,
    stage: request.stage ?? "",
    isPlan: request.plan ?? false,
    attempt: request.attempt ?? 1,
    chosen: request.chosen ?? undefined,
    nodesArePending: request.nodes_pending ?? false,
  } satisfies Run);
  return request;
}
