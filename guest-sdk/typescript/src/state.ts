// What a workflow remembers. A plan's writes last only as long as the plan.

import * as host from "garboard:workflow/state";
import { Failure } from "./failure";
import { use } from "./host";
import { encode } from "./text";
import { asSecret, asText, lift, lower, parse, type Secret, type Value } from "./value";

export type { Store };

/** This workflow's own keys, kept between runs. A secret needs the environment's `state_key`. */
export function durable(): Store {
  return new Store(() => host.Store.durable());
}

/** This workflow's own keys, passed between the stages of one run. */
export function thisRun(): Store {
  return new Store(() => host.Store.thisRun());
}

/** What this workflow offers to the others, kept between runs. */
export function outputs(): Store {
  return new Store(() => host.Store.outputs(null));
}

/** What the workflow with this id offers. It can only be read. */
export function outputsOf(workflow: string): Store {
  return new Store(() => host.Store.outputs(workflow));
}

/** Keys, each with bytes or a secret. A missing one gives `undefined`. */
class Store {
  constructor(private readonly open: () => host.Store) {}

  get(key: string): Uint8Array | Secret | undefined {
    return this.getAs(key, (value) => value);
  }

  getText(key: string): string | undefined {
    return this.getAs(key, asText);
  }

  getSecret(key: string): Secret | undefined {
    return this.getAs(key, asSecret);
  }

  /** What `setJson` stored. `T` is taken on trust. */
  getJson<T = unknown>(key: string): T | undefined {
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
    const found = this.get(key);
    if (found) return found;
    this.swap(key, undefined, make());
    const made = this.get(key);
    if (!made) throw new Failure(`the state key \`${key}\` was deleted while it was made`);
    return made;
  }

  /** Sorted. */
  keys(prefix = ""): string[] {
    return use(this.open(), (store) => store.keys(prefix));
  }

  private getAs<T>(key: string, convert: (value: Uint8Array | Secret, what: string) => T): T | undefined {
    const found = use(this.open(), (store) => store.get(key));
    return found ? convert(lift(found), `the state key \`${key}\``) : undefined;
  }
}
