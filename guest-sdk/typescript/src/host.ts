// What all calls to the host share.

import type { Fault, Intent, Result } from "garboard:workflow/types";
import { Failure, knownCode } from "./failure";

function failure({ code, message, details }: Fault): Failure {
  return new Failure(message, knownCode(code), details === null ? undefined : JSON.parse(details));
}

/** Throws the host's error as a `Failure`. */
export function call<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    const fault = (error as { payload?: Fault } | undefined)?.payload;
    throw fault?.code === undefined ? error : failure(fault);
  }
}

/** Like `call`, and closes the resource afterwards, which garbage collection would not. */
export function use<R extends Disposable, T>(resource: R, work: (resource: R) => T): T {
  return useAll([resource], () => work(resource));
}

export function useAll<R extends Disposable, T>(resources: R[], work: (resources: R[]) => T): T {
  try {
    return call(() => work(resources));
  } finally {
    for (const resource of resources) resource[Symbol.dispose]();
  }
}

/** Waits for a job or an exchange once, and gives the same end each time. */
export function waiter<T>(started: Disposable & { wait(): T }): () => T {
  let end: T | Failure | undefined;
  return () => {
    try {
      end ??= use(started, () => started.wait());
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      end = error;
    }
    return orThrow<T>(end);
  };
}

export function settled<T>(result: Result<T>): T | Failure {
  return result.tag === "ok" ? result.val : failure(result.val);
}

export function orThrow<T>(result: T | Failure): T {
  if (result instanceof Failure) throw result;
  return result;
}

export function u64(count: number): bigint {
  if (!(count >= 0)) throw new RangeError(`${count} is no count, nor a number of milliseconds`);
  return BigInt(Math.ceil(Math.min(count, Number.MAX_SAFE_INTEGER)));
}

/** One name or several, as a list. */
export function many(names: string | readonly string[] = []): readonly string[] {
  return typeof names === "string" ? [names] : names;
}

/** The changes that were described but not yet made. A stage that ends with any gets a warning. */
export const forgotten = new Set<Pending>();

/** A command or a request, which does nothing until it is told to. */
export class Pending {
  readonly _reminder: string;

  constructor(reminder: string, intent: Intent) {
    this._reminder = reminder;
    if (intent === "change") forgotten.add(this);
  }
}

/** Refuses what a function of the module's left undone, which would pass for success. */
export function finished<T>(result: T, what: string): T {
  if (result instanceof Pending) throw new Failure(result._reminder, "invalid");
  if (result instanceof Promise) {
    const advice = "the SDK's calls are synchronous, so take away `async` and `await`";
    throw new Failure(`${what} returned a promise; ${advice}`, "invalid");
  }
  return result;
}
