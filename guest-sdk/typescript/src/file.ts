// Files on nodes, and in granted folders of the operator's machine.

import * as files from "garboard:workflow/files";
import { many, orThrow, settled, use, useAll } from "./host";
import type { Program } from "./process";
import { asText, lower, Secret, type Value } from "./value";

export interface FileOptions {
  /** Acts as root. */
  sudo?: boolean;
  /** Such as 0o640. Unless set, a file keeps its mode, or gets 0o644. A secret or a private source closes it. */
  mode?: number;
  owner?: string;
  group?: string;
  /** Notes on the node, before any change to this file, that these follow-ups are owed. */
  owes?: string | readonly string[];
  /** Keeps the old and new content out of diffs. */
  hideDiff?: boolean;
  /** Lets diffs and recordings hold the content, although the mode denies others. */
  showDiff?: boolean;
}

export interface Metadata {
  kind: "file" | "directory" | "symlink" | "other";
  size: number;
  /** Permission bits, such as 0o644. */
  mode: number;
  owner: string;
  group: string;
  /** Where a symlink points. */
  target: string | undefined;
}

/**
 * A path, and how to treat it. Reads of a missing path give `undefined`. Each changing call looks
 * first, does only what differs, and returns whether anything did.
 */
export class File {
  constructor(
    private readonly node: string | undefined,
    readonly path: string,
    private readonly options: FileOptions,
  ) {}

  /** Describes a symlink itself. The other calls, but `remove` and `link`, follow it. */
  stat(): Metadata | undefined {
    const found = use(this._open(), (file) => file.stat());
    if (!found) return undefined;
    return {
      ...found,
      kind: found.kind as Metadata["kind"],
      size: Number(found.size),
      target: found.target ?? undefined,
    };
  }

  /** Whether anything stands at the path, even a dead symlink. */
  exists(): boolean {
    return this.stat() !== undefined;
  }

  read(): Uint8Array | undefined {
    return use(this._open(), (file) => file.read()) ?? undefined;
  }

  /** The content, which must be UTF-8. */
  readText(): string | undefined {
    const bytes = this.read();
    return bytes && asText(bytes, this.path);
  }

  readSecret(): Secret | undefined {
    const found = use(this._open(), (file) => file.readSecret());
    return found ? new Secret(found.handle) : undefined;
  }

  /** In lower-case hex. */
  sha256(): string | undefined {
    return use(this._open(), (file) => file.sha256()) ?? undefined;
  }

  /** The names in a folder, sorted. */
  entries(): string[] | undefined {
    return use(this._open(), (file) => file.entries()) ?? undefined;
  }

  /** Replaces the content, atomically wherever it can, making missing folders above it. */
  write(content: Value): boolean {
    return use(this._open(), (file) => file.write(lower(content)));
  }

  /**
   * Like `write`, with the host streaming the content from the operator's machine. `through` is a
   * program of `process.observe` that the content passes, from its stdin to its stdout.
   */
  upload(localPath: string, { through }: { through?: Program } = {}): boolean {
    return use(this._open(through), (file) => file.upload(localPath));
  }

  /** Streams the file to the operator's machine, 0600. With `through` it is always a change. */
  download(localPath: string, { through }: { through?: Program } = {}): boolean {
    return use(this._open(through), (file) => file.download(localPath));
  }

  makeDirectory(): boolean {
    return use(this._open(), (file) => file.makeDirectory());
  }

  /** Makes the path a symlink. */
  link(target: string): boolean {
    return use(this._open(), (file) => file.link(target));
  }

  /** A folder must be empty unless `recursive`, which never enters another mounted file system. */
  remove({ recursive = false } = {}): boolean {
    return use(this._open(), (file) => file.remove(recursive));
  }

  _open(through?: Program): files.File {
    const { sudo, mode, owner, group, owes, hideDiff, showDiff } = this.options;
    const file = this.node === undefined ? files.File.local(this.path) : new files.File(this.node, this.path);
    if (sudo) file.sudo();
    if (mode !== undefined) file.mode(mode);
    if (owner !== undefined) file.owner(owner);
    if (group !== undefined) file.group(group);
    for (const followUp of many(owes)) file.owes(followUp);
    if (hideDiff) file.hideDiff();
    if (showDiff) file.showDiff();
    through?._filter(file);
    return file;
  }
}

/** A path on the operator's machine, relative to the environment file. */
export function localFile(path: string, options: FileOptions = {}): File {
  return new File(undefined, path, options);
}

/** Reads files in one round trip, in the same order. The first error is thrown. */
export function readAll(list: readonly File[]): (Uint8Array | undefined)[] {
  const opened = list.map((file) => file._open());
  return useAll(opened, (all) => files.readAll(all)).map((result) => orThrow(settled(result)) ?? undefined);
}

/**
 * Writes different files side by side, so that unchanged ones cost one round trip in all. Returns
 * whether each changed. All are tried, and the first error is thrown.
 */
export function writeAll(writes: readonly (readonly [File, Value])[]): boolean[] {
  const pairs = writes.map(([file, content]): Parameters<typeof files.writeAll>[0][0] => [
    file._open(),
    lower(content),
  ]);
  const opened = pairs.map(([file]) => file);
  return useAll(opened, () => files.writeAll(pairs)).map((result) => orThrow(settled(result)));
}
