// What a workflow remembers. A plan's writes last only as long as the plan.

import * as host from "garboard:workflow/state";
import { Failure } from "./failure";
import { use } from "./host";
import { encode } from "./text";
import { asSecret, asText, lift, lower, parse, type Secret, type Value } from "./value";

export type { Store };

/** This workflow's own keys, kept between runs. A secret needs the environment's `state_key`. */
export function durable(): Store {
  return new Store(() => host.Store.durable(), nothing);
}

/**
 * This workflow's own keys, passed between the stages of one run. The operator can leave out the stage
 * that sets one, so reading a missing key throws `not-found`.
 */
export function thisRun(): Store<never> {
  return new Store(
    () => host.Store.thisRun(),
    (key) => {
      const flags = "--only, --from, --skip, --nodes or `skip`";
      const cause = `the one that does may have been left out by ${flags}`;
      throw new Failure(`no stage of this run has set \`${key}\`; ${cause}`, "not-found");
    },
  );
}

/** What this workflow offers to the others, kept between runs. */
export function outputs(): Store {
  return new Store(() => host.Store.outputs(null), nothing);
}

/** What the workflow with this id offers. It can only be read. */
export function outputsOf(workflow: string): Store {
  return new Store(() => host.Store.outputs(workflow), nothing);
}

const nothing = () => undefined;

/** Keys, each with bytes or a secret. A missing one gives `undefined`, except in `thisRun()`. */
class Store<Missing = undefined> {
  constructor(
    private readonly open: () => host.Store,
    private readonly missing: (key: string) => Missing,
  ) {}

  /** The same keys, for a stage that can do without one: a missing key gives `undefined`. */
  optional(): Store {
    return new Store(this.open, nothing);
  }

  get(key: string): Uint8Array | Secret | Missing {
    return this.getAs(key, (value) => value);
  }

  getText(key: string): string | Missing {
    return this.getAs(key, asText);
  }

  getSecret(key: string): Secret | Missing {
    return this.getAs(key, asSecret);
  }

  /** What `setJson` stored. `T` is taken on trust. */
  getJson<T = unknown>(key: string): T | Missing {
    return this.getAs(key, parse<T>);
  }

  set(key: string, value: Value): void {
    use(this.open(), (store) => store.set(key, lower(value)));
  }

  /** A secret's handle in it is worthless after this run: store secrets by `set`. */
  setJson(key: string, value: unknown): void {
    this.set(key, JSON.stringify(value));
  }

  delete(key: string): void {
    use(this.open(), (store) => store.set(key, null));
  }

  /** Sets the key only if it holds `expected`, and returns whether it did. `undefined` stands for no key. */
  swap(key: string, expected: string | Uint8Array | undefined, value: Value | undefined): boolean {
    const old = typeof expected === "string" ? encode(expected) : (expected ?? null);
    return use(this.open(), (store) => store.swap(key, old, value === undefined ? null : lower(value)));
  }

  /** A key's value, made first if it is absent. Nodes that race all get the same one. */
  getOrMake(key: string, make: () => Value): Uint8Array | Secret {
    const found = this.optional().get(key);
    if (found) return found;
    this.swap(key, undefined, make());
    const made = this.optional().get(key);
    if (!made) throw new Failure(`the state key \`${key}\` was deleted while it was made`);
    return made;
  }

  /** Sorted. */
  keys(prefix = ""): string[] {
    return use(this.open(), (store) => store.keys(prefix));
  }

  private getAs<T>(key: string, convert: (value: Uint8Array | Secret, what: string) => T): T | Missing {
    const found = use(this.open(), (store) => store.get(key));
    return found ? convert(lift(found), `the state key \`${key}\``) : this.missing(key);
  }
}
