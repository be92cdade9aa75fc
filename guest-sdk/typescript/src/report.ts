// Telling the operator what is going on. The host redacts all text and makes it safe to show.

import * as host from "garboard:workflow/report";
import { u64 } from "./host";

const shown = (text: string | number) => String(text).toWellFormed();

/** What the stage is doing now. The next step replaces it. */
export function step(text: string): void {
  host.step(shown(text));
}

export function progress(done: number, total: number): void {
  host.progress(u64(done), u64(total));
}

/** A line that stays. */
export function note(text: string): void {
  host.note(shown(text));
}

export function warn(text: string): void {
  host.warn(shown(text));
}

export function table(
  title: string,
  header: readonly string[],
  rows: readonly (readonly (string | number)[])[],
): void {
  const cells = rows.map((row) => row.map(shown));
  host.table(shown(title), header.map(shown), cells);
}
