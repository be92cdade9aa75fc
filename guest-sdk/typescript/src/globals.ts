// QuickJS has no `console`, and its `Math.random` would give every instance the same numbers.

import { getStderr } from "wasi:cli/stderr";
import { getStdout, type OutputStream } from "wasi:cli/stdout";
import { getRandomU64 } from "wasi:random/random";
import { show } from "./crash";
import { use } from "./host";
import { encode } from "./text";

/** The most that WASI takes in one blocking write. */
const PIECE = 4096;

function printer(open: () => OutputStream) {
  return (...values: unknown[]) => {
    const line = encode(`${values.map(show).join(" ")}\n`);
    use(open(), (stream) => {
      for (let start = 0; start < line.length; start += PIECE)
        stream.blockingWriteAndFlush(line.slice(start, start + PIECE));
    });
  };
}

const [log, error] = [printer(getStdout), printer(getStderr)];
globalThis.console = { log, info: log, debug: log, warn: error, error };
Math.random = () => Number(getRandomU64() >> 11n) / 2 ** 53;
// The SDK's own frames count towards it.
Object.assign(Error, { stackTraceLimit: 30 });
