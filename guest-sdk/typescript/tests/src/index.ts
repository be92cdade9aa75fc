// What the conformance module leaves out: each kind of setting, text, and an author's mistakes.
// tests/e2e/typescript_sdk.rs runs it.

import { decode, each, encode, Failure, type Infer, once, run, Secret, s, secrets, workflow } from "garboard";

const pods = s.object({ cidr: s.string().default("10.0.0.0/8") }).default({});

const settings = s.object({
  ratio: s.number({ maximum: 1 }).default(0.5),
  flag: s.boolean().default(true),
  hue: s.oneOf("red", "blue").default("red"),
  span: s.duration().default("5m"),
  mode: s.mode().default("0644"),
  values: s.record(s.value()).default({}),
  any: s.json().optional(),
  pods,
});

function kinds({ values, ...others }: Infer<typeof settings>) {
  const shown = Object.values(values).map((it) => (it instanceof Secret ? "a secret" : it));
  console.log([...Object.values(others), shown]);
}

function text() {
  console.log(decode(encode("é€😀")), decode(Uint8Array.of(0xc3, 0xa9, 0xff, 0xe2, 0x82, 0x41)));
}

const part = once("part", ({ cidr }) => console.log(`pods in ${cidr}`), { settingsAt: pods.at("/pods") });

export default workflow({
  name: "typescript-sdk",
  version: "1.0.0",
  settings,
  permissions: { exec: ["all"] },
  check({ hue, flag }) {
    if (hue === "blue" && flag) throw Failure.inSettings("/hue", "blue takes no flag");
  },
  actions: {
    apply: { stages: [once("kinds", kinds), once("text", text), part] },
    mistakes: {
      stages: [
        each("never-run", (node) => node.change(["true"])),
        once("async", async () => {}),
        once("secret-as-text", () => console.log(`Bearer ${secrets.generate(8)}`)),
        once("cause", () => {
          throw new Error("outer", { cause: new RangeError("inner") });
        }),
        once("no-part", () => {}, { settingsAt: s.json().at("/any") }),
      ],
    },
    computed: { stages: () => [part] },
    chosen: { needsNodes: true, stages: [once("chosen", () => console.log(run.chosen))] },
    "*": { stages: [once("any", () => console.log(`asked for ${run.action}`))] },
  },
});
