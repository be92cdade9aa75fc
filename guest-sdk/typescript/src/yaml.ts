// YAML, which the host reads.

import { transform } from "./secrets";

/** The documents of a YAML stream that aren't empty. `T` is taken on trust. */
export function yamlDocuments<T = unknown>(text: string): T[] {
  return JSON.parse(transform(text, "documents"));
}
