// The WIT's interfaces, as QuickJS binds them. A function throws its error, as `payload`.

declare module "garboard:workflow/types" {
  type Fault = { code: string; message: string; details: string | null };
  type Result<T> = { tag: "ok"; val: T } | { tag: "err"; val: Fault };
  type Intent = "observe" | "change";
  type Secret = { handle: string };
  type Value = { tag: "plain"; val: Uint8Array } | { tag: "secret"; val: Secret };
  class Resource {
    [Symbol.dispose](): void;
  }
}

declare module "garboard:workflow/exec" {
  import { type Intent, Resource, type Result, type Value } from "garboard:workflow/types";

  type Output = { status: number; stdout: Value; stderr: Uint8Array; withheld: boolean };
  class Command extends Resource {
    constructor(node: string, argv: readonly string[], intent: Intent);
    sudo(): void;
    env(name: string, value: Value): void;
    stdin(value: Value): void;
    cwd(path: string): void;
    timeout(milliseconds: bigint): void;
    check(): void;
    capture(): void;
    captureSecret(): void;
    showOutput(): void;
    scratchFile(variable: string, content: Value): void;
    label(text: string): void;
    owes(followUp: string): void;
    settles(followUp: string): void;
    endsConnection(): void;
    run(): Output;
    start(): Resource & { wait(): Output };
  }
  function runAll(commands: Command[]): Result<Output>[];
  function isOwed(node: string, followUp: string): boolean;
  function owe(node: string, followUp: string): void;
  function settle(node: string, followUp: string): void;
}

declare module "garboard:workflow/process" {
  import type { Command } from "garboard:workflow/exec";
  import type { File } from "garboard:workflow/files";
  import type { Intent } from "garboard:workflow/types";

  function program(argv: readonly string[], intent: Intent): Command;
  function withKubeconfig(command: Command): void;
  function withSshOptions(command: Command, node: string, variable: string): void;
  function passThrough(file: File, program: Command): void;
}

declare module "garboard:workflow/files" {
  import { Resource, type Result, type Secret, type Value } from "garboard:workflow/types";

  type Metadata = {
    kind: string;
    size: bigint;
    mode: number;
    owner: string;
    group: string;
    target: string | null;
  };
  class File extends Resource {
    constructor(node: string, path: string);
    static local(path: string): File;
    sudo(): void;
    mode(bits: number): void;
    owner(user: string): void;
    group(group: string): void;
    owes(followUp: string): void;
    hideDiff(): void;
    showDiff(): void;
    stat(): Metadata | null;
    read(): Uint8Array | null;
    readSecret(): Secret | null;
    sha256(): string | null;
    entries(): string[] | null;
    write(content: Value): boolean;
    upload(localPath: string): boolean;
    download(localPath: string): boolean;
    makeDirectory(): boolean;
    link(target: string): boolean;
    remove(recursive: boolean): boolean;
  }
  function readAll(files: File[]): Result<Uint8Array | null>[];
  function writeAll(writes: [File, Value][]): Result<boolean>[];
}

declare module "garboard:workflow/http" {
  import { type Intent, Resource, type Value } from "garboard:workflow/types";

  type Response = {
    status: number;
    headers: [string, string][];
    body: Value;
    certificate: Uint8Array;
    withheld: boolean;
  };
  class Request extends Resource {
    constructor(method: string, url: string, intent: Intent);
    header(name: string, value: Value): void;
    body(value: Value): void;
    via(node: string): void;
    viaPod(namespace: string, pod: string): void;
    timeout(milliseconds: bigint): void;
    followRedirects(): void;
    trust(certificates: Value): void;
    insecure(): void;
    clientCertificate(certificate: Value, key: Value): void;
    captureSecret(): void;
    discardBody(): void;
    send(): Response;
    start(): Resource & { wait(): Response };
  }
}

declare module "garboard:workflow/kubectl" {
  import type { Command } from "garboard:workflow/exec";
  import type { File } from "garboard:workflow/files";
  import { type Intent, Resource, type Value } from "garboard:workflow/types";

  class Objects extends Resource {
    constructor(apiVersion: string, kind: string);
    namespace(namespace: string): void;
    name(name: string): void;
    labelSelector(selector: string): void;
    fieldSelector(selector: string): void;
    subresource(name: string): void;
    get(): string | null;
    items(): string[];
    patch(style: string, patch: string): boolean;
    delete(): boolean;
    wait(until: string, milliseconds: bigint): void;
  }
  class Manifests extends Resource {
    constructor(text: Value);
    add(name: string, text: Value): void;
    addLocal(path: string): void;
    addOutput(name: string, program: Command): void;
    ignoreField(field: string): void;
    namespace(namespace: string): void;
    apply(): boolean;
    identities(): string[];
    applyAs(set: string): string;
    preview(before: Manifests): void;
  }
  class Pod extends Resource {
    constructor(namespace: string, name: string);
    container(name: string): void;
    evict(): boolean;
    logs(lastLines: number): string;
    command(argv: readonly string[], intent: Intent): Command;
  }
  class Connection extends Resource {
    static fromFile(kubeconfig: File): Connection;
    static fromValue(kubeconfig: Value): Connection;
    via(node: string): void;
    server(url: string): void;
    publish(): void;
  }
  function create(object: string, intent: Intent): string;
  function serverInfo(path: string): string;
}

declare module "garboard:workflow/state" {
  import { Resource, type Value } from "garboard:workflow/types";

  class Store extends Resource {
    static durable(): Store;
    static thisRun(): Store;
    static outputs(workflow: string | null): Store;
    get(key: string): Value | null;
    set(key: string, value: Value | null): void;
    swap(key: string, expected: Uint8Array | null, value: Value | null): boolean;
    keys(prefix: string): string[];
  }
}

declare module "garboard:workflow/secrets" {
  import type { Secret, Value } from "garboard:workflow/types";

  function generate(bytes: number, encoding: string): Secret;
  function check(secret: Secret): void;
  function join(parts: Value[]): Value;
  function fill(document: string): Value;
  function transform(input: Value, how: string): Value;
  function merge(document: Value, patch: string): Value;
  function equal(a: Secret, b: Secret): boolean;
}

declare module "garboard:workflow/reveal" {
  import type { Secret } from "garboard:workflow/types";

  function text(secret: Secret): Uint8Array;
}

declare module "garboard:workflow/inventory" {
  function nodes(selector: string): string[];
}

declare module "garboard:workflow/report" {
  import { Resource } from "garboard:workflow/types";

  function step(text: string): void;
  function progress(done: bigint, total: bigint): void;
  function note(text: string): void;
  function warn(text: string): void;
  function table(title: string, header: readonly string[], rows: string[][]): void;
  class Wait extends Resource {
    constructor(what: string, timeout: bigint, interval: bigint);
    again(lastSeen: string): void;
  }
}

declare module "garboard:workflow/care" {
  function destroy(what: string): void;
  function disrupt(node: string): void;
}

declare module "garboard:workflow/operations" {
  function call(name: string, input: string): string;
  function answer(output: string): void;
}

declare module "wasi:cli/stdout" {
  type OutputStream = Disposable & { blockingWriteAndFlush(contents: Uint8Array): void };
  function getStdout(): OutputStream;
}

declare module "wasi:cli/stderr" {
  import type { OutputStream } from "wasi:cli/stdout";

  function getStderr(): OutputStream;
}

declare module "wasi:random/random" {
  function getRandomU64(): bigint;
}

// Of the web's globals, QuickJS has these, and globals.ts adds `console`.
declare function atob(base64: string): string;
declare function btoa(binary: string): string;

interface Console {
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  debug(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
}
declare var console: Console;
