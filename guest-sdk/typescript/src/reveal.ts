// Apart from `secrets`, so that a module's imports show whether it reads any.

import * as host from "garboard:workflow/reveal";
import { call } from "./host";
import { lowerSecret, type Secret } from "./value";

/** A secret's own bytes; `decode` makes text of them. It needs the permission `reveal`. */
export function reveal(secret: Secret): Uint8Array {
  return call(() => host.text(lowerSecret(secret)));
}
