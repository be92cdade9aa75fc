// The error that crosses the border between host and guest, in both directions.

const PASSING = [
  "failed",
  "exited",
  "not-found",
  "conflict",
  "busy",
  "unreachable",
  "timeout",
  "unknown",
] as const;
const LASTING = ["invalid", "denied", "withheld", "waiting", "limit", "stopped"] as const;

/** Why a call or a stage did not succeed. wit/types.wit gives the meanings. */
export type Code = (typeof PASSING)[number] | (typeof LASTING)[number];

/** A code that this SDK doesn't know counts as `failed`. */
export function knownCode(text: string): Code {
  return [...PASSING, ...LASTING].find((code) => code === text) ?? "failed";
}

/** What the host's calls throw. Throw one to end a stage with a message; any other exception is a crash. */
export class Failure extends Error {
  override name = "Failure";

  /**
   * @param code What the host does next depends on it, so pass it on.
   * @param details For a command, `{command, status, output}`; for Kubernetes, its Status object.
   */
  constructor(
    message: string,
    readonly code: Code = "failed",
    readonly details?: unknown,
  ) {
    super(message);
  }

  /** A mistake in the settings. From the JSON pointer, the host finds the line. */
  static inSettings(pointer: string, message: string): Failure {
    return new Failure(message, "invalid", { pointer });
  }

  /** The same, with what was being attempted in front of the message. */
  context(attempt: string): Failure {
    return new Failure(`${attempt}: ${this.message}`, this.code, this.details);
  }

  /** Whether looking again later could give another answer. It never makes a change safe to repeat. */
  get mayPass(): boolean {
    return PASSING.some((code) => code === this.code);
  }
}
