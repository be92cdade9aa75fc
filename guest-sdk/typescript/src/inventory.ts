// The nodes that this workflow is for.

import * as host from "garboard:workflow/inventory";
import { Failure } from "./failure";
import { call } from "./host";
import { Node } from "./node";
import { parseWithSecrets } from "./value";

/** Those with this name or in this group, in natural order. */
export function nodes(selector = "all"): Node[] {
  return call(() => host.nodes(selector)).map((json) => new Node(parseWithSecrets(json)));
}

/** The node with this name, or the first in this group. None throws `not-found`. */
export function first(selector: string): Node {
  const [node] = nodes(selector);
  if (!node) throw new Failure(`no node is named \`${selector}\` or is in such a group`, "not-found");
  return node;
}
