// Waiting for something, at the host's pace.

import * as host from "garboard:workflow/report";
import { Failure } from "./failure";
import { finished, u64, use } from "./host";

/** In milliseconds, as all durations are. */
export const secs = (count: number) => count * 1000;
export const mins = (count: number) => count * 60_000;

export class NotYet {
  constructor(readonly seen: string) {}
}

/** What one look of a wait found. `false`, `null` and `undefined` are "not yet" too. */
export type Look<T> = T | NotYet | false | null | undefined;

/** A look that fell short. The operator sees this text as progress, and in the error after a timeout. */
export function notYet(seen: string): NotYet {
  return new NotYet(seen);
}

export interface WaitOptions {
  timeout: number;
  /** The pause between looks; a second unless set. */
  every?: number;
  /** Takes an error that may pass as "not yet", as for a node that is booting. Only for looks that change nothing. */
  throughErrors?: boolean;
}

/**
 * Looks until something is so, and returns what it found. `what` completes "waiting for …". A plan
 * looks once, and if that falls short the stage is "known after apply".
 */
export function wait<T>(what: string, options: WaitOptions, look: () => Look<T>): T {
  const lookOnce = (): Look<T> => {
    try {
      return finished(look(), `the look for ${what}`);
    } catch (error) {
      if (options.throughErrors && error instanceof Failure && error.mayPass) return notYet(error.message);
      throw error;
    }
  };
  return use(new host.Wait(what, u64(options.timeout), u64(options.every ?? secs(1))), (pace) => {
    for (;;) {
      const found = lookOnce();
      if (found instanceof NotYet) pace.again(found.seen.toWellFormed());
      else if (found === false || found === null || found === undefined) pace.again("not yet");
      else return found;
    }
  });
}
