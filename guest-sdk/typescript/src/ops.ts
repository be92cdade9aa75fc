// biome-ignore-all format: it is generated
// The operations of builtin:steps. Made by `garboard inspect --wrappers`: do not edit.

import { type Call, type CallOptions, type Node, operations, type Secret } from "garboard";

export interface FileArguments {
  /** A relative path starts in the login user's home. */
  path: string;
  /** Removes the file. */
  absent?: boolean;
  /** Text, or a secret. */
  content?: string | Secret;
  /** A group's name [as it is]. */
  group?: string;
  /** Makes the file private, whatever its mode. It outranks `show_diff`. */
  hide_diff?: boolean;
  /**
   * In quotes, such as "0644" [as it is, or 0644; closed to others for a secret or a private source]. Written
   * like "0644".
   */
  mode?: string;
  /** A user's name [as it is]. */
  owner?: string;
  /** Shows the content in plans, and keeps it in recordings, although the file is private. */
  show_diff?: boolean;
  /** A local file to upload. */
  source?: string;
  /** A local Jinja template to render. */
  template?: string;
  /** Shell that must accept new content before it is written. `%s` is a file that holds it. */
  validate?: string;
}

export interface FileResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Sets a file's content, mode and owner. */
export function file(on: Node | Call, given: FileArguments & CallOptions): FileResult {
  return operations.run("builtin:steps/file", on, given);
}

export interface FolderArguments {
  /** A relative path starts in the login user's home. Missing folders above it are made. */
  path: string;
  /** Removes the folder, which must be empty unless `recursive`. */
  absent?: boolean;
  /**
   * Of the copied files [as it is, or 0644; executable if its source is; closed to others for a private
   * source]. Written like "0644".
   */
  file_mode?: string;
  /** A group's name, likewise [as it is]. */
  group?: string;
  /**
   * Of the folder, and of those copied into it. In quotes, such as "0755" [as it is, or 0755]. Written like
   * "0644".
   */
  mode?: string;
  /** A user's name, for the folder and all that is copied [as it is]. */
  owner?: string;
  /** Removes what `source` doesn't have. */
  prune?: boolean;
  /** Lets `absent` remove the folder's content too. */
  recursive?: boolean;
  /** A local folder, whose content is copied into it. */
  source?: string;
}

export interface FolderResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Makes a folder, or copies a local one. */
export function folder(on: Node | Call, given: FolderArguments & CallOptions): FolderResult {
  return operations.run("builtin:steps/folder", on, given);
}

export interface LinkArguments {
  /** The symlink. A relative path starts in the login user's home. */
  path: string;
  /** Removes the symlink. */
  absent?: boolean;
  /** Replaces a regular file that stands at the path. */
  force?: boolean;
  /** What it points to, which need not exist. A relative target starts in the symlink's folder. */
  target?: string;
}

export interface LinkResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Makes a symlink. */
export function link(on: Node | Call, given: LinkArguments & CallOptions): LinkResult {
  return operations.run("builtin:steps/link", on, given);
}

export interface LineArguments {
  /** A relative path starts in the login user's home. */
  path: string;
  /** Removes every line that matches, or without `match` that is `text`. */
  absent?: boolean;
  /** A regular expression. A new line goes after the last one that matches [the end]. */
  after?: string;
  /** A regular expression. A new line goes before the last one that matches; `BOF` is the file's start. */
  before?: string;
  /** Makes the file if it is missing. */
  create?: boolean;
  /** A group's name [as it is]. */
  group?: string;
  /** Makes the file private, whatever its mode. It outranks `show_diff`. */
  hide_diff?: boolean;
  /** A regular expression. `text` replaces the last line that matches, or each one if `text` itself doesn't. */
  match?: string;
  /** In quotes, such as "0644" [as it is, or 0644]. Written like "0644". */
  mode?: string;
  /** A user's name [as it is]. */
  owner?: string;
  /** Shows the edit in plans, although the file is private. */
  show_diff?: boolean;
  /** The whole line, without its ending. */
  text?: string | Secret;
  /** Shell that must accept the edited file before it is written. `%s` is a file that holds it. */
  validate?: string;
}

export interface LineResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Sets or removes one line of a file. */
export function line(on: Node | Call, given: LineArguments & CallOptions): LineResult {
  return operations.run("builtin:steps/line", on, given);
}

export interface BlockArguments {
  /** A relative path starts in the login user's home. */
  path: string;
  /** Removes the block and its markers. */
  absent?: boolean;
  /** A regular expression. A new block goes after the last line that matches [the end]. */
  after?: string;
  /** A regular expression. A new block goes before the last line that matches; `BOF` is the file's start. */
  before?: string;
  /** Makes the file if it is missing. */
  create?: boolean;
  /** A group's name [as it is]. */
  group?: string;
  /** Makes the file private, whatever its mode. It outranks `show_diff`. */
  hide_diff?: boolean;
  /** The lines around it, where `{mark}` is BEGIN or END [# {mark} GARBOARD MANAGED BLOCK]. */
  marker?: string;
  /** In quotes, such as "0644" [as it is, or 0644]. Written like "0644". */
  mode?: string;
  /** A user's name [as it is]. */
  owner?: string;
  /** Shows the edit in plans, although the file is private. */
  show_diff?: boolean;
  /** The lines between the markers. */
  text?: string | Secret;
  /** Shell that must accept the edited file before it is written. `%s` is a file that holds it. */
  validate?: string;
}

export interface BlockResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Keeps lines between two markers in a file. */
export function block(on: Node | Call, given: BlockArguments & CallOptions): BlockResult {
  return operations.run("builtin:steps/block", on, given);
}

export interface DownloadArguments {
  /** An http or https URL, which may be a secret. */
  url: string | Secret;
  /** The content's SHA-256, in hex. */
  sha256: string;
  /** The file. A relative path starts in the login user's home. */
  path: string;
  /** A group's name [as it is]. */
  group?: string;
  /** In quotes, such as "0755" [as it is, or 0644]. Written like "0644". */
  mode?: string;
  /** A user's name [as it is]. */
  owner?: string;
}

export interface DownloadResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Fetches a file with a known digest. */
export function download(on: Node | Call, given: DownloadArguments & CallOptions): DownloadResult {
  return operations.run("builtin:steps/download", on, given);
}

export interface UnpackArguments {
  /** The folder. A relative path starts in the login user's home. */
  path: string;
  /** A group's name, likewise [that user's]. */
  group?: string;
  /** A user's name, for all that is unpacked [the user who unpacks]. */
  owner?: string;
  /** The archive's SHA-256, in hex. A `url` needs it. */
  sha256?: string;
  /** A local archive to upload. */
  source?: string;
  /** How many leading folders to drop from each name [0]. The default is 0. */
  strip_components?: number;
  /** An http or https URL for the node to fetch, which may be a secret. */
  url?: string | Secret;
}

export interface UnpackResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Unpacks a tar or zip archive. */
export function unpack(on: Node | Call, given: UnpackArguments & CallOptions): UnpackResult {
  return operations.run("builtin:steps/unpack", on, given);
}

export interface PackagesArguments {
  /** Each is `NAME` or `NAME=VERSION`, and a version may end with `*`. */
  names: string | readonly string[];
  /** Removes them. */
  absent?: boolean;
  /** Lets a version be older than the installed one. */
  allow_downgrade?: boolean;
  /** Keeps upgrades from changing them, or with `false` lets them again. Only with apt [as it is]. */
  hold?: boolean;
  /** Also installs what they recommend [as the node's package manager is set]. */
  install_recommends?: boolean;
  /** The package manager [that of the node's distribution]. */
  manager?: "apt" | "dnf";
  /** With `absent` and apt, removes their configuration files too. */
  purge?: boolean;
  /** With `absent`, also removes the packages that need them, which is otherwise refused. */
  remove_dependents?: boolean;
  /** For each command of the package manager [30m]. Written like "5m". */
  timeout?: string;
}

export interface PackagesResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Installs, holds or removes packages, by apt or dnf. */
export function packages(on: Node | Call, given: PackagesArguments & CallOptions): PackagesResult {
  return operations.run("builtin:steps/packages", on, given);
}

export interface RepositoryArguments {
  /** Its files on the node are named `garboard-NAME`. */
  name: string;
  /** Removes it and its key. Its packages stay. */
  absent?: boolean;
  /** For apt [`main`, and none for a flat repository]. */
  components?: string | readonly string[];
  /** Its OpenPGP public key, on the operator's machine. */
  key_file?: string;
  /** Or where the node fetches the key from, by HTTPS. For apt, it needs curl. */
  key_url?: string;
  /** The package manager [that of the node's distribution]. */
  manager?: "apt" | "dnf";
  /** For apt, such as `stable`, or `/` for a flat repository [the node's release, such as `trixie`]. */
  suite?: string;
  /** Where it is. dnf fills in `$releasever` and `$basearch`. */
  url?: string;
}

export interface RepositoryResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Adds or removes a signed repository of apt or dnf. */
export function repository(on: Node | Call, given: RepositoryArguments & CallOptions): RepositoryResult {
  return operations.run("builtin:steps/repository", on, given);
}

export interface ServiceArguments {
  /** The unit, such as `nginx` or `backup.timer`. */
  name: string;
  /** Whether it starts at boot [as it is]. */
  enabled?: boolean;
  /** Whether nothing can start it [as it is]. */
  masked?: boolean;
  /** `restarted` and `reloaded` are a change each time, so they belong in a handler [as it is]. */
  state?: "running" | "stopped" | "restarted" | "reloaded";
  /** How long it may take to start or stop [5m]. Written like "5m". */
  timeout?: string;
}

export interface ServiceResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Starts, stops, enables or masks a systemd unit. */
export function service(on: Node | Call, given: ServiceArguments & CallOptions): ServiceResult {
  return operations.run("builtin:steps/service", on, given);
}

export interface UserArguments {
  /** The login name. */
  name: string;
  /** Removes the user. Its files stay. */
  absent?: boolean;
  /** Allows a change that could keep Garboard from logging in or becoming root. */
  allow_lockout?: boolean;
  /** Its full name, or what it is for. */
  comment?: string;
  /** Makes the home folder if it is missing [true for a new user, and with `home`]. */
  create_home?: boolean;
  /** Takes it out of the groups that `groups` doesn't name. */
  exact_groups?: boolean;
  /**
   * Its primary group, which must exist [a new one of its own name; the system's default if that name is
   * taken].
   */
  group?: string;
  /** Further groups, which must exist. It stays in any others. */
  groups?: string | readonly string[];
  /** Its home folder [the system's choice]. */
  home?: string;
  /** Moves the old home's content when `home` changes. */
  move_home?: boolean;
  /** The hash of its password, as a secret; or `!` or `*` for none. */
  password?: string | Secret;
  /** Locks or unlocks the password [as it is]. */
  password_lock?: boolean;
  /** With `absent`, deletes its home folder and mail too. */
  remove_home?: boolean;
  /** Its login shell [the system's choice]. */
  shell?: string;
  /** Gives a new user a number from the system's range. */
  system?: boolean;
  /** Its number [a free one]. */
  uid?: number;
}

export interface UserResult {
  /** Whether anything differed. */
  changed: boolean;
  /** The number of its primary group. */
  group?: number;
  /** Its home folder. */
  home?: string;
  /** Its login shell. */
  shell?: string;
  /** Its number. */
  uid?: number;
}

/** Makes, changes or removes a user. */
export function user(on: Node | Call, given: UserArguments & CallOptions): UserResult {
  return operations.run("builtin:steps/user", on, given);
}

export interface UserGroupArguments {
  /** The group's name. */
  name: string;
  /** Removes the group. */
  absent?: boolean;
  /** Allows removing a group of the user that Garboard logs in as. */
  allow_lockout?: boolean;
  /** Its number [a free one]. */
  gid?: number;
  /** Gives a new group a number from the system's range. */
  system?: boolean;
}

export interface UserGroupResult {
  /** Whether anything differed. */
  changed: boolean;
  /** Its number, or null if it is absent. A plan doesn't know one that the node will choose. */
  gid?: number;
}

/** Makes or removes a group of users. */
export function userGroup(on: Node | Call, given: UserGroupArguments & CallOptions): UserGroupResult {
  return operations.run("builtin:steps/user_group", on, given);
}

export interface AuthorizedKeyArguments {
  /** Whose ~/.ssh/authorized_keys it is. */
  user: string;
  /** Removes these keys. */
  absent?: boolean;
  /** Allows removing or restricting keys of the user that Garboard logs in as. */
  allow_lockout?: boolean;
  /** Removes all other keys. */
  exclusive?: boolean;
  /** Public keys, each as a line of that file. */
  key?: string | readonly string[];
  /** A file of such lines, on the operator's machine. */
  key_file?: string;
  /** Options for each key in place of its own, such as `from="10.0.0.0/8",no-pty`. */
  key_options?: string;
}

export interface AuthorizedKeyResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Lets SSH keys log in as a user. */
export function authorizedKey(on: Node | Call, given: AuthorizedKeyArguments & CallOptions): AuthorizedKeyResult {
  return operations.run("builtin:steps/authorized_key", on, given);
}

export interface SysctlArguments {
  /** Such as `vm.swappiness: 10`. */
  values: Readonly<Record<string, string | Secret>>;
  /** Takes these keys out of the file. The kernel keeps its values until a reboot. */
  absent?: boolean;
  /** The file that keeps them. Its other lines stay [/etc/sysctl.d/99-z-garboard.conf]. */
  path?: string;
}

export interface SysctlResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Sets the kernel's settings, now and after a reboot. */
export function sysctl(on: Node | Call, given: SysctlArguments & CallOptions): SysctlResult {
  return operations.run("builtin:steps/sysctl", on, given);
}

export interface RebootArguments {
  /** Only if the node's updates ask for it, by /run/reboot-required or `dnf needs-restarting`. */
  if_needed?: boolean;
  /** How long it may take to come back [10m]. Written like "5m". */
  timeout?: string;
}

export interface RebootResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Reboots the node, and waits until it is back. */
export function reboot(on: Node | Call, given: RebootArguments & CallOptions = {}): RebootResult {
  return operations.run("builtin:steps/reboot", on, given);
}

export interface RunArguments {
  /** POSIX shell, which stops at its first failing command. */
  script: string;
  /** Keeps all of stdout for the result, where `run` keeps its last 16 KiB. */
  capture?: boolean;
  /** Variables: text or secrets. */
  env?: Readonly<Record<string, string | Secret>>;
  /** Keeps stdout as a secret, without the white space at its ends. */
  secret_output?: boolean;
  /** Shows all of the output as it comes. */
  show_output?: boolean;
  /** The exit statuses that count as success [0]. */
  status?: number | readonly number[];
  /** Ends the command after this long [none]. Written like "5m". */
  timeout?: string;
}

export interface RunResult {
  /** True for `run`, and false for `read`. */
  changed: boolean;
  /** The exit status. */
  status: number;
  /** The exit status, by Ansible's name. */
  rc: number;
  /** Without its last newline. */
  stdout: string | Secret;
  /** Empty for a secret. */
  stdout_lines: readonly string[];
  /** Its last 16 KiB. */
  stderr: string;
}

/** Runs shell that changes something. */
export function run(on: Node | Call, given: RunArguments & CallOptions): RunResult {
  return operations.run("builtin:steps/run", on, given);
}

export interface ReadArguments {
  /** POSIX shell, which stops at its first failing command. */
  script: string;
  /** Keeps all of stdout for the result, where `run` keeps its last 16 KiB. */
  capture?: boolean;
  /** Variables: text or secrets. */
  env?: Readonly<Record<string, string | Secret>>;
  /** Keeps stdout as a secret, without the white space at its ends. */
  secret_output?: boolean;
  /** Shows all of the output as it comes. */
  show_output?: boolean;
  /** The exit statuses that count as success [0]. */
  status?: number | readonly number[];
  /** Ends the command after this long [none]. Written like "5m". */
  timeout?: string;
}

export interface ReadResult {
  /** True for `run`, and false for `read`. */
  changed: boolean;
  /** The exit status. */
  status: number;
  /** The exit status, by Ansible's name. */
  rc: number;
  /** Without its last newline. */
  stdout: string | Secret;
  /** Empty for a secret. */
  stdout_lines: readonly string[];
  /** Its last 16 KiB. */
  stderr: string;
}

/** Runs shell that only looks, also in a plan. */
export function read(on: Node | Call, given: ReadArguments & CallOptions): ReadResult {
  return operations.run("builtin:steps/read", on, given);
}

export interface ApplyArguments {
  /** Manifests: files, or folders of .yaml, .yml and .json files. */
  paths: string | readonly string[];
  /**
   * Fields that are set when their object is created, then left as the cluster has them:
   * `[KIND[/NAME]:]/json/pointer`.
   */
  ignore_fields?: readonly string[];
  /** For objects that name none [default]. */
  namespace?: string;
  /** Deletes the objects that have left the set. */
  prune?: boolean;
  /** Takes the folders below a folder too. */
  recursive?: boolean;
  /** The name under which the workflow remembers these objects [the stage's]. */
  set?: string;
}

export interface ApplyResult {
  /** Whether anything differed. */
  changed: boolean;
  /** The objects that `prune` deleted, such as `ConfigMap shop/old`. */
  pruned: readonly string[];
}

/** Applies local manifests. */
export function apply(given: ApplyArguments & CallOptions, on?: Node | Call): ApplyResult {
  return operations.run("builtin:steps/apply", on, given);
}

export interface ObjectsArguments {
  /** The objects. A secret may stand wherever a string does. */
  items: readonly Readonly<Record<string, unknown>>[];
  /**
   * Fields that are set when their object is created, then left as the cluster has them:
   * `[KIND[/NAME]:]/json/pointer`.
   */
  ignore_fields?: readonly string[];
  /** For objects that name none [default]. */
  namespace?: string;
  /** Deletes the objects that have left the set. With no `items`, that is all of them. */
  prune?: boolean;
  /** The name under which the workflow remembers these objects [the stage's]. */
  set?: string;
}

export interface ObjectsResult {
  /** Whether anything differed. */
  changed: boolean;
  /** The objects that `prune` deleted, such as `ConfigMap shop/old`. */
  pruned: readonly string[];
}

/** Applies objects that are written in place. */
export function objects(given: ObjectsArguments & CallOptions, on?: Node | Call): ObjectsResult {
  return operations.run("builtin:steps/objects", on, given);
}

export interface KustomizeArguments {
  /** The folder that holds the kustomization. */
  path: string;
  /**
   * Fields that are set when their object is created, then left as the cluster has them:
   * `[KIND[/NAME]:]/json/pointer`.
   */
  ignore_fields?: readonly string[];
  /** For objects that name none [default]. */
  namespace?: string;
  /** Deletes the objects that have left the set. */
  prune?: boolean;
  /** The name under which the workflow remembers these objects [the stage's]. */
  set?: string;
}

export interface KustomizeResult {
  /** Whether anything differed. */
  changed: boolean;
  /** The objects that `prune` deleted, such as `ConfigMap shop/old`. */
  pruned: readonly string[];
}

/** Applies what kustomize builds. */
export function kustomize(given: KustomizeArguments & CallOptions, on?: Node | Call): KustomizeResult {
  return operations.run("builtin:steps/kustomize", on, given);
}

export interface HelmArguments {
  /** The release's name. */
  name: string;
  /** Uninstalls the release, which needs consent. */
  absent?: boolean;
  /**
   * A name in `repository`, a URL such as `oci://…`, or a local folder or archive. Only `absent` needs
   * none.
   */
  chart?: string;
  /** The release's namespace, which is made if it is missing [default]. */
  namespace?: string;
  /** The repository's URL. */
  repository?: string;
  /** For that wait, and for each hook [5m]. Written like "5m". */
  timeout?: string;
  /** Values, merged over those. A secret may stand wherever a string does. */
  values?: Readonly<Record<string, unknown>>;
  /** Files of values, merged in order. */
  values_files?: readonly string[];
  /** The chart's version [the newest, whenever anything else differs]. */
  version?: string;
  /** Whether a change lasts until the workloads are ready [true]. */
  wait?: boolean;
}

export interface HelmResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Installs, upgrades or uninstalls a chart. */
export function helm(given: HelmArguments & CallOptions, on?: Node | Call): HelmResult {
  return operations.run("builtin:steps/helm", on, given);
}

export interface WaitArguments {
  /** Such as `Deployment`. */
  kind: string;
  /** Such as `cert-manager.io/v1` [that of the built-in kind]. */
  api_version?: string;
  /** The object's name [all that match, of which there must be one]. */
  name?: string;
  /** Where the objects are [default]. */
  namespace?: string;
  /** Labels, such as `app=web,tier!=db`. */
  selector?: string;
  /** How long to wait [5m]. Written like "5m". */
  timeout?: string;
  /**
   * `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS` [`rollout` for a
   * Deployment, DaemonSet or StatefulSet; `condition=Complete` for a Job; `condition=Ready` for a Pod or
   * Node; `condition=Established` for a definition; or else `exists`].
   */
  until?: string;
}

export interface WaitResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Waits until objects are in some state. */
export function wait(given: WaitArguments & CallOptions, on?: Node | Call): WaitResult {
  return operations.run("builtin:steps/wait", on, given);
}

export interface DrainArguments {
  /** Evicts pods with `emptyDir` volumes too, which loses what is in them. */
  delete_emptydir_data?: boolean;
  /** Evicts pods that no controller would make again. */
  force?: boolean;
  /** What the node should be [drained]. The default is "drained". */
  state?: "drained" | "cordoned" | "uncordoned";
  /** How long disruption budgets and the pods' ends are waited for [10m]. Written like "5m". */
  timeout?: string;
}

export interface DrainResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Takes a node's pods off it, or puts it back in service. */
export function drain(on: Node | Call, given: DrainArguments & CallOptions = {}): DrainResult {
  return operations.run("builtin:steps/drain", on, given);
}

export interface ProbeArguments {
  /** It is asked every second. Redirects are not followed. */
  url: string;
  /** Accepts any server certificate. */
  insecure?: boolean;
  /** The statuses that pass [200 to 399]. */
  status?: number | readonly number[];
  /** How long to wait [1m]. Written like "5m". */
  timeout?: string;
  /** The node to dial from [the call's node, or else the operator's machine]. */
  via?: string;
}

export interface ProbeResult {
  /** Whether anything differed. */
  changed: boolean;
}

/** Waits until a URL answers well. */
export function probe(given: ProbeArguments & CallOptions, on?: Node | Call): ProbeResult {
  return operations.run("builtin:steps/probe", on, given);
}
