// build.mjs SDK OUT INPUTS: bundles the module in the current folder, and makes a component of it and QuickJS.

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { join, resolve } from "node:path";
import { componentize } from "componentize-qjs";
import { build } from "esbuild";

const [sdk = "", out = "", inputs = ""] = process.argv.slice(2);
const version = /^package garboard:workflow@(.+);/m.exec(read(join(sdk, "wit/world.wit")))?.[1];

/** @param {string} path */
function read(path) {
  return readFileSync(path, "utf8").replace(/^\uFEFF/, "");
}

/** One ES module, less the code and the host's interfaces that it doesn't use. */
async function bundle() {
  const main = resolve(JSON.parse(read("package.json")).main ?? "src/index.ts");
  const contents = `
    import { serve } from ${JSON.stringify(join(sdk, "src/serve.ts"))};
    import workflow from ${JSON.stringify(main)};
    export const module = serve(workflow);`;
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: "." },
    alias: { garboard: join(sdk, "src/index.ts") },
    bundle: true,
    format: "esm",
    platform: "neutral",
    mainFields: ["browser", "module", "main"],
    target: "es2023",
    // The first line is kept free for the table of lines.
    banner: { js: "//" },
    sourcemap: "external",
    outfile: "bundle.js",
    write: false,
    metafile: true,
    logLevel: "warning",
    plugins: [
      {
        name: "wit",
        setup: (bundler) =>
          bundler.onResolve({ filter: /^(garboard|wasi):/ }, ({ path }) => ({
            path: `${path}@${path.startsWith("wasi:") ? "0.2.0" : version}`,
            external: true,
            sideEffects: false,
          })),
      },
    ],
  });
  const sources = Object.keys(metafile.inputs).filter((path) => !path.startsWith("node_modules/"));
  writeFileSync(inputs, sources.map((path) => `${path.replaceAll(" ", "\\ ")}\n`).join(""));
  const text = (/** @type {string} */ end) => outputFiles.find((file) => file.path.endsWith(end))?.text ?? "";
  return { code: text(".js"), map: new SourceMap(JSON.parse(text(".map"))) };
}

/**
 * For each line of the bundle, the columns at which another line of the source starts. src/crash.ts reads it.
 * @param {string} code
 * @param {SourceMap} map
 */
function lineTable(code, map) {
  const files = new Map();
  const lines = code.split("\n").map((text, line) => {
    /** @type {number[][]} */
    const spans = [];
    for (const { index: column } of text.matchAll(/\w+/g)) {
      const entry = map.findEntry(line, column);
      if (!("originalSource" in entry)) continue;
      const { originalSource: source, originalLine } = entry;
      if (!files.has(source)) files.set(source, files.size);
      const [file, last] = [files.get(source), spans.at(-1)];
      if (last?.[1] !== file || last?.[2] !== originalLine + 1)
        spans.push([column + 1, file, originalLine + 1]);
    }
    return spans;
  });
  return { files: [...files.keys()], lines };
}

/**
 * Writes a world with just the bundle's imports, so that `garboard inspect` shows what it can call.
 * @param {string} code
 */
function world(code) {
  const found = code.matchAll(/^import .*"((?:garboard|wasi):.+)";$/gm);
  const imports = [...new Set(Array.from(found, ([, name]) => `import ${name};`))].join("\n");
  const folder = join(sdk, "../world");
  rmSync(folder, { recursive: true, force: true });
  cpSync(join(sdk, "wit"), join(folder, "deps/garboard"), { recursive: true });
  const own = `package garboard:guest;\nworld guest {\n${imports}\nexport garboard:workflow/module@${version};\n}\n`;
  writeFileSync(join(folder, "world.wit"), own + read(join(sdk, "wasi.wit")));
  return folder;
}

// esbuild has printed its own errors.
const { code, map } = await bundle().catch((error) => {
  if (!error.errors) console.error(error.message);
  process.exit(1);
});
// As text, the table costs an instance nothing until it crashes.
const table = JSON.stringify(JSON.stringify(lineTable(code, map)));
const jsSource = `globalThis.garboardLines = ${table}; ${code}`;
try {
  writeFileSync(out, (await componentize({ witPath: world(code), jsSource, sync: true })).component);
} catch (error) {
  const said = String(error).replace(/\n *\d+: +0x\w+ - .*<wasm function \d+>/g, "");
  const placed = said.replace(/componentize-qjs:user\.js:(\d+):(\d+)/g, (place, line, column) => {
    const entry = map.findEntry(line - 1, column - 1);
    return "originalSource" in entry ? `${entry.originalSource}:${entry.originalLine + 1}` : place;
  });
  console.error(`${placed}\nCode outside any function runs during the build, where it can't call the host.`);
  process.exit(1);
}
