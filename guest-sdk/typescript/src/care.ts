// For a stage that finds out only while it runs that it must take care.

import * as host from "garboard:workflow/care";
import { call } from "./host";
import type { Node } from "./node";

/** Asks the operator's consent to destroy data. Without it, this throws `waiting`. */
export function destroy(what: string): void {
  call(() => host.destroy(what));
}

/** Waits until the environment's limits let this node be disrupted, and holds that place until the stage ends. */
export function disrupt(node: Node): void {
  call(() => host.disrupt(node.name));
}
