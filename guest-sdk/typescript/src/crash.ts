// An exception's place in the source.

/** The table that build.mjs puts before the bundle. */
declare const garboardLines: string;

type Table = { files: string[]; lines: [column: number, file: number, line: number][][] };

const FRAME = /at (?:(.*) \()?componentize-qjs:user\.js:(\d+):(\d+)/g;
const MOST_CAUSES = 5;

/** The message, then the calls that led there, less those inside the SDK. */
export function describeCrash(error: unknown, causes = 0): string {
  if (!(error instanceof Error)) return `${show(error)} was thrown; throw an Error to see where`;
  const { files, lines }: Table = JSON.parse(garboardLines);
  let text = `${error.name}: ${error.message}`;
  for (const [, name, line, column] of String(error.stack).matchAll(FRAME)) {
    const spans = lines[Number(line) - 1] ?? [];
    const span = spans.findLast(([start]) => start <= Number(column)) ?? spans[0];
    const file = span && files[span[1]];
    if (!file || file.includes(".build/sdk/")) continue;
    text +=
      name && name !== "<anonymous>" ? `\n  at ${name} (${file}:${span[2]})` : `\n  at ${file}:${span[2]}`;
  }
  if (error.cause === undefined || causes === MOST_CAUSES) return text;
  return `${text}\ncaused by ${error.cause instanceof Error ? describeCrash(error.cause, causes + 1) : show(error.cause)}`;
}

/** Any value, as `console.log` prints it. */
export function show(value: unknown): string {
  if (value instanceof Error) return describeCrash(value);
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  try {
    return JSON.stringify(value, (_, part) => {
      if (part instanceof Map || part instanceof Set || part instanceof Uint8Array) return [...part];
      return typeof part === "bigint" ? String(part) : part;
    });
  } catch {
    return "[an object that JSON can't show]";
  }
}
