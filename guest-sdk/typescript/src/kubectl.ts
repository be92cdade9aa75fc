// The Kubernetes API. Changing calls return whether anything differed; a plan uses the server's dry
// run. Each value in a Secret's `data` comes back as a `Secret` of its base64 text.

import * as host from "garboard:workflow/kubectl";
import type { Intent } from "garboard:workflow/types";
import { Command, type CommandOptions } from "./command";
import { File } from "./file";
import { call, u64, use } from "./host";
import type { Node } from "./node";
import { lower, parseWithSecrets, Secret, type Value } from "./value";

/** What all objects have. Give a call your own type for the rest; it is taken on trust. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    [field: string]: unknown;
  };
  [field: string]: unknown;
}

export interface Selection {
  /** Unless set, `default` for a named object, and every namespace for a list. */
  namespace?: string;
  name?: string;
  /** Such as `app=web,tier!=db`. */
  labels?: string;
  /** Such as `spec.nodeName=wk-1`. */
  fields?: string;
  /** Such as `status` or `scale`, for `get` and `patch`. */
  subresource?: string;
}

/** One object, or all of a kind that match, such as `apps/v1` and `Deployment`. */
export function objects<T = KubeObject>(
  apiVersion: string,
  kind: string,
  selection: Selection = {},
): Objects<T> {
  return new Objects(apiVersion, kind, selection);
}

export class Objects<T> {
  constructor(
    private readonly apiVersion: string,
    private readonly kind: string,
    private readonly selection: Selection,
  ) {}

  /** The named object, if it exists. */
  get(): T | undefined {
    const found = use(this.open(), (objects) => objects.get());
    return found === null ? undefined : parseWithSecrets(found);
  }

  /** All that match. A kind that the server lacks throws `not-found`. */
  items(): T[] {
    return use(this.open(), (objects) => objects.items()).map(parseWithSecrets<T>);
  }

  /** In a `merge` patch, `null` removes a key and lists are replaced. A `json` one is a list of operations. */
  patch(patch: object, style: "merge" | "strategic" | "json" = "merge"): boolean {
    return use(this.open(), (objects) => objects.patch(style, JSON.stringify(patch)));
  }

  /** Asks for the named object's deletion, and doesn't wait for it. */
  delete(): boolean {
    return use(this.open(), (objects) => objects.delete());
  }

  /** A condition is `TYPE` or `TYPE=STATUS`. Without a name, at least one object must match, and all that do must meet it. */
  wait(until: "exists" | "deleted" | "rollout" | `condition=${string}`, timeout: number): void {
    use(this.open(), (objects) => objects.wait(until, u64(timeout)));
  }

  private open(): host.Objects {
    const { namespace, name, labels, fields, subresource } = this.selection;
    const objects = new host.Objects(this.apiVersion, this.kind);
    if (namespace !== undefined) objects.namespace(namespace);
    if (name !== undefined) objects.name(name);
    if (labels !== undefined) objects.labelSelector(labels);
    if (fields !== undefined) objects.fieldSelector(fields);
    if (subresource !== undefined) objects.subresource(subresource);
    return objects;
  }
}

export interface ApplyOptions {
  /** For objects that name none; `default` unless set. */
  namespace?: string;
  /** Throws `conflict` where another manager owns a field, in place of taking it over. */
  keepOthersFields?: boolean;
}

/** Applies on the server's side: an object, a list of them, or YAML or JSON text. The host fills in secrets. */
export function apply(manifests: Value | object, options: ApplyOptions = {}): boolean {
  const isText =
    typeof manifests === "string" || manifests instanceof Uint8Array || manifests instanceof Secret;
  const whole = Array.isArray(manifests) ? { apiVersion: "v1", kind: "List", items: manifests } : manifests;
  return use(new host.Manifests(lower(isText ? manifests : JSON.stringify(whole))), (opened) => {
    if (options.namespace !== undefined) opened.namespace(options.namespace);
    if (options.keepOthersFields) opened.keepOthersFields();
    return opened.apply();
  });
}

/** Posts an object, as a change, and returns the answer. */
export function create<T = KubeObject>(object: object): T {
  return parseWithSecrets(call(() => host.create(JSON.stringify(object), "change")));
}

/** Posts an access review, which only looks, and returns the answer. */
export function review<T = KubeObject>(object: object): T {
  return parseWithSecrets(call(() => host.create(JSON.stringify(object), "observe")));
}

/** The body of `/version`, `/livez`, `/readyz`, `/healthz` or a path below one. */
export function serverInfo(path: string): string {
  return call(() => host.serverInfo(path));
}

export type PodCommandOptions = Pick<
  CommandOptions,
  "stdin" | "timeout" | "capture" | "showOutput" | "label"
>;

/** One pod. The container is for its logs and commands. */
export function pod(namespace: string, name: string, container?: string): Pod {
  return new Pod(namespace, name, container ?? null);
}

export class Pod {
  constructor(
    readonly namespace: string,
    readonly name: string,
    private readonly container: string | null,
  ) {}

  /** False if it is gone already. A disruption budget's refusal throws `busy`. */
  evict(): boolean {
    return call(() => host.evict(this.namespace, this.name));
  }

  logs(lastLines: number): string {
    return call(() => host.logs(this.namespace, this.name, this.container, lastLines));
  }

  /** A command that only looks. */
  observe(argv: readonly string[], options: PodCommandOptions = {}): Command {
    return this.command(argv, "observe", options);
  }

  /** A command that changes something. */
  change(argv: readonly string[], options: PodCommandOptions = {}): Command {
    return this.command(argv, "change", options);
  }

  private command(argv: readonly string[], intent: Intent, options: PodCommandOptions): Command {
    return new Command(argv, intent, options, () =>
      host.podCommand(this.namespace, this.name, this.container, argv, intent),
    );
  }
}

/**
 * Tells later stages how to reach the cluster, unless the environment says so itself. The host
 * remembers a file for later runs; a value holds for this one. Its credentials must be inline.
 */
export function connect(
  kubeconfig: File | Value,
  { via, server }: { via?: Node; server?: string } = {},
): void {
  const connection =
    kubeconfig instanceof File
      ? use(kubeconfig.open(), (file) => host.Connection.fromFile(file))
      : host.Connection.fromValue(lower(kubeconfig));
  use(connection, () => {
    if (via) connection.via(via.name);
    if (server !== undefined) connection.server(server);
    connection.publish();
  });
}
