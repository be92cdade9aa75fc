// The Kubernetes API. Changing calls return whether anything differed; a plan uses the server's dry
// run. Each value in a Secret's `data` comes back as a `Secret` of its base64 text.

import * as host from "garboard:workflow/kubectl";
import type { Intent } from "garboard:workflow/types";
import { Command, type CommandOptions } from "./command";
import { Failure } from "./failure";
import { File } from "./file";
import { call, finished, u64, use } from "./host";
import type { Node } from "./node";
import { lower, parseWithSecrets, Secret, type Value } from "./value";

export type { Objects, Pod };

const EDIT_TRIES = 10;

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

class Objects<T> {
  constructor(
    private readonly apiVersion: string,
    private readonly kind: string,
    private readonly selection: Selection,
  ) {}

  /** The named object, if it exists. Here and below, a kind that the server lacks throws `not-found`. */
  get(): T | undefined {
    const found = use(this.open(), (objects) => objects.get());
    return found === null ? undefined : parseWithSecrets(found);
  }

  /** All that match. */
  items(): T[] {
    return use(this.open(), (objects) => objects.items()).map(parseWithSecrets<T>);
  }

  /** In a `merge` patch, `null` removes a key and lists are replaced. A `json` one is a list of operations. */
  patch(patch: object, { style = "merge" }: { style?: "merge" | "strategic" | "json" } = {}): boolean {
    return use(this.open(), (objects) => objects.patch(style, JSON.stringify(patch)));
  }

  /**
   * Merges in the patch that `patchFor` makes of the named object, and returns it. If somebody else
   * changes the object first, it looks again.
   */
  edit<Patch extends object>(patchFor: (object: T) => Patch | undefined): Patch | undefined {
    for (let tries = 0; ; tries++) {
      const found = this.get();
      if (!found) throw new Failure(`the cluster has no ${this.kind} ${this.selection.name}`, "not-found");
      const resourceVersion = (found as Partial<KubeObject>).metadata?.resourceVersion;
      const patch = finished(patchFor(found), "an edit's function");
      if (!patch) return undefined;
      try {
        this.patch({ ...patch, metadata: { ...(patch as Partial<KubeObject>).metadata, resourceVersion } });
        return patch;
      } catch (error) {
        if (!(error instanceof Failure && error.code === "conflict") || tries === EDIT_TRIES) throw error;
      }
    }
  }

  /** Asks for the named object's deletion, and doesn't wait for it. */
  delete(): boolean {
    return use(this.open(), (objects) => objects.delete());
  }

  /** A condition is `TYPE` or `TYPE=STATUS`. Without a name, at least one object must match, and all that do must meet it. */
  wait(
    until: "exists" | "deleted" | "rollout" | `condition=${string}`,
    { timeout }: { timeout: number },
  ): void {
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
  /**
   * Fields that are set when their object is created, and afterwards left as the cluster has them,
   * such as `Deployment/web:/spec/replicas`.
   */
  ignoreFields?: readonly string[];
}

/**
 * Applies on the server's side: an object, a list of them, or YAML or JSON text. The host fills in
 * secrets. It takes over the fields of `kubectl apply`, and any field that it sets and another manager owns.
 */
export function apply(manifests: Value | object, options: ApplyOptions = {}): boolean {
  const isText =
    typeof manifests === "string" || manifests instanceof Uint8Array || manifests instanceof Secret;
  const whole = Array.isArray(manifests) ? { apiVersion: "v1", kind: "List", items: manifests } : manifests;
  const text = lower(isText ? manifests : JSON.stringify(whole));
  return use(new host.Manifests(text), (opened) => fill(opened, [], options).apply());
}

/**
 * The path of a local file or folder, which the host reads; or a name for errors, with a text or with an
 * observing command that prints one. What that prints reaches neither the module nor a recording.
 */
export type ManifestFile = string | { name: string; text: Value } | { name: string; output: Command };

/** Like `apply`, for several files, whose objects are ordered by kind across all of them. */
export function applyFiles(files: readonly ManifestFile[], options: ApplyOptions = {}): boolean {
  return withFiles(files, options, (opened) => opened.apply());
}

/** Names one object. wit/kubectl.wit says when it has `needed_by` or `error`. */
export interface Identity {
  api_version: string;
  kind: string;
  namespace: string | null;
  name: string;
  needed_by?: string;
  error?: { code: string; message: string };
}

/** Like `applyFiles`, and the host remembers the objects as this workflow's set of this name. It deletes nothing. */
export function applyAs(
  set: string,
  files: readonly ManifestFile[],
  options: ApplyOptions = {},
): { changed: boolean; count: number; repeated: boolean; left: Identity[] } {
  return JSON.parse(withFiles(files, options, (opened) => opened.applyAs(set)));
}

/** Which objects these are. It only looks. */
export function identities(files: readonly ManifestFile[], options: ApplyOptions = {}): Identity[] {
  return withFiles(files, options, (opened) => opened.identities()).map((json) => JSON.parse(json));
}

/** For objects that a program is to apply: a live plan shows how they differ from `before`. */
export function preview(
  files: readonly ManifestFile[],
  before: readonly ManifestFile[],
  options: ApplyOptions = {},
): void {
  withFiles(before, options, (earlier) => withFiles(files, options, (opened) => opened.preview(earlier)));
}

function withFiles<T>(
  files: readonly ManifestFile[],
  options: ApplyOptions,
  work: (opened: host.Manifests) => T,
): T {
  return use(new host.Manifests(lower("")), (opened) => work(fill(opened, files, options)));
}

function fill(opened: host.Manifests, files: readonly ManifestFile[], options: ApplyOptions): host.Manifests {
  for (const file of files) {
    if (typeof file === "string") opened.addLocal(file);
    else if ("output" in file) use(file.output._open({}), (command) => opened.addOutput(file.name, command));
    else opened.add(file.name, lower(file.text));
  }
  if (options.namespace !== undefined) opened.namespace(options.namespace);
  for (const field of options.ignoreFields ?? []) opened.ignoreField(field);
  return opened;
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
export function pod(namespace: string, name: string, { container }: { container?: string } = {}): Pod {
  return new Pod(namespace, name, container);
}

class Pod {
  constructor(
    readonly namespace: string,
    readonly name: string,
    private readonly container: string | undefined,
  ) {}

  /** False if it is gone already. A disruption budget's refusal throws `busy`. */
  evict(): boolean {
    return use(this.open(), (pod) => pod.evict());
  }

  logs(lastLines: number): string {
    return use(this.open(), (pod) => pod.logs(lastLines));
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
    return new Command(argv, intent, options, () => use(this.open(), (pod) => pod.command(argv, intent)));
  }

  private open(): host.Pod {
    const pod = new host.Pod(this.namespace, this.name);
    if (this.container !== undefined) pod.container(this.container);
    return pod;
  }
}

/**
 * Tells later stages how to reach the cluster, unless the environment says so itself. The host
 * remembers a file for later runs; a value holds for this one. Its credentials must be inline.
 */
export function publishConnection(
  kubeconfig: File | Value,
  { via, server }: { via?: Node; server?: string } = {},
): void {
  const connection =
    kubeconfig instanceof File
      ? use(kubeconfig._open(), (file) => host.Connection.fromFile(file))
      : host.Connection.fromValue(lower(kubeconfig));
  use(connection, () => {
    if (via) connection.via(via.name);
    if (server !== undefined) connection.server(server);
    connection.publish();
  });
}
